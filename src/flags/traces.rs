//! The traces that `replay` and `sweep` work on, and the model that they are played in.

use std::path::{Path, PathBuf};

use slackline_analysis::research::{
    flags::ReadingFlags,
    load::{self, NamedTrace},
};
use slackline_replay::run::Settings;

use crate::{exit::bad_input, flags::replay_model::ModelArgs, print};

#[derive(clap::Args)]
pub struct SourceArgs {
    /// A capture, a folder of them, or - for standard input: a table, a server's log or a slack log (CSV, TSV,
    /// Parquet), a packet capture, a ping log, irtt JSON, a flent file, a mahimahi trace or a recording, gzipped or not
    #[arg(value_name = "TRACE")]
    #[cfg_attr(unix, arg(required_unless_present = "stored"))]
    #[cfg_attr(not(unix), arg(required = true))]
    traces: Vec<PathBuf>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    reading: ReadingFlags,
    #[cfg(unix)]
    #[command(flatten)]
    recorded: super::recordings::RecordedArgs,
}

impl SourceArgs {
    /// At least one trace, and the settings.
    pub fn load(&self) -> anyhow::Result<(Vec<NamedTrace>, Settings)> {
        if let Some(threads) = self.threads {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.into());
            pool.build_global()?;
        }
        let (options, settings) = self.model.load(&self.reading)?;
        let mut traces = load::traces(&self.traces, &options).map_err(bad_input)?;
        #[cfg(unix)]
        traces.extend(self.recorded.load()?);
        print::warn_if(self.model.flags.prepare(&mut traces, &settings));
        Ok((traces, settings))
    }

    /// Refuses an output file that is also an input.
    pub fn protect(&self, output: &Path) -> anyhow::Result<()> {
        let traces = self.traces.iter().map(PathBuf::as_path);
        print::protect(output, traces.chain(self.model.files()))
    }
}
