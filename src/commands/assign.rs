//! `slackline assign`.

use std::{fmt, path::PathBuf};

use serde::Serialize;
use slackline_experiments::{Assignment, Explanation, Player};
use slackline_fleet::DEFAULT_POLICY;

use crate::{
    exit::{bad_input, store_failure as failure},
    flags::statistics as values,
    format::ReportFormat as Format,
};

#[derive(clap::Args)]
pub struct Args {
    /// An experiment file; `slackline experiment show` prints the fleet's
    file: PathBuf,
    /// The player's id, exactly as the game sends it
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    player: String,
    /// The player's platform, region, connection, build or match, such as platform=console
    #[arg(long, value_name = "KEY=VALUE", value_parser = values::pair)]
    attr: Vec<(String, String)>,
    /// An arm that an outside system has chosen
    #[arg(long, value_name = "EXPERIMENT=ARM", value_parser = values::pair)]
    outside: Vec<(String, String)>,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Serialize)]
struct Answer<'a> {
    player: &'a str,
    #[serde(flatten)]
    assignment: Assignment,
    experiments: Vec<Explanation>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let config = slackline_telemetry::control::read_file(&self.file).map_err(failure)?;
        let mut player = Player::new(&self.player);
        player.outside = &self.outside;
        for (key, value) in &self.attr {
            *match key.to_lowercase().as_str() {
                "platform" => &mut player.platform,
                "region" => &mut player.region,
                "connection" => &mut player.connection,
                "build" => &mut player.build,
                "match" | "match_id" => &mut player.match_id,
                _ => {
                    return Err(bad_input(format!(
                        "--attr: unknown key {key:?}; expected platform, region, connection, \
                         build or match"
                    )));
                }
            } = value.as_str();
        }
        let mut named = self.outside.iter().map(|(name, _)| name);
        if let Some(name) = named.find(|name| config.experiment(name).is_none()) {
            let file = self.file.display();
            return Err(bad_input(format!(
                "--outside: {file} has no experiment {name:?}; give EXPERIMENT=ARM"
            )));
        }
        let answer = Answer {
            player: &self.player,
            assignment: config.assign(&player),
            experiments: config.explain(&player),
        };
        self.format.print(&answer, &answer)
    }
}

impl fmt::Display for Answer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for each in &self.experiments {
            let (name, reason) = (&each.experiment, &each.reason);
            match &each.arm {
                Some(arm) => writeln!(f, "{name}: arm {arm} ({reason})")?,
                None => writeln!(f, "{name}: not enrolled ({reason})")?,
            }
        }
        let settings = &self.assignment.settings;
        write!(f, "Player {:?} gets {settings}.", self.player)?;
        if settings.policy.is_none() {
            write!(
                f,
                " The policy is the server's own: {DEFAULT_POLICY} unless it was told otherwise."
            )?;
        }
        Ok(())
    }
}
