//! The Experiment page.

use std::collections::BTreeMap;

use axum::{Json, extract::State};
use chrono::DateTime;
use serde_json::{Value, json};
use slackline_analysis::report::{self, Query};
use slackline_http::Problem;
use slackline_telemetry::Error;
use slackline_throttle::{PolicySpec, parse_duration};

use super::state::{Answer, Api, CachedAnswer};
use crate::query::{Filter, Period, Phases, Reader};

const MAX_AUDIT_ENTRIES: u32 = 200;

/// Narrows `filter` to one phase of one experiment, among people or among simulated players but
/// never both. Within an experiment it chooses as `slackline report` does, so that the two agree.
async fn choose(api: &Api, filter: &mut Filter) -> Result<(Phases, u32), Problem> {
    let none_yet = || Problem::not_found("there is no experiment yet");
    if filter.experiment.is_none() {
        let query = sqlx::query_scalar(include_str!("sql/default_experiment.sql"));
        let newest = query.bind(filter.simulated).fetch_optional(&api.pool);
        filter.experiment = newest.await.map_err(Error::from)?;
    }
    let name = filter.experiment.as_deref().ok_or_else(none_yet)?;
    let phases = Phases::find(&api.pool, name, filter.phase).await?;
    let phase = filter.phase.or_else(|| phases.newest(filter.simulated));
    let phase = phase.ok_or_else(none_yet)?;
    let usual = [false, true]
        .into_iter()
        .find(|&simulated| phases.has_rows(phase, simulated));
    filter.experiment = Some(phases.experiment.clone());
    filter.phase = Some(phase);
    filter.simulated = filter.simulated.or(usual);
    Ok((phases, phase))
}

pub(super) async fn experiment(State(api): State<Api>, mut filter: Filter) -> Answer {
    let (phases, phase) = choose(&api, &mut filter).await?;
    let mut reader = Reader::begin(&api.pool, filter).await?;
    let last_row = reader.extent().await?.map(|(_, end)| end.min(reader.now));
    reader.choose_range(Period::ALL).await?;
    let mut page = reader.page(include_str!("sql/experiment.sql")).await?;
    page["last_row"] = json!(last_row);
    page["silent_s"] = json!(last_row.map(|time| reader.now - time));
    // No request holds one connection while it waits for another.
    drop(reader);
    for row in page["arms"].as_array_mut().into_iter().flatten() {
        row["window_ms"] = json!(window_ms(&row["policy"]));
    }
    let name = phases.experiment.as_str();
    page["experiment"] = json!(name);
    page["phase"] = json!(phase);
    page["phases"] = describe(&api, &phases).await?;
    page["promoted"] = json!(promotions(&phases, phase));
    page["audit"] = json!(api.store.audit(Some(name), MAX_AUDIT_ENTRIES).await?);
    Ok(Json(page))
}

/// What a reader tells the phases apart by.
async fn describe(api: &Api, phases: &Phases) -> Result<Value, Error> {
    let mut described = Vec::new();
    for phase in phases.numbers() {
        let (state, began) = match phases.stored(phase) {
            Some(it) => (Some(api.store.state(it).await?), Some(it.started_at)),
            None => (None, None),
        };
        described.push(json!({
            "phase": phase, "state": state, "began": began.map(|time| time.timestamp()),
            "live": phases.has_rows(phase, false), "simulated": phases.has_rows(phase, true),
        }));
    }
    Ok(described.into())
}

/// The arm that each cohort was given for good, by the cohort's name.
fn promotions(phases: &Phases, phase: u32) -> Option<BTreeMap<&str, &str>> {
    let (config, name) = (phases.definition(phase)?, &phases.experiment);
    let cohorts = config.experiment(name)?.cohorts.iter();
    let promoted = cohorts.filter_map(|it| Some((&*it.name, config.promoted(name, &it.name)?)));
    Some(promoted.collect())
}

/// The length of a fixed window.
fn window_ms(policy: &Value) -> Option<f64> {
    let policy: PolicySpec = policy.as_str()?.parse().ok()?;
    let window = policy.get("window").filter(|_| policy.name() == "fixed")?;
    Some(parse_duration(window)?.ms())
}

pub(super) async fn report(State(api): State<Api>, mut filter: Filter) -> CachedAnswer {
    let (phases, _) = choose(&api, &mut filter).await?;
    let version = api.store.current_without_testers().await?.version;
    let (cache, key) = (api.reports.clone(), (version, filter.clone()));
    let work = async move {
        let mut reader = Reader::begin(&api.pool, filter.clone()).await?;
        let (as_of, mut range) = (reader.now, None);
        if filter.period.is_some_and(|period| period != Period::ALL) {
            reader.choose_range(Period::ALL).await?;
            range = Some(reader.range_for_players());
        }
        drop(reader);
        let query = Query {
            phase: filter.phase,
            since: range.and_then(|range| DateTime::from_timestamp(range.from, 0)),
            until: range.and_then(|range| DateTime::from_timestamp(range.to, 0)),
            platform: filter.platform,
            region: filter.region,
            connection: filter.connection,
            build: filter.build,
            simulated: filter.simulated,
            ..Query::new(phases.experiment)
        };
        let report = report::load(&api.pool, &query).await?;
        Ok(json!({ "report": report, "range": range, "as_of": as_of }))
    };
    Ok(Json(cache.get(key, work).await?))
}
