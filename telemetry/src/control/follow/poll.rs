//! One look at the file and the database, over and over.
//!
//! Polling, unlike LISTEN, works through a connection pooler and cannot miss a change.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::{DateTime, Utc};
use slackline_experiments::Config;
use tokio::{sync::watch, task::spawn_blocking};

use super::{FollowOptions, cache::Memory};
use crate::control::{Author, Error, Snapshot, Store, read_file};

/// How long the database may take to answer.
pub(super) const PATIENCE: Duration = Duration::from_secs(3);
pub(super) const HEARTBEAT: Duration = Duration::from_secs(10);

/// A version with its time, which tells it from that of a restored database.
pub(super) type Stamp = (i64, DateTime<Utc>);

pub(super) async fn newest_stamp(store: &Store) -> Result<Option<Stamp>, Error> {
    let sql = "SELECT version, time FROM stored_versions ORDER BY version DESC LIMIT 1";
    Ok(sqlx::query_as(sql).fetch_optional(&store.pool).await?)
}

pub(super) struct Poller {
    store: Option<Store>,
    options: FollowOptions,
    sender: watch::Sender<Snapshot>,
    memory: Memory,
    saved: Memory,
    /// The last reading of the file, and whether it has been dealt with.
    reading: (Result<Config, String>, bool),
    /// A good file that the database has not taken yet.
    pending: Option<Config>,
    stamp: Option<Stamp>,
    reported: Option<(i64, Instant)>,
    database_failing: bool,
    cache_failing: bool,
}

impl Poller {
    pub async fn start(
        store: Option<Store>,
        options: FollowOptions,
    ) -> Result<(Self, watch::Receiver<Snapshot>), Error> {
        let pending = options.file.as_deref().map(read_file).transpose()?;
        let memory = Memory::load(&options.cache).unwrap_or_else(|cause| {
            tracing::warn!("{} is ignored: {cause}", options.cache.display());
            Memory::default()
        });
        let (sender, receiver) = watch::channel(Snapshot::default());
        let mut poller = Self {
            store,
            options,
            sender,
            saved: memory.clone(),
            memory,
            reading: (Ok(pending.clone().unwrap_or_default()), true),
            pending,
            stamp: None,
            reported: None,
            database_failing: false,
            cache_failing: false,
        };
        poller.synchronise().await?;
        poller.publish().await;
        Ok((poller, receiver))
    }

    pub async fn run(mut self) {
        loop {
            self.report().await;
            tokio::time::sleep(self.options.poll).await;
            self.read_file().await;
            if let Err(refusal) = self.synchronise().await {
                tracing::warn!("{refusal}; the running configuration stays");
            }
            self.publish().await;
        }
    }

    /// Acts only on what two readings in a row agree on: an editor may be halfway through saving,
    /// and half a file would stop the experiments in the other half.
    async fn read_file(&mut self) {
        let Some(path) = self.options.file.clone() else {
            return;
        };
        let Ok(reading) = spawn_blocking(move || read_file(&path)).await else {
            return;
        };
        let reading = reading.map_err(|error| error.to_string());
        if reading != self.reading.0 {
            self.reading = (reading, false);
        } else if !std::mem::replace(&mut self.reading.1, true) {
            match reading {
                Ok(file) => self.pending = Some(file),
                Err(refusal) => tracing::warn!("{refusal}; the running configuration stays"),
            }
        }
    }

    /// Fails only when the file is refused.
    async fn synchronise(&mut self) -> Result<(), Error> {
        let result = match self.ask_database().await {
            Some(answer) => answer,
            None => self.apply_alone(),
        };
        result.map_err(|refusal| {
            self.pending = None;
            let path = self.options.file.clone().unwrap_or_default();
            Error::Refused(format!("{}: {refusal}", path.display()))
        })
    }

    /// `None` when there is no database to be had.
    async fn ask_database(&mut self) -> Option<Result<(), Error>> {
        let store = self.store.clone()?;
        let answer = tokio::time::timeout(PATIENCE, self.exchange(&store)).await;
        match answer.unwrap_or(Err(sqlx::Error::PoolTimedOut.into())) {
            Err(error) if !error.is_bad_input() => {
                if !std::mem::replace(&mut self.database_failing, true) {
                    let version = self.memory.snapshot.version;
                    tracing::warn!("keeping version {version} of the experiments: {error}");
                }
                None
            }
            answer => {
                self.database_failing = false;
                Some(answer)
            }
        }
    }

    async fn exchange(&mut self, store: &Store) -> Result<(), Error> {
        if let Some((file, path)) = self.pending.as_ref().zip(self.options.file.as_ref()) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let author = Author::new(format!("server {}", self.options.server))
                .because(format!("from {name}"));
            store.apply_named(&name, file, &author).await?;
            self.memory.file = self.pending.take().unwrap_or_default();
        }
        let stamp = newest_stamp(store).await?;
        if stamp.is_none() || stamp != self.stamp {
            self.memory.snapshot = store.current().await?;
            self.stamp = stamp;
        }
        Ok(())
    }

    /// Lets an operator change this one server while the database is away.
    fn apply_alone(&mut self) -> Result<(), Error> {
        let Memory {
            snapshot,
            file: last,
        } = &mut self.memory;
        if let Some(file) = self.pending.as_ref().filter(|file| *file != last) {
            let changes = file.changes_since(last, &snapshot.config);
            snapshot.config = Arc::new(snapshot.config.changed_by_all(&changes)?);
            snapshot.version += i64::from(self.store.is_none());
            (*last, self.stamp) = (file.clone(), None);
        }
        Ok(())
    }

    async fn publish(&mut self) {
        if *self.sender.borrow() != self.memory.snapshot {
            self.sender.send_replace(self.memory.snapshot.clone());
        }
        if self.saved == self.memory {
            return;
        }
        let (memory, path) = (self.memory.clone(), self.options.cache.clone());
        let saved = spawn_blocking(move || memory.save(&path).map(|()| memory)).await;
        match saved.unwrap_or_else(|cause| Err(cause.into())) {
            Ok(memory) => (self.saved, self.cache_failing) = (memory, false),
            Err(cause) if !std::mem::replace(&mut self.cache_failing, true) => tracing::warn!(
                "cannot write {}: {cause}; a restart without the database would lose the experiments",
                self.options.cache.display()
            ),
            Err(_) => {}
        }
    }

    /// Tells `slackline experiment list` which version this server has. Nothing depends on it.
    async fn report(&mut self) {
        let version = self.memory.snapshot.version;
        let fresh = self
            .reported
            .is_some_and(|(said, at)| said == version && at.elapsed() < HEARTBEAT);
        if let Some(store) = self
            .store
            .as_ref()
            .filter(|_| !fresh && !self.database_failing)
        {
            let report = store.report_version(&self.options.server, version);
            drop(tokio::time::timeout(Duration::from_secs(1), report).await);
            self.reported = Some((version, Instant::now()));
        }
    }
}
