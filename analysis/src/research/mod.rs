//! Sweeps, plots and their reports.
