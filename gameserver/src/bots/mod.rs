//! Bots: the real game client on a real socket, behind a simulated link.

mod crew;
mod desk;
mod link;
pub(crate) mod play;
mod session;

use std::{
    io,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
        mpsc,
    },
    thread::{self, JoinHandle},
};

pub use link::Link;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{Player, Secret, clock::Clock};

/// One thread keeps this many bots' frames within about half a millisecond of their time.
const BOTS_PER_THREAD: usize = 128;

/// One simulated player.
#[derive(Clone, Debug)]
pub struct Bot {
    player: Player,
    link: Link,
    frame_rate: f64,
    seed: u64,
}

impl Bot {
    /// The lowest and highest frame rate, in frames a second.
    pub const FRAME_RATES: (f64, f64) = (10.0, 500.0);

    /// A bot at 60 frames a second. Its rows are always marked as simulated.
    /// `seed` decides how it moves and what its clock reads.
    pub fn new(mut player: Player, link: Link, seed: u64) -> Self {
        player.simulated = true;
        Self {
            player,
            link,
            frame_rate: 60.0,
            seed,
        }
    }

    /// The same bot at another frame rate, kept within [`FRAME_RATES`](Self::FRAME_RATES).
    pub fn at_frame_rate(self, frame_rate: f64) -> Self {
        let (lowest, highest) = Self::FRAME_RATES;
        Self {
            frame_rate: frame_rate.max(lowest).min(highest),
            ..self
        }
    }

    /// Who it plays as.
    pub fn player(&self) -> &Player {
        &self.player
    }
}

/// Why a bot is not playing. It keeps trying.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BotError {
    /// The server is down, full or draining, which may pass.
    #[error("{url}: {why}")]
    Unavailable {
        /// Where the token was asked for.
        url: String,
        /// What the server or the system said.
        why: String,
    },
    /// The server will not give this bot a token, however often it asks.
    #[error("{url}: {why}")]
    Refused {
        /// Where the token was asked for.
        url: String,
        /// What the server said.
        why: String,
    },
    /// The server gave a token, but took no connection over UDP.
    #[error("{url} gave a token but took no UDP connection; check its --public-ip and firewall")]
    Silent {
        /// The server's HTTP address.
        url: String,
    },
    /// The system gave no socket.
    #[error("cannot open a bot's socket: {0}")]
    Socket(String),
}

/// How the bots are doing.
#[derive(Clone, Debug, Default)]
pub struct BotStatus {
    /// Bots that are in a match now.
    pub playing: usize,
    /// Bots that have been in one at some time.
    pub joined: usize,
    /// Connections that the server ended, or that fell silent.
    pub disconnects: u64,
    /// The latest thing that kept a bot out.
    pub last_error: Option<BotError>,
}

#[derive(Default)]
struct Tally {
    stopping: AtomicBool,
    playing: AtomicUsize,
    joined: AtomicUsize,
    disconnects: AtomicU64,
    last_error: Mutex<Option<BotError>>,
}

impl Tally {
    fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }

    fn report(&self, error: BotError) {
        *self
            .last_error
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Some(error);
    }
}

/// Running bots. Dropping this disconnects them and waits for their threads.
pub struct Bots {
    tally: Arc<Tally>,
    threads: Vec<JoinHandle<()>>,
}

impl Bots {
    /// Starts `bots`, dealt in turn to `servers`: HTTP addresses such as `http://127.0.0.1:7400`.
    pub fn start(bots: Vec<Bot>, servers: &[String], secret: Option<Secret>) -> io::Result<Self> {
        if servers.is_empty() {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "bots need a server",
            ));
        }
        allow_descriptors(2 * bots.len() as u64 + 256);
        let servers: Vec<Arc<str>> = servers.iter().map(|url| url.as_str().into()).collect();
        let mut crews: Vec<_> = (0..bots.len().div_ceil(BOTS_PER_THREAD))
            .map(|_| vec![])
            .collect();
        for (position, bot) in bots.into_iter().enumerate() {
            let server = servers[position % servers.len()].clone();
            let crew = position % crews.len();
            crews[crew].push(crew::Member::new(bot, server, position));
        }

        let mut running = Self {
            tally: Arc::default(),
            threads: Vec::new(),
        };
        // Each bot has at most one request waiting, which bounds this queue.
        let (desk, requests) = mpsc::channel();
        let clock = Clock::start();
        for crew in crews {
            let (desk, tally) = (desk.clone(), running.tally.clone());
            let thread = thread::Builder::new().name("bots".into());
            running
                .threads
                .push(thread.spawn(move || crew::run(crew, clock, &desk, &tally))?);
        }
        let tally = running.tally.clone();
        let thread = thread::Builder::new().name("bot tokens".into());
        running
            .threads
            .push(thread.spawn(move || desk::serve(requests, secret, &tally))?);
        Ok(running)
    }

    /// How they are doing now.
    pub fn status(&self) -> BotStatus {
        let tally = &self.tally;
        BotStatus {
            playing: tally.playing.load(Relaxed),
            joined: tally.joined.load(Relaxed),
            disconnects: tally.disconnects.load(Relaxed),
            last_error: tally
                .last_error
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .clone(),
        }
    }
}

impl Drop for Bots {
    fn drop(&mut self) {
        self.tally.stopping.store(true, Relaxed);
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}

/// Shells often start with a soft limit of 256 or 1,024 open files, far under the hard one.
fn allow_descriptors(needed: u64) {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < needed) {
        let current = Some(maximum.map_or(needed, |maximum| maximum.min(needed)));
        // If this fails, the bots that get no socket say so.
        let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
    }
}
