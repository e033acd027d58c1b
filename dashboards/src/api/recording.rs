//! A recorded session, tick by tick, and under another policy.

use axum::extract::State;
use chrono::DateTime;
use serde_json::{Value, json};
use slackline_replay::{import, run::Frames};
use slackline_rows::Recording;
use slackline_telemetry::query::{RecordingFilter, recordings};
use slackline_throttle::Micros;

use super::{
    Answer, Api,
    replay::{Job, TICK_US},
    timeline::{Axis, Timeline, Zoom},
};
use crate::{
    error::Problem,
    query::{Filter, HOUR, Params},
};

/// The chunks of one session: those of the last hour up to `to`, at most.
async fn load(api: &Api, filter: Filter, params: &Params) -> Result<Vec<Recording>, Problem> {
    let session = params.read("session", "a whole number", |text| text.parse::<i64>().ok())?;
    let (from, to) = filter
        .period
        .map_or((None, None), |period| period.bounds(0));
    let (Some(player), Some(session), Some(from), Some(to @ 1..)) =
        (filter.player, session, from, to)
    else {
        return Err(Problem::bad_input(
            "name a player, a session, and the times from and to",
        ));
    };
    let mut wanted = RecordingFilter::default();
    wanted.player = Some(player);
    wanted.server = params.text("server");
    wanted.session = Some(session.cast_unsigned());
    wanted.since = DateTime::from_timestamp(from.max(to - HOUR), 0);
    wanted.until = DateTime::from_timestamp(to, 0);
    wanted.sessions = 1;
    let found = recordings(&api.pool, &wanted)
        .await
        .map_err(Problem::failed)?
        .pop();
    found.ok_or_else(|| Problem::not_found("there is no such recording; it may have expired"))
}

pub(super) async fn ticks(State(api): State<Api>, filter: Filter, params: Params) -> Answer {
    let (turn, zoom) = (api.turn()?, Zoom::read(&params)?);
    let chunks = load(&api, filter, &params).await?;
    turn.run(move || as_timeline(&chunks, zoom)).await
}

pub(super) async fn replay(State(api): State<Api>, filter: Filter, params: Params) -> Answer {
    let (turn, mut job) = (api.turn()?, Job::read(&params)?);
    job.settings.frames = Frames::Rows;
    let chunks = load(&api, filter, &params).await?;
    turn.run(move || job.on_capture(import::from_recording(&chunks).map_err(Problem::bad_input)?))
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
    let mut gaps: Vec<_> = times()
        .zip(times().skip(1))
        .map(|(a, b)| b.saturating_sub(a))
        .collect();
    gaps.sort_unstable();
    let tick_us = gaps
        .get(gaps.len() / 2)
        .map_or(TICK_US, |gap| (*gap).clamp(1000, 1_000_000));
    let length_us = last.saturating_sub(first).min(24 * HOUR * 1_000_000);

    // An offset includes the difference between two clocks, so only its changes mean anything.
    let lowest = ticks().map(|tick| tick.offset_us).min().unwrap_or(0);
    let above_lowest_ms = |offset_us: i64| offset_us.saturating_sub(lowest) as f64 / 1e3;
    let axis = Axis::new(length_us, tick_us, zoom);
    let mut timeline = Timeline::new(axis);
    for tick in ticks() {
        let time = tick
            .server_time_us
            .saturating_sub(first)
            .saturating_add(tick_us / 2);
        let (signal, window) = (Micros::new(tick.signal_us), tick.window_us.map(Micros::new));
        timeline.decided(time, signal, window, above_lowest_ms(tick.target_us));
        timeline
            .offset_ms
            .put(time, above_lowest_ms(tick.offset_us), f64::max);
        timeline.starved.count(time, tick.starved);
    }
    let began_us = chunk
        .time_us
        .saturating_add(first.saturating_sub(chunk.server_time_us));
    Ok(json!({
        "began": began_us as f64 / 1e6, "ticks": ticks().count(), "starved": ticks().filter(|tick| tick.starved).count(),
        "simulated": chunk.subject.simulated, "axis": axis, "timeline": timeline,
    }))
}
