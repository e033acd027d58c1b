//! Keeps a server's rules in step with the fleet's configuration.

use std::{path::Path, sync::Arc, time::Duration};

use slackline_experiments::Config;
use slackline_fleet::Snapshot;
use slackline_gameserver::{Rules, Server};
use slackline_telemetry::Database;
use tokio::{sync::watch, task::block_in_place, time::sleep};

use crate::{exit::bad_input, flags::values, pseudonyms::Pseudonyms};

const KEY_RETRY: Duration = Duration::from_secs(2);

/// Reads an experiment file, and refuses one that names a model which cannot be read.
pub fn read(path: &Path) -> anyhow::Result<Config> {
    let config = slackline_fleet::read_experiments(path).map_err(bad_input)?;
    for policy in config.policies() {
        values::loaded_policy(&policy.to_string())
            .map_err(|why| bad_input(format!("{}: {why}", path.display())))?;
    }
    Ok(config)
}

/// `config` with the models that it names, as far as they can be read.
pub fn load(config: Arc<Config>) -> Rules {
    Rules::new(config).with_models(|policy| {
        let warn = |why: &String| tracing::warn!("{why}; this server gives nobody that policy");
        values::loaded_policy(&policy.to_string())
            .inspect_err(warn)
            .ok()
    })
}

/// Gives `server` the `rules_for` each new configuration, and has it record the players that an
/// operator has chosen there. It never returns.
pub async fn follow(
    server: &Server,
    mut fleet: watch::Receiver<Snapshot>,
    database: Option<&Database>,
    rules_for: impl Fn(Arc<Config>) -> Rules,
) {
    // Operators choose players by pseudonym, and the database that has the key may be down.
    let mut key = std::pin::pin!(pseudonyms(database));
    let mut pseudonyms = None;
    loop {
        if database.is_none() && fleet.borrow().config.records_anyone() {
            tracing::warn!(
                "players are chosen for recording, but a server behind ingest has no key to their \
                 pseudonyms; name them with --record-player"
            );
        }
        tokio::select! {
            Ok(()) = fleet.changed() => {}
            loaded = &mut key, if pseudonyms.is_none() => pseudonyms = Some(Arc::new(loaded)),
            else => std::future::pending().await,
        }
        let config = fleet.borrow_and_update().config.clone();
        let rules = block_in_place(|| rules_for(config.clone()));
        server.set_rules(match pseudonyms.clone() {
            Some(pseudonyms) => rules.recording(move |id| config.records(&pseudonyms.of(id))),
            None => rules,
        });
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
