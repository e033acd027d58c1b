//! Where experiments come from.

use std::{fs::File, io::Read, path::Path, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use serde::Serialize;
use slackline_experiments::{Config, MAX_FILE_BYTES};

use crate::{Error, protocol::Document};

/// How long a [`Source`] may take to answer.
pub(super) const POLL_TIMEOUT: Duration = Duration::from_secs(3);

/// One version of the fleet's experiments.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Snapshot {
    /// Counts from 1; 0 before the first change.
    pub version: i64,
    /// The experiments and the defaults.
    #[serde(flatten)]
    pub config: Arc<Config>,
}

impl TryFrom<&Document> for Snapshot {
    type Error = Error;

    fn try_from(document: &Document) -> Result<Self, Error> {
        let (version, config) = (document.version, document.config.parse().map(Arc::new));
        let config = config.map_err(|cause| Error::NewerConfig(version, cause))?;
        Ok(Self { version, config })
    }
}

/// Keeps the fleet's experiments: the ingest service, or the database. A call's future is dropped
/// if it takes over three seconds.
pub trait Source: Send {
    /// Stores `file` (its name and its contents) if there is one, and returns the newest version,
    /// or `None` if that is the one that it last returned. `version` is what the server runs.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] means that the file was refused. Any other is taken for an outage.
    fn poll<'a>(
        &'a mut self,
        version: i64,
        file: Option<(&'a str, &'a Config)>,
    ) -> BoxFuture<'a, Result<Option<Document>, Error>>;

    /// Shows the source the version that the server follows, when the newest does not plainly
    /// [continue](Document::continues) it. A database that has lost that version takes it over.
    ///
    /// Returns the version to follow, or `None` if the server is to keep what it has.
    ///
    /// # Errors
    ///
    /// Any is taken for an outage.
    fn hand_back<'a>(
        &'a mut self,
        held: &'a Document,
    ) -> BoxFuture<'a, Result<Option<Document>, Error>>;
}

/// Reads and checks an experiment file. [`ModelFiles`](crate::ModelFiles) reads its models.
///
/// # Errors
///
/// [`Error::Invalid`], with a message that starts with the path.
pub fn read_experiments(path: &Path) -> Result<Config, Error> {
    let read = || -> Result<Config, Box<dyn std::error::Error>> {
        let mut bytes = Vec::new();
        let mut file = File::open(path)?.take(MAX_FILE_BYTES as u64 + 1);
        file.read_to_end(&mut bytes)?;
        Ok(Config::from_bytes(&bytes)?)
    };
    read().map_err(|cause| Error::Invalid(format!("{}: {cause}", path.display())))
}
