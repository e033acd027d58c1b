//! Flags that answer what a capture leaves open.

pub use slackline_analysis::research::flags::ReadingFlags as ReadingArgs;
