//! A recorded session, tick by tick, and under another policy.

use axum::extract::State;
use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};
use slackline_analysis::research::{load::NamedTrace, timeline::Timeline};
use slackline_http::Problem;
use slackline_replay::import;
use slackline_rows::Recording;
use slackline_telemetry::{
    Error,
    query::{RecordingFilter, recordings},
};
use slackline_throttle::{Micros, Timing};

use super::{
    identity::identify,
    runs::Job,
    state::{Answer, Api},
    timeline::{Zoom, to_json},
};
use crate::query::{Filter, HOUR, Params};

const MAX_LENGTH: TimeDelta = TimeDelta::hours(1);

/// A recorded session's chunks, and a warning if they are only a part of it.
///
/// A range does not cut a session, since a part would score differently. Only of a session that is
/// over the limit does the range's end pick the part.
async fn load(
    api: &Api,
    filter: Filter,
    params: &Params,
) -> Result<(Vec<Recording>, Option<String>), Problem> {
    let (Some(player), Some(session), Some(server)) =
        (filter.player, params.text("session"), params.text("server"))
    else {
        return Err(Problem::bad_input(
            "name a player, a session and its server",
        ));
    };
    let missing = || {
        Problem::not_found(format!(
            "no such recorded session: {session} on {server}; its recording may have expired"
        ))
    };
    let number: i64 = session.parse().map_err(|_| missing())?;
    let player = identify(&api.pool, &player).await?;
    let sql = "SELECT min(time), max(time) + interval '1 microsecond' FROM recordings
               WHERE player = $1 AND server = $2 AND session = $3";
    let bounds = sqlx::query_as(sql).bind(&player).bind(&server).bind(number);
    let (first, end): (Option<DateTime<Utc>>, Option<DateTime<Utc>>) =
        bounds.fetch_one(&api.pool).await.map_err(Error::from)?;
    let (first, end) = first.zip(end).ok_or_else(missing)?;

    let asked = filter
        .period
        .and_then(|it| it.bounds(end.timestamp() + 1).1);
    let asked = asked.and_then(|to| DateTime::from_timestamp(to, 0));
    let until = asked.map_or(end, |to| to.max(first + MAX_LENGTH).min(end));
    let warning = (end - first > MAX_LENGTH).then(|| {
        format!(
            "this is {} min of a session of {} min, up to {} UTC; the end of the range picks the \
             part, and `slackline replay --player` takes all of it",
            MAX_LENGTH.num_minutes(),
            (end - first).num_minutes() + 1,
            until.format("%T"),
        )
    });
    let wanted = RecordingFilter {
        player: Some(player),
        server: Some(server.clone()),
        session: Some(number.cast_unsigned()),
        since: Some(until - MAX_LENGTH),
        until: Some(until),
        ..RecordingFilter::default()
    };
    let chunks = recordings(&api.pool, &wanted).await?.pop();
    Ok((chunks.ok_or_else(missing)?, warning))
}

/// The first chunk, and each whose policy differs from that of the one before.
fn policy_changes(chunks: &[Recording]) -> impl Iterator<Item = &Recording> {
    let runs = chunks.chunk_by(|a, b| a.subject.policy == b.subject.policy);
    runs.map(|run| &run[0])
}

pub(super) async fn ticks(State(api): State<Api>, filter: Filter, params: Params) -> Answer {
    let (turn, zoom) = (api.turn()?, Zoom::read(&params)?);
    let (chunks, warning) = load(&api, filter, &params).await?;
    let mut answer = turn.run(move || as_timeline(&chunks, zoom)).await?;
    answer["warning"] = json!(warning);
    Ok(answer)
}

pub(super) async fn replay(State(api): State<Api>, filter: Filter, params: Params) -> Answer {
    let (turn, mut job) = (api.turn()?, Job::read(&params)?);
    let (chunks, warning) = load(&api, filter, &params).await?;
    job.warnings.extend(warning);
    // The policies that really ran go through the same model, so that the comparison is fair.
    policy_changes(&chunks).for_each(|chunk| job.add_recorded(&chunk.subject.policy));
    turn.run(move || {
        let capture = import::from_recording(&chunks).map_err(Problem::bad_input)?;
        let named = NamedTrace::new("recording", capture).map_err(Problem::bad_input)?;
        job.run(vec![named])
    })
    .await
}

fn as_timeline(chunks: &[Recording], zoom: Zoom) -> Result<Value, Problem> {
    let ticks = || chunks.iter().flat_map(|chunk| &chunk.ticks);
    let times = || ticks().map(|tick| tick.server_time_us);
    let (Some(chunk), Some(first), Some(last)) = (chunks.first(), times().min(), times().max())
    else {
        return Err(Problem::not_found("this recording holds no ticks"));
    };
    // Another game's server may tick less often.
    let gaps = times().zip(times().skip(1));
    let mut gaps: Vec<_> = gaps.map(|(a, b)| b.saturating_sub(a)).collect();
    gaps.sort_unstable();
    let as_tick = |&us: &i64| Micros::new(us.clamp(1000, 1_000_000));
    let step = gaps
        .get(gaps.len() / 2)
        .map_or(Timing::default().tick, as_tick);
    let since_first = |us: i64| Micros::new(us.saturating_sub(first).min(48 * HOUR * 1_000_000));

    // An offset includes the difference between two clocks, so only its changes mean anything.
    let lowest = ticks().map(|tick| tick.offset_us).min().unwrap_or(0);
    let above_lowest_ms = |offset_us: i64| offset_us.saturating_sub(lowest) as f64 / 1e3;
    let length = since_first(last).min(Micros::millis(24 * HOUR * 1000));
    let axis = zoom.axis(length, step);
    let mut series = Timeline::new(axis);
    for tick in ticks() {
        let time = since_first(tick.server_time_us) + step / 2;
        series.signal.add(time, tick.signal_us as f64 / 1e3);
        series.target.add(time, above_lowest_ms(tick.target_us));
        series.offset.add(time, above_lowest_ms(tick.offset_us));
        series.starved.add(time, tick.starved.into());
        if let Some(window_us) = tick.window_us {
            series.window.add(time, window_us as f64 / 1e3);
        }
    }
    let policy = |chunk: &Recording| json!({ "policy": chunk.subject.policy, "from": chunk.time_us as f64 / 1e6 });
    let into_chunk_us = first.saturating_sub(chunk.server_time_us);
    let began_us = chunk.time_us.saturating_add(into_chunk_us);
    Ok(json!({
        "began": began_us as f64 / 1e6, "ticks": ticks().count(), "starved": ticks().filter(|tick| tick.starved).count(),
        "simulated": chunk.subject.simulated, "axis": axis, "timeline": to_json(&series),
        "length_s": length.ms() / 1e3, "policies": Vec::from_iter(policy_changes(chunks).map(policy)),
    }))
}
