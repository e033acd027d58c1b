//! The ingest service as a source of experiments.

use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use slackline_experiments::Config;

use super::source::{POLL_TIMEOUT, Snapshot, Source};
use crate::{
    Client, Error, blocking,
    protocol::{Document, EXPERIMENTS_ROUTE, NEXT_POLL},
};

/// The longest wait between two polls that the service can ask for.
const MAX_WAIT: Duration = Duration::from_secs(30);

impl Client {
    /// The service as a source of experiments. `slackline experiment list` shows this process
    /// under the name `server`.
    pub fn source(&self, server: &str) -> Box<dyn Source> {
        Box::new(IngestSource {
            client: self.clone(),
            server: server.to_owned(),
            etag: None,
            next_poll: Instant::now(),
        })
    }
}

#[derive(Clone)]
struct IngestSource {
    client: Client,
    server: String,
    /// Of the last good answer, so that the service need not send it again.
    etag: Option<String>,
    /// In a large fleet, the service asks each server to wait.
    next_poll: Instant,
}

impl IngestSource {
    fn fetch(&mut self, version: i64) -> Result<Option<Document>, Error> {
        let version = version.to_string();
        let query = [("server", &*self.server), ("version", &*version)];
        let etag = self.etag.as_deref();
        let (url, response) = (self.client).get(EXPERIMENTS_ROUTE, &query, etag, POLL_TIMEOUT)?;
        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        let wait_ms = header(NEXT_POLL).and_then(|ms| ms.parse().ok());
        self.next_poll = Instant::now() + Duration::from_millis(wait_ms.unwrap_or(0)).min(MAX_WAIT);
        if response.status() == 304 {
            return Ok(None);
        }
        let document = serde_json::from_slice(response.body());
        let document: Document = document.or(Err(Error::NotIngest { url }))?;
        // A version that cannot be read stays a failure at every poll.
        Snapshot::try_from(&document)?;
        self.etag = header("etag").map(str::to_owned);
        Ok(Some(document))
    }
}

impl Source for IngestSource {
    fn poll<'a>(
        &'a mut self,
        version: i64,
        file: Option<(&'a str, &'a Config)>,
    ) -> BoxFuture<'a, Result<Option<Document>, Error>> {
        Box::pin(async move {
            if file.is_some() {
                let problem = "the ingest service takes no experiment file";
                return Err(Error::Invalid(problem.into()));
            }
            if Instant::now() < self.next_poll {
                return Ok(None);
            }
            // Works on a copy, so that a poll which is given up on leaves no ETag behind.
            let mut copy = self.clone();
            let fetched;
            (fetched, *self) = blocking(move || (copy.fetch(version), copy)).await;
            fetched
        })
    }

    fn hand_back<'a>(
        &'a mut self,
        held: &'a Document,
    ) -> BoxFuture<'a, Result<Option<Document>, Error>> {
        let (client, body) = (self.client.clone(), serde_json::json!(held).to_string());
        Box::pin(blocking(move || {
            let (url, response) = client.post_json(EXPERIMENTS_ROUTE, &body, POLL_TIMEOUT)?;
            serde_json::from_slice(response.body()).or(Err(Error::NotIngest { url }))
        }))
    }
}
