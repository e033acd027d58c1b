//! `slackline train`.

use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};
use slackline_analysis::{
    research::{compare::Summary, load::NamedTrace},
    train::{self, Options},
};

use crate::{
    commands::replay::print_summaries, exit::bad_input, flags::traces::SourceArgs, format::Format,
    print,
};

#[derive(clap::Args)]
#[group(id = "train")]
pub struct Args {
    /// Where to write the model, which is trained on all the traces [default: forecast.model,
    /// unless validating]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Validate: split the traces into N folds, and score each with a model trained on the rest
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(2..=1000))]
    folds: Option<u16>,
    /// Validate: score the traces whose names contain any of these comma-separated words with a
    /// model trained on the rest; repeat it for further folds
    #[arg(long, value_name = "WORDS", conflicts_with = "folds")]
    hold_out: Vec<String>,
    /// Validate at each of these prices [default: --price]
    #[arg(long, value_name = "N,N", value_delimiter = ',')]
    prices: Vec<f64>,
    /// Seeds every random choice
    #[arg(long, default_value_t = Options::default().seed)]
    seed: u64,
    /// Steps of gradient descent
    #[arg(long, value_name = "N", default_value_t = Options::default().steps)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    steps: u32,
    /// How to print a validation: a table of means, or JSON with an object for each trace and price
    #[arg(long, default_value = "table")]
    format: Format,
    #[command(flatten)]
    source: SourceArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let (traces, settings) = self.source.load()?;
        let folds = self.folds(&traces)?;
        let default = || folds.is_empty().then(|| "forecast.model".into());
        let out = self.out.clone().or_else(default);
        if let Some(out) = &out {
            self.source.protect(out)?;
            let folder = out.parent().filter(|folder| !folder.as_os_str().is_empty());
            if out.is_dir() || folder.is_some_and(|folder| !folder.is_dir()) {
                let why = "name a file in a folder that exists";
                return Err(bad_input(format!("cannot write {}; {why}", out.display())));
            }
        }
        // Validation checks those that it holds out.
        for at in (0..traces.len()).filter(|at| !folds.iter().any(|fold| fold.contains(at))) {
            traces[at].check(&settings).map_err(bad_input)?;
        }
        let minutes: f64 = traces.iter().map(|it| it.trace.end().ms() / 60e3).sum();
        if minutes < 60.0 {
            let advice = "the shipped model may do better";
            eprintln!("warning: {minutes:.1} minutes of traces is little; {advice}");
        }
        let (seed, steps) = (self.seed, self.steps);
        let options = Options { seed, steps };

        if !folds.is_empty() {
            let mut prices = self.prices.clone();
            prices.extend(prices.is_empty().then_some(settings.price));
            let bar = self.progress(folds.len());
            let results =
                train::validate(&traces, &folds, &settings, &prices, options, || bar.inc(1));
            drop(bar);
            let results = results.map_err(bad_input)?;
            match self.format {
                Format::Json => print::json(&results)?,
                Format::Table => {
                    print_summaries(&Summary::by_policy(&results), "the prices named")?
                }
            }
        }
        if let Some(out) = out {
            let bar = self.progress(1);
            let model = train::train(&traces, &settings, options, || bar.inc(1));
            drop(bar);
            let model = model.ok_or_else(|| bad_input("there is no trace to train on"))?;
            print::write_bytes(&out, model)?;
            eprintln!("Wrote {0}; use it as forecast:model={0}", out.display());
        }
        Ok(())
    }

    fn folds(&self, traces: &[NamedTrace]) -> anyhow::Result<Vec<Vec<usize>>> {
        if let Some(count) = self.folds {
            return Ok(train::folds(traces, count.into()));
        }
        let fold = |words: &String| {
            let list = || words.split(',').map(str::trim);
            let is_in = |word: &str| traces.iter().any(|named| named.name.contains(word));
            if let Some(word) = list().find(|word| word.is_empty() || !is_in(word)) {
                let why = "is part of no trace's name";
                return Err(bad_input(format!("--hold-out: {word:?} {why}")));
            }
            let is_out = |&index: &usize| list().any(|word| traces[index].name.contains(word));
            Ok((0..traces.len()).filter(is_out).collect())
        };
        self.hold_out.iter().map(fold).collect()
    }

    fn progress(&self, models: usize) -> ProgressBar {
        let style = ProgressStyle::with_template("{bar:40} training, {eta} left");
        print::progress(models * self.steps as usize).with_style(style.expect("a valid template"))
    }
}
