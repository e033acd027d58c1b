//! Ctrl-C, SIGTERM and a closed terminal, all of which ask for an orderly end.

use std::time::Duration;

use anyhow::anyhow;
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    time::Instant,
};

/// Signals this close together are one request: `timeout`, for one, sends each twice.
const ECHO: Duration = Duration::from_secs(1);

/// From its creation on, these signals no longer kill the process; they wait here.
pub struct Signals {
    streams: [Signal; 3],
    last: Option<Instant>,
}

/// Who asked for the end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asker {
    /// Ctrl-C, or a terminal that closed.
    Person,
    /// SIGTERM, as systemd and container runtimes send it.
    Supervisor,
}

impl Signals {
    pub fn catch() -> std::io::Result<Self> {
        let kinds = [
            SignalKind::interrupt(),
            SignalKind::hangup(),
            SignalKind::terminate(),
        ];
        let [interrupt, hangup, terminate] = kinds.map(signal);
        Ok(Self {
            streams: [interrupt?, hangup?, terminate?],
            last: None,
        })
    }

    pub async fn next(&mut self) -> Asker {
        let [interrupt, hangup, terminate] = &mut self.streams;
        loop {
            let asker = tokio::select! {
                _ = interrupt.recv() => Asker::Person,
                _ = hangup.recv() => Asker::Person,
                _ = terminate.recv() => Asker::Supervisor,
            };
            if self.last.is_none_or(|last| last.elapsed() >= ECHO) {
                self.last = Some(Instant::now());
                return asker;
            }
        }
    }

    /// Does `work`, unless a signal comes first.
    pub async fn allow<T>(
        &mut self,
        work: impl Future<Output = anyhow::Result<T>>,
    ) -> anyhow::Result<T> {
        tokio::select! {
            biased;
            _ = self.next() => Err(anyhow!("interrupted")),
            result = work => result,
        }
    }
}

/// From this call on, Ctrl-C and SIGTERM complete the future and do not kill the process.
pub fn asked_to_stop() -> std::io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
