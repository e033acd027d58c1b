//! `slackline sweep`.

use std::path::PathBuf;

use slackline_analysis::research::{
    results::{SWEEP_RUN, write_csv, write_parquet},
    sweep::{Request, Sweep},
};
use slackline_throttle::{policy_help, response_help};

use crate::{
    exit::bad_input,
    flags::{traces::SourceArgs, values::share},
    format::Format,
    print,
};

#[derive(Clone, Copy, clap::ValueEnum)]
enum ResultsFormat {
    Csv,
    Parquet,
}

#[derive(clap::Args)]
#[group(id = "sweep")]
#[command(after_help = policy_help() + "\n" + &response_help())]
pub struct Args {
    /// A policy whose keys take lists and ranges: fixed:window=48..768x2,margin=0,4,8 or
    /// acf:margin=0..16+4. Repeat it for more families [default: a grid for every family]
    #[arg(long, value_name = "GRID")]
    policy: Vec<String>,
    /// The policy that you run now, which the winner has to beat [default: what a slack log measured;
    /// otherwise no gain is claimed]
    #[arg(long, value_name = "SPEC")]
    current: Option<String>,
    /// The share of the traces that is kept out of tuning to report on; 0 uses all for both
    #[arg(long, value_name = "SHARE", value_parser = share, default_value = "0.5")]
    holdout: f64,
    /// Decides the split and the resampling
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Leave out the hindsight bound, which takes as long as some fifty settings
    #[arg(long)]
    no_hindsight: bool,
    /// Try only the grids' own settings, and do not search on from the best of each
    #[arg(long)]
    no_refine: bool,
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
        let request = Request {
            grids: self.policy,
            current: self.current,
            holdout: self.holdout,
            seed: self.seed,
            hindsight: !self.no_hindsight,
            refine: !self.no_refine,
        };
        let outlines = Vec::from_iter(traces.iter().map(|named| named.outline(&settings)));
        let plan = request.plan(&outlines, &settings).map_err(bad_input)?;
        print::warn_if(plan.warnings.clone());
        let results = self.out.join(match self.results {
            ResultsFormat::Csv => "results.csv",
            ResultsFormat::Parquet => "results.parquet",
        });
        let [report, experiment] = ["report.html", "experiment.toml"].map(|it| self.out.join(it));
        self.source.protect(&results)?;
        // Before the work, which may take hours.
        std::fs::create_dir_all(&self.out)
            .map_err(|cause| bad_input(format!("--out {}: {cause}", self.out.display())))?;

        let sweep = Sweep::run(traces, plan, &print::run_counter()).map_err(bad_input)?;
        print::write_file(&results, |file| match self.results {
            ResultsFormat::Csv => write_csv(SWEEP_RUN, sweep.runs(), file),
            ResultsFormat::Parquet => write_parquet(SWEEP_RUN, sweep.runs(), file),
        })?;
        print::write_bytes(&experiment, sweep.experiment())?;
        print::write_bytes(&report, sweep.html(&[])?)?;
        let [report, results, experiment] = [&report, &results, &experiment].map(|it| it.display());
        eprintln!("wrote {report}, {results} and {experiment}");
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
}
