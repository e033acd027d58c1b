//! `slackline outcomes …`.

use std::{
    fmt::Display,
    fs::File,
    io::{self, Read},
    path::PathBuf,
    time::{Duration, UNIX_EPOCH},
};

use slackline_analysis::outcomes::{Options, Reader};
use slackline_experiments::Outcome;
use slackline_replay::table::{DateOrder, Decimal};
use slackline_telemetry::{
    Database,
    control::Store,
    outcomes::{Load, Loaded, Replace},
};

use crate::{
    exit::bad_input,
    flags::database::{DatabaseArgs, failure},
    format::Format,
};

/// Lines that are held in memory at once.
const BATCH: usize = 20_000;
/// Today ends within this time in every zone.
const FURTHEST_AHEAD: Duration = Duration::from_secs(2 * 86_400);

#[derive(clap::Args)]
#[command(mut_args(|arg| arg.global(true)))]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    database: DatabaseArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Store a table's values. They take the place of stored ones with the same player, name and
    /// time, so loading a file twice counts once
    Load(LoadArgs),
}

#[derive(clap::Args)]
struct LoadArgs {
    /// A table with the columns player,name,value and an optional time; - is standard input
    file: PathBuf,
    /// Also delete every other stored value under the file's names
    #[arg(long)]
    replace: bool,
    /// The column of times, if it is not called time, timestamp or date
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// What 01/02/2026 means: dmy or mdy
    #[arg(long, value_name = "ORDER", value_parser = date_order)]
    dates: Option<DateOrder>,
    /// The decimal mark, where 1,234 could mean two things: point or comma
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,
    /// How to print the counts
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

fn date_order(text: &str) -> Result<DateOrder, &'static str> {
    match text.to_lowercase().as_str() {
        "dmy" => Ok(DateOrder::DayFirst),
        "mdy" => Ok(DateOrder::MonthFirst),
        _ => Err("expected dmy or mdy"),
    }
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let Action::Load(args) = self.action;
        let mut reader = args.open()?;
        let database = self.database.open().await?;
        let loaded = args.load(&mut reader, &database).await;
        database.close().await;
        let loaded = loaded?;
        args.format.print(&loaded, summary(&loaded))
    }
}

impl LoadArgs {
    fn refuse(&self, cause: impl Display) -> anyhow::Error {
        bad_input(format!("{}: {cause}", self.file.display()))
    }

    fn open(&self) -> anyhow::Result<Reader<'static>> {
        let file: Box<dyn Read> = match self.file.as_os_str() == "-" {
            true => Box::new(io::stdin()),
            false => Box::new(File::open(&self.file).map_err(|cause| self.refuse(cause))?),
        };
        let options = Options {
            time: self.time.clone(),
            dates: self.dates,
            decimal: self.decimal,
        };
        let latest_us = (UNIX_EPOCH.elapsed()? + FURTHEST_AHEAD).as_micros() as i64;
        let reader = Reader::open(file, options, latest_us).map_err(|cause| self.refuse(cause))?;
        if let unread @ [_, ..] = &reader.possible_times()[..] {
            tracing::warn!("the values have no time; if it is in one of {unread:?}, pass --time");
        }
        Ok(reader)
    }

    async fn load(&self, reader: &mut Reader<'_>, database: &Database) -> anyhow::Result<Loaded> {
        let mut load = Load::begin(database.pool()).await.map_err(failure)?;
        loop {
            let batch = reader.read(BATCH).map_err(|cause| self.refuse(cause))?;
            if batch.is_empty() {
                break;
            }
            load.add(batch).await.map_err(failure)?;
        }
        let phases = Store::new(database.pool().clone()).phases(None).await;
        let phases = phases.map_err(failure)?;
        let replace = if self.replace {
            Replace::Names
        } else {
            Replace::Matching
        };
        let loaded = load.commit(replace).await.map_err(failure)?;

        let experiments = phases.iter().flat_map(|it| it.definition.experiments());
        let declared = experiments.flat_map(|it| &it.outcomes);
        let declared = Vec::from_iter(declared.flat_map(Outcome::value_names));
        for name in &loaded.names {
            if !declared.iter().any(|it| it.eq_ignore_ascii_case(name)) {
                tracing::warn!(
                    "no experiment reads {name:?} yet; to see it in a report, apply one with \
                     outcome = [{{ name = {name:?}, better = \"higher\" }}]"
                );
            }
        }
        Ok(loaded)
    }
}

fn summary(loaded: &Loaded) -> String {
    let others = [
        (loaded.duplicates, "Stored already"),
        (loaded.removed, "Earlier values deleted or replaced"),
        (loaded.empty, "Lines with no value"),
        (
            loaded.forgotten,
            "Left out, as their players were forgotten",
        ),
        (loaded.repeated, "Equal to an earlier line, and counted too"),
        (
            loaded.unmatched,
            "Of ids that have no rows so far (ids must match to the letter)",
        ),
    ];
    let others = others.into_iter().filter(|(count, _)| *count > 0);
    let lines = others.map(|(count, what)| format!("{what}: {count}\n"));
    format!(
        "New values stored: {}\n{}",
        loaded.stored,
        String::from_iter(lines)
    )
}
