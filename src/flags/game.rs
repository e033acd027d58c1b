//! What `serve` and `demo` share: the game's flags, and a server that feeds a pipeline.

use std::{path::PathBuf, sync::Arc, time::Duration};

use slackline_experiments::Config;
use slackline_fleet::Pipeline;
use slackline_fleet::Sampler;
use slackline_game::{Mode, ServerConfig};
use slackline_gameserver::{Options, Server, StartError};
use slackline_rows::Counts;
use slackline_throttle::{Micros, PolicySpec};

use super::{timing::TimingArgs, values};
use crate::exit::bad_input;

#[derive(clap::Args)]
#[command(next_help_heading = "The game")]
pub struct GameArgs {
    /// What is played: arena, sailing or jet-car
    #[arg(long, value_name = "MODE", default_value_t)]
    mode: Mode,
    /// In the jet car, steer clear of an obstacle when the player could not react in time
    #[arg(long)]
    contingency: bool,
    /// Players in a match
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = values::match_size)]
    match_size: usize,
    /// Snapshots a second, rounded to a whole number of ticks
    #[arg(long, value_name = "HZ", default_value_t = 30.0, value_parser = values::snapshot_rate)]
    snapshot_rate: f64,
    /// Give every player a row this often [default: one a minute while calm, and every 5 s in
    /// trouble; in the demo, 5]
    #[arg(long, value_name = "N", value_parser = values::row_seconds)]
    row_seconds: Option<Duration>,
    #[command(flatten)]
    timing: TimingArgs,

    /// Record this share of connections, packet by packet [default: 0; in the demo, 0.1]
    #[arg(long, value_name = "SHARE", value_parser = values::share, help_heading = RECORDING_HEADING)]
    record_share: Option<f64>,
    /// Always record this player. Repeat it for several
    #[arg(long, value_name = "ID", help_heading = RECORDING_HEADING)]
    record_player: Vec<String>,
    /// Also write each recording to this folder, as a file that `replay` reads
    #[arg(long, value_name = "DIR", help_heading = RECORDING_HEADING)]
    record_dir: Option<PathBuf>,
    /// Stop writing there once the recordings take this many megabytes
    #[arg(long, value_name = "MB", default_value_t = 1_000, requires = "record_dir", help_heading = RECORDING_HEADING)]
    record_limit: u32,
    /// Score this policy in shadow, on the links of a share of players. Repeat it for up to 8
    /// [default: none; in the demo, forecast]
    #[arg(long, value_name = "POLICY", value_parser = values::loaded_policy, help_heading = RECORDING_HEADING)]
    shadow: Vec<PolicySpec>,
    /// That share [default: 0.1; in the demo, 0.5]
    #[arg(long, value_name = "SHARE", value_parser = values::share, help_heading = RECORDING_HEADING)]
    shadow_share: Option<f64>,
}

const RECORDING_HEADING: &str = "Recordings and shadow policies";

impl GameArgs {
    /// `base` with these flags over it, checked, for a server that runs `experiments`.
    pub fn over(&self, experiments: &Config, base: Options) -> anyhow::Result<Options> {
        let timing = self.timing.for_experiments(experiments)?;
        let snapshot_ticks = (1e3 / self.snapshot_rate / timing.tick.ms()).round() as u32;
        let shadows = if self.shadow.is_empty() {
            &base.sampler.shadows
        } else {
            &self.shadow
        };
        let options = Options {
            game: ServerConfig {
                mode: self.mode,
                contingency: self.contingency,
                match_size: self.match_size,
                timing,
                snapshot_ticks: snapshot_ticks.clamp(1, 60),
                window: self.row_seconds.map_or(base.game.window, |it| {
                    Micros::from_ms(it.as_secs_f64() * 1e3)
                }),
                ..base.game
            },
            has_fixed_rows: base.has_fixed_rows || self.row_seconds.is_some(),
            sampler: Sampler {
                record_share: self.record_share.unwrap_or(base.sampler.record_share),
                record_players: self.record_player.clone(),
                shadows: shadows.clone(),
                shadow_share: self.shadow_share.unwrap_or(base.sampler.shadow_share),
            },
            record_dir: self.record_dir.clone(),
            record_limit: u64::from(self.record_limit) * 1_000_000,
            ..base
        };
        options.check().map_err(bad_input)?;
        if options.record_dir.is_some()
            && options.sampler.record_share == 0.0
            && options.sampler.record_players.is_empty()
        {
            tracing::warn!(
                "--record-dir gets only the players chosen on the dashboard; add --record-share or --record-player for more"
            );
        }
        if self.shadow_share.is_some() && options.sampler.shadows.is_empty() {
            return Err(bad_input(
                "--shadow-share has no policy to run; add --shadow POLICY",
            ));
        }
        Ok(options)
    }
}

/// Starts a server whose rows go to `pipeline`, and whose `/metrics` has the pipeline's too.
pub async fn start(
    options: Options,
    experiments: Arc<Config>,
    pipeline: &Pipeline,
) -> anyhow::Result<Server> {
    pipeline.register(&options.registry)?;
    Server::start(options, experiments, pipeline.sink())
        .await
        .map_err(|error| match error {
            StartError::Options(_)
            | StartError::Game(_)
            | StartError::RecordDir { .. }
            | StartError::Bind { .. } => bad_input(error),
            other => other.into(),
        })
}

/// Returns when one of the server's threads has died.
pub async fn failure(server: &Server) -> anyhow::Error {
    while server.is_running() {
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    anyhow::anyhow!("one of the server's threads has failed")
}

/// For example `120 rows produced, 100 stored, 20 waiting`.
pub fn in_words(counts: Counts) -> String {
    let mut words = format!(
        "{} rows produced, {} stored",
        counts.produced, counts.stored
    );
    for (count, state) in [(counts.waiting, "waiting"), (counts.dropped, "dropped")] {
        if count > 0 {
            words += &format!(", {count} {state}");
        }
    }
    words
}
