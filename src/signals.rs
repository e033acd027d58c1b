//! Ctrl-C, SIGTERM and a closed terminal, all of which ask for an orderly end.

use std::{io, time::Duration};

use anyhow::anyhow;
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

/// Signals this close together are one request: `timeout`, for one, sends each twice.
const DEBOUNCE: Duration = Duration::from_secs(1);

/// From its creation on, these signals no longer kill the process; they wait here.
pub struct Signals {
    streams: [Signal; 3],
    last: Option<Instant>,
}

/// How the process was asked to end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// Ctrl-C, or a terminal that closed.
    Interrupt,
    /// SIGTERM, as systemd and container runtimes send it.
    Terminate,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        // Catching SIGHUP would undo `nohup`. Listening for SIGINT twice does no harm.
        let hangup = if ignores_hangup() {
            libc::SIGINT
        } else {
            libc::SIGHUP
        };
        let [interrupt, hangup, terminate] = [libc::SIGINT, hangup, libc::SIGTERM]
            .map(|number| signal(SignalKind::from_raw(number)));
        Ok(Self {
            streams: [interrupt?, hangup?, terminate?],
            last: None,
        })
    }

    pub async fn next(&mut self) -> Stop {
        let [interrupt, hangup, terminate] = &mut self.streams;
        loop {
            let stop = tokio::select! {
                _ = interrupt.recv() => Stop::Interrupt,
                _ = hangup.recv() => Stop::Interrupt,
                _ = terminate.recv() => Stop::Terminate,
            };
            if self.last.is_none_or(|last| last.elapsed() >= DEBOUNCE) {
                self.last = Some(Instant::now());
                return stop;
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

    /// A token that the next signal cancels.
    pub fn into_token(mut self) -> CancellationToken {
        let token = CancellationToken::new();
        let cancel = token.clone();
        tokio::spawn(async move {
            self.next().await;
            cancel.cancel();
        });
        token
    }
}

#[allow(unsafe_code)]
fn ignores_hangup() -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut current);
        current.sa_sigaction == libc::SIG_IGN
    }
}
