//! What the filters offer.

use axum::{Json, extract::State};
use serde_json::{Value, json};

use super::{Api, KeptAnswer};
use crate::query::{Filter, Reader};

pub(super) async fn options(State(api): State<Api>) -> KeptAnswer {
    let work = async move {
        let mut reader = Reader::begin(&api.pool, Filter::default()).await?;
        let (mut options, experiments): (Value, Value) =
            reader.json(include_str!("sql/options.sql")).await?;
        options["experiments"] = experiments;
        options["allows_changes"] = json!(api.allows_changes);
        Ok(options)
    };
    Ok(Json(
        api.cache
            .get(("options", Filter::default()), false, work)
            .await?,
    ))
}
