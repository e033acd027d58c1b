//! The Fleet page: all players and servers.

use axum::{Json, extract::State};

use super::state::{Answer, Api};
use crate::query::{Filter, Grain, MINUTE, Range, Reader};

/// "Now" is this much of the range's end: long enough to hold a few windows of every player.
const RECENT: i64 = 5 * MINUTE;

pub(super) async fn fleet(State(api): State<Api>, filter: Filter) -> Answer {
    let mut reader = Reader::open(&api.pool, filter).await?;
    let mut page = reader.page(include_str!("sql/fleet.sql")).await?;

    let Range { from, to, .. } = reader.range;
    let end = to.min(reader.now);
    let whole = reader.range;
    reader.range.from = from.max(end - RECENT);
    if whole.grain != Grain::Raw {
        reader.range = Range::covering(reader.range.from, end, Grain::Minute, 0);
    }
    page["recent"] = reader.page(include_str!("sql/fleet_now.sql")).await?;

    // Servers' reports have no roll-up, so only the end of a long range is read.
    let longest = 6 * 60 * MINUTE;
    reader.range = match to - from > longest {
        true => Range::covering(end - longest, end, Grain::Minute, 0),
        false => whole,
    };
    page["health"] = reader.page(include_str!("sql/health.sql")).await?;
    Ok(Json(page))
}
