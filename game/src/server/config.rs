//! What a server is set up with, and what an arm sets for a player.

use slackline_throttle::{Micros, PolicySpec, Timing};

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
    /// The length of a telemetry window: 5 s, from 100 ms to an hour.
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

/// A setting outside its range.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{name} is {value}{unit}; expected {least} to {most}{unit}")]
pub struct ConfigError {
    name: &'static str,
    value: f64,
    least: f64,
    most: f64,
    unit: &'static str,
}

impl ServerConfig {
    pub(super) fn check(&self) -> Result<(), ConfigError> {
        let seats = if self.mode == Mode::Sailing {
            sailing::RIVAL_SEAT
        } else {
            MAX_SEATS
        };
        for (name, value, least, most, unit) in [
            ("the quantum", self.timing.quantum.ms(), 4.0, 100.0, " ms"),
            ("the tick", self.timing.tick.ms(), 4.0, 100.0, " ms"),
            ("the most players", self.max_players as f64, 1.0, 1e6, ""),
            (
                "the match size",
                self.match_size as f64,
                1.0,
                seats as f64,
                "",
            ),
            (
                "the count of ticks per snapshot",
                self.snapshot_ticks.into(),
                1.0,
                60.0,
                "",
            ),
            (
                "the telemetry window",
                self.window.ms(),
                100.0,
                3.6e6,
                " ms",
            ),
            ("the hitch limit", self.hitch.ms(), 1.0, 1000.0, " ms"),
            ("the rewind bound", self.max_rewind.ms(), 0.0, 2000.0, " ms"),
        ] {
            if !(least..=most).contains(&value) {
                return Err(ConfigError {
                    name,
                    value,
                    least,
                    most,
                    unit,
                });
            }
        }
        Ok(())
    }

    pub(super) fn snapshot_interval(&self) -> Micros {
        self.timing.tick * self.snapshot_ticks.into()
    }
}

/// What a player's arms set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policies {
    /// Steers the client's command clock, from the server.
    pub command: PolicySpec,
    /// Steers the client's world clock. The client runs it, so a model file that it names is not used.
    pub world: PolicySpec,
    /// Whether the client makes and sends each command on its own deadline, apart from rendering.
    pub deadline_pacing: bool,
}

impl Policies {
    /// This command policy, `fixed:window=2s,margin=4` for the world clock, and commands on frames.
    pub fn new(command: PolicySpec) -> Self {
        Self {
            command,
            world: default_world_policy(),
            deadline_pacing: false,
        }
    }
}

pub(crate) fn default_world_policy() -> PolicySpec {
    "fixed:window=2s,margin=4"
        .parse()
        .expect("this policy is well formed")
}
