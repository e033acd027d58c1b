//! The replay model's defaults, each as a flag.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use slackline_analysis::research::load::{self, NamedTrace};
use slackline_replay::{
    import::Options,
    run::{Frames, Settings},
};
use slackline_throttle::{Micros, Pacing, Response};

use crate::{
    exit::bad_input,
    flags::{timing::TimingArgs, values::duration},
    print::warn,
};

#[derive(clap::Args)]
pub struct FramesArgs {
    /// Real frame times, from PresentMon or one column; they repeat if the run is longer
    #[arg(id = "frames", long = "frames", value_name = "FILE")]
    pub path: Option<PathBuf>,
    /// Whose frames to take from a PresentMon file [default: the busiest swap chain's]
    #[arg(long, value_name = "NAME", requires = "frames")]
    process: Option<String>,
}

impl FramesArgs {
    /// The frames' lengths, if a file was named.
    pub fn load(&self, options: &Options) -> anyhow::Result<Option<Arc<[Micros]>>> {
        let Some(path) = &self.path else {
            return Ok(None);
        };
        let mut options = options.clone();
        options.process = self.process.clone();
        let times = load::frames(path, &options).map_err(bad_input)?;
        warn(&load::file_name(path), &times.warnings);
        Ok(Some(times.lengths.into()))
    }
}

/// The only trace in the file that `flag` names, if it was given.
pub fn one_trace(
    flag: &str,
    path: Option<&Path>,
    options: &Options,
) -> anyhow::Result<Option<NamedTrace>> {
    let Some(path) = path else { return Ok(None) };
    let traces = load::traces(&[path.into()], options).map_err(bad_input)?;
    let named = load::only(flag, traces).map_err(bad_input)?;
    warn(&named.name, &named.warnings);
    Ok(Some(named))
}

#[derive(clap::Args)]
#[command(next_help_heading = "The model (durations are milliseconds, or carry a unit)")]
pub struct ModelArgs {
    /// Milliseconds of buffering that a starved command is worth
    #[arg(long, value_name = "N", default_value_t = 500.0)]
    #[arg(allow_negative_numbers = true)]
    price: f64,
    /// A lower price for the starved commands that are only extrapolated [default: --price]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    #[arg(visible_alias = "extrapolation")]
    extrapolation_price: Option<f64>,
    /// The link's min delay [default: each trace's smallest]
    #[arg(long, value_name = "MS", value_parser = duration, allow_negative_numbers = true)]
    floor: Option<Micros>,
    /// The client's frames a second [default: 60, or a recorded client's own frames]
    #[arg(long, value_name = "N", conflicts_with = "frames")]
    #[arg(visible_alias = "frame-rate")]
    fps: Option<f64>,
    #[command(flatten)]
    frames: FramesArgs,
    /// A capture of the way down, for the targets [default: they take the floor]
    #[arg(long, value_name = "FILE")]
    downlink: Option<PathBuf>,
    /// When the client makes and sends commands. frame: on the first frame after the command clock
    /// passes a quantum. deadline: apart from rendering [default: frame, or a recorded client's own]
    #[arg(long)]
    pacing: Option<Pacing>,
    /// Play a game's own client, which obeys a hint: time-left, depth, direction or ddnet, with keys.
    /// The policy `game` is then its own controller [default: Slackline's client]
    #[arg(long, value_name = "SPEC")]
    client: Option<Response>,
    #[command(flatten)]
    pub timing: TimingArgs,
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
        let mut timing = self.timing.timing();
        timing.headroom = self.headroom;
        timing.extrapolate = self.extrapolate;
        timing.stand_still_after = self.stand_still_after;
        let steady = self.fps.map_or(Settings::default().frames, Frames::Steady);
        let frames = self.frames.load(options)?.map_or(steady, Frames::Lengths);
        let downlink = one_trace("--downlink", self.downlink.as_deref(), options)?;
        Ok(Settings {
            timing,
            price: self.price,
            extrapolation_price: self.extrapolation_price,
            floor: self.floor,
            start: self.start,
            frames,
            pacing: self.pacing.unwrap_or_default(),
            client: self.client,
            downlink: downlink.map(|named| Arc::new(named.trace)),
            warm_up: self.warm_up,
            tail: self.tail,
            ..Settings::default()
        })
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let paths = self.frames.path.iter().chain(&self.downlink);
        paths.map(PathBuf::as_path)
    }

    /// Lets flags that were given win over what a recording says of its client.
    pub fn apply_to(&self, named: &mut NamedTrace) {
        let has_frames = self.fps.is_some() || self.frames.path.is_some();
        named.frames.take_if(|_| has_frames);
        named.pacing.take_if(|_| self.pacing.is_some());
    }
}
