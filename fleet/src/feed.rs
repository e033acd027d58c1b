//! SHIM: use FollowerThread, and delete this file.
#![allow(missing_docs)]

use std::{
    path::Path,
    sync::{Arc, mpsc},
    time::Duration,
};

use crate::{Client, FollowerThread, Snapshot};

pub struct Feed(Option<FollowerThread>, mpsc::Receiver<Snapshot>, Snapshot);

impl Feed {
    pub const CACHE: &str = "unused";
    pub fn new(client: Client, server: &str, cache: &Path) -> Self {
        let (sender, receiver) = mpsc::channel();
        let send = move |now| drop(sender.send(now));
        let thread = FollowerThread::start(client.source(server), &cache.with_file_name(""), send);
        Self(thread.ok(), receiver, Snapshot::default())
    }
    pub fn version(&self) -> i64 {
        self.2.version
    }
    pub fn config(&self) -> &Arc<slackline_experiments::Config> {
        &self.2.config
    }
    pub fn rest() -> Duration {
        Duration::from_millis(50)
    }
    pub fn poll(&mut self) -> bool {
        self.0.is_some() && self.1.try_recv().map(|now| self.2 = now).is_ok()
    }
}
