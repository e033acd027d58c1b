//! `slackline inspect`.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use rayon::prelude::*;
use slackline_analysis::research::{flags::ReadingFlags, inspect::Inspection, load, warnings};
use slackline_replay::{run::Settings, shape::Period};

use crate::{
    exit::bad_input,
    flags::replay_model::ModelArgs,
    format::Format,
    print::{self, percent},
};

/// Of a file with more links than this, the table shows only so many.
const MAX_LINKS_SHOWN: usize = 20;

#[derive(clap::Args)]
#[group(id = "inspect")]
pub struct Args {
    /// A capture in any format that `replay` reads, a folder of them, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// How to print the results
    #[arg(long, default_value = "table")]
    format: Format,
    /// Draw the delay, the signal, its ACF and its PSD: into this .svg file, or as NAME.svg in
    /// this folder [default: the current folder]
    #[arg(long, value_name = "PATH", num_args = 0..=1, default_missing_value = ".")]
    plot: Option<PathBuf>,
    /// Write the one capture as a trace: a CSV of time_ms and one-way delay_ms
    #[arg(long, value_name = "FILE")]
    write_trace: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadingFlags,
    #[command(flatten)]
    model: ModelArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let (options, settings) = self.model.load(&self.reading)?;
        let plot_file = self.plot.iter().filter(|path| is_svg(path));
        for output in self.write_trace.iter().chain(plot_file) {
            let files = self.files.iter().map(PathBuf::as_path);
            print::protect(output, files.chain(self.model.files()))?;
        }
        let files = load::files(&self.files).map_err(bad_input)?;
        let inspect = |path: &PathBuf| {
            let (name, captures) = (load::file_name(path), load::captures_in(path, &options)?);
            let is_table = matches!(self.format, Format::Table) && self.plot.is_none();
            let is_brief = is_table && captures.len() > 1;
            let inspect = |capture| match is_brief {
                true => Inspection::without_estimates(&name, capture),
                false => Inspection::of(&name, capture, &settings),
            };
            captures.into_par_iter().map(inspect).collect()
        };
        let found: Vec<Result<Vec<_>, _>> = files.par_iter().with_max_len(1).map(inspect).collect();

        // One bad file should not hide what the others hold.
        let (mut by_file, mut refusals) = (Vec::new(), Vec::new());
        for (path, result) in files.iter().zip(found) {
            match result {
                Ok(inspections) => by_file.push((load::file_name(path), inspections)),
                Err(cause) => refusals.push(load::LoadError::to_string(&cause)),
            }
        }
        let all = Vec::from_iter(by_file.iter().flat_map(|file| &file.1));
        for line in warnings::lines(all.iter().map(|it| (&*it.file, &*it.warnings))) {
            print::warn_if(Some(line));
        }
        if !all.is_empty() {
            self.write(&all, &settings)?;
            match (self.format, &all[..]) {
                (Format::Json, _) => print::json(&all)?,
                (Format::Table, [only]) => print::table(&in_full(only), 2)?,
                (Format::Table, _) => print_in_brief(&by_file)?,
            }
        }
        anyhow::ensure!(refusals.is_empty(), bad_input(refusals.join("\nerror: ")));
        Ok(())
    }

    fn write(&self, all: &[&Inspection], settings: &Settings) -> anyhow::Result<()> {
        if let Some(path) = &self.write_trace {
            let trace = all[0].trace().filter(|_| all.len() == 1);
            let refusal = "--write-trace takes one capture, in which a packet arrived";
            let trace = trace.ok_or_else(|| bad_input(refusal))?;
            print::write_file(path, |file| trace.write_csv(file))?;
        }
        let Some(target) = &self.plot else {
            return Ok(());
        };
        let is_misnamed = target.extension().is_some() && !target.is_dir();
        if is_svg(target) && all.len() > 1 {
            return Err(bad_input("--plot takes a folder for several captures"));
        } else if !is_svg(target) && (is_misnamed || std::fs::create_dir_all(target).is_err()) {
            let problem = "expected a .svg file or a folder";
            return Err(bad_input(format!("--plot {}: {problem}", target.display())));
        }
        let mut taken = HashSet::new();
        for inspection in all {
            let path = match is_svg(target) {
                true => target.clone(),
                false => target.join(plot_name(&inspection.file, &mut taken)),
            };
            match inspection.svg(settings) {
                Ok(svg) => {
                    print::write_bytes(&path, svg)?;
                    eprintln!("wrote {}", path.display());
                }
                Err(cause) => print::warn_if(Some(cause.to_string())),
            }
        }
        Ok(())
    }
}

fn is_svg(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("svg"))
}

/// A recording is named after its player, who chooses that name; so no separator survives.
fn plot_name(capture: &str, taken: &mut HashSet<String>) -> String {
    let (file, link) = capture.split_at(capture.find('#').unwrap_or(capture.len()));
    let stem = file
        .rsplit_once('.')
        .map_or(file, |(stem, _)| stem)
        .to_owned()
        + link;
    let stem = stem.replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "_");
    let numbered = (2..).map(|number| format!("{stem}-{number}.svg"));
    let mut names = std::iter::once(format!("{stem}.svg")).chain(numbered);
    names
        .find(|name| taken.insert(name.clone()))
        .unwrap_or_default()
}

/// Milliseconds, with the decimals that their size calls for.
fn ms(value: Option<f64>) -> String {
    match value {
        Some(ms @ ..1.0) => format!("{ms:.3}"),
        Some(ms) => format!("{ms:.1}"),
        None => "-".into(),
    }
}

