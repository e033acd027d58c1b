//! What a server is set up with.

use slackline_session::{Config, ConfigError};
use slackline_throttle::{Micros, OutOfRange, Timing};

use crate::mode::Mode;
use crate::snapshot::MAX_SEATS;
use crate::vehicles::sailing;

/// A server's settings. Start from `default()` and set fields.
#[derive(Clone, Debug, PartialEq)]
pub struct ServerConfig {
    /// The quantum and the tick (each from 4 to 100 ms) and the throttle's limits.
    pub timing: Timing,
    /// What is played: the arena.
    pub mode: Mode,
    /// Whether the server steers a jet car clear when its player could not react in time: off.
    pub contingency: bool,
    /// Every [`ClientId`](crate::ClientId) is below this: 1,024, at most a million.
    pub max_players: usize,
    /// Players in a match: 8, at most [`MAX_SEATS`], and one fewer in sailing.
    pub match_size: usize,
    /// Ticks from one snapshot to the next: 2, at most 60. Targets go out on every tick.
    pub snapshot_ticks: u32,
    /// The length of a telemetry interval: 5 s, from 100 ms to an hour.
    pub window: Micros,
    /// The first [`MatchId`](crate::MatchId). A match's id seeds its weather and obstacles.
    pub first_match: u64,
    /// A tick later than this is a server hitch: 8 ms, from 1 ms to 1 s.
    pub hitch: Micros,
    /// How far back a shot may be judged: 600 ms, at most 2 s.
    pub max_rewind: Micros,
    /// Whether a shot is judged against its target's stance of then, and not of now: on.
    pub rewind_stance: bool,
    /// Whether others see a player go on while its commands are missing: on.
    pub show_extrapolation: bool,
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            timing: Timing::default(),
            mode: Mode::Arena,
            contingency: false,
            max_players: 1024,
            match_size: 8,
            snapshot_ticks: 2,
            window: Micros::millis(5000),
            first_match: 1,
            hitch: Micros::millis(8),
            max_rewind: Micros::millis(600),
            rewind_stance: true,
            show_extrapolation: true,
        }
    }
}

impl ServerConfig {
    /// Checks every field, and gives the settings of this server's sessions.
    ///
    /// # Errors
    /// Names the first field that is out of range.
    pub fn validate(&self) -> Result<Config, ConfigError> {
        let seats = match self.mode {
            Mode::Sailing => sailing::RIVAL_SEAT,
            _ => MAX_SEATS,
        };
        OutOfRange::check_ms("quantum", self.timing.quantum, 4.0..=100.0)?;
        OutOfRange::check_ms("tick", self.timing.tick, 4.0..=100.0)?;
        OutOfRange::check("max count of players", self.max_players as f64, 1.0..=1e6)?;
        OutOfRange::check("match size", self.match_size as f64, 1.0..=seats as f64)?;
        OutOfRange::check_ms("rewind bound", self.max_rewind, 0.0..=2000.0)?;
        Config::new(self.timing)?
            .with_snapshot_ticks(self.snapshot_ticks)?
            .with_interval(self.window)?
            .with_hitch(self.hitch)
    }

    pub(super) fn snapshot_interval(&self) -> Micros {
        self.timing.tick * self.snapshot_ticks.into()
    }
}
