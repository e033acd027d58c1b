//! Reads experiment files, and keeps a server in step with the fleet's experiments.

use std::{path::Path, sync::Arc, time::Duration};

use slackline_experiments::{Config, Experiment, State};
use slackline_fleet::{ModelFiles, Snapshot, read_experiments};
use slackline_gameserver::Server;
use slackline_telemetry::{Database, Pseudonyms};
use tokio::{sync::watch, task::block_in_place, time::sleep};

use crate::exit::bad_input;

const KEY_RETRY: Duration = Duration::from_secs(2);

/// Reads an experiment file, and the models that it names.
pub fn read(path: &Path) -> anyhow::Result<Config> {
    let config = read_experiments(path).map_err(bad_input)?;
    ModelFiles::beside(path).load(config).map_err(bad_input)
}

/// The experiments that enrol players.
pub fn running(config: &Config) -> impl Iterator<Item = &Experiment> {
    let all = config.experiments().iter();
    all.filter(|experiment| experiment.state() == State::Running && !config.killed())
}

/// Has `server` follow each new configuration, and record the players that an operator has chosen
/// there. With `fixed` experiments it follows only that choice. It never returns.
pub async fn follow(
    server: &Server,
    mut fleet: watch::Receiver<Snapshot>,
    database: Option<&Database>,
    fixed: Option<Arc<Config>>,
) {
    // Operators choose players by pseudonym, and the database that has the key may be down. Behind
    // ingest there is no key, and the configuration names them in a form that the assigner matches.
    let mut key = std::pin::pin!(pseudonyms(database));
    let mut pseudonyms = None;
    loop {
        tokio::select! {
            Ok(()) = fleet.changed() => {}
            loaded = &mut key, if pseudonyms.is_none() => pseudonyms = Some(Arc::new(loaded)),
            else => std::future::pending().await,
        }
        let config = fleet.borrow_and_update().config.clone();
        let (experiments, key) = (fixed.clone().unwrap_or(config.clone()), pseudonyms.clone());
        let is_recorded =
            move |id: &str| key.as_ref().is_some_and(|key| config.records(&key.of(id)));
        block_in_place(|| server.set_experiments(experiments, is_recorded));
    }
}

async fn pseudonyms(database: Option<&Database>) -> Pseudonyms {
    let Some(database) = database else {
        return std::future::pending().await;
    };
    loop {
        match Pseudonyms::load(database.pool()).await {
            Ok(pseudonyms) => return pseudonyms,
            // The pipeline reports the outage.
            Err(_) => sleep(KEY_RETRY).await,
        }
    }
}
