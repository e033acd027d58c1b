//! What the filters offer.

use axum::{Json, extract::State};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::state::{Api, CachedAnswer};
use crate::query::{Filter, Reader};

/// An arm's place in `arms` decides its colour.
#[derive(Deserialize, Serialize)]
struct Experiment {
    name: String,
    arms: Vec<String>,
}

pub(super) async fn options(State(api): State<Api>) -> CachedAnswer {
    let cache = api.cache.clone();
    let work = async move {
        // Oldest first, so that an arm added in a later phase changes no other's colour.
        let phases = api.store.phases(None).await?;
        let definitions = phases.iter().rev().map(|phase| &phase.definition);
        let stored = definitions
            .flat_map(|it| it.experiments())
            .map(|stored| Experiment {
                name: stored.name.clone(),
                arms: stored.arms.iter().map(|arm| arm.name.clone()).collect(),
            });
        let stored: Vec<_> = stored.collect();
        // Servers that are not ours send rows of experiments that were never stored here.
        let mut reader = Reader::begin(&api.pool, Filter::default()).await?;
        let (mut options, played): (Value, Vec<Experiment>) =
            reader.json(include_str!("sql/options.sql")).await?;
        // Each moves to the front of the list, and adds the arms that it did not have.
        let mut experiments: Vec<Experiment> = Vec::new();
        for mut later in stored.into_iter().chain(played) {
            if let Some(index) = experiments.iter().position(|it| it.name == later.name) {
                let earlier = experiments.remove(index).arms;
                later.arms.retain(|arm| !earlier.contains(arm));
                later.arms.splice(..0, earlier);
            }
            experiments.insert(0, later);
        }
        options["experiments"] = json!(experiments);
        options["allows_changes"] = json!(api.allows_changes);
        Ok(options)
    };
    Ok(Json(cache.get(("options", Filter::default()), work).await?))
}
