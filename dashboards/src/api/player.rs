//! The Player page, and the figures over players on the Latency page.

use axum::{Json, extract::State};
use serde_json::json;

use super::{Answer, Api, KeptAnswer};
use crate::{
    error::Problem,
    query::{Filter, Grain, Period, Range, Reader},
};

pub(super) async fn players(State(api): State<Api>, filter: Filter) -> KeptAnswer {
    let key = ("players", filter.clone());
    let work = async move {
        let mut reader = Reader::begin(&api.pool, filter).await?;
        reader.settle(Period::USUAL).await?;
        reader.range = reader.range_for_players();
        let mut page = reader.page(include_str!("sql/players.sql")).await?;
        page["as_of"] = json!(reader.now);
        Ok(page)
    };
    Ok(Json(api.cache.get(key, false, work).await?))
}

pub(super) async fn player(State(api): State<Api>, filter: Filter) -> Answer {
    let mut reader = Reader::begin(&api.pool, filter).await?;
    let pseudonym = identify(&mut reader).await?;
    reader.settle(Period::USUAL).await?;
    let mut page = reader.page(include_str!("sql/player.sql")).await?;
    page["pseudonym"] = json!(pseudonym);
    // The charts span the player's own play, in steps no shorter than a window.
    if let Ok((first, end, longest)) = serde_json::from_value(page["played"].take()) {
        let played = Range::covering(first, end, Grain::Raw, longest);
        // The step changes, and the bounds stay: the charts hold the same windows as the totals.
        let stepped = Range {
            step: played.step,
            ..reader.range
        };
        page["series"] = reader
            .json_over(stepped, include_str!("sql/player_series.sql"))
            .await?;
        page["played"] = json!(played);
    }
    Ok(Json(page))
}

pub(super) async fn recorded(State(api): State<Api>, filter: Filter) -> Answer {
    let mut reader = Reader::begin(&api.pool, filter).await?;
    reader.settle(Period::USUAL).await?;
    Ok(Json(reader.page(include_str!("sql/recorded.sql")).await?))
}

/// Turns the filter's player, a real id or a pseudonym, into the pseudonym.
pub(super) async fn identify(reader: &mut Reader) -> Result<String, Problem> {
    let Some(given) = reader.filter.player.clone() else {
        return Err(Problem::bad_input("name a player, as in ?player=ID"));
    };
    // Not by its looks: some platforms' real ids are 32 hex digits too.
    let stored = "SELECT to_json(EXISTS (SELECT FROM player_totals WHERE player = $12))";
    let may_hash = "SELECT to_json(has_table_privilege('pseudonym_key', 'SELECT'))";
    if reader.json(stored).await? || !reader.json::<bool>(may_hash).await? {
        return Ok(given);
    }
    let pseudonym: String = reader.json("SELECT to_json(pseudonym($12))").await?;
    reader.filter.player = Some(pseudonym.clone());
    Ok(pseudonym)
}
