//! Takes a source's versions, but never one that would undo what the server has been told.

use slackline_experiments::Config;
use tokio::time::timeout;
use tracing::warn;

use super::{
    cache::Cache,
    source::{POLL_TIMEOUT, Snapshot, Source},
};
use crate::{Error, protocol::Document};

/// How a poll went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Answer {
    /// The server has the source's newest version.
    Followed,
    /// The source answered, and the server does not follow its newest version.
    Kept,
    /// There was no answer.
    Outage,
}

pub(super) struct Upstream {
    source: Box<dyn Source>,
    /// The source's newest version, while the server does not follow it.
    offered: Option<Offer>,
    /// The failure that was last logged, for as long as the source fails.
    outage: Option<String>,
}

struct Offer {
    document: Document,
    /// Whether the source has said that the server should keep its own version instead.
    is_declined: bool,
}

impl Upstream {
    pub fn new(source: Box<dyn Source>) -> Self {
        Self {
            source,
            offered: None,
            outage: None,
        }
    }

    /// Has the source store `file`, and brings `current` up to date. The error says why the file
    /// was refused.
    pub async fn poll(
        &mut self,
        current: &mut Cache,
        file: Option<(&str, &Config)>,
    ) -> Result<Answer, String> {
        let version = current.snapshot.version;
        let newest = match in_time(self.source.poll(version, file)).await {
            Ok(newest) => newest,
            Err(Error::Invalid(refusal)) => return Err(refusal),
            Err(error) => {
                self.log_outage(version, &error);
                return Ok(Answer::Outage);
            }
        };
        match self.consider(newest, current).await {
            Err(error) => self.log_outage(version, &error),
            // A warning, so that it reaches the same log as the outage did.
            Ok(()) if self.outage.take().is_some() => {
                warn!("the stored experiments can be read again");
            }
            Ok(()) => {}
        }
        Ok(match self.offered {
            Some(_) => Answer::Kept,
            None => Answer::Followed,
        })
    }

    async fn consider(
        &mut self,
        newest: Option<Document>,
        current: &mut Cache,
    ) -> Result<(), Error> {
        if let Some(document) = newest {
            let is_declined = false;
            self.offered = Some(Offer {
                document,
                is_declined,
            });
        }
        let Some(offer) = self.offered.as_mut().filter(|offer| !offer.is_declined) else {
            return Ok(());
        };
        let mut snapshot = Snapshot::try_from(&offer.document)?;
        if !offer.document.continues(&current.held) {
            let answer = in_time(self.source.hand_back(&current.held)).await;
            let Ok(Some(document)) = answer else {
                let kept = current.snapshot.config.kept_beside(&snapshot.config);
                current.snapshot.config = kept.into();
                answer?;
                offer.is_declined = true;
                warn!(
                    "keeping version {} of the experiments, with its kill switch, pauses and \
                     promotions: the database is empty or another one, and is at version {}. \
                     Restore it, or make any change there, such as `slackline experiment apply`, \
                     and this server follows it",
                    current.snapshot.version, snapshot.version
                );
                return Ok(());
            };
            snapshot = Snapshot::try_from(&document)?;
            offer.document = document;
        }
        let lineage = offer.document.lineage.as_ref();
        if let Some(warning) = lineage.and_then(|it| it.warning.as_ref()) {
            warn!("{warning}");
        }
        (current.snapshot, current.held) = (snapshot, std::mem::take(&mut offer.document));
        self.offered = None;
        Ok(())
    }

    fn log_outage(&mut self, version: i64, error: &Error) {
        let failure = error.to_string();
        if self.outage.replace(failure.clone()).as_ref() != Some(&failure) {
            match version {
                0 => warn!("no stored experiments yet, and asking again shortly: {failure}"),
                _ => warn!("keeping version {version} of the experiments: {failure}"),
            }
        }
    }
}

async fn in_time<T>(call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let late = || Error::Other(format!("no answer came within {POLL_TIMEOUT:?}").into());
    let answer = timeout(POLL_TIMEOUT, call).await;
    answer.unwrap_or_else(|_| Err(late()))
}
