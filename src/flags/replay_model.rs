//! The replay model's defaults, each as a flag.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use slackline_analysis::research::load::{self, NamedTrace};
use slackline_replay::{
    Trace,
    import::Options,
    run::{Frames, Settings},
};
use slackline_throttle::{Micros, Pacing};

use crate::{
    exit::bad_input,
    flags::{timing::TimingArgs, values::duration},
    print::warn,
};

#[derive(Clone, Copy, clap::ValueEnum)]
enum PacingArg {
    /// On the first frame after the command clock passes a quantum
    Frame,
    /// On each command's own deadline, apart from rendering
    Deadline,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The model (durations are milliseconds, or carry a unit)")]
pub struct ModelArgs {
    /// Milliseconds of buffering that a starved command is worth
    #[arg(
        long,
        value_name = "N",
        default_value_t = 500.0,
        allow_negative_numbers = true
    )]
    price: f64,
    /// The link's least delay [default: each trace's smallest]
    #[arg(long, value_name = "MS", value_parser = duration, allow_negative_numbers = true)]
    floor: Option<Micros>,
    /// The client's frames a second [default: 60, or a recorded client's own frames]
    #[arg(
        long,
        value_name = "N",
        visible_alias = "frame-rate",
        conflicts_with = "frames"
    )]
    fps: Option<f64>,
    /// Real frame times, from PresentMon or one column; they repeat if the trace is longer
    #[arg(long, value_name = "FILE")]
    frames: Option<PathBuf>,
    /// Whose frames to take from a PresentMon file [default: the busiest swap chain's]
    #[arg(long, value_name = "NAME", requires = "frames")]
    process: Option<String>,
    /// A capture of the way down, for the targets [default: they take the floor]
    #[arg(long, value_name = "FILE")]
    downlink: Option<PathBuf>,
    /// When the client makes and sends commands [default: frame, or a recorded client's own]
    #[arg(long)]
    pacing: Option<PacingArg>,
    #[command(flatten)]
    timing: TimingArgs,
    /// How far above the floor the offset starts
    #[arg(long, value_name = "MS", value_parser = duration, default_value = "32")]
    #[arg(allow_negative_numbers = true)]
    start: Micros,
    /// How far above the floor the offset may go
    #[arg(long, value_name = "MS", value_parser = duration, default_value = "500")]
    headroom: Micros,
    /// How many starved commands are extrapolated before the rest are predicted
    #[arg(long, value_name = "N", default_value_t = 3)]
    extrapolate: u32,
    /// How long a starved player keeps moving; commands after that count as predicted too
    #[arg(long, value_name = "MS", value_parser = duration, default_value = "500")]
    stand_still_after: Micros,
    /// Commands due before this are not scored
    #[arg(long, value_name = "MS", value_parser = duration, default_value = "5000")]
    warm_up: Micros,
    /// Nor are those due within this of the end
    #[arg(long, value_name = "MS", value_parser = duration, default_value = "1000")]
    tail: Micros,
}

impl ModelArgs {
    /// `options` are those of the traces, which the downlink shares.
    pub fn settings(&self, options: &Options) -> anyhow::Result<Settings> {
        let mut settings = Settings::default();
        settings.timing = self.timing.timing();
        let timing = &mut settings.timing;
        timing.headroom = self.headroom;
        timing.extrapolate = self.extrapolate;
        timing.stand_still_after = self.stand_still_after;
        settings.price = self.price;
        settings.floor = self.floor;
        settings.start = self.start;
        settings.warm_up = self.warm_up;
        settings.tail = self.tail;
        if let Some(PacingArg::Deadline) = self.pacing {
            settings.pacing = Pacing::Deadline;
        }
        if let Some(rate) = self.fps {
            settings.frames = Frames::Steady(rate);
        }
        if let Some(path) = &self.frames {
            let mut options = options.clone();
            options.process = self.process.clone();
            let frames = load::frames(path, &options).map_err(bad_input)?;
            warn(&load::file_name(path), &frames.warnings);
            settings.frames = Frames::Lengths(frames.lengths.into());
        }
        if let Some(path) = &self.downlink {
            settings.downlink = Some(Arc::new(downlink(path, options)?));
        }
        Ok(settings)
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.frames
            .iter()
            .chain(&self.downlink)
            .map(PathBuf::as_path)
    }

    /// Lets flags that were given win over what a recording says of its client.
    pub fn overrule(&self, named: &mut NamedTrace) {
        if self.fps.is_some() || self.frames.is_some() {
            named.frames = None;
        }
        if self.pacing.is_some() {
            named.pacing = None;
        }
    }
}

fn downlink(path: &Path, options: &Options) -> anyhow::Result<Trace> {
    let traces = load::traces(&[path.into()], options).map_err(bad_input)?;
    let [named] = traces.try_into().map_err(|all: Vec<_>| {
        bad_input(format!(
            "--downlink takes one trace, and {} holds {}",
            path.display(),
            all.len()
        ))
    })?;
    warn(&named.name, &named.warnings);
    Ok(named.trace)
}
