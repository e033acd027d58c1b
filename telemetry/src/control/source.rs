//! The database as a source of experiments, for a game server and for the ingest service.

use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use slackline_experiments::Config;
use slackline_fleet::{self as fleet, Snapshot, Source, protocol::Document};

use crate::control::{Author, Error, Store};

impl Store {
    /// How often a server's row in `experiment_followers` is renewed.
    pub(crate) const HEARTBEAT: Duration = Duration::from_secs(10);

    /// What a server gives [`slackline_fleet::follow`]. The audit trail and
    /// `slackline experiment list` show it under the name `server`.
    pub fn source(&self, server: &str) -> Box<dyn Source> {
        Box::new(DatabaseSource {
            store: self.clone(),
            server: server.to_owned(),
            etag: None,
            reported: None,
        })
    }

    /// The newest version and its ETag, unless that is `known`. The ETag has the version's time
    /// in it, since a restored database may use a number again.
    ///
    /// It stays text, since servers may be newer than the ingest service and read what it cannot.
    pub(crate) async fn newest_unless(
        &self,
        known: Option<&str>,
    ) -> Result<Option<(Document, String)>, Error> {
        let sql = "SELECT version, config, etag FROM (
                       (SELECT version, config, format('\"%s-%s\"', version, extract(epoch FROM time)) AS etag
                        FROM stored_versions ORDER BY version DESC LIMIT 1)
                       UNION ALL SELECT 0, '', '\"0-0\"' ORDER BY version DESC LIMIT 1) newest
                   WHERE etag IS DISTINCT FROM $1";
        let newest = sqlx::query_as(sql)
            .bind(known)
            .fetch_optional(&self.pool)
            .await?;
        Ok(newest.map(|(version, config, etag)| (Document { version, config }, etag)))
    }

    /// Records the version that each server runs, for `slackline experiment list`. Nothing depends
    /// on that list, so this gives up after three seconds and ignores a failure.
    pub(crate) async fn report_versions(self, servers: Vec<(String, i64)>) {
        let (names, versions): (Vec<_>, Vec<_>) = servers.into_iter().unzip();
        // In order, so that two ingest services cannot each hold a row that the other waits for.
        let upsert = "INSERT INTO stored_followers SELECT * FROM unnest($1::text[], $2::bigint[]) ORDER BY 1
                      ON CONFLICT (server) DO UPDATE SET version = excluded.version, seen_at = now()";
        let prune = "DELETE FROM stored_followers WHERE seen_at < now() - interval '1 day'";
        let write = async {
            sqlx::query(upsert)
                .bind(names)
                .bind(versions)
                .execute(&self.pool)
                .await?;
            sqlx::query(prune).execute(&self.pool).await
        };
        let _ = tokio::time::timeout(Duration::from_secs(3), write).await;
    }
}

struct DatabaseSource {
    store: Store,
    server: String,
    etag: Option<String>,
    /// The version that was last reported, and when.
    reported: Option<(i64, Instant)>,
}

impl Source for DatabaseSource {
    fn poll<'a>(
        &'a mut self,
        mut version: i64,
        file: Option<(&'a str, &'a Config)>,
    ) -> BoxFuture<'a, Result<Option<Snapshot>, fleet::Error>> {
        let convert = |error: Error| match error.is_bad_input() {
            true => fleet::Error::Invalid(error.to_string()),
            false => fleet::Error::Other(error.into()),
        };
        Box::pin(async move {
            if let Some((name, file)) = file {
                // During an outage the follower applies the file to its own copy, so send ours again.
                self.etag = None;
                let author =
                    Author::new(format!("server {}", self.server)).because(format!("from {name}"));
                self.store
                    .apply_named(name, file, &author)
                    .await
                    .map_err(convert)?;
            }
            let newest = self.store.newest_unless(self.etag.as_deref()).await;
            let mut snapshot = None;
            if let Some((document, etag)) = newest.map_err(convert)? {
                version = document.version;
                snapshot = Some(document.try_into()?);
                self.etag = Some(etag);
            }
            let is_stale =
                |(said, at): (i64, Instant)| said != version || at.elapsed() >= Store::HEARTBEAT;
            if self.reported.is_none_or(is_stale) {
                self.reported = Some((version, Instant::now()));
                tokio::spawn(
                    self.store
                        .clone()
                        .report_versions(vec![(self.server.clone(), version)]),
                );
            }
            Ok(snapshot)
        })
    }
}
