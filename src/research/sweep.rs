//! `slackline sweep`.

use std::{io::Write, path::PathBuf};

use slackline_analysis::research::{
    load::{self, LoadError, NamedTrace},
    sweep::{self, Plan, Sweep},
};
use slackline_replay::run::{HINDSIGHT_LIMIT, Settings, Strategy};
use slackline_throttle::{Pacing, policy_help};

use super::{model::share, print, source::SourceArgs};
use crate::{exit::bad_input, format::Format};

#[derive(Clone, Copy, clap::ValueEnum)]
enum ResultsFormat {
    Csv,
    Parquet,
}

#[derive(clap::Args)]
#[group(id = "sweep")]
#[command(after_help = policy_help())]
pub struct Args {
    /// A policy whose keys take lists and ranges: fixed:window=48..768x2,margin=0,4,8 or
    /// acf:margin=0..16+4. Repeat it for more families [default: a grid for every family]
    #[arg(long, value_name = "GRID")]
    policy: Vec<String>,
    /// The policy that the winner has to beat
    #[arg(long, value_name = "SPEC", default_value = "fixed:window=400,margin=8")]
    current: String,
    /// The share of the traces that is kept out of tuning to report on; 0 uses all for both
    #[arg(long, value_name = "SHARE", value_parser = share, default_value = "0.5")]
    holdout: f64,
    /// Decides the split and the resampling
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Leave out the hindsight bound, which takes as long as some fifty settings
    #[arg(long)]
    no_hindsight: bool,
    /// The folder for report.html, experiment.toml and the results
    #[arg(long, value_name = "DIR", default_value = "slackline-sweep")]
    out: PathBuf,
    /// How to save every run: as results.csv or results.parquet
    #[arg(long, value_name = "FORMAT", default_value = "csv")]
    results: ResultsFormat,
    /// How to print the conclusion
    #[arg(long, default_value = "table")]
    format: Format,
    #[command(flatten)]
    source: SourceArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let (traces, settings) = self.source.load()?;
        print::warn_of_price(&self.policy, settings.price);
        let plan = self.plan(&traces, &settings).map_err(bad_input)?;
        let results = self.out.join(match self.results {
            ResultsFormat::Csv => "results.csv",
            ResultsFormat::Parquet => "results.parquet",
        });
        let (report, experiment) = (
            self.out.join("report.html"),
            self.out.join("experiment.toml"),
        );
        self.source.protect(&results)?;
        // Before the work, which may take hours.
        std::fs::create_dir_all(&self.out)
            .map_err(|cause| bad_input(format!("--out {}: {cause}", self.out.display())))?;

        let bar = print::progress(0);
        let progress = |runs| {
            bar.set_length(runs);
            bar.inc(1);
        };
        let sweep = Sweep::run(traces, &plan, &settings, &progress).map_err(bad_input)?;
        drop(bar);

        print::write_file(&results, |file| match self.results {
            ResultsFormat::Csv => sweep.results().write_csv(file),
            ResultsFormat::Parquet => sweep.results().write_parquet(file),
        })?;
        for (path, text) in [(&experiment, sweep.experiment()), (&report, sweep.html()?)] {
            print::write_file(path, |file| file.write_all(text.as_bytes()))?;
        }
        eprintln!(
            "wrote {}, {} and {}",
            report.display(),
            results.display(),
            experiment.display()
        );
        match self.format {
            Format::Json => print::json(&sweep),
            Format::Table => {
                print::line(&format!("{}\n", sweep.method()))?;
                print::table(&sweep.table(), 1)?;
                let (verdict, file) = (sweep.verdict(), sweep.experiment());
                Ok(print::line(&format!("\n{verdict}\n\n{}", file.trim_end()))?)
            }
        }
    }

    fn plan(&self, traces: &[NamedTrace], settings: &Settings) -> Result<Plan, LoadError> {
        let defaults = sweep::default_grids(settings.price);
        let mut strategies = Vec::new();
        for grid in if self.policy.is_empty() {
            &defaults
        } else {
            &self.policy
        } {
            strategies.extend(sweep::expand(grid)?);
        }
        let is_beyond = |named: &&NamedTrace| {
            named.trace.end() > HINDSIGHT_LIMIT || named.settings(settings).pacing != Pacing::Frame
        };
        match traces.iter().find(is_beyond) {
            _ if self.no_hindsight => {}
            Some(named) => {
                let why = "hindsight is left out: it takes at most 2 hours, and frame pacing";
                print::warn(&named.name, &[why.into()]);
            }
            None => strategies.push(Strategy::Hindsight),
        }
        let mut plan = Plan::new(strategies, load::policy(&self.current)?);
        (plan.holdout, plan.seed) = (self.holdout, self.seed);
        Ok(plan)
    }
}
