//! The link, the policies and the machines that a test runs with.

use std::sync::Arc;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_replay::{Link, OneWay};
use slackline_throttle::{FramePacer, Micros, OutOfRange};

use crate::harness::Player;
use crate::{Input, Policies, ServerConfig};

/// Everything that decides a test's result. [`Setup::new`] has the defaults.
#[derive(Clone, Debug)]
pub struct Setup {
    /// Every player's link, with base delays and bursts of 0 to 1 s. The seed decides where each
    /// player and direction starts in a trace.
    pub link: Link,
    /// If set, all but the acting player have a steady link with this round trip instead.
    pub opponent_ping: Option<Micros>,
    /// Every player's policies.
    pub policies: Policies,
    /// The server.
    pub server: ServerConfig,
    /// Whether each client predicts its own player, and does not wait for the server: on.
    pub compensation: bool,
    /// Frames a second: 60, from 10 to 1,000.
    pub fps: u32,
    /// Captured frame lengths, played in a loop in place of `fps`.
    pub frames: Option<Arc<[Micros]>>,
    /// Whether clients pace their frames.
    pub frame_pacing: bool,
    /// How far a running player's head is drawn ahead of its eye, going left and going right:
    /// from −60 to 60 ms.
    pub head_lead: [Micros; 2],
    /// Decides the moments of presses, the phases of frames and the places in the trace.
    pub seed: u64,
    /// How many times each thing is measured: 50, at most 10,000.
    pub repeats: u32,
}

impl Setup {
    /// These policies on this link, with the default server.
    pub fn new(policies: Policies, link: Link) -> Self {
        Self {
            link,
            opponent_ping: None,
            policies,
            server: ServerConfig::default(),
            compensation: true,
            fps: 60,
            frames: None,
            frame_pacing: false,
            head_lead: [Micros::ZERO; 2],
            seed: 1,
            repeats: 50,
        }
    }

    pub(super) fn check(&self) -> Result<(), OutOfRange> {
        let (Link { up, down }, ping) = (&self.link, self.opponent_ping.unwrap_or_default());
        OutOfRange::check_ms("uplink's delay", up.base, 0.0..=1000.0)?;
        OutOfRange::check_ms("downlink's delay", down.base, 0.0..=1000.0)?;
        OutOfRange::check_ms("time between bursts", up.burst, 0.0..=1000.0)?;
        OutOfRange::check_ms("opponent's ping", ping, 0.0..=2000.0)?;
        for lead in self.head_lead {
            OutOfRange::check_ms("head's lead", lead, -60.0..=60.0)?;
        }
        if let Some(frames) = &self.frames {
            let total = frames.iter().fold(Micros::ZERO, |sum, &frame| sum + frame);
            let mean = total / frames.len().max(1) as i64;
            OutOfRange::check_ms("mean captured frame", mean, 1.0..=100.0)?;
        }
        OutOfRange::check("frame rate", self.fps.into(), 10.0..=1000.0)?;
        OutOfRange::check("count of repeats", self.repeats.into(), 1.0..=1e4)
    }

    /// An idle player on its link. Number 0 is the acting player.
    pub fn player(&self, number: u64) -> Player {
        let mut rng = self.rng(1 + 3 * number);
        let mut player = Player::on(self.link_of(number)).with_controller(|_, _| Input::default());
        player.frames = match self.frames.clone().filter(|frames| !frames.is_empty()) {
            Some(frames) => {
                let mut next = rng.random_range(0..frames.len() as u64) as usize;
                Box::new(move || {
                    next = (next + 1) % frames.len();
                    frames[next]
                })
            }
            None => {
                // Real displays run slightly off their nominal rate. An exact one would meet a
                // 30 Hz tick at the same phase for ever.
                let error = rng.random_range(0.001..0.002);
                let frame = Micros::from_ms(1000.0 * (1.0 + error) / f64::from(self.fps.max(1)));
                Box::new(move || frame)
            }
        };
        player.compensation = self.compensation;
        player.frame_pacer = self.frame_pacing.then(|| FramePacer::new(None));
        player
    }

    pub(super) fn link_of(&self, number: u64) -> Link {
        if let Some(ping) = self.opponent_ping.filter(|_| number > 0) {
            return Link::steady(ping / 2, ping / 2);
        }
        let from_random_start = |way: &OneWay, stream| OneWay {
            start: way.length().scaled(self.rng(stream).random()),
            ..way.clone()
        };
        Link {
            down: from_random_start(&self.link.down, 2 + 3 * number),
            up: from_random_start(&self.link.up, 3 + 3 * number),
        }
    }

    /// Stream 0 is the script's. Each player then has three: its frames, downlink and uplink.
    pub(super) fn rng(&self, stream: u64) -> ChaCha8Rng {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        rng.set_stream(stream);
        rng
    }
}
