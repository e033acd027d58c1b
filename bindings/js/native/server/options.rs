//! The `GameOptions` of `../src/options.ts`, checked.

use serde::Deserialize;
use slackline_reporter::ServerInfo;
use slackline_rows::MAX_TEXT_BYTES;
use slackline_session::{Config, Micros, Timing};
use slackline_throttle::OutOfRange;

use crate::exchange::Fallible;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    name: String,
    tick_ms: Option<f64>,
    quantum_ms: Option<f64>,
    #[serde(default)]
    one_step_per_tick: bool,
    snapshot_ticks: Option<u32>,
    default_policy: Option<String>,
}

impl Options {
    pub fn check(self) -> Fallible<(ServerInfo, Config)> {
        if !(1..=MAX_TEXT_BYTES).contains(&self.name.len()) {
            return Err(format!("the server's name must have 1 to {MAX_TEXT_BYTES} bytes").into());
        }
        let mut timing = Timing::default();
        timing.tick = self.tick_ms.map_or(timing.tick, Micros::from_ms);
        timing.quantum = self.quantum_ms.map_or(timing.tick, Micros::from_ms);
        OutOfRange::check_ms("tick", timing.tick, 1.0..=1000.0)?;
        // A session needs room for three commands ahead, however long they are.
        timing.max_lead = timing
            .max_lead
            .max(timing.quantum.min(Micros::millis(1000)) * 3);
        let config = match self.one_step_per_tick {
            true => Config::one_step_per_tick(timing),
            false => Config::new(timing),
        };
        let config = config?.with_snapshot_ticks(self.snapshot_ticks.unwrap_or(1))?;

        let mut info = ServerInfo::new(self.name, config.timing());
        info.has_world_clock = self.snapshot_ticks.is_some();
        if let Some(policy) = self.default_policy {
            info.default_policy = policy.parse()?;
        }
        if info.default_policy.missing_model().is_some() {
            return Err(
                "defaultPolicy cannot name a model; name it in the stored experiments".into(),
            );
        } else if info.default_policy.is_game() {
            return Err(
                "defaultPolicy cannot be `game`, which is for a game's own controller".into(),
            );
        }
        Ok((info, config))
    }
}
