//! The Player page, and the figures over players on the Latency page.

use axum::{Json, extract::State};
use serde_json::json;
use slackline_http::Problem;
use slackline_telemetry::query::stored_names;

use super::state::{Answer, Api, CachedAnswer};
use crate::query::{Filter, Grain, Range, Reader};

pub(super) async fn players(State(api): State<Api>, filter: Filter) -> CachedAnswer {
    let key = ("players", filter.clone());
    let work = async move {
        let mut reader = Reader::open(&api.pool, filter).await?;
        reader.range = reader.range_for_players();
        let mut page = reader.page(include_str!("sql/players.sql")).await?;
        page["as_of"] = json!(reader.now);
        Ok(page)
    };
    Ok(Json(api.cache.get(key, work).await?))
}

pub(super) async fn player(State(api): State<Api>, filter: Filter) -> Answer {
    let given = filter.player.as_deref();
    let given = given.ok_or_else(|| Problem::bad_input("name a player, as in ?player=ID"))?;
    let pseudonym = identify(&api, given).await?;
    // The read-only role may not see who is recorded.
    let current = api.store.current().await.ok();
    let recording = current.map(|now| now.config.records(&pseudonym));
    let player = Some(pseudonym.clone());
    let mut reader = Reader::open(&api.pool, Filter { player, ..filter }).await?;
    let mut page = reader.page(include_str!("sql/player.sql")).await?;
    page["pseudonym"] = json!(pseudonym);
    page["recording"] = json!(recording);
    // The charts span the player's own play, in steps no shorter than a window.
    if let Ok((first, end, longest)) = serde_json::from_value(page["played"].take()) {
        let played = Range::covering(first, end, Grain::Raw, longest);
        // The step changes, and the bounds stay: the charts hold the same windows as the totals.
        reader.range.step = played.step;
        page["series"] = reader.json(include_str!("sql/player_series.sql")).await?;
        page["played"] = json!(played);
    }
    Ok(Json(page))
}

pub(super) async fn recorded(State(api): State<Api>, filter: Filter) -> Answer {
    let mut reader = Reader::open(&api.pool, filter).await?;
    Ok(Json(reader.page(include_str!("sql/recorded.sql")).await?))
}

/// The pseudonym for a real id or a pseudonym.
async fn identify(api: &Api, given: &str) -> Result<String, Problem> {
    match stored_names(&api.pool, given).await {
        Ok(mut names) => Ok(names.pop().unwrap_or_else(|| given.to_owned())),
        Err(cause) if cause.is_forbidden() => Err(Problem::bad_input(
            "this dashboard's database role cannot look up real ids; give the player's pseudonym",
        )),
        Err(cause) => Err(cause.into()),
    }
}
