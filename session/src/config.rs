//! What a server sets for all its sessions, and what may differ between players.

use slackline_throttle::{Micros, OutOfRange, Pacing, PolicySpec, PredictWhen, Timing};

/// After a longer stall the missed ticks are skipped: their input is stale, and running them all
/// would only cause the next stall.
pub const MAX_CATCH_UP: Micros = Micros::millis(1000);

/// A server's settings, validated once. Clients learn what they need of them from the server.
///
/// # Example
/// ```
/// use slackline_session::{Config, Micros, Timing};
///
/// let mut timing = Timing::default();
/// timing.tick = Micros::new(15_625);
/// timing.quantum = timing.tick;
/// let rollback = Config::one_step_per_tick(timing)?.with_interval(Micros::millis(10_000))?;
/// # Ok::<(), slackline_session::ConfigError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Config {
    pub(crate) timing: Timing,
    pub(crate) one_step_per_tick: bool,
    pub(crate) interval: Micros,
    pub(crate) hitch: Micros,
    pub(crate) snapshot_ticks: u32,
}

/// Why a [`Config`] was refused.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// A setting is outside its range.
    #[error(transparent)]
    OutOfRange(#[from] OutOfRange),
    /// One step a tick was asked for, but a command is not one tick long.
    #[error(
        "one step a tick needs a quantum equal to the tick, but they are {} ms and {} ms",
        quantum.ms(), tick.ms()
    )]
    QuantumIsNotTick {
        /// [`Timing::quantum`].
        quantum: Micros,
        /// [`Timing::tick`].
        tick: Micros,
    },
}

impl Default for Config {
    fn default() -> Self {
        Self {
            timing: Timing::default(),
            one_step_per_tick: false,
            interval: Micros::millis(5000),
            hitch: Micros::millis(8),
            snapshot_ticks: 1,
        }
    }
}

impl Config {
    /// For an engine that waits for a late command. A tick may give a player no step, and a later
    /// one several.
    ///
    /// # Errors
    /// If `timing` is out of range, or its `max_lead` is under three quanta.
    pub fn new(timing: Timing) -> Result<Self, ConfigError> {
        timing.validate()?;
        // A client starts two quanta ahead. With less room, all its commands would be too early.
        let min_lead = timing.quantum.ms() * 3.0;
        OutOfRange::check_ms("max_lead", timing.max_lead, min_lead..=60e3)?;
        Ok(Self {
            timing,
            ..Self::default()
        })
    }

    /// For a rollback engine. Every tick gives every player exactly one step, so a missing command
    /// is predicted at once, whatever `timing.extrapolate` says.
    ///
    /// # Errors
    /// As [`new`](Self::new), and if the quantum differs from the tick.
    pub fn one_step_per_tick(mut timing: Timing) -> Result<Self, ConfigError> {
        let Timing { quantum, tick, .. } = timing;
        if quantum != tick {
            return Err(ConfigError::QuantumIsNotTick { quantum, tick });
        }
        timing.extrapolate = 0;
        Ok(Self {
            one_step_per_tick: true,
            ..Self::new(timing)?
        })
    }

    /// Sets the length of a telemetry [`Interval`](crate::Interval), which is 5 s by default.
    ///
    /// # Errors
    /// Unless it is from 100 ms to an hour.
    pub fn with_interval(self, interval: Micros) -> Result<Self, ConfigError> {
        OutOfRange::check_ms("telemetry interval", interval, 100.0..=3.6e6)?;
        Ok(Self { interval, ..self })
    }

    /// Sets how late a tick may run before it counts as a server hitch, which is 8 ms by default.
    ///
    /// # Errors
    /// Unless it is from 1 ms to 1 s.
    pub fn with_hitch(self, hitch: Micros) -> Result<Self, ConfigError> {
        OutOfRange::check_ms("hitch limit", hitch, 1.0..=1e3)?;
        Ok(Self { hitch, ..self })
    }

    /// Sets the ticks from one snapshot to the next, for clients' world clocks; 1 by default.
    ///
    /// # Errors
    /// Unless it is from 1 to 60.
    pub fn with_snapshot_ticks(self, snapshot_ticks: u32) -> Result<Self, ConfigError> {
        OutOfRange::check(
            "count of ticks per snapshot",
            snapshot_ticks.into(),
            1.0..=60.0,
        )?;
        Ok(Self {
            snapshot_ticks,
            ..self
        })
    }

    /// The rates and limits.
    pub fn timing(&self) -> Timing {
        self.timing
    }

    /// The most steps that the ticks of one catch-up give a player, with the slots that were
    /// being waited for.
    pub fn max_steps(&self) -> usize {
        let slots = (MAX_CATCH_UP + self.timing.tick * 2).get() / self.timing.quantum.get();
        slots as usize + self.timing.extrapolate as usize + 2
    }

    /// Whether a tick that runs this late is a hitch.
    pub fn is_hitch(&self, lateness: Micros) -> bool {
        lateness > self.hitch
    }
}

/// What may differ between players, and so what an experiment's arm can set.
#[derive(Clone, Debug, PartialEq)]
pub struct Policies {
    /// Steers the client's command clock, from the server.
    pub command: PolicySpec,
    /// Steers the client's world clock. Clients get only its text, so it must name no model file.
    pub world: PolicySpec,
    /// Whether the client makes and sends each command at its own deadline, apart from rendering.
    pub deadline_pacing: bool,
    /// The prediction rule, in place of the server's.
    pub predict_when: Option<PredictWhen>,
    slew: Option<f64>,
}

impl Policies {
    /// This command policy, `fixed:window=2s,margin=4` for the world clock, commands made on
    /// frames, and the server's slew and prediction rule.
    pub fn new(command: PolicySpec) -> Self {
        Self {
            command,
            world: default_world_policy(),
            deadline_pacing: false,
            predict_when: None,
            slew: None,
        }
    }

    /// Sets this player's [`Timing::slew`], in place of the server's.
    ///
    /// # Errors
    /// Unless it is from 0 to 0.5.
    pub fn with_slew(self, slew: f64) -> Result<Self, ConfigError> {
        OutOfRange::check("slew", slew, Timing::SLEW_RANGE)?;
        Ok(Self {
            slew: Some(slew),
            ..self
        })
    }

    /// When the client makes its commands.
    pub fn pacing(&self) -> Pacing {
        if self.deadline_pacing {
            Pacing::Deadline
        } else {
            Pacing::Frame
        }
    }

    /// The timing that this player runs under, on a server with `timing`. Its prediction rule is
    /// never [`PredictWhen::Auto`].
    pub fn apply(&self, mut timing: Timing) -> Timing {
        timing.slew = self.slew.unwrap_or(timing.slew);
        let rule = self.predict_when.unwrap_or(timing.predict_when);
        timing.predict_when = rule.for_policy(&self.command);
        timing
    }
}

pub(crate) fn default_world_policy() -> PolicySpec {
    "fixed:window=2s,margin=4"
        .parse()
        .expect("this policy is well formed")
}
