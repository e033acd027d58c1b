//! A recorded session, tick by tick, and under another policy.

use axum::extract::State;
use chrono::DateTime;
use serde_json::{Value, json};
use slackline_analysis::research::timeline::Timeline;
use slackline_http::Problem;
use slackline_replay::{import, run::Frames};
use slackline_rows::Recording;
use slackline_telemetry::query::{RecordingFilter, recordings};
use slackline_throttle::{Micros, Timing};

use super::{
    replay::Job,
    state::{Answer, Api},
    timeline::{Zoom, to_json},
};
use crate::query::{Filter, HOUR, Params};

/// The chunks of one session: those of the last hour up to `to`, at most.
async fn load(api: &Api, filter: Filter, params: &Params) -> Result<Vec<Recording>, Problem> {
    let session = params.read("session", "a whole number", |text| text.parse::<i64>().ok())?;
    let (from, to) = filter.period.map_or((None, None), |it| it.bounds(0));
    let (Some(player), Some(session), Some(from), Some(to @ 1..)) =
        (filter.player, session, from, to)
    else {
        let problem = "name a player, a session, and the times from and to";
        return Err(Problem::bad_input(problem));
    };
    let wanted = RecordingFilter {
        player: Some(player),
        server: params.text("server"),
        session: Some(session.cast_unsigned()),
        since: DateTime::from_timestamp(from.max(to - HOUR), 0),
        until: DateTime::from_timestamp(to, 0),
        sessions: 1,
        ..RecordingFilter::default()
    };
    let found = recordings(&api.pool, &wanted).await;
    let found = found.map_err(Problem::failed)?.pop();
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
    let into_chunk_us = first.saturating_sub(chunk.server_time_us);
    let began_us = chunk.time_us.saturating_add(into_chunk_us);
    Ok(json!({
        "began": began_us as f64 / 1e6, "ticks": ticks().count(), "starved": ticks().filter(|tick| tick.starved).count(),
        "simulated": chunk.subject.simulated, "axis": axis, "timeline": to_json(&series),
    }))
}
