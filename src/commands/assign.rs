//! `slackline assign`.

use std::{fmt, path::PathBuf};

use serde::Serialize;
use slackline_experiments::{Assignment, Explanation, Player};
use slackline_fleet::DEFAULT_POLICY;

use crate::{exit::bad_input, flags::values, format::Format};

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
        let config = slackline_fleet::read_experiments(&self.file).map_err(bad_input)?;
        let mut player = Player {
            outside: &self.outside,
            ..Player::new(&self.player)
        };
        for (key, value) in &self.attr {
            let known = "platform, region, connection, build or match";
            match key.to_lowercase().as_str() {
                "platform" => player.platform = value,
                "region" => player.region = value,
                "connection" => player.connection = value,
                "build" => player.build = value,
                "match" | "match_id" => player.match_id = value,
                _ => {
                    return Err(bad_input(format!(
                        "--attr: unknown key {key:?}; expected {known}"
                    )));
                }
            }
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
