//! Experiment files, cohort assignment and statistics.
