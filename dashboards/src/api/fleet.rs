//! The Fleet and Latency pages: figures over all players.

use axum::{Json, extract::State};
use serde_json::json;

use super::{Answer, Api};
use crate::query::{Filter, Grain, MINUTE, Period, Range, Reader};

/// "Now" is this much of the range's end: long enough to hold a few windows of every player.
const RECENT: i64 = 5 * MINUTE;

pub(super) async fn fleet(State(api): State<Api>, filter: Filter) -> Answer {
    let mut reader = Reader::begin(&api.pool, filter).await?;
    reader.settle(Period::USUAL).await?;
    let mut page = reader.page(include_str!("sql/fleet.sql")).await?;

    let Range {
        from, to, grain, ..
    } = reader.range;
    let end = to.min(reader.now);
    let recent = match grain {
        Grain::Raw => Range {
            from: from.max(end - RECENT),
            ..reader.range
        },
        _ => Range::covering(from.max(end - RECENT), end, Grain::Minute, 0),
    };
    page["recent"] = reader
        .json_over(recent, include_str!("sql/fleet_now.sql"))
        .await?;
    page["recent"]["range"] = json!(recent);

    // Servers' reports have no roll-up, so only the end of a long range is read.
    let longest = 6 * 60 * MINUTE;
    if to - from > longest {
        reader.range = Range::covering(end - longest, end, Grain::Minute, 0);
    }
    page["health"] = reader.page(include_str!("sql/health.sql")).await?;
    Ok(Json(page))
}

pub(super) async fn latency(State(api): State<Api>, filter: Filter) -> Answer {
    let mut reader = Reader::begin(&api.pool, filter).await?;
    reader.settle(Period::USUAL).await?;
    Ok(Json(reader.page(include_str!("sql/latency.sql")).await?))
}
