//! Why a file or a change was refused.

use std::fmt;

/// A refusal that names the place, the value and the fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The line of the file, from 1, when the fault is on one.
    pub line: Option<usize>,
    /// The dotted path of the key, such as `experiment.windows.arm.b.policy`. May be empty.
    pub place: String,
    /// What is wrong and how to fix it.
    pub message: String,
}

impl Error {
    pub(crate) fn new(place: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            line: None,
            place: place.into(),
            message: message.into(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        if !self.place.is_empty() {
            write!(f, "{}: ", self.place)?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// "a, b or c", for the fix in a message.
pub(crate) fn one_of(choices: impl IntoIterator<Item: fmt::Display>) -> String {
    let choices: Vec<String> = choices.into_iter().map(|it| it.to_string()).collect();
    match choices.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => choices.concat(),
    }
}
