//! `slackline replay`.

use std::{collections::BTreeSet, io, path::PathBuf};

use slackline_analysis::research::{
    compare::{Figures, RunResult, Summary, as_recorded, compare},
    load,
    results::{self, write_csv},
    timeline,
};
use slackline_throttle::{policy_help, response_help};

use crate::{
    exit::bad_input,
    flags::traces::SourceArgs,
    print::{self, percent},
};

/// More kinds of link than this would not fit the summary's columns.
const MAX_KINDS: usize = 8;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
}

#[derive(clap::Args)]
#[group(id = "replay")]
#[command(after_help = policy_help() + "\n" + &response_help())]
pub struct Args {
    /// A policy (see below), or hindsight; repeat it to compare [default: every window with every
    /// goal]
    #[arg(long, value_name = "SPEC")]
    policy: Vec<String>,
    /// Also run hindsight, and show each policy's distance to it
    #[arg(long)]
    hindsight: bool,
    /// Replay each recording under the policy that it ran with
    #[arg(long, conflicts_with_all = ["policy", "hindsight"])]
    as_recorded: bool,
    /// How to print the results
    #[arg(long, default_value = "table")]
    format: Format,
    /// Print only the means for each kind of link and over all kinds
    #[arg(long)]
    summary: bool,
    /// With one trace and one policy, write a CSV with a row for each client frame
    #[arg(long, value_name = "FILE")]
    timeline: Option<PathBuf>,
    /// With one trace and one policy, draw the run as SVG
    #[arg(long, value_name = "FILE", value_parser = print::svg_file)]
    plot: Option<PathBuf>,
    #[command(flatten)]
    source: SourceArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let strategies = load::strategies(&self.policy, self.hindsight).map_err(bad_input)?;
        for output in self.timeline.iter().chain(&self.plot) {
            self.source.protect(output)?;
        }
        let (traces, settings) = self.source.load()?;
        let wants_files = self.timeline.is_some() || self.plot.is_some();
        let is_one = self.as_recorded || self.policy.len() == 1;
        if wants_files && !(is_one && traces.len() == 1) {
            let problem = "--timeline and --plot take exactly one trace and one --policy";
            return Err(bad_input(problem));
        }
        let results = match self.as_recorded {
            true => as_recorded(&traces, &settings, &print::run_counter()),
            false => compare(&traces, &strategies, &settings, &print::run_counter()),
        };
        let results = results.map_err(bad_input)?;
        // Only now, so that a refused run leaves no half-written file.
        if wants_files {
            let (named, strategy) = (&traces[0], &load::strategy(&results[0].policy)?);
            if let Some(path) = &self.timeline {
                print::write_file(path, |file| {
                    timeline::write_csv(named, strategy, &settings, file)
                })?;
            }
            if let Some(path) = &self.plot {
                print::write_bytes(path, timeline::svg(named, strategy, &settings, None)?)?;
            }
        }
        self.print(&results, &settings.prices_in_words())
    }

    fn print(&self, runs: &[RunResult], prices: &str) -> anyhow::Result<()> {
        let (summaries, out) = (Summary::by_policy(runs), io::stdout());
        match (self.format, self.summary) {
            (Format::Json, false) => print::json(&runs)?,
            (Format::Json, true) => print::json(&summaries.concat())?,
            (Format::Csv, false) => write_csv(results::RUN, runs, out)?,
            (Format::Csv, true) => write_csv(results::SUMMARY, summaries.concat(), out)?,
            (Format::Table, true) => print_summaries(&summaries, prices)?,
            (Format::Table, false) => {
                let row = |run: &RunResult| {
                    let labels = [("trace", run.trace.clone()), ("policy", run.policy.clone())];
                    labels.into_iter().chain(cells(&run.figures)).collect()
                };
                print::records(runs.iter().map(row).collect(), 2)?;
                if runs.iter().any(|run| run.trace != runs[0].trace) {
                    print::line("")?;
                    print_summaries(&summaries, prices)?;
                }
            }
        }
        Ok(())
    }
}

/// Each figure under its heading.
fn cells(figures: &Figures) -> impl Iterator<Item = (&'static str, String)> {
    let always = [
        ("starved", percent(figures.starved_share, 2)),
        ("extrapolated", percent(figures.extrapolated_share, 2)),
        ("predicted", percent(figures.predicted_share, 2)),
        ("buffering ms", format!("{:.1}", figures.buffering_ms)),
        (
            "reversals/s",
            format!("{:.1}", figures.reversals_per_second),
        ),
        ("dilation", percent(figures.dilation, 1)),
        ("cost ms", format!("{:.1}", figures.cost_ms)),
    ];
    let bound = |ms| ("above hindsight", format!("{ms:.1}"));
    let bound = figures.above_hindsight_ms.map(bound);
    let measured = figures
        .measured_cost_ms
        .map(|ms| ("measured cost", format!("{ms:.1}")));
    always.into_iter().chain(bound).chain(measured)
}

/// Each policy has its summary over all kinds, then one for each kind.
pub fn print_summaries(summaries: &[Vec<Summary>], prices: &str) -> io::Result<()> {
    let of_kinds = summaries.iter().flat_map(|all| &all[1..]);
    let mut kinds = BTreeSet::from_iter(of_kinds.map(|it| (&it.kind, format!("on {}", it.kind))));
    if !(2..=MAX_KINDS).contains(&kinds.len()) {
        kinds.clear();
    }
    let row = |all: &Vec<Summary>| {
        let mut row = vec![("policy", all[0].policy.clone())];
        cells(&all[0].figures).for_each(|cell| row.push(cell));
        for (kind, heading) in &kinds {
            let found = all[1..].iter().find(|one| one.kind == **kind);
            let cost = found.map(|one| format!("{:.1}", one.figures.cost_ms));
            row.push((heading, cost.unwrap_or_default()));
        }
        row
    };
    let title = "Means within each kind of link, then across kinds";
    print::line(&format!("{title}, at {prices}:"))?;
    print::records(summaries.iter().map(row).collect(), 1)
}
