//! Exit codes: 0 for success, 2 for bad input, 1 for any other failure.

use std::{fmt, io, process::ExitCode};

/// An error that the user mends by changing an argument or a file.
#[derive(Debug)]
struct BadInput(String);

impl fmt::Display for BadInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadInput {}

/// Marks `cause` as bad input. Its text should name the value, the place and the fix.
pub fn bad_input(cause: impl fmt::Display) -> anyhow::Error {
    BadInput(format!("{cause:#}")).into()
}

/// Prints a command's error, if it had one, and picks the exit code.
pub fn code(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    // `slackline … | head` closes the pipe early, which is no failure.
    let closed = |cause: &io::Error| cause.kind() == io::ErrorKind::BrokenPipe;
    if error.downcast_ref().is_some_and(closed) {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {error:#}");
    ExitCode::from(if error.is::<BadInput>() { 2 } else { 1 })
}
