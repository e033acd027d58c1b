//! The errors of the pipeline and of following experiments.

use std::{
    io,
    path::{Path, PathBuf},
};

use slackline_rows::frame::BadHeader;

/// Any failure of this crate. No message holds a token.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message shows what its fields are")]
pub enum Error {
    /// A URL, a token or an experiment file that cannot work as given.
    #[error("{0}")]
    Invalid(String),
    /// The ingest service does not answer. Trying again may help.
    #[error("cannot reach {0}: {1}{advice}", advice = tls_advice(.1))]
    Unreachable(String, ureq::Error),
    /// The ingest service, or a proxy in front of it, answered with an error.
    #[error("{url} answered {status}{}", advice(*status))]
    Status { url: String, status: u16 },
    /// Something else answered, such as a proxy's login page.
    #[error("{url} answered, but not as `slackline ingest` does")]
    NotIngest { url: String },
    /// A later version wrote the experiments.
    #[error("version {0} cannot be read ({1}); upgrade Slackline")]
    NewerConfig(i64, slackline_experiments::Error),
    /// A later version wrote the spool.
    #[error("{}: {cause}; upgrade Slackline, or move the file away", path.display())]
    NewerSpool { path: PathBuf, cause: BadHeader },
    /// The pipeline had no room for a record, and dropped it.
    #[error("the queue of records is full; send it again later")]
    QueueFull,
    /// The spool was last used with another address, and the new one cannot say whether it leads to
    /// the same database. Trying again may help.
    #[error("{} was last used for {previous}, and whether this is the same database cannot be checked yet: {cause}", folder.display())]
    UncheckedSpool {
        folder: PathBuf,
        previous: String,
        cause: String,
    },
    /// A file or folder could not be used.
    #[error("cannot {action} {}: {cause}", path.display())]
    File {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    /// The system gave no thread or no randomness.
    #[error("the system refuses a thread or a random number: {0}")]
    System(io::Error),
    /// The registry has this server's metrics already.
    #[error("cannot register the server's metrics: {0}")]
    Metrics(#[from] prometheus::Error),
    /// Another crate's [`Source`](crate::Source) or [`Destination`](crate::Destination) failed.
    #[error(transparent)]
    Other(Box<dyn std::error::Error + Send + Sync>),
}

fn advice(status: u16) -> &'static str {
    match status {
        401 | 403 => ": it does not take this ingest token",
        404 => {
            "; check that this is the address of `slackline ingest`, and that any proxy passes the route"
        }
        413 => "; raise the proxy's limit on a request's body to 32 MiB",
        _ => "",
    }
}

/// Goes by the text, since a certificate's error comes wrapped in several ways.
fn tls_advice(cause: &ureq::Error) -> &'static str {
    let text = cause.to_string();
    if text.contains("CaUsedAsEndEntity") {
        "; make the self-signed certificate with `-addext basicConstraints=CA:FALSE`"
    } else if text.contains("UnknownIssuer") {
        "; give its authority's certificate with --ingest-ca"
    } else {
        ""
    }
}

/// Turns an I/O error into an [`Error::File`].
pub trait PathContext<T> {
    /// Gives the message "cannot `action` `path`: cause".
    fn at(self, action: &'static str, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> PathContext<T> for Result<T, E> {
    fn at(self, action: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::File {
            action,
            path: path.to_owned(),
            cause: cause.into(),
        })
    }
}
