//! Reports, sweeps, training, Parquet and plots.
