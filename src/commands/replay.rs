//! `slackline replay`.

use std::{
    fmt::Display,
    io::{self, Write},
    path::PathBuf,
};

use anyhow::Context;
use rayon::prelude::*;
use slackline_analysis::research::{
    compare::{Figures, Outcome, Summary, compare},
    load::{self, NamedTrace, recorded_strategy},
    results::Results,
    timeline::{self, CsvTimeline},
};
use slackline_replay::run::{Settings, Strategy};
use slackline_throttle::policy_help;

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
#[command(after_help = policy_help())]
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
        print::warn_if(load::price_warning(&self.policy, settings.price));
        let is_watched = self.timeline.is_some() || self.plot.is_some();
        let is_one = self.as_recorded || self.policy.len() == 1;
        if is_watched && !(is_one && traces.len() == 1) {
            return Err(bad_input(
                "--timeline and --plot take exactly one trace and one --policy",
            ));
        }
        let outcomes = if self.as_recorded {
            let replay = |named| Outcome::of(named, &recorded_strategy(named)?, &settings, &mut ());
            traces.par_iter().map(replay).collect()
        } else {
            let bar = print::progress(traces.len() * strategies.len());
            compare(&traces, &strategies, &settings, &|| bar.inc(1))
        };
        // Only now, so that a refused run leaves no half-written file.
        let outcomes: Vec<Outcome> = outcomes.map_err(bad_input)?;
        if is_watched {
            let strategy = if self.as_recorded {
                &recorded_strategy(&traces[0])?
            } else {
                &strategies[0]
            };
            self.watch(&traces[0], strategy, &settings)?;
        }
        self.print(&outcomes, settings.price)
    }

    fn watch(
        &self,
        named: &NamedTrace,
        strategy: &Strategy,
        settings: &Settings,
    ) -> anyhow::Result<()> {
        if let Some(path) = &self.timeline {
            let mut rows = CsvTimeline::new(print::create(path)?);
            Outcome::of(named, strategy, settings, &mut rows)?;
            rows.finish()
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        if let Some(path) = &self.plot {
            let svg = timeline::picture(named, strategy, settings, None)?;
            print::write_file(path, |file| file.write_all(svg.as_bytes()))?;
        }
        Ok(())
    }

    fn print(&self, outcomes: &[Outcome], price: f64) -> anyhow::Result<()> {
        let summaries = Summary::by_policy(outcomes);
        let out = io::stdout();
        match (self.format, self.summary) {
            (Format::Json, false) => print::json(&outcomes)?,
            (Format::Json, true) => print::json(&summaries.concat())?,
            (Format::Csv, false) => Results::of_outcomes(outcomes).write_csv(out)?,
            (Format::Csv, true) => Results::of_summaries(&summaries.concat()).write_csv(out)?,
            (Format::Table, true) => print_summaries(&summaries, price)?,
            (Format::Table, false) => {
                print_outcomes(outcomes)?;
                if outcomes
                    .iter()
                    .any(|outcome| outcome.trace != outcomes[0].trace)
                {
                    print::line("")?;
                    print_summaries(&summaries, price)?;
                }
            }
        }
        Ok(())
    }
}

fn headings(figures: &Figures) -> impl Iterator<Item = String> {
    let always = [
        "starved",
        "extrapolated",
        "predicted",
        "buffering ms",
        "dilation",
        "cost ms",
    ];
    let bound = figures.above_hindsight_ms.map(|_| "above hindsight");
    always.into_iter().chain(bound).map(String::from)
}

fn cells(figures: &Figures) -> impl Iterator<Item = String> {
    let always = [
        percent(figures.starved_share, 2),
        percent(figures.extrapolated_share, 2),
        percent(figures.predicted_share, 2),
        format!("{:.1}", figures.buffering_ms),
        percent(figures.dilation, 1),
        format!("{:.1}", figures.cost_ms),
    ];
    always
        .into_iter()
        .chain(figures.above_hindsight_ms.map(|ms| format!("{ms:.1}")))
}

fn print_outcomes(outcomes: &[Outcome]) -> io::Result<()> {
    let labels = ["trace", "policy"].map(String::from).into_iter();
    let mut rows = vec![labels.chain(headings(&outcomes[0].figures)).collect()];
    for Outcome {
        trace,
        policy,
        figures,
        ..
    } in outcomes
    {
        rows.push(
            [trace.clone(), policy.clone()]
                .into_iter()
                .chain(cells(figures))
                .collect(),
        );
    }
    print::table(&rows, 2)
}

/// Each policy has its summary over all kinds, then one for each kind.
pub fn print_summaries(summaries: &[Vec<Summary>], price: impl Display) -> io::Result<()> {
    let mut kinds: Vec<_> = summaries
        .iter()
        .flat_map(|all| &all[1..])
        .map(|one| &one.kind)
        .collect();
    kinds.sort();
    kinds.dedup();
    if !(2..=MAX_KINDS).contains(&kinds.len()) {
        kinds.clear();
    }
    let header = ["policy".to_owned()]
        .into_iter()
        .chain(headings(&summaries[0][0].figures));
    let mut rows = vec![
        header
            .chain(kinds.iter().map(|kind| format!("on {kind}")))
            .collect(),
    ];
    for all in summaries {
        let cost_on = |kind: &&String| {
            let found = all[1..].iter().find(|one| one.kind == **kind);
            found.map_or(String::new(), |one| format!("{:.1}", one.figures.cost_ms))
        };
        let own = [all[0].policy.clone()]
            .into_iter()
            .chain(cells(&all[0].figures));
        rows.push(own.chain(kinds.iter().map(cost_on)).collect());
    }
    print::line(&format!(
        "Means within each kind of link, then across kinds, at price {price}:"
    ))?;
    print::table(&rows, 1)
}
