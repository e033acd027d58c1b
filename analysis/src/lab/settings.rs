//! The settings that a result carries, and the one way from them to a [`Setup`].

use serde::{Deserialize, Serialize};
use slackline_game::{Policies, ServerConfig, lab::Setup};
use slackline_replay::Link;
use slackline_throttle::{Micros, Pacing, PolicySpec, PredictWhen};

use super::Files;
use crate::research::load::LoadError;

const MAX_SNAPSHOT_TICKS: f64 = 60.0;

/// All that decides a result, besides its test, its policy and its [`Files`]. The command line and
/// the dashboard both run from these, so what is stored is what ran. The defaults are the flags'.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Always true: it labels the figures wherever they are copied.
    pub simulated: bool,
    /// The delay to the server.
    pub up_ms: f64,
    /// The delay from the server.
    pub down_ms: f64,
    /// The name of the trace whose delay and loss both directions have besides.
    pub trace: Option<String>,
    /// How often the uplink releases its packets; 0 holds none back.
    pub burst_ms: f64,
    /// A steady round trip for all but the acting player.
    pub opponent_ping_ms: Option<f64>,
    /// The length of a command.
    pub quantum_ms: f64,
    /// The server's ticks a second.
    pub tick_rate: f64,
    /// Snapshots a second, which a run rounds to a whole number of ticks.
    pub snapshot_rate: f64,
    /// How far back a shot may be judged.
    pub max_rewind_ms: f64,
    /// Whether a shot is judged against its target's stance of then.
    pub stance_rewind: bool,
    /// Whether the server goes on without missing commands.
    pub extrapolation: bool,
    /// The policy of the clients' world clocks.
    pub world_policy: String,
    /// The name of a [`Pacing`].
    pub pacing: String,
    /// The clients' frames a second, unless they play `frames`.
    pub fps: Option<u32>,
    /// The name of the capture of frame times.
    pub frames: Option<String>,
    /// Whether clients snap their frame times to the display's refreshes.
    pub frame_pacing: bool,
    /// How far a head is drawn ahead of the eye, running left.
    pub head_lead_left_ms: f64,
    /// The same, running right.
    pub head_lead_right_ms: f64,
    /// Decides the moments of presses and the places in the trace.
    pub seed: u64,
    /// How many times to measure.
    pub repeats: u32,
}

impl Default for Settings {
    fn default() -> Self {
        let usual = Setup::new(Policies::new(PolicySpec::game()), Link::default());
        Self {
            simulated: true,
            up_ms: 0.0,
            down_ms: 0.0,
            trace: None,
            burst_ms: 0.0,
            opponent_ping_ms: None,
            quantum_ms: usual.server.timing.quantum.ms(),
            tick_rate: 1000.0 / usual.server.timing.tick.ms(),
            snapshot_rate: 30.0,
            max_rewind_ms: usual.server.max_rewind.ms(),
            stance_rewind: true,
            extrapolation: true,
            world_policy: usual.policies.world.to_string(),
            pacing: Pacing::Frame.to_string(),
            fps: Some(usual.fps),
            frames: None,
            frame_pacing: false,
            head_lead_left_ms: 0.0,
            head_lead_right_ms: 0.0,
            seed: usual.seed,
            repeats: usual.repeats,
        }
    }
}

fn period(rate: f64) -> Micros {
    Micros::from_ms(1000.0 / rate)
}

/// How often `span` fits in a second.
fn rate(span: Micros, decimals: i32) -> f64 {
    let scale = 10f64.powi(decimals);
    (1000.0 * scale / span.ms()).round() / scale
}

impl Settings {
    /// With the rates that a run has: a tick is whole microseconds, and snapshots come on ticks.
    #[must_use]
    pub fn with_actual_rates(self) -> Self {
        let tick = period(self.tick_rate);
        let mut rounded = (2..9).map(|decimals| rate(tick, decimals));
        Self {
            tick_rate: rounded
                .find(|&rate| period(rate) == tick)
                .unwrap_or(self.tick_rate),
            snapshot_rate: rate(tick * self.snapshot_ticks().into(), 2),
            ..self
        }
    }

    /// What the lab runs under `policy`. It checks the ranges itself.
    ///
    /// # Errors
    /// If a setting cannot be read, or names a capture that `files` lacks.
    pub fn setup(&self, policy: PolicySpec, files: &Files) -> Result<Setup, LoadError> {
        let mut link = Link::steady(Micros::from_ms(self.up_ms), Micros::from_ms(self.down_ms));
        link.up.burst = Micros::from_ms(self.burst_ms);
        link.up.trace = Files::content(&self.trace, &files.trace)?;
        link.down.trace = link.up.trace.clone();
        let usual = Setup::new(self.policies(policy)?, link);
        Ok(Setup {
            opponent_ping: self.opponent_ping_ms.map(Micros::from_ms),
            server: self.server()?,
            fps: self.fps.unwrap_or(usual.fps),
            frames: Files::content(&self.frames, &files.frames)?,
            frame_pacing: self.frame_pacing,
            head_lead: [self.head_lead_left_ms, self.head_lead_right_ms].map(Micros::from_ms),
            seed: self.seed,
            repeats: self.repeats,
            ..usual
        })
    }

    fn policies(&self, policy: PolicySpec) -> Result<Policies, LoadError> {
        let (world, pacing) = (
            self.world_policy.parse::<PolicySpec>(),
            self.pacing.parse::<Pacing>(),
        );
        let mut policies = Policies::new(policy);
        policies.world = world.map_err(|cause| LoadError::new("--world-policy", cause))?;
        if policies.world.get("model").is_some() {
            let why = "clients run the world clock, and get no model file; leave out model=";
            return Err(LoadError::new("--world-policy", why));
        }
        let pacing = pacing.map_err(|cause| LoadError::new("--pacing", cause))?;
        policies.deadline_pacing = pacing == Pacing::Deadline;
        Ok(policies)
    }

    fn snapshot_ticks(&self) -> u32 {
        (self.tick_rate / self.snapshot_rate).round().max(1.0) as u32
    }

    fn server(&self) -> Result<ServerConfig, LoadError> {
        if self.snapshot_rate <= 0.0 || f64::from(self.snapshot_ticks()) > MAX_SNAPSHOT_TICKS {
            let min = self.tick_rate / MAX_SNAPSHOT_TICKS;
            let problem = format!("it must be at least {min:.2} at this tick rate");
            return Err(LoadError::new("--snapshot-rate", problem));
        }
        let mut server = ServerConfig {
            snapshot_ticks: self.snapshot_ticks(),
            max_rewind: Micros::from_ms(self.max_rewind_ms),
            rewind_stance: self.stance_rewind,
            show_extrapolation: self.extrapolation,
            ..ServerConfig::default()
        };
        server.timing.quantum = Micros::from_ms(self.quantum_ms);
        server.timing.tick = period(self.tick_rate);
        if !self.extrapolation {
            // The most that a server can wait for: about a second of commands.
            server.timing.extrapolate = 64;
            server.timing.predict_when = PredictWhen::Late;
        }
        Ok(server)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_rates_give_the_server_that_the_flags_asked_for() {
        for tick_rate in [10.0, 10.6, 16.6667, 33.3333, 59.997, 60.0, 128.0, 250.0] {
            for snapshot_rate in [1.0, 4.2, 20.0, 30.0, 1000.0] {
                let asked = Settings {
                    tick_rate,
                    snapshot_rate,
                    ..Settings::default()
                };
                let stored = asked.clone().with_actual_rates();
                assert_eq!(stored.server().ok(), asked.server().ok(), "{stored:?}");
            }
        }
    }
}
