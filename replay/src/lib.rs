//! Traces, importers, link models and runs in virtual time.
