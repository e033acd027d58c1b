//! The Lab page: stored results, films of scripted runs, and games that a person plays.

mod seats;

use std::{borrow::Borrow, ops::RangeInclusive};

use axum::{
    Json, Router,
    extract::State,
    routing::{get, post},
};
use serde_json::{Value, json};
use slackline_game::lab::{
    Test,
    film::{Conditions, Film, Mode, Noise, SCENES, Scene},
};
use slackline_throttle::{Micros, PolicySpec};

pub(super) use self::seats::Seats;
use super::{Answer, Api};
use crate::{
    error::Problem,
    query::{BEGIN, Params},
};

const DELAYS_MS: RangeInclusive<f64> = 0.0..=500.0;
/// By name: whether there is compensation, and whether there is contingency control.
const HELP: [(&str, bool, bool); 3] = [
    ("prediction", true, false),
    ("contingency", true, true),
    ("none", false, false),
];
const MOST_RESULTS: i64 = 200;

pub(super) fn router() -> Router<Api> {
    Router::new()
        .route("/choices", get(choices))
        .route("/results", get(results))
        .route("/film", get(film))
        .route("/sit", post(seats::sit))
        .route("/play", post(seats::play))
        .route("/leave", post(seats::leave))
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

/// The request's link, under the policy that `key` names.
fn conditions(params: &Params, key: &str) -> Result<Conditions, Problem> {
    let delay = |key| {
        let expected = format!("milliseconds from 0 to {}", DELAYS_MS.end());
        let ms = params.read(key, &expected, |text| {
            text.parse().ok().filter(|ms| DELAYS_MS.contains(ms))
        })?;
        required(ms, key).map(Micros::from_ms)
    };
    let policy: PolicySpec = (required(params.text(key), key)?.trim().parse())
        .map_err(|cause| Problem::bad_input(format!("{key}: {cause}")))?;
    if policy.missing_model().is_some() {
        return Err(Problem::bad_input(format!(
            "{key}: a page cannot load a model file; use `slackline lab` for that"
        )));
    }
    let mut conditions = Conditions::new(delay("up")?, delay("down")?, policy);
    conditions.noise = one_of(params, "link", Noise::all(), |noise| noise.name())?;
    let help = one_of(params, "help", HELP, |help| help.0)?;
    (_, conditions.compensation, conditions.contingency) = help;
    let seed = params.read("seed", "a whole number", |text| text.parse().ok())?;
    conditions.seed = seed.unwrap_or(conditions.seed);
    Ok(conditions)
}

async fn choices() -> Json<Value> {
    let scenes: Vec<_> = Script::all().map(|script| script.name()).collect();
    let links: Vec<_> = Noise::all().map(Noise::name).collect();
    let modes: Vec<_> = Mode::ALL.iter().map(|mode| mode.name()).collect();
    Json(json!({ "scenes": scenes, "modes": modes, "links": links }))
}

async fn results(State(api): State<Api>, params: Params) -> Answer {
    let query = sqlx::query_scalar(include_str!("../sql/lab.sql"));
    let query = query.bind(params.text("test")).bind(MOST_RESULTS);
    let mut transaction = api.pool.begin_with(BEGIN).await?;
    Ok(Json(query.fetch_one(&mut *transaction).await?))
}

/// What can be filmed.
enum Script {
    Scene(&'static Scene),
    Test(Test),
}

impl Script {
    fn all() -> impl Iterator<Item = Self> {
        SCENES
            .iter()
            .map(Self::Scene)
            .chain(Film::tests().map(Self::Test))
    }

    fn name(&self) -> String {
        match self {
            Self::Scene(scene) => scene.name.into(),
            Self::Test(test) => format!("test:{}", test.name()),
        }
    }
}

async fn film(State(api): State<Api>, params: Params) -> Answer {
    let script = one_of(&params, "scene", Script::all(), Script::name)?;
    let conditions = conditions(&params, "policy")?;
    let shoot = move || {
        let film = match script {
            Script::Scene(scene) => Film::shoot(scene, &conditions),
            Script::Test(test) => Film::of_test(test, &conditions),
        };
        Ok(json!(film.map_err(Problem::bad_input)?))
    };
    api.turn()?.run(shoot).await
}
