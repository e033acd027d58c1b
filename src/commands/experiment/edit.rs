//! The subcommands that change the fleet's configuration.

use std::path::{Path, PathBuf};

use slackline_experiments::{Change, Config};

use crate::{exit::bad_input, experiments};

#[derive(Clone, clap::Subcommand)]
pub enum Edit {
    /// Add or replace a file's experiments and defaults; other experiments stay
    Apply {
        /// An experiment file
        file: PathBuf,
    },
    /// Set the share of players that are enrolled; raising it moves nobody
    Ramp {
        /// The experiment's name
        experiment: String,
        /// Such as 0.25 or 25%
        #[arg(value_parser = crate::flags::values::share)]
        coverage: f64,
    },
    /// Return an experiment's players, or one arm's, to the default
    Pause(Part),
    /// Undo a pause or a stop; an arm or a stopped experiment comes back in a new phase
    Resume(Part),
    /// End an experiment
    Stop {
        /// The experiment's name
        experiment: String,
    },
    /// Make an arm the default of one cohort, or of all
    Promote {
        /// The experiment's name
        experiment: String,
        /// The winner
        arm: String,
        /// Only in this cohort; the others go on
        #[arg(long)]
        cohort: Option<String>,
        /// Even if the report's verdict is not to ship this arm
        #[arg(long)]
        force: bool,
    },
    /// Undo a promotion
    Demote {
        /// The experiment's name
        experiment: String,
        /// Only in this cohort
        #[arg(long)]
        cohort: Option<String>,
    },
    /// The kill switch: return everyone in every experiment to the default
    Kill {
        /// Let the experiments go on
        #[arg(long)]
        off: bool,
    },
    /// Have the servers record one player's packets
    Record {
        /// The player's id or pseudonym; only the pseudonym is stored
        player: String,
        /// Stop recording
        #[arg(long)]
        off: bool,
    },
}

#[derive(Clone, clap::Args)]
pub struct Part {
    /// The experiment's name
    experiment: String,
    /// Only this arm
    #[arg(long)]
    arm: Option<String>,
    /// Only that arm in this cohort
    #[arg(long, requires = "arm")]
    cohort: Option<String>,
}

/// The change that applies `file`, which must have something in it.
pub fn apply(file: &Path) -> anyhow::Result<Change> {
    let config = experiments::read(file)?;
    if config == Config::default() {
        return Err(bad_input(format!(
            "{}: there is nothing in it to apply; expected an [[experiment]] or a [default]",
            file.display()
        )));
    }
    Ok(Change::Apply(Box::new(config)))
}

impl Edit {
    pub fn change(&self) -> anyhow::Result<Change> {
        Ok(match self.clone() {
            Self::Apply { file } => apply(&file)?,
            Self::Ramp {
                experiment,
                coverage,
            } => Change::Ramp {
                experiment,
                coverage,
            },
            Self::Pause(part) => Change::Pause {
                experiment: part.experiment,
                arm: part.arm,
                cohort: part.cohort,
            },
            Self::Resume(part) => Change::Resume {
                experiment: part.experiment,
                arm: part.arm,
                cohort: part.cohort,
            },
            Self::Stop { experiment } => Change::Stop { experiment },
            Self::Promote {
                experiment,
                arm,
                cohort,
                force: _,
            } => Change::Promote {
                experiment,
                arm,
                cohort,
            },
            Self::Demote { experiment, cohort } => Change::Demote { experiment, cohort },
            Self::Kill { off } => Change::Kill { on: !off },
            Self::Record { player, off } => Change::Record { player, on: !off },
        })
    }
}
