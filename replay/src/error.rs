//! The error of every reader of users' files.

use std::{fmt, io};

use crate::trace::TraceError;

/// Why a file could not be read. The text names the value and the fix; the caller adds the
/// file's name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReadError {
    line: Option<u64>,
    message: String,
}

impl ReadError {
    /// An error about the file as a whole.
    pub fn new(message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            line: None,
            message,
        }
    }

    /// An error on a line, counted from 1.
    pub fn at(line: u64, message: impl Into<String>) -> Self {
        Self {
            line: Some(line),
            ..Self::new(message)
        }
    }

    /// The line, counted from 1, if the error has one.
    pub fn line(&self) -> Option<u64> {
        self.line
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for ReadError {}

impl From<io::Error> for ReadError {
    fn from(cause: io::Error) -> Self {
        Self::new(cause.to_string())
    }
}

impl From<TraceError> for ReadError {
    fn from(cause: TraceError) -> Self {
        Self::new(cause.to_string())
    }
}

/// Quotes a piece of a user's file for a message: short, and with control characters escaped.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
