//! The Experiment page.

use std::collections::BTreeSet;

use axum::{Json, extract::State};
use chrono::DateTime;
use serde_json::{Value, json};
use slackline_analysis::report::{self, Query};
use slackline_experiments::readout::scope::default_phase;
use slackline_http::Problem;
use slackline_throttle::{PolicySpec, parse_duration};

use super::state::{Answer, Api, CachedAnswer};
use crate::query::{Filter, Period, Reader};

const MAX_AUDIT_ENTRIES: u32 = 200;

/// A reader on one phase of one experiment, among people or among simulated players but never both;
/// then the experiment's name, and all its phases. It fills in what the filter leaves open as
/// `slackline report` does, so that the two agree.
async fn choose(api: &Api, filter: Filter) -> Result<(Reader, String, Vec<u32>), Problem> {
    let unnamed = || Problem::bad_input("name an experiment, as in ?experiment=NAME");
    let name = filter.experiment.clone().ok_or_else(unnamed)?;
    let stored = api.store.phases(Some(&name)).await?;
    let stored_as = |number| stored.iter().find(|it| it.phase == number);
    let mut reader = Reader::begin(&api.pool, filter).await?;
    let sql = "SELECT coalesce(json_agg(json_build_array(phase, simulated)), '[]') FROM (
        SELECT DISTINCT phase, simulated FROM time_totals WHERE grain = 'day' AND experiment = $5) p";
    let played: Vec<(u32, bool)> = reader.json(sql).await?;
    let with_rows = || played.iter().map(|&(phase, _)| phase);
    let phases = BTreeSet::from_iter(with_rows().chain(stored.iter().map(|it| it.phase)));

    let stored_kinds = Vec::from_iter(stored.iter().map(|it| (it.phase, it.simulation)));
    let phase = (reader.filter.phase).or(default_phase(&stored_kinds, with_rows()));
    let kinds = played.iter().filter(|it| Some(it.0) == phase);
    let simulated = kinds.map(|&(_, simulated)| simulated).min();
    reader.filter.phase = phase;
    reader.filter.simulated = reader.filter.simulated.or(simulated);
    let definition = phase.and_then(|it| stored_as(it)?.definition.experiment(&name));
    reader.prices = definition.map_or(reader.prices, |experiment| experiment.prices());
    reader.choose_range(Period::ALL).await?;
    Ok((reader, name, phases.into_iter().collect()))
}

pub(super) async fn experiment(State(api): State<Api>, filter: Filter) -> Answer {
    let (mut reader, name, phases) = choose(&api, filter).await?;
    let mut page = reader.page(include_str!("sql/experiment.sql")).await?;
    for row in page["platforms"].as_array_mut().into_iter().flatten() {
        row["window_ms"] = json!(window_ms(&row["policy"]));
    }
    page["extrapolation_price"] = json!(reader.prices[0]);
    page["price"] = json!(reader.prices[1]);
    page["phase"] = json!(reader.filter.phase);
    page["phases"] = json!(phases);
    // No request holds one connection while it waits for another.
    drop(reader);
    page["audit"] = json!(api.store.audit(Some(&name), MAX_AUDIT_ENTRIES).await?);
    Ok(Json(page))
}

/// The length of a fixed window.
fn window_ms(policy: &Value) -> Option<f64> {
    let policy: PolicySpec = policy.as_str()?.parse().ok()?;
    let window = policy.get("window").filter(|_| policy.name() == "fixed")?;
    Some(parse_duration(window)?.ms())
}

pub(super) async fn report(State(api): State<Api>, filter: Filter) -> CachedAnswer {
    let (cache, key) = (api.cache.clone(), ("report", filter.clone()));
    let work = async move {
        let (reader, experiment, phases) = choose(&api, filter).await?;
        let (as_of, filter) = (reader.now, reader.filter.clone());
        let period = filter.period.filter(|period| *period != Period::ALL);
        let range = period.map(|_| reader.range_for_players());
        drop(reader);
        if !filter.phase.is_some_and(|phase| phases.contains(&phase)) {
            return Ok(json!({ "report": null, "range": range, "as_of": as_of }));
        }
        let query = Query {
            phase: filter.phase,
            since: range.and_then(|range| DateTime::from_timestamp(range.from, 0)),
            until: range.and_then(|range| DateTime::from_timestamp(range.to, 0)),
            platform: filter.platform,
            region: filter.region,
            connection: filter.connection,
            build: filter.build,
            simulated: filter.simulated,
            ..Query::new(experiment)
        };
        let report = report::load(&api.pool, &query).await;
        Ok(json!({ "report": report.map_err(Problem::failed)?, "range": range, "as_of": as_of }))
    };
    Ok(Json(cache.get(key, work).await?))
}
