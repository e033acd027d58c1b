//! The Lab page: stored results, playbacks of scripted runs, and games that a person plays.

use std::{borrow::Borrow, ops::RangeInclusive, time::Instant};

use axum::{
    Json, Router,
    extract::State,
    routing::{get, post},
};
use serde_json::{Value, json};
use slackline_game::lab::{Keys, Playback, Setup, view::Course};
use slackline_game::{Mode, Policies};
use slackline_http::Problem;
use slackline_replay::{Link, Profile, Trace};
use slackline_throttle::{Micros, PolicySpec};

use super::games::{Game, SIDES};
use super::state::{Answer, Api};
use crate::query::{BEGIN, Params};

const DELAYS_MS: RangeInclusive<f64> = 0.0..=500.0;
/// By name: whether there is compensation, and whether there is contingency control.
const HELP: [(&str, bool, bool); 3] = [
    ("prediction", true, false),
    ("contingency", true, true),
    ("none", false, false),
];
const MAX_RESULTS: i64 = 200;
const MAX_FRAMES_PER_REQUEST: u32 = 15;
/// How often the link `bursts` releases the uplink's packets.
const BURST: Micros = Micros::millis(200);
/// Generated jitter repeats after this long.
const JITTER_LENGTH: Micros = Micros::millis(60_000);

pub(super) fn router() -> Router<Api> {
    Router::new()
        .route("/choices", get(choices))
        .route("/results", get(results))
        .route("/film", get(playback))
        .route("/sit", post(start))
        .route("/play", post(play))
        .route("/leave", post(leave))
}

fn required<T>(value: Option<T>, key: &str) -> Result<T, Problem> {
    value.ok_or_else(|| Problem::bad_input(format!("{key} is missing; give it a value")))
}

/// The one of `all` that `key` names; by default the first.
fn one_of<T, N: Borrow<str>>(
    params: &Params,
    key: &str,
    all: impl IntoIterator<Item = T>,
    name: impl Fn(&T) -> N,
) -> Result<T, Problem> {
    let mut all: Vec<T> = all.into_iter().collect();
    let names: Vec<_> = all.iter().map(name).collect();
    let expected = format!("one of {}", names.join(", "));
    let index = params.read(key, &expected, |text| {
        names.iter().position(|name| name.borrow() == text)
    })?;
    Ok(all.swap_remove(index.unwrap_or(0)))
}

fn link_kinds() -> Vec<&'static str> {
    let generated = Profile::ALL.iter().map(|profile| profile.name());
    ["steady", "bursts"].into_iter().chain(generated).collect()
}

/// The request's delays, plus the bursts or the generated jitter and loss that it names.
fn link(params: &Params, seed: u64) -> Result<Link, Problem> {
    let delay = |key| {
        let expected = format!("milliseconds from 0 to {}", DELAYS_MS.end());
        let read = |text: &str| text.parse().ok().filter(|ms| DELAYS_MS.contains(ms));
        required(params.read(key, &expected, read)?, key).map(Micros::from_ms)
    };
    let mut link = Link::steady(delay("up")?, delay("down")?);
    let kind = one_of(params, "link", link_kinds(), |&kind| kind)?;
    if kind == "bursts" {
        link.up.burst = BURST;
    } else if let Ok(profile) = kind.parse::<Profile>() {
        let trace = profile.generate(seed, JITTER_LENGTH);
        let above_floor = |delay: Micros| delay - trace.floor();
        let rows = trace.rows().map(|(sent, it)| (sent, it.map(above_floor)));
        link.up.trace = Trace::from_rows(rows).ok().map(Into::into);
        link.down.trace = link.up.trace.clone();
    }
    Ok(link)
}

/// The request's setup, under the policy that `key` names.
fn setup(params: &Params, key: &str) -> Result<Setup, Problem> {
    let policy: PolicySpec = (required(params.text(key), key)?.trim().parse())
        .map_err(|cause| Problem::bad_input(format!("{key}: {cause}")))?;
    if policy.missing_model().is_some() {
        return Err(Problem::bad_input(format!(
            "{key}: a page cannot load a model file; use `slackline lab` for that"
        )));
    }
    let seed = params.read("seed", "a whole number", |text| text.parse().ok())?;
    let seed = seed.unwrap_or(1);
    let mut setup = Setup::new(Policies::new(policy), link(params, seed)?);
    let (_, compensation, contingency) = one_of(params, "help", HELP, |help| help.0)?;
    (setup.seed, setup.compensation) = (seed, compensation);
    setup.server.contingency = contingency;
    Ok(setup)
}

async fn choices() -> Json<Value> {
    let modes: Vec<_> = Mode::ALL.iter().map(|mode| mode.name()).collect();
    Json(json!({ "scenes": Playback::names(), "modes": modes, "links": link_kinds() }))
}

async fn results(State(api): State<Api>, params: Params) -> Answer {
    let query = sqlx::query_scalar(include_str!("sql/lab.sql"));
    let query = query.bind(params.text("test")).bind(MAX_RESULTS);
    let read = async {
        query
            .fetch_one(&mut *api.pool.begin_with(BEGIN).await?)
            .await
    };
    Ok(Json(read.await.map_err(slackline_telemetry::Error::from)?))
}

async fn playback(State(api): State<Api>, params: Params) -> Answer {
    let name = one_of(&params, "scene", Playback::names(), String::clone)?;
    let setup = setup(&params, "policy")?;
    let record = move || {
        let playback = Playback::record(&name, setup).map_err(Problem::bad_input)?;
        Ok(json!(playback))
    };
    api.turn()?.run(record).await
}

/// Starts a game under `policy`. With a `rival` it has a side under each, in a secret order.
async fn start(State(api): State<Api>, params: Params) -> Answer {
    let mode = *one_of(&params, "mode", Mode::ALL, |mode| mode.name())?;
    let mut sides = vec![setup(&params, "policy")?];
    if params.text("rival").is_some() {
        sides.push(setup(&params, "rival")?);
    }
    sides.iter_mut().for_each(|side| side.server.mode = mode);
    let (turn, names, fps) = (api.turn()?, &SIDES[..sides.len()], sides[0].fps);
    turn.run(move || {
        let game = Game::new(sides)?;
        Ok(json!({
            "game": api.games.add(Instant::now(), game)?, "sides": names, "course": Course::of(mode),
            "frames_a_second": fps, "most_frames": MAX_FRAMES_PER_REQUEST,
        }))
    })
    .await
}

/// Runs the client for some frames, and returns the three views.
async fn play(State(api): State<Api>, params: Params) -> Answer {
    let side = one_of(&params, "side", 0..SIDES.len(), |&side| SIDES[side])?;
    let a_list = format!("a list of {}", Keys::NAMES.join(", "));
    let keys = params.read("keys", &a_list, Keys::parse)?;
    let frames = params.number("frames", 1..=MAX_FRAMES_PER_REQUEST)?;
    let name = required(params.text("game"), "game")?;
    let mut game = api.games.take(Instant::now(), &name)?;
    let work = move || game.play(side, keys.unwrap_or_default(), frames.unwrap_or(1));
    let played = tokio::task::spawn_blocking(work).await;
    played.map_err(Problem::failed)?.map(Json)
}

/// Ends a game, and only then names its policies.
async fn leave(State(api): State<Api>, params: Params) -> Answer {
    let (now, name) = (Instant::now(), required(params.text("game"), "game")?);
    let game = api.games.take(now, &name)?;
    api.games.remove(now, &name);
    Ok(Json(json!(game.reveal())))
}
