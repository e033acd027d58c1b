//! The link, the policies and the machines that a test runs with.

use std::sync::Arc;

use crate::harness::{Link, Player};
use crate::{ConfigError, Input, JoinError, Policies, ServerConfig};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_replay::Trace;
use slackline_throttle::{FramePacer, Micros, ServerTime};

/// A setting that a test cannot run with.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LabError(String);

impl LabError {
    pub(crate) fn new(text: impl ToString) -> Self {
        Self(text.to_string())
    }
}

impl From<ConfigError> for LabError {
    fn from(cause: ConfigError) -> Self {
        Self::new(cause)
    }
}

impl From<JoinError> for LabError {
    fn from(cause: JoinError) -> Self {
        Self::new(cause)
    }
}

/// Everything that decides a test's result. Start from [`Setup::new`] and set fields.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The delay to the server: 0 to 1 s.
    pub up: Micros,
    /// The delay from the server: 0 to 1 s.
    pub down: Micros,
    /// Delay and loss on top of those. Each player and direction starts somewhere else in it.
    pub trace: Option<Arc<Trace>>,
    /// The uplink holds packets back and lets them go together this often: 0 (never) to 1 s.
    pub burst: Micros,
    /// The round trip of a steady link for all but the acting player, who otherwise have its like.
    pub opponent_ping: Option<Micros>,
    /// Every player's policies.
    pub policies: Policies,
    /// The server.
    pub server: ServerConfig,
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
    /// These policies on a link without delay, with the default server.
    pub fn new(policies: Policies) -> Self {
        Self {
            up: Micros::ZERO,
            down: Micros::ZERO,
            trace: None,
            burst: Micros::ZERO,
            opponent_ping: None,
            policies,
            server: ServerConfig::default(),
            fps: 60,
            frames: None,
            frame_pacing: false,
            head_lead: [Micros::ZERO; 2],
            seed: 1,
            repeats: 50,
        }
    }

    /// Refuses a setting outside its range.
    pub fn check(&self) -> Result<(), LabError> {
        let ping = self.opponent_ping.unwrap_or_default();
        let [left, right] = self.head_lead.map(Micros::ms);
        let mean_frame = self.frames.as_ref().map_or(1.0, |frames| {
            frames.iter().map(|frame| frame.ms()).sum::<f64>() / frames.len().max(1) as f64
        });
        for (name, value, least, most, unit) in [
            ("the uplink's delay", self.up.ms(), 0.0, 1000.0, " ms"),
            ("the downlink's delay", self.down.ms(), 0.0, 1000.0, " ms"),
            (
                "the time between bursts",
                self.burst.ms(),
                0.0,
                1000.0,
                " ms",
            ),
            ("the opponent's ping", ping.ms(), 0.0, 2000.0, " ms"),
            ("the head's lead", left, -60.0, 60.0, " ms"),
            ("the head's lead", right, -60.0, 60.0, " ms"),
            ("the frame rate", self.fps.into(), 10.0, 1000.0, ""),
            ("the mean captured frame", mean_frame, 1.0, 100.0, " ms"),
            ("the count of repeats", self.repeats.into(), 1.0, 1e4, ""),
        ] {
            if !(least..=most).contains(&value) {
                return Err(LabError::new(format!(
                    "{name} is {value}{unit}; expected {least} to {most}{unit}"
                )));
            }
        }
        Ok(())
    }

    /// A player behind the link, with its hands off the controls. Number 0 is the acting player.
    pub fn player(&self, number: u64) -> Player {
        let mut rng = self.rng(1 + 3 * number);
        let mut player =
            Player::behind(Micros::ZERO, Micros::ZERO).with_hands(|_, _| Input::default());
        player.up = Link::new(self.delays(number, true));
        player.down = Link::new(self.delays(number, false));
        player.frames = match self.frames.clone().filter(|frames| !frames.is_empty()) {
            Some(frames) => {
                let mut next = rng.random_range(0..frames.len() as u64) as usize;
                Box::new(move || {
                    next = (next + 1) % frames.len();
                    frames[next]
                })
            }
            None => {
                // No display is exact. One that was would meet a 30 Hz tick at one phase for ever.
                let error = rng.random_range(0.001..0.002);
                let frame = Micros::from_ms(1000.0 * (1.0 + error) / f64::from(self.fps.max(1)));
                Box::new(move || frame)
            }
        };
        player.frame_pacer = self.frame_pacing.then(|| FramePacer::new(None));
        player
    }

    /// The delay of a player's packet by the time at which it is sent; `None` if it is lost.
    pub(crate) fn delays(
        &self,
        number: u64,
        up: bool,
    ) -> impl Fn(ServerTime) -> Option<Micros> + Send + use<> {
        let (steady, trace, burst) = match self.opponent_ping {
            Some(ping) if number > 0 => (ping / 2, None, 0),
            _ if up => (self.up, self.trace.clone(), self.burst.get()),
            _ => (self.down, self.trace.clone(), 0),
        };
        let share: f64 = self.rng(2 + 3 * number + u64::from(up)).random();
        move |sent| {
            let traced = match &trace {
                Some(trace) => {
                    trace.fate_looped(trace.end().scaled(share) + (sent - ServerTime::ZERO))?
                }
                None => Micros::ZERO,
            };
            let held = (-sent.get()).checked_rem_euclid(burst).unwrap_or(0);
            Some(steady + traced + Micros::new(held))
        }
    }

    pub(crate) fn rng(&self, stream: u64) -> ChaCha8Rng {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        rng.set_stream(stream);
        rng
    }
}
