//! The Experiment page.

use axum::{Json, extract::State};
use chrono::DateTime;
use serde_json::{Value, json};
use slackline_analysis::report::{self, Query};
use slackline_throttle::{PolicySpec, parse_duration};

use super::{Answer, Api, KeptAnswer};
use crate::{
    error::Problem,
    query::{Filter, Period, Reader},
};

const MOST_AUDIT_ENTRIES: u32 = 200;

/// One phase of one experiment, among people or among simulated players but never both.
struct Scope {
    reader: Reader,
    name: String,
    phases: Vec<i32>,
}

impl Scope {
    /// Fills in what the filter leaves open as `slackline report` does, so that the two agree.
    async fn choose(api: &Api, filter: Filter) -> Result<Self, Problem> {
        let Some(name) = filter.experiment.clone() else {
            return Err(Problem::bad_input(
                "name an experiment, as in ?experiment=NAME",
            ));
        };
        let stored = api.store.phases(Some(&name)).await?;
        let stored_as = |number: i32| {
            stored
                .iter()
                .find(|phase| phase.phase.cast_signed() == number)
        };
        let mut reader = Reader::begin(&api.pool, filter).await?;
        let played: Vec<(i32, bool)> = reader
            .json(
                "SELECT coalesce(json_agg(json_build_array(phase, simulated)), '[]') FROM (
                     SELECT DISTINCT phase, simulated FROM time_totals WHERE grain = 'day' AND experiment = $5) p",
            )
            .await?;
        let with_rows = || played.iter().map(|(phase, _)| *phase);
        let mut phases: Vec<_> = with_rows()
            .chain(stored.iter().map(|phase| phase.phase.cast_signed()))
            .collect();
        phases.sort_unstable();
        phases.dedup();

        let on_the_fleet =
            with_rows().filter(|phase| !stored_as(*phase).is_some_and(|phase| phase.simulation));
        let filter = &mut reader.filter;
        filter.phase = filter
            .phase
            .or(on_the_fleet.max())
            .or(phases.last().copied());
        let kinds = played
            .iter()
            .filter(|(phase, _)| Some(*phase) == filter.phase);
        filter.simulated = filter
            .simulated
            .or(kinds.map(|(_, simulated)| *simulated).min());
        let definition = filter
            .phase
            .and_then(stored_as)
            .and_then(|phase| phase.definition.experiment(&name));
        reader.price = definition.map_or(reader.price, |experiment| experiment.price);
        reader.settle(Period::ALL).await?;
        Ok(Self {
            reader,
            name,
            phases,
        })
    }
}

pub(super) async fn experiment(State(api): State<Api>, filter: Filter) -> Answer {
    let Scope {
        mut reader,
        name,
        phases,
    } = Scope::choose(&api, filter).await?;
    let mut page = reader.page(include_str!("sql/experiment.sql")).await?;
    for row in page["platforms"].as_array_mut().into_iter().flatten() {
        row["window_ms"] = json!(window_ms(&row["policy"]));
    }
    page["price"] = json!(reader.price);
    page["phase"] = json!(reader.filter.phase);
    page["phases"] = json!(phases);
    // No request holds one connection while it waits for another.
    drop(reader);
    page["audit"] = json!(api.store.audit(Some(&name), MOST_AUDIT_ENTRIES).await?);
    Ok(Json(page))
}

/// The length of a fixed window.
fn window_ms(policy: &Value) -> Option<f64> {
    let policy: PolicySpec = policy.as_str()?.parse().ok()?;
    let window = policy.get("window").filter(|_| policy.name() == "fixed")?;
    Some(parse_duration(window)?.ms())
}

pub(super) async fn report(State(api): State<Api>, filter: Filter) -> KeptAnswer {
    let (cache, key) = (api.cache.clone(), ("report", filter.clone()));
    let work = async move {
        let Scope {
            reader,
            name,
            phases,
        } = Scope::choose(&api, filter).await?;
        let (as_of, filter) = (reader.now, reader.filter.clone());
        let range = filter
            .period
            .filter(|period| *period != Period::ALL)
            .map(|_| reader.range_for_players());
        drop(reader);
        if !filter.phase.is_some_and(|phase| phases.contains(&phase)) {
            return Ok(json!({ "report": null, "range": range, "as_of": as_of }));
        }
        let mut query = Query::new(&name);
        query.phase = filter.phase.map(i32::cast_unsigned);
        query.since = range.and_then(|range| DateTime::from_timestamp(range.from, 0));
        query.until = range.and_then(|range| DateTime::from_timestamp(range.to, 0));
        (query.platform, query.region) = (filter.platform, filter.region);
        (query.connection, query.build) = (filter.connection, filter.build);
        query.simulated = filter.simulated;
        let report = report::load(&api.pool, &query)
            .await
            .map_err(Problem::failed)?;
        Ok(json!({ "report": report, "range": range, "as_of": as_of }))
    };
    Ok(Json(cache.get(key, work).await?))
}
