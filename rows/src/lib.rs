//! Telemetry rows, histograms, recordings and their encoding.
