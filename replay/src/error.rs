//! The error of every reader of users' files.

use crate::trace::TraceError;

/// Why a file could not be read. The text names the value and the fix; the caller adds the
/// file's name.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ReadError {
    /// Reading failed, or stopped at a size limit.
    #[error("{0}")]
    Io(String),
    /// The rows were read, but do not make a trace.
    #[error(transparent)]
    Trace(#[from] TraceError),
    /// The file as a whole is in no known format, or leaves something open.
    #[error("{0}")]
    File(String),
    /// One line is at fault.
    #[error("line {line}: {problem}")]
    Line {
        /// Counted from 1.
        line: u64,
        /// What is wrong with it.
        problem: String,
    },
}

impl ReadError {
    /// An error about the file as a whole.
    pub fn new(problem: impl Into<String>) -> Self {
        Self::File(problem.into())
    }

    pub(crate) fn at(line: u64, problem: impl ToString) -> Self {
        let problem = problem.to_string();
        Self::Line { line, problem }
    }
}

impl From<std::io::Error> for ReadError {
    fn from(cause: std::io::Error) -> Self {
        Self::Io(cause.to_string())
    }
}

/// Quotes a piece of a user's file for a message: short, and with control characters escaped.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
