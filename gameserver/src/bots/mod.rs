//! Bots: the real game client on a real socket, behind a simulated link.

mod bot;
pub(crate) mod client;
mod connection;
mod descriptor;
mod status;
mod threads;
mod token;

use std::{
    io,
    sync::{Arc, atomic::Ordering::Relaxed, mpsc},
    thread::{Builder, JoinHandle},
};

pub use bot::Bot;
pub use status::{BotError, BotStatus};

use self::{connection::Job, status::Shared, token::TokenClient};
use crate::clock::Clock;
use slackline_fleet::Trust;
use slackline_http::{Secret, allow_open_files};

/// One thread keeps this many bots' frames within about half a millisecond of their time.
const BOTS_PER_THREAD: usize = 128;

/// Running bots. Dropping this disconnects them and waits for their threads.
pub struct Bots {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

impl Bots {
    /// Starts `bots`, dealt in turn to `servers`: HTTP addresses such as `http://127.0.0.1:7400`.
    ///
    /// # Errors
    /// [`io::ErrorKind::InvalidInput`] if `servers` is empty or has plain HTTP to another machine,
    /// and another kind if a thread cannot be started. What keeps a bot out later is in
    /// [`status`](Self::status).
    pub fn start(bots: Vec<Bot>, servers: &[String], secret: Option<Secret>) -> io::Result<Self> {
        Self::start_with_trust(bots, servers, secret, &Trust::default())
    }

    /// As [`start`](Self::start), for servers that have a private authority or plain HTTP.
    ///
    /// # Errors
    /// As [`start`](Self::start), but it is `trust` that accepts or refuses each of `servers`.
    pub fn start_with_trust(
        bots: Vec<Bot>,
        servers: &[String],
        secret: Option<Secret>,
        trust: &Trust,
    ) -> io::Result<Self> {
        let kind = io::ErrorKind::InvalidInput;
        if servers.is_empty() {
            return Err(io::Error::new(kind, "bots need a server"));
        }
        let tokens =
            TokenClient::new(servers, secret, trust).map_err(|why| io::Error::new(kind, why))?;
        // If there are too few, the bots that get no socket say so.
        allow_open_files(2 * bots.len() as u64 + 256);
        let mut running = Self {
            shared: Arc::default(),
            threads: Vec::new(),
        };
        // A bot is in at most one of these queues at a time, which bounds them.
        let (hand_back, ended) = mpsc::channel();
        let (clock, mut workers) = (Clock::start(), Vec::new());
        for _ in 0..bots.len().div_ceil(BOTS_PER_THREAD) {
            let ((worker, opened), hand_back) = (mpsc::channel(), hand_back.clone());
            workers.push(worker);
            running.spawn("bots", move |shared| {
                threads::play(&opened, &hand_back, clock, shared)
            })?;
        }
        let job = |(position, bot): (usize, Bot)| Job {
            bot,
            server: servers[position % servers.len()].clone(),
            worker: position % workers.len(),
            has_played: false,
        };
        let jobs = bots.into_iter().enumerate().map(job).collect();
        running.spawn("bot tokens", move |shared| {
            threads::connect(jobs, &ended, &workers, &tokens, clock, shared)
        })?;
        Ok(running)
    }

    fn spawn(&mut self, name: &str, run: impl FnOnce(&Shared) + Send + 'static) -> io::Result<()> {
        let (thread, shared) = (Builder::new().name(name.into()), self.shared.clone());
        self.threads.push(thread.spawn(move || run(&shared))?);
        Ok(())
    }

    /// How they are doing now.
    pub fn status(&self) -> BotStatus {
        self.shared.status().clone()
    }
}

impl Drop for Bots {
    fn drop(&mut self) {
        self.shared.stopping.store(true, Relaxed);
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}
