//! Keeps a game server on the newest configuration, or on the last good one.

mod cache;
mod poll;
mod route;

use std::{path::PathBuf, time::Duration};

use slackline_fleet::{Feed, wire::blocking};
use tokio::{sync::watch, task::JoinSet};

use self::poll::Poller;
use crate::control::{Error, Snapshot, Store, guardrails};

/// How a server follows.
#[derive(Clone, Debug)]
pub struct FollowOptions {
    /// The server's name, for the audit trail and `slackline experiment list`.
    pub server: String,
    /// The file that keeps the last good configuration.
    pub cache: PathBuf,
    /// An experiment file, applied at the start and whenever it changes.
    pub file: Option<PathBuf>,
    /// How often the fleet checks the guardrails; `None` leaves that to other servers.
    pub guardrails: Option<Duration>,
    /// How often to look for a change.
    pub poll: Duration,
}

impl FollowOptions {
    /// Polls every second, with no file, and checks the guardrails every ten.
    pub fn new(server: impl Into<String>, cache: impl Into<PathBuf>) -> Self {
        Self {
            server: server.into(),
            cache: cache.into(),
            file: None,
            guardrails: Some(Duration::from_secs(10)),
            poll: Duration::from_secs(1),
        }
    }
}

/// Follows until it is dropped.
#[derive(Debug)]
pub struct Follower {
    receiver: watch::Receiver<Snapshot>,
    _tasks: JoinSet<()>,
}

impl Follower {
    /// Starts from the database if that answers within three seconds, and otherwise from the
    /// cache. With no `store` it follows only the file. Fails only if the file is refused.
    pub async fn start(store: Option<Store>, options: FollowOptions) -> Result<Self, Error> {
        let mut tasks = JoinSet::new();
        if let Some((store, every)) = store.clone().zip(options.guardrails) {
            tasks.spawn(guardrails::keep(store, every));
        }
        let (poller, receiver) = Poller::start(store, options).await?;
        tasks.spawn(poller.run());
        Ok(Self {
            receiver,
            _tasks: tasks,
        })
    }

    /// Follows the ingest service, for a server with no database. Starts from the service if that
    /// answers within three seconds, and otherwise from the feed's cache.
    pub async fn from_feed(feed: Feed) -> Self {
        let (mut feed, first) = poll(feed).await;
        let (sender, receiver) = watch::channel(first);
        let mut tasks = JoinSet::new();
        tasks.spawn(async move {
            loop {
                tokio::time::sleep(Feed::rest()).await;
                let newest;
                (feed, newest) = poll(feed).await;
                if *sender.borrow() != newest {
                    sender.send_replace(newest);
                }
            }
        });
        Self {
            receiver,
            _tasks: tasks,
        }
    }

    /// The configuration now, and each later one.
    pub fn subscribe(&self) -> watch::Receiver<Snapshot> {
        let mut receiver = self.receiver.clone();
        receiver.mark_unchanged();
        receiver
    }
}

async fn poll(mut feed: Feed) -> (Feed, Snapshot) {
    blocking(move || {
        feed.poll();
        let (version, config) = (feed.version(), feed.config().clone());
        (feed, Snapshot { version, config })
    })
    .await
}
