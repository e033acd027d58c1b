//! The replay model's defaults, each as a flag.

use slackline_replay::{
    import::Options,
    run::{Frames, Settings},
};
use slackline_throttle::{Micros, Pacing, Response};

use super::{reading::ReadingFlags, timing::TimingFlags, values::duration};
use crate::research::{
    named::{NamedTrace, drop_short_sessions},
    warnings,
};

/// The link, the client and the score of a replay.
#[derive(clap::Args)]
#[command(next_help_heading = "The model (durations are milliseconds, or carry a unit)")]
pub struct ModelFlags {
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
    #[arg(long, value_name = "N")]
    #[arg(visible_alias = "frame-rate")]
    fps: Option<f64>,
    /// When the client makes and sends commands. frame: on the first frame after the command clock
    /// passes a quantum. deadline: apart from rendering [default: frame, or a recorded client's own]
    #[arg(long)]
    pacing: Option<Pacing>,
    /// Play a game's own client, which obeys a hint: time-left, depth, direction or ddnet, with keys.
    /// The policy `game` is then its own controller [default: Slackline's client]
    #[arg(long, value_name = "SPEC")]
    client: Option<Response>,
    #[command(flatten)]
    timing: TimingFlags,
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

impl ModelFlags {
    /// The settings that these flags give. A run validates them.
    pub fn settings(&self) -> Settings {
        let mut timing = self.timing.timing_or(None, None);
        timing.headroom = self.headroom;
        timing.extrapolate = self.extrapolate;
        timing.stand_still_after = self.stand_still_after;
        Settings {
            timing,
            price: self.price,
            extrapolation_price: self.extrapolation_price,
            floor: self.floor,
            start: self.start,
            frames: self.fps.map_or(Settings::default().frames, Frames::Steady),
            pacing: self.pacing.unwrap_or_default(),
            client: self.client,
            warm_up: self.warm_up,
            tail: self.tail,
            ..Settings::default()
        }
    }

    /// How to read the captures that are played in this model.
    pub fn options(&self, reading: &ReadingFlags) -> Options {
        Options {
            floor_ms: self.floor.map(Micros::ms),
            client: self.client,
            quantum_ms: self.timing.quantum.map(Micros::ms),
            ..reading.options()
        }
    }

    /// Readies `traces` for their runs, and returns their warnings. A flag that was given wins over
    /// what a recording says of its client, and links that are too short to score are left out.
    pub fn prepare(&self, traces: &mut Vec<NamedTrace>, settings: &Settings) -> Vec<String> {
        let warned = Vec::from_iter(traces.iter().map(|it| it.warnings_under(settings)));
        let names = traces.iter().map(|it| it.name.as_str());
        let mut lines = warnings::lines(names.zip(warned.iter().map(Vec::as_slice)));
        let has_frames = self.fps.is_some() || matches!(settings.frames, Frames::Lengths(_));
        for named in traces.iter_mut() {
            named.frames.take_if(|_| has_frames);
            named.pacing.take_if(|_| self.pacing.is_some());
        }
        lines.extend(drop_short_sessions(traces, |it| it.outline(settings)));
        lines
    }
}
