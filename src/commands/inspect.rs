//! `slackline inspect`.

use std::{
    collections::HashSet,
    io::Write,
    path::{Path, PathBuf},
};

use rayon::prelude::*;
use slackline_analysis::research::{inspect::Inspection, load};
use slackline_replay::{import::Measure, run::Settings};

use crate::{
    exit::bad_input,
    flags::{import::ReadingArgs, replay_model::ModelArgs},
    format::Format,
    print::{self, percent},
};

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
    reading: ReadingArgs,
    #[command(flatten)]
    model: ModelArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let options = self.reading.options();
        let settings = self.model.settings(&options)?;
        for output in self
            .write_trace
            .iter()
            .chain(self.plot.iter().filter(|path| is_svg(path)))
        {
            let files = self.files.iter().map(PathBuf::as_path);
            print::protect(output, files.chain(self.model.files()))?;
        }
        let inspect = |path: &PathBuf| {
            let name = load::file_name(path);
            let captures = load::captures_in(path, &options)?.into_iter();
            captures
                .map(|capture| Inspection::of(&name, capture, &settings))
                .collect()
        };
        let files = load::files(&self.files).map_err(bad_input)?;
        let found: Vec<Result<Vec<_>, _>> = files.par_iter().with_max_len(1).map(inspect).collect();

        // One bad file should not hide what the others hold.
        let (mut all, mut refusals) = (Vec::new(), Vec::new());
        for result in found {
            match result {
                Ok(inspections) => all.extend(inspections),
                Err(cause) => refusals.push(load::LoadError::to_string(&cause)),
            }
        }
        all.iter()
            .for_each(|one| print::warn(&one.file, &one.warnings));
        if !all.is_empty() {
            self.write(&all, &settings)?;
            match (self.format, &all[..]) {
                (Format::Json, _) => print::json(&all)?,
                (Format::Table, [only]) => print::table(&in_full(only), 2)?,
                (Format::Table, _) => print::table(&in_brief(&all), 2)?,
            }
        }
        if refusals.is_empty() {
            Ok(())
        } else {
            Err(bad_input(refusals.join("\nerror: ")))
        }
    }

    fn write(&self, all: &[Inspection], settings: &Settings) -> anyhow::Result<()> {
        if let Some(path) = &self.write_trace {
            let trace = all[0].trace().filter(|_| all.len() == 1);
            let refusal = "--write-trace takes one capture, in which a packet arrived";
            let trace = trace.ok_or_else(|| bad_input(refusal))?;
            print::write_file(path, |file| trace.write_csv(file))?;
        }
        let Some(target) = &self.plot else {
            return Ok(());
        };
        if is_svg(target) && all.len() > 1 {
            return Err(bad_input(
                "--plot takes a folder when there are several captures",
            ));
        } else if !is_svg(target) {
            let is_misnamed = target.extension().is_some() && !target.is_dir();
            if is_misnamed || std::fs::create_dir_all(target).is_err() {
                let name = target.display();
                return Err(bad_input(format!(
                    "--plot {name}: expected a .svg file or a folder"
                )));
            }
        }
        let mut taken = HashSet::new();
        for inspection in all {
            let path = match is_svg(target) {
                true => target.clone(),
                false => target.join(picture_name(&inspection.file, &mut taken)),
            };
            match inspection.picture(settings) {
                Ok(svg) => {
                    print::write_file(&path, |file| file.write_all(svg.as_bytes()))?;
                    eprintln!("wrote {}", path.display());
                }
                Err(cause) => eprintln!("warning: {}", print::printable(&cause.to_string())),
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
fn picture_name(capture: &str, taken: &mut HashSet<String>) -> String {
    let stem = capture.rsplit_once('.').map_or(capture, |(stem, _)| stem);
    let stem = stem.replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "_");
    let mut name = format!("{stem}.svg");
    for number in 2.. {
        if taken.insert(name.clone()) {
            break;
        }
        name = format!("{stem}-{number}.svg");
    }
    name
}

/// Milliseconds, with the decimals that their size calls for.
fn ms(value: Option<f64>) -> String {
    value.map_or("-".into(), |ms| {
        if ms < 1.0 {
            format!("{ms:.3}")
        } else {
            format!("{ms:.1}")
        }
    })
}

fn in_full(one: &Inspection) -> Vec<Vec<String>> {
    let facts = &one.facts;
    let measure = if facts.measure == Measure::RoundTrip {
        "round trip"
    } else {
        "one way"
    };
    let lost_share = facts.lost as f64 / (facts.samples + facts.lost) as f64;
    let percentiles = [one.p50_ms, one.p90_ms, one.p95_ms, one.p99_ms, one.p999_ms].map(ms);
    let period = one.period.map_or("none".into(), |period| {
        let (length, share) = (period.length_ms, percent(period.strength, 0));
        format!(
            "{length:.0} ms: {share} of the variance repeats, {:.1} sigmas above chance",
            period.sigmas
        )
    });
    let (seconds, interval) = (facts.duration_ms / 1e3, facts.interval_ms);
    let mut rows = vec![
        ("file", one.file.clone()),
        (
            "format",
            format!("{:?}, {measure}", facts.format).to_lowercase(),
        ),
        (
            "length",
            format!("{seconds:.1} s, a packet every {interval:.1} ms"),
        ),
        ("samples", facts.samples.to_string()),
        (
            "lost",
            format!("{} ({})", facts.lost, percent(lost_share, 2)),
        ),
        ("min_ms", ms(facts.min_ms)),
        ("max_ms", ms(facts.max_ms)),
        ("p50 90 95 99 99.9", percentiles.join("  ")),
        ("kind", one.kind.name().into()),
        ("period", period),
    ];
    rows.extend(
        facts
            .drift_ppm
            .map(|ppm| ("clock drift", format!("{ppm:.0} ppm, taken out"))),
    );
    for estimate in &one.estimators {
        let found = estimate.window_ms.map_or("found no period".into(), |window| {
            let (link, beat) = (percent(estimate.link_share, 0), percent(estimate.frame_beat_share, 0));
            format!("picks {window:.0} ms: the link's period {link} of the time, the frame beat {beat}")
        });
        rows.push((estimate.estimator, found));
    }
    rows.into_iter()
        .map(|(name, value)| vec![name.into(), value])
        .collect()
}

fn in_brief(all: &[Inspection]) -> Vec<Vec<String>> {
    let header = [
        "file",
        "kind",
        "samples",
        "lost",
        "min_ms",
        "p50_ms",
        "p95_ms",
        "p99_ms",
        "max_ms",
        "period_ms",
        "repeats",
        "sigmas",
    ];
    let row = |one: &Inspection| {
        let facts = &one.facts;
        let labels = [one.file.clone(), one.kind.name().into()];
        let counts = [facts.samples, facts.lost].map(|count| count.to_string());
        let delays = [
            facts.min_ms,
            one.p50_ms,
            one.p95_ms,
            one.p99_ms,
            facts.max_ms,
        ]
        .map(ms);
        let period = one.period.map(|period| {
            let (length, sigmas) = (period.length_ms, period.sigmas);
            [
                format!("{length:.0}"),
                percent(period.strength, 0),
                format!("{sigmas:.1}"),
            ]
        });
        [&labels[..], &counts, &delays, &period.unwrap_or_default()].concat()
    };
    [header.map(String::from).to_vec()]
        .into_iter()
        .chain(all.iter().map(row))
        .collect()
}