fn in_full(one: &Inspection) -> Vec<Vec<String>> {
    let facts = &one.facts;
    let lost_share = percent(facts.lost as f64 / (facts.samples + facts.lost) as f64, 2);
    let percentiles = [one.p50_ms, one.p90_ms, one.p95_ms, one.p99_ms, one.p999_ms].map(ms);
    let period = one.period.map_or("none".into(), |period| {
        let (length, share) = (period.length_ms, percent(period.strength, 0));
        let sigmas = period.sigmas;
        format!("{length:.0} ms: {share} of the variance repeats, {sigmas:.1} sigmas above chance")
    });
    let length = format!("{:.1} s", facts.duration_ms / 1e3);
    let mut rows = vec![
        ("file", one.file.clone()),
        ("read as", one.read_as.clone()),
        ("length", length),
        ("samples", facts.samples.to_string()),
        ("lost", format!("{} ({lost_share})", facts.lost)),
        ("min_ms", ms(facts.min_ms)),
        ("max_ms", ms(facts.max_ms)),
        ("p50 90 95 99 99.9", percentiles.join("  ")),
        ("kind", one.kind.name().into()),
        ("period", period),
    ];
    if let Some(measured) = &facts.measured {
        let starved = percent(measured.measured_starved_share, 1);
        let figures = format!(
            "{:.1} ms of buffering, {starved} starved",
            measured.measured_buffering_ms
        );
        rows.insert(2, ("measured", figures));
    }
    if let Some(ppm) = facts.drift_ppm {
        rows.push(("clock drift", format!("{ppm:.0} ppm, taken out")));
    }
    for estimate in &one.estimators {
        let [link, beat] =
            [estimate.link_share, estimate.frame_beat_share].map(|it| percent(it, 0));
        let shares = format!("the link's period {link} of the time, the frame beat {beat}");
        let found = estimate
            .window_ms
            .map(|ms| format!("picks {ms:.0} ms: {shares}"));
        rows.push((
            estimate.estimator,
            found.unwrap_or("found no period".into()),
        ));
    }
    rows.into_iter().map(|it| vec![it.0.into(), it.1]).collect()
}

/// A row for each link, and below them a line on how each file was read.
fn print_in_brief(by_file: &[(String, Vec<Inspection>)]) -> std::io::Result<()> {
    let (mut rows, mut notes) = (Vec::new(), Vec::new());
    let has_log = by_file
        .iter()
        .any(|(_, all)| all[0].facts.measured.is_some());
    for (name, all) in by_file {
        let mut shown = Vec::from_iter(all);
        notes.push(format!("{name}: read as {}", all[0].read_as));
        if all.len() > MAX_LINKS_SHOWN {
            let spread =
                |it: &Inspection| it.p99_ms.zip(it.p50_ms).map_or(f64::MAX, |(a, b)| a - b);
            shown.sort_by(|a, b| spread(b).total_cmp(&spread(a)));
            shown.truncate(MAX_LINKS_SHOWN);
            let samples: u64 = all.iter().map(|it| it.facts.samples).sum();
            let lost: u64 = all.iter().map(|it| it.facts.lost).sum();
            notes.push(format!(
                "{name}: {} links, {samples} samples, {lost} lost. Shown are the {MAX_LINKS_SHOWN} \
                 with p99 furthest above p50; --only picks others, and --format json gives all",
                all.len()
            ));
        }
        notes.extend(measured_in_all(all).map(|figures| format!("{name}: {figures}")));
        rows.extend(shown.into_iter().map(|one| in_brief(one, has_log)));
    }
    print::records(rows, 2)?;
    print::line("")?;
    notes
        .iter()
        .try_for_each(|note| print::line(&print::printable(note)))
}

/// The figures over all the inputs of a slack log.
fn measured_in_all(all: &[Inspection]) -> Option<String> {
    let (mut inputs, mut buffering_ms, mut starved) = (0.0, 0.0, 0.0);
    for Inspection { facts, .. } in all {
        let (measured, count) = (facts.measured.as_ref()?, facts.samples as f64);
        inputs += count;
        buffering_ms += count * measured.measured_buffering_ms;
        starved += count * measured.measured_starved_share;
    }
    let (buffering_ms, starved) = (buffering_ms / inputs, percent(starved / inputs, 1));
    Some(format!(
        "over all inputs, measured {buffering_ms:.1} ms of buffering and {starved} starved"
    ))
}

fn in_brief(one: &Inspection, has_log: bool) -> Vec<(&str, String)> {
    let period = |text: fn(Period) -> String| one.period.map(text).unwrap_or_default();
    let mut cells = vec![
        ("file", one.file.clone()),
        ("kind", one.kind.name().into()),
        ("samples", one.facts.samples.to_string()),
        ("lost", one.facts.lost.to_string()),
        ("min_ms", ms(one.facts.min_ms)),
        ("p50_ms", ms(one.p50_ms)),
        ("p95_ms", ms(one.p95_ms)),
        ("p99_ms", ms(one.p99_ms)),
        ("max_ms", ms(one.facts.max_ms)),
        ("period_ms", period(|it| format!("{:.0}", it.length_ms))),
        ("repeats", period(|it| percent(it.strength, 0))),
        ("sigmas", period(|it| format!("{:.1}", it.sigmas))),
    ];
    if has_log {
        let measured = one.facts.measured.as_ref();
        let starved = measured.map_or("-".into(), |it| percent(it.measured_starved_share, 1));
        let buffering = ms(measured.map(|it| it.measured_buffering_ms));
        cells.splice(3..3, [("buffering_ms", buffering), ("starved", starved)]);
    }
    cells
}
