//! The Fleet page: all players and servers.

use axum::{Json, extract::State};

use super::state::{Answer, Api};
use crate::query::{Filter, Grain, HOUR, MINUTE, Period, Range, Reader};

/// Groups of players are judged on this much time: long enough to hold a few rows of every player.
const RECENT: i64 = 5 * MINUTE;
/// Servers' reports have no roll-up, so only the end of a longer range is read.
const MAX_HEALTH_SPAN: i64 = 6 * HOUR;
const SERVERS: &str = concat!(
    include_str!("sql/servers.sql"),
    include_str!("sql/fleet_servers.sql")
);

pub(super) async fn fleet(State(api): State<Api>, filter: Filter) -> Answer {
    let mut reader = Reader::open(&api.pool, filter).await?;
    let mut page = reader.page(include_str!("sql/fleet.sql")).await?;
    let (whole, now) = (reader.range, reader.now);
    let (span, shown_end) = (whole.to - whole.from, whole.to.min(now));

    // A range with an open end stops at its last row, which must not pass for the present.
    let is_past = matches!(reader.filter.period, Some(Period::Between(_, Some(to))) if to < now);
    let end = if is_past { shown_end } else { now };
    let from = whole.from.clamp(end - RECENT, end - 1);
    reader.range = Range::covering(from, end, whole.grain.min(Grain::Minute), 0);
    page["recent"] = reader.page(include_str!("sql/fleet_now.sql")).await?;
    page["recent"]["is_past"] = is_past.into();

    reader.range = match span > MAX_HEALTH_SPAN {
        true => Range::covering(shown_end - MAX_HEALTH_SPAN, shown_end, Grain::Minute, 0),
        false => whole,
    };
    page["health"] = reader.page(include_str!("sql/health.sql")).await?;

    let lookback = span.clamp(HOUR, MAX_HEALTH_SPAN);
    reader.range = Range::covering(now - lookback, now, Grain::Minute, 0);
    page["now"] = reader.json(SERVERS).await?;
    Ok(Json(page))
}
