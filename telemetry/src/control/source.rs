//! The database as a source of experiments, for a game server and for the ingest service.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use futures_util::future::BoxFuture;
use slackline_experiments::Config;
use slackline_fleet::{self as fleet, Snapshot, Source, protocol::Document};

use super::{Author, Store, publish::Audience};
use crate::{Error, connection::within};

/// How often a server's row in `experiment_followers` is renewed.
const HEARTBEAT: Duration = Duration::from_secs(10);
/// Servers past this many are answered, but not listed.
const MAX_SERVERS: usize = 100_000;
const MAX_NAME_BYTES: usize = 256;

impl Store {
    /// What a server gives [`slackline_fleet::follow`]. The audit trail and
    /// `slackline experiment list` show it under the name `server`.
    pub fn source(&self, server: &str) -> Box<dyn Source> {
        Box::new(DatabaseSource {
            store: self.clone(),
            server: server.to_owned(),
            etag: None,
            reports: Reports::default(),
        })
    }
}

/// The version that each server runs, on its way to `slackline experiment list`.
#[derive(Default)]
pub(crate) struct Reports {
    /// With the time that it was reported. It is forgotten after a heartbeat, and so written anew.
    known: HashMap<String, (i64, Instant)>,
    unwritten: HashMap<String, i64>,
}

impl Reports {
    pub fn add(&mut self, server: String, version: i64) {
        let is_new = match self.known.get(&server) {
            Some(&(known, _)) => known != version,
            None => self.known.len() < MAX_SERVERS,
        };
        let fits = (1..=MAX_NAME_BYTES).contains(&server.len());
        if is_new && fits && !server.contains(char::is_control) {
            self.known.insert(server.clone(), (version, Instant::now()));
            self.unwritten.insert(server, version);
        }
    }

    /// Starts to store what is new. Nothing depends on the list, so the write gives up after three
    /// seconds and ignores a failure.
    pub fn flush(&mut self, store: &Store) {
        self.known.retain(|_, (_, at)| at.elapsed() < HEARTBEAT);
        if self.unwritten.is_empty() {
            return;
        }
        let (names, versions): (Vec<_>, Vec<_>) = self.unwritten.drain().unzip();
        // In order, so that two ingest services cannot each hold a row that the other waits for.
        let upsert = "INSERT INTO stored_followers SELECT * FROM unnest($1::text[], $2::bigint[]) ORDER BY 1
                      ON CONFLICT (server) DO UPDATE SET version = excluded.version, seen_at = now()";
        let upsert = sqlx::query(upsert).bind(names).bind(versions);
        let pool = store.pool.clone();
        tokio::spawn(within(Duration::from_secs(3), async move {
            Ok(upsert.execute(&pool).await?)
        }));
    }

    /// About how many servers are asking.
    pub fn servers(&self) -> usize {
        self.known.len()
    }
}

struct DatabaseSource {
    store: Store,
    server: String,
    etag: Option<String>,
    reports: Reports,
}

impl Source for DatabaseSource {
    fn poll<'a>(
        &'a mut self,
        version: i64,
        file: Option<(&'a str, &'a Config)>,
    ) -> BoxFuture<'a, Result<Option<Document>, fleet::Error>> {
        Box::pin(async move {
            if let Some((name, file)) = file {
                // During an outage the follower applies the file to its own copy, so send ours again.
                self.etag = None;
                let actor = format!("server {}", self.server);
                let author = Author::new(actor).because(format!("from {name}"));
                let applied = self.store.apply_named(name, file, &author).await;
                applied.map_err(convert)?;
            }
            let newest = self.store.publish(Audience::Database, self.etag.as_deref());
            let newest = newest.await.map_err(convert)?;
            if let Some(newest) = &newest {
                // A version that cannot be read stays a failure at every poll.
                Snapshot::try_from(&newest.document)?;
                self.etag = Some(newest.etag.clone());
            }
            // Not the version just fetched: the server does not run that yet.
            self.reports.add(self.server.clone(), version);
            self.reports.flush(&self.store);
            Ok(newest.map(|it| it.document))
        })
    }

    fn hand_back<'a>(
        &'a mut self,
        held: &'a Document,
    ) -> BoxFuture<'a, Result<Option<Document>, fleet::Error>> {
        Box::pin(async move {
            self.store
                .take_back(held, Audience::Database)
                .await
                .map_err(convert)
        })
    }
}

fn convert(error: Error) -> fleet::Error {
    match error.is_bad_input() {
        true => fleet::Error::Invalid(error.to_string()),
        false => fleet::Error::Other(error.into()),
    }
}
