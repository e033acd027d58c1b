//! What can go wrong, in words that say what to do about it.

use std::{io, path::Path};

/// Any failure of this crate. No message holds a token.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An address or a token that cannot work as given.
    #[error("{0}")]
    Invalid(String),
    /// The destination does not answer. Trying again may help.
    #[error("{0}")]
    Unreachable(String),
    /// The destination answered, and will not have us.
    #[error("{0}")]
    Refused(String),
    /// A later version wrote the spool.
    #[error("{0}")]
    NewerSpool(String),
    /// A file or folder could not be used.
    #[error("{what}: {cause}")]
    File {
        /// What was tried, and on which path.
        what: String,
        /// The system's answer.
        cause: io::Error,
    },
}

/// Adds the action and the path to an I/O error.
pub trait At<T> {
    /// "cannot `action` `path`", and the cause.
    fn at(self, action: &str, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, action: &str, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::File {
            what: format!("cannot {action} {}", path.display()),
            cause: cause.into(),
        })
    }
}

/// Runs `work` off the async threads.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| error.try_into_panic())
    {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}
