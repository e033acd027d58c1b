//! The replay model's flags, with those that name files.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use slackline_analysis::research::{
    flags::{ModelFlags, ReadingFlags},
    load::{self, NamedTrace},
};
use slackline_replay::{
    import::Options,
    run::{Frames, Settings},
};
use slackline_throttle::Micros;

use crate::{exit::bad_input, print::warn};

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
#[command(mut_arg("frames", |frames| frames.conflicts_with("fps")))]
pub struct ModelArgs {
    #[command(flatten)]
    pub flags: ModelFlags,
    #[command(flatten)]
    frames: FramesArgs,
    /// A capture of the way down, for the targets [default: they take the floor]
    #[arg(long, value_name = "FILE")]
    downlink: Option<PathBuf>,
}

impl ModelArgs {
    /// How to read the captures, and the settings that they are played under.
    pub fn load(&self, reading: &ReadingFlags) -> anyhow::Result<(Options, Settings)> {
        let (options, mut settings) = (reading.options(), self.flags.settings());
        if let Some(lengths) = self.frames.load(&options)? {
            settings.frames = Frames::Lengths(lengths);
        }
        let downlink = one_trace("--downlink", self.downlink.as_deref(), &options)?;
        settings.downlink = downlink.map(|named| Arc::new(named.trace));
        Ok((self.flags.options(reading), settings))
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let paths = self.frames.path.iter().chain(&self.downlink);
        paths.map(PathBuf::as_path)
    }
}
