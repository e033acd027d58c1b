//! The flags that describe the link, the server and the clients of a test.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use slackline_analysis::{
    lab::{Files, Settings},
    research::{flags::ReadingFlags, load},
};
use slackline_throttle::{Micros, Pacing, PolicySpec};

use crate::flags::{
    replay_model::{FramesArgs, one_trace},
    values::{duration, rate},
};

#[derive(clap::Args)]
#[command(next_help_heading = "The setup (durations are milliseconds, or carry a unit)")]
pub struct SetupArgs {
    /// The delay to the server, at most 1 s
    #[arg(long, value_name = "MS", value_parser = duration, default_value = "0")]
    up: Micros,
    /// The delay from the server, at most 1 s
    #[arg(long, value_name = "MS", value_parser = duration, default_value = "0")]
    down: Micros,
    /// A capture whose delay and loss both directions have, on top of --up and --down
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// The uplink holds packets back and lets them go together this often
    #[arg(long, value_name = "MS", value_parser = duration, default_value = "0")]
    burst: Micros,
    /// A steady round trip for all but the acting player [default: they have a link like its own]
    #[arg(long, value_name = "MS", value_parser = duration)]
    opponent_ping: Option<Micros>,
    /// The server's ticks a second, from 10 to 250
    #[arg(long, value_name = "HZ", value_parser = rate, default_value = "62.5")]
    tick_rate: f64,
    /// Snapshots a second, rounded to a whole number of ticks
    #[arg(long, value_name = "HZ", value_parser = rate, default_value = "30")]
    snapshot_rate: f64,
    /// How far back a shot may be judged
    #[arg(long, value_name = "MS", value_parser = duration, default_value = "600")]
    max_rewind: Micros,
    /// Judge shots against the target's present stance, as a faulty rewind would
    #[arg(long)]
    no_stance_rewind: bool,
    /// The server waits for missing commands, and neither extrapolates nor predicts them
    #[arg(long)]
    no_extrapolation: bool,
    /// How far a running head is drawn ahead of the eye, or behind below 0; or LEFT,RIGHT
    #[arg(long, value_name = "MS", value_parser = sides, default_value = "0")]
    #[arg(allow_hyphen_values = true)]
    head_lead: [Micros; 2],
    /// The policy of the clients' world clocks [default: fixed:window=2s,margin=4]
    #[arg(long, value_name = "POLICY")]
    world_policy: Option<PolicySpec>,
    /// When clients make and send commands: frame or deadline
    #[arg(long, value_name = "WHEN", default_value = "frame")]
    pacing: Pacing,
    /// The clients' frames a second
    #[arg(long, value_name = "N", default_value_t = 60)]
    #[arg(conflicts_with = "frames")]
    fps: u32,
    #[command(flatten)]
    frames: FramesArgs,
    /// Clients snap their frame times to the display's refreshes
    #[arg(long)]
    frame_pacing: bool,
    /// Decides the moments of presses and the places in the trace
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// How many times to measure
    #[arg(long, value_name = "N", default_value_t = 50)]
    #[arg(value_parser = clap::value_parser!(u32).range(50..=10_000))]
    repeats: u32,
    #[command(flatten)]
    reading: ReadingFlags,
}

fn sides(text: &str) -> Result<[Micros; 2], &'static str> {
    let (left, right) = text.split_once(',').unwrap_or((text, text));
    Ok([duration(left.trim())?, duration(right.trim())?])
}

impl SetupArgs {
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let paths = self.trace.iter().chain(&self.frames.path);
        paths.map(PathBuf::as_path)
    }

    /// The settings, and the captures that they name.
    pub fn load(&self) -> anyhow::Result<(Settings, Files)> {
        let options = self.reading.options();
        let named = one_trace("--trace", self.trace.as_deref(), &options)?;
        let (name, trace) = named.map(|it| (it.name, Arc::new(it.trace))).unzip();
        let frames = self.frames.load(&options)?;
        let usual = Settings::default();
        let settings = Settings {
            up_ms: self.up.ms(),
            down_ms: self.down.ms(),
            trace: name,
            burst_ms: self.burst.ms(),
            opponent_ping_ms: self.opponent_ping.map(Micros::ms),
            tick_rate: self.tick_rate,
            snapshot_rate: self.snapshot_rate,
            max_rewind_ms: self.max_rewind.ms(),
            stance_rewind: !self.no_stance_rewind,
            extrapolation: !self.no_extrapolation,
            world_policy: self
                .world_policy
                .as_ref()
                .map_or(usual.world_policy, PolicySpec::to_string),
            pacing: self.pacing.to_string(),
            fps: frames.is_none().then_some(self.fps),
            frames: self.frames.path.as_deref().map(load::file_name),
            frame_pacing: self.frame_pacing,
            head_lead_left_ms: self.head_lead[0].ms(),
            head_lead_right_ms: self.head_lead[1].ms(),
            seed: self.seed,
            repeats: self.repeats,
            quantum_ms: usual.quantum_ms,
            simulated: usual.simulated,
        };
        Ok((settings.with_actual_rates(), Files { trace, frames }))
    }
}
