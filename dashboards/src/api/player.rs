//! The Player page, and the figures over players on the Latency page.

use std::slice;

use axum::{Json, extract::State};
use serde_json::json;
use slackline_http::Problem;

use super::{
    identity::{identify, listed, recording_states},
    state::{Answer, Api, CachedAnswer},
};
use crate::query::{Filter, Grain, Period, Range, Reader};

/// In seconds. A chart of more than a few intervals has no finer steps, which rows could not fill.
const USUAL_INTERVAL: i64 = 5;
/// Of the players on the list to be recorded, the last so many are shown.
const MAX_LISTED: usize = 200;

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

/// A statement over the player's rows in the range.
macro_rules! over_rows {
    ($file:literal) => {
        concat!(include_str!("sql/player_rows.sql"), include_str!($file))
    };
}

pub(super) async fn player(State(api): State<Api>, filter: Filter) -> Answer {
    let given = filter.player.as_deref();
    let given = given.ok_or_else(|| Problem::bad_input("name a player, as in ?player=ID"))?;
    let pseudonym = identify(&api.pool, given).await?;
    let is_listed = listed(&api.pool).await?.contains(&pseudonym);
    let mut states = recording_states(&api.pool, slice::from_ref(&pseudonym)).await?;
    states[0]["is_listed"] = json!(is_listed);

    let (player, period) = (Some(pseudonym.clone()), filter.period);
    let mut reader = Reader::open(&api.pool, Filter { player, ..filter }).await?;
    // One player's rows are read as they are, so the range need not be widened to whole totals.
    if let Some(Period::Between(from, to)) = period {
        reader.range.from = from.unwrap_or(reader.range.from);
        reader.range.to = to.unwrap_or(reader.range.to.max(reader.now));
    }
    let mut page = reader.page(over_rows!("sql/player.sql")).await?;
    page["pseudonym"] = json!(pseudonym);
    page["recording"] = states[0].take();
    (page["sessions"], page["recordings"]) =
        reader.json(include_str!("sql/player_sessions.sql")).await?;
    // The charts span the player's own play. The bounds stay, so they hold the same as the totals.
    if let Ok((first, end)) = serde_json::from_value::<(i64, i64)>(page["played"].take()) {
        let (first, end) = (first.max(reader.range.from), end.min(reader.range.to));
        let played = Range::covering(
            first,
            end,
            Grain::Raw,
            USUAL_INTERVAL.min((end - first) / 20),
        );
        reader.range.step = played.step;
        page["played"] = json!(played);
    }
    (page["total"], page["series"]) = reader.json(over_rows!("sql/player_series.sql")).await?;
    Ok(Json(page))
}

/// Who was recorded in the range, and who is on the list to be.
pub(super) async fn recorded(State(api): State<Api>, filter: Filter) -> Answer {
    let mut listed = listed(&api.pool).await?;
    let count = listed.len();
    listed.drain(..count.saturating_sub(MAX_LISTED));
    let states = recording_states(&api.pool, &listed).await?;
    let mut reader = Reader::open(&api.pool, filter).await?;
    let mut page = reader.page(include_str!("sql/recorded.sql")).await?;
    page["listed"] = json!({ "count": count, "players": states });
    Ok(Json(page))
}
