//! The Lab page: stored results, playbacks of scripted runs, and games that a person plays.

mod run;

use std::time::Instant;

use axum::{
    Json, Router,
    extract::State,
    routing::{get, post},
};
use serde_json::{Value, json};
use slackline_analysis::lab::Stored;
use slackline_game::Mode;
use slackline_game::lab::{Keys, LabError, Playback, Test, view::Course};
use slackline_http::Problem;
use slackline_telemetry::Error;
use slackline_throttle::{PolicySpec, parse_duration};

use self::run::{Base, link_kinds, one_of};
use super::games::{Game, SIDES};
use super::state::{Answer, Api};
use crate::query::{BEGIN, Params};

const MAX_RESULTS: i64 = 200;
const MAX_FRAMES_PER_REQUEST: u32 = 15;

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

fn no_such_result(id: impl std::fmt::Display) -> Problem {
    Problem::not_found(format!("no such result: {id}"))
}

fn result_id(params: &Params) -> Result<Option<i64>, Problem> {
    let read = |text: String| text.trim().parse().map_err(|_| no_such_result(&text));
    params.text("result").map(read).transpose()
}

/// The result that the request names. Without one, the database is not asked.
async fn base(api: &Api, params: &Params) -> Result<Base, Problem> {
    let Some(id) = result_id(params)? else {
        return Ok(Base::usual());
    };
    let mut transaction = api.pool.begin_with(BEGIN).await.map_err(Error::from)?;
    let stored = Stored::read(&mut transaction, id)
        .await
        .map_err(Error::from)?;
    Base::of(stored.ok_or_else(|| no_such_result(id))?)
}

/// What the forms offer, and what they hold at first.
async fn choices(State(api): State<Api>, params: Params) -> Answer {
    let base = base(&api, &params).await?;
    let modes: Vec<_> = Mode::ALL.iter().map(|mode| mode.name()).collect();
    Ok(Json(json!({
        "scenes": Playback::names(), "modes": modes, "links": link_kinds(),
        "usual": Base::usual().parameters(), "base": base.parameters(), "files": base.file_names(),
    })))
}

async fn results(State(api): State<Api>, params: Params) -> Answer {
    let (test, id) = (params.text("test"), result_id(&params)?);
    let mut transaction = api.pool.begin_with(BEGIN).await.map_err(Error::from)?;
    let query = sqlx::query_scalar(include_str!("../sql/lab.sql"));
    let query = query.bind(&test).bind(MAX_RESULTS).bind(id);
    let page: Value = query
        .fetch_one(&mut *transaction)
        .await
        .map_err(Error::from)?;
    match (test, id) {
        _ if !page["result"].is_null() => Ok(Json(page)),
        (Some(test), Some(id)) => Err(no_such_result(format!("{id} of the test {test}"))),
        (None, Some(id)) => Err(no_such_result(id)),
        (Some(test), None) if test.parse::<Test>().is_err() => {
            Err(Problem::not_found(format!("no such test: {test}")))
        }
        _ => Ok(Json(page)),
    }
}

/// How many of a test's first repeats a playback runs. The work grows with the frame rate.
fn max_repeats(fps: u32) -> u32 {
    (30_000 / fps.max(1)).clamp(50, 500)
}

async fn playback(State(api): State<Api>, params: Params) -> Answer {
    let base = base(&api, &params).await?;
    let record = move || {
        let (name, mut setup) = (base.scene(&params)?, base.setup(&params, "policy")?);
        let repeat = params.read("repeat", "a whole number", |text| text.parse().ok())?;
        let repeats = setup.repeats;
        setup.repeats = repeats.min(max_repeats(setup.fps));
        let playback = Playback::record(&name, setup, repeat.unwrap_or(1));
        let mut page = json!(playback.map_err(|error| match error {
            LabError::NoSuchRepeat(..) => Problem::not_found(error),
            _ => Problem::bad_input(error),
        })?);
        page["repeats"] = json!(repeats);
        page["stored"] = json!(base.stored_measures());
        Ok(page)
    };
    api.turn()?.run(record).await
}

/// Whether two policies differ only in how they are written.
fn are_alike(first: &PolicySpec, second: &PolicySpec) -> bool {
    let written = format!("{first},{second}");
    let mut keys = written
        .split([':', ','])
        .filter_map(|it| Some(it.split_once('=')?.0));
    let is_alike = |key: &str| {
        let values = [first, second].map(|policy| policy.get(key));
        let [a, b] = values.map(|value| value.map(|text| parse_duration(text).ok_or(text)));
        a == b
    };
    first.name() == second.name() && keys.all(is_alike)
}

/// Starts a game under `policy`. With a `rival` it has a side under each, in a secret order.
async fn start(State(api): State<Api>, params: Params) -> Answer {
    let mode = *one_of(&params, "mode", Mode::ALL, |mode| mode.name())?;
    let base = Base::usual();
    let mut sides = vec![base.setup(&params, "policy")?];
    if params.text("rival").is_some() {
        sides.push(base.setup(&params, "rival")?);
        if are_alike(&sides[0].policies.command, &sides[1].policies.command) {
            return Err(Problem::bad_input(
                "both sides have the same policy; change one, or leave the second empty",
            ));
        }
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

/// Ends a game, and only then names its policies. Asking again gives the same answer.
async fn leave(State(api): State<Api>, params: Params) -> Answer {
    let name = required(params.text("game"), "game")?;
    Ok(Json(json!(api.games.end(&name)?)))
}
