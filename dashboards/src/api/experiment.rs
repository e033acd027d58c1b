//! The Experiment page.

use axum::{Json, extract::State};
use serde_json::{Value, json};
use slackline_throttle::{PolicySpec, parse_duration};

use super::{Answer, Api};
use crate::{
    error::Problem,
    query::{Filter, Period, Reader},
};

pub(super) async fn experiment(State(api): State<Api>, filter: Filter) -> Answer {
    if filter.experiment.is_none() {
        return Err(Problem::bad_input(
            "name an experiment, as in ?experiment=NAME",
        ));
    }
    let mut reader = Reader::begin(&api.pool, filter).await?;
    reader.settle(Period::ALL).await?;
    let mut page = reader.page(include_str!("sql/experiment.sql")).await?;
    page["price"] = json!(reader.price);
    for row in page["platforms"].as_array_mut().into_iter().flatten() {
        row["window_ms"] = json!(window_ms(&row["policy"]));
    }
    Ok(Json(page))
}

/// The length of a fixed window.
fn window_ms(policy: &Value) -> Option<f64> {
    let policy: PolicySpec = policy.as_str()?.parse().ok()?;
    let window = policy.get("window").filter(|_| policy.name() == "fixed")?;
    Some(parse_duration(window)?.ms())
}
