//! The ingest service as a source of experiments.

use futures_util::future::BoxFuture;
use slackline_experiments::Config;

use super::source::{POLL_TIMEOUT, Snapshot, Source};
use crate::{
    Client, Error, blocking,
    protocol::{Document, EXPERIMENTS_ROUTE},
};

impl Client {
    /// The service as a source of experiments. `slackline experiment list` shows this process
    /// under the name `server`.
    pub fn source(&self, server: &str) -> Box<dyn Source> {
        Box::new(IngestSource {
            client: self.clone(),
            server: server.to_owned(),
            etag: None,
        })
    }
}

#[derive(Clone)]
struct IngestSource {
    client: Client,
    server: String,
    /// Of the last good answer, so that the service need not send it again.
    etag: Option<String>,
}

impl IngestSource {
    fn fetch(&mut self, version: i64) -> Result<Option<Snapshot>, Error> {
        let version = version.to_string();
        let query = [("server", &*self.server), ("version", &*version)];
        let etag = self.etag.as_deref();
        let (url, response) = (self.client).get(EXPERIMENTS_ROUTE, &query, etag, POLL_TIMEOUT)?;
        if response.status() == 304 {
            return Ok(None);
        }
        let document = serde_json::from_slice(response.body());
        let document: Document = document.or(Err(Error::NotIngest { url }))?;
        let snapshot = document.try_into()?;
        let etag = response.headers().get("etag");
        self.etag = etag.and_then(|etag| etag.to_str().ok()).map(str::to_owned);
        Ok(Some(snapshot))
    }
}

impl Source for IngestSource {
    fn poll<'a>(
        &'a mut self,
        version: i64,
        file: Option<(&'a str, &'a Config)>,
    ) -> BoxFuture<'a, Result<Option<Snapshot>, Error>> {
        Box::pin(async move {
            if file.is_some() {
                let problem = "the ingest service takes no experiment file";
                return Err(Error::Invalid(problem.into()));
            }
            // Works on a copy, so that a poll which is given up on leaves no ETag behind.
            let mut copy = self.clone();
            let fetched;
            (fetched, *self) = blocking(move || (copy.fetch(version), copy)).await;
            fetched
        })
    }
}
