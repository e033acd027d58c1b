//! Recordings straight from the database.

use chrono::{DateTime, Utc};
use slackline_analysis::research::load::{LoadError, NamedTrace};
use slackline_replay::import;
use slackline_rows::Recording;
use slackline_telemetry::query::{self, RecordingFilter};

use crate::{
    exit::bad_input,
    flags::database::{DatabaseArgs, failure, parse_time},
    print,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Recordings from the database")]
#[command(group = clap::ArgGroup::new("stored").multiple(true))]
pub struct RecordedArgs {
    /// Take recorded sessions from the database; each of the next three flags implies it
    #[arg(long, group = "stored")]
    recordings: bool,
    /// Only players in this experiment
    #[arg(long, value_name = "NAME", group = "stored")]
    experiment: Option<String>,
    /// Only players in this arm
    #[arg(long, value_name = "NAME", group = "stored")]
    arm: Option<String>,
    /// Only this player, by real id or pseudonym
    #[arg(long, value_name = "ID", group = "stored")]
    player: Option<String>,
    /// Only from this time on: a date, RFC 3339, or an age such as 2h
    #[arg(long, value_name = "TIME", value_parser = parse_time, requires = "stored")]
    since: Option<DateTime<Utc>>,
    /// Only before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time, requires = "stored")]
    until: Option<DateTime<Utc>>,
    /// How many of the newest sessions to take
    #[arg(long, value_name = "N", default_value_t = 100)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    sessions: u32,
    #[command(flatten)]
    database: DatabaseArgs,
}

impl RecordedArgs {
    /// Nothing, and no database is opened, unless recordings were asked for.
    pub fn load(&self) -> anyhow::Result<Vec<NamedTrace>> {
        let names = [&self.experiment, &self.arm, &self.player];
        if !self.recordings && names.iter().all(|name| name.is_none()) {
            return Ok(Vec::new());
        }
        let sessions = tokio::runtime::Runtime::new()?.block_on(self.fetch())?;
        if sessions.len() == self.sessions as usize {
            let count = self.sessions;
            eprintln!("warning: taking only the newest {count}; --sessions takes more");
        }
        let mut traces = Vec::new();
        for chunks in sessions {
            let refused = |cause| LoadError::Read(chunks[0].subject.player.clone(), cause);
            let capture = import::from_recording(&chunks).map_err(refused);
            match capture.and_then(|capture| NamedTrace::new("recording", capture)) {
                Ok(named) => traces.push(named),
                Err(cause) => print::warn("left out", &[cause.to_string()]),
            }
        }
        if traces.is_empty() {
            return Err(bad_input(
                "no recording in the database matches; check the names, and that the server \
                 records players (see `slackline serve --help`)",
            ));
        }
        Ok(traces)
    }

    async fn fetch(&self) -> anyhow::Result<Vec<Vec<Recording>>> {
        let filter = RecordingFilter {
            experiment: self.experiment.clone(),
            arm: self.arm.clone(),
            player: self.player.clone(),
            since: self.since,
            until: self.until,
            sessions: self.sessions,
            ..RecordingFilter::default()
        };
        let database = self.database.open_existing().await?;
        let sessions = query::recordings(database.pool(), &filter).await;
        database.close().await;
        sessions.map_err(failure)
    }
}
