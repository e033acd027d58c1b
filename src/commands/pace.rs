//! `slackline pace`

use std::path::PathBuf;

use slackline_analysis::{
    lab::pace::{Paced, Steps, Summary},
    research::load,
};
use slackline_replay::{import::Options, table::Decimal};
use slackline_throttle::Micros;

use crate::{exit::bad_input, flags::values::rate, format::Format, print};

#[derive(clap::Args)]
pub struct Args {
    /// Frame times, from PresentMon or one column; - for standard input
    file: PathBuf,
    /// The display's refresh rate, 10 or more [default: found from the frames]
    #[arg(long, value_name = "HZ", value_parser = refresh)]
    refresh: Option<Micros>,
    /// How to print the summary
    #[arg(long, default_value = "table")]
    format: Format,
    /// Write a CSV with a row for each frame
    #[arg(long, value_name = "FILE")]
    timeline: Option<PathBuf>,
    /// Draw the first 1,200 frames as SVG
    #[arg(long, value_name = "FILE", value_parser = print::svg_file)]
    plot: Option<PathBuf>,
    /// Whose frames to take from a PresentMon file [default: the busiest swap chain's]
    #[arg(long, value_name = "NAME")]
    process: Option<String>,
    /// The decimal mark, where 1,234 could mean two things: point or comma
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,
}

fn refresh(text: &str) -> Result<Micros, &'static str> {
    let rate = rate(text).ok().filter(|&rate| rate >= 10.0);
    let rate = rate.ok_or("expected refreshes a second, from 10 to 1000")?;
    Ok(Micros::from_ms(1000.0 / rate))
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        for output in self.timeline.iter().chain(&self.plot) {
            print::protect(output, [self.file.as_path()])?;
        }
        let options = Options {
            process: self.process,
            decimal: self.decimal,
            ..Options::default()
        };
        let frames = load::frames(&self.file, &options).map_err(bad_input)?;
        let name = load::file_name(&self.file);
        print::warn(&name, &frames.warnings);

        let paced = Paced::new(&frames.lengths, self.refresh);
        if let Some(path) = &self.timeline {
            print::write_file(path, |file| paced.write_csv(file))?;
        }
        if let Some(path) = &self.plot {
            print::write_bytes(path, paced.plot(&name))?;
        }
        match self.format {
            Format::Json => print::json(&paced.summary()),
            Format::Table => Ok(table(&paced.summary())?),
        }
    }
}

fn table(summary: &Summary) -> std::io::Result<()> {
    let (frames, snapped) = (summary.frames, print::percent(summary.snapped_share, 1));
    let display = summary.refresh_hz.map(|hz| format!("{hz} Hz"));
    let display = display.unwrap_or("no fixed refresh rate".into());
    print::line(&format!("{frames} frames, {display}, {snapped} snapped\n"))?;
    let row = |name: &str, steps: &Steps| {
        let ms = |value: Option<f64>| value.map_or("-".into(), |ms| format!("{ms:.3} ms"));
        let [change, total] = [steps.step_change_ms, steps.total_ms].map(Some).map(ms);
        let drops = steps.drops.map_or("-".into(), |drops| drops.to_string());
        vec![name.into(), ms(steps.step_error_ms), change, total, drops]
    };
    let header = ["", "step error", "step change", "total", "drops"].map(String::from);
    let (before, after) = (row("before", &summary.before), row("after", &summary.after));
    print::table(&[header.to_vec(), before, after], 1)?;
    print::line("")?;
    if let Some(share) = summary.error_removed_share {
        print::line(&format!("Step error removed: {}", print::percent(share, 1)))?;
    }
    print::line(&format!(
        "Furthest from the wall clock: {:.3} ms, {:.2} of a frame",
        summary.max_drift_ms, summary.max_drift_frames
    ))
}
