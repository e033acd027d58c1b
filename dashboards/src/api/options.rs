//! What the filters offer.

use axum::{Json, extract::State};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Api, KeptAnswer};
use crate::query::{Filter, Reader};

/// An arm's place in `arms` decides its colour.
#[derive(Deserialize, Serialize)]
struct Experiment {
    name: String,
    arms: Vec<String>,
}

/// Moves an experiment to the end of the list, and adds the arms that it did not have.
fn note(list: &mut Vec<Experiment>, name: &str, arms: impl IntoIterator<Item = String>) {
    let known = list.iter().position(|experiment| experiment.name == name);
    let mut own = known.map_or_else(Vec::new, |index| list.remove(index).arms);
    for arm in arms {
        if !own.contains(&arm) {
            own.push(arm);
        }
    }
    list.push(Experiment {
        name: name.to_owned(),
        arms: own,
    });
}

pub(super) async fn options(State(api): State<Api>) -> KeptAnswer {
    let cache = api.cache.clone();
    let work = async move {
        // Oldest first, so that an arm added in a later phase changes no other's colour.
        let phases = api.store.phases(None).await?;
        let mut experiments = Vec::new();
        for stored in phases
            .iter()
            .rev()
            .flat_map(|phase| phase.definition.experiments())
        {
            note(
                &mut experiments,
                &stored.name,
                stored.arms.iter().map(|arm| arm.name.clone()),
            );
        }
        // Servers that are not ours send rows of experiments that were never stored here.
        let mut reader = Reader::begin(&api.pool, Filter::default()).await?;
        let (mut options, played): (Value, Vec<Experiment>) =
            reader.json(include_str!("sql/options.sql")).await?;
        for Experiment { name, arms } in played {
            note(&mut experiments, &name, arms);
        }
        experiments.reverse();
        options["experiments"] = json!(experiments);
        options["allows_changes"] = json!(api.allows_changes);
        Ok(options)
    };
    Ok(Json(cache.get(("options", Filter::default()), work).await?))
}
