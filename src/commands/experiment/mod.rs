//! `slackline experiment …`.

mod edit;
mod text;

use std::path::PathBuf;

use serde_json::json;
use slackline_experiments::{Change, Config};
use slackline_telemetry::control::{Author, Store};

use self::edit::Edit;
use crate::{
    exit::bad_input,
    flags::database::{DatabaseArgs, failure},
    format::Format,
};

#[derive(clap::Args)]
#[command(mut_args(|arg| arg.global(true)))]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    database: DatabaseArgs,
    #[command(flatten, next_help_heading = "With a change")]
    author: AuthorArgs,
}

#[derive(clap::Args)]
struct AuthorArgs {
    /// Who makes it, for the audit trail [default: your user name]
    #[arg(long, value_name = "NAME", env = "SLACKLINE_ACTOR")]
    actor: Option<String>,
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Refuse it unless this is still the newest version, as `check` printed it
    #[arg(long, value_name = "N")]
    if_version: Option<i64>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Check a file, and show what applying it would change
    Check {
        /// An experiment file
        file: PathBuf,
    },
    /// Show the experiments, the defaults and the version that each server follows
    List,
    /// Print the whole configuration as an experiment file
    Show {
        /// An earlier version, from `history`
        #[arg(value_name = "VERSION")]
        number: Option<i64>,
    },
    /// Show who changed what, newest first
    History {
        /// Only what affected this experiment
        experiment: Option<String>,
        /// How many changes
        #[arg(long, value_name = "N", default_value_t = 20)]
        limit: u32,
    },
    /// Go back to a version's experiments, defaults and promotions; paused arms and the kill switch stay
    Rollback {
        /// An earlier version, from `history`
        #[arg(value_name = "VERSION")]
        number: i64,
    },
    #[command(flatten)]
    Edit(Edit),
}

impl AuthorArgs {
    fn resolve(&self) -> Author {
        let user = || std::env::var("USER").ok().filter(|name| !name.is_empty());
        let actor = self.actor.clone().or_else(user);
        Author {
            actor: actor.unwrap_or_else(|| "command line".to_owned()),
            reason: self.reason.clone().unwrap_or_default(),
            if_version: self.if_version,
        }
    }
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        // A file is read first, so that a bad one starts no database.
        let change = match &self.action {
            Action::Check { file } => Some(edit::apply(file)?),
            Action::Edit(edit) => Some(edit.change()?),
            _ => None,
        };
        let database = match &self.action {
            Action::Check { .. } if !self.database.exists() => {
                let empty = Config::default();
                let changes = empty.diff(&empty.changed(change.as_slice()).map_err(bad_input)?);
                let answer = json!({ "version": 0, "changes": changes });
                return self.format.print(&answer, text::preview(0, &changes));
            }
            Action::Edit(Edit::Apply { .. }) => self.database.open().await?,
            _ => self.database.open_existing().await?,
        };
        let store = Store::new(database.pool().clone());
        let done = self.act(&store, change.as_slice()).await;
        database.close().await;
        done
    }

    async fn make(&self, store: &Store, changes: &[Change]) -> anyhow::Result<()> {
        let outcome = store.change(changes, &self.author.resolve()).await;
        let outcome = outcome.map_err(failure)?;
        self.format.print(&outcome, text::applied(&outcome))
    }

    async fn act(&self, store: &Store, changes: &[Change]) -> anyhow::Result<()> {
        match &self.action {
            Action::Check { .. } => {
                let outcome = store.check(changes).await.map_err(failure)?;
                let mut text = text::preview(outcome.version, &outcome.changes);
                text.extend(outcome.note.iter().map(|note| format!("\n{note}")));
                self.format.print(&outcome, text)
            }
            Action::Edit(edit) => {
                if let (Edit::Promote { force: false, .. }, [promotion]) = (edit, changes) {
                    store.check_promotion(promotion).await.map_err(failure)?;
                }
                self.make(store, changes).await
            }
            Action::Rollback { number } => {
                let rollback = store.rollback_to(*number).await.map_err(failure)?;
                self.make(store, &[rollback]).await
            }
            Action::List => {
                let now = store.current_without_testers().await?;
                let servers = store.servers().await?;
                let mut answer = json!(now);
                answer["servers"] = json!(servers);
                let warnings = store.warnings().await?;
                answer["warnings"] = json!(warnings);
                self.format
                    .print(&answer, text::list(&now, &servers, &warnings))
            }
            Action::Show { number } => {
                let snapshot = match *number {
                    None => store.current().await?,
                    Some(number) => store.version(number).await?.ok_or_else(|| {
                        bad_input(format!(
                            "there is no version {number}; `slackline experiment history` lists them"
                        ))
                    })?,
                };
                self.format.print(&snapshot, snapshot.config.to_toml())
            }
            Action::History { experiment, limit } => {
                let entries = store.audit(experiment.as_deref(), *limit).await?;
                self.format.print(&entries, text::history(&entries))
            }
        }
    }
}
