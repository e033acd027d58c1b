//! The Compare page: two builds or two periods, and why they differ.
//!
//! The usual filters choose the side *after*. The side *before* has the same, but for
//! `before_build`, or `before_from` and `before_to`. With none of them it is the period just before.

use axum::{Json, extract::State};
use serde_json::{Value, json};
use slackline_http::Problem;

use super::change::{self, Cell, Change, Sides};
use crate::api::state::{Answer, Api};
use crate::query::{Filter, Params, Period, Reader, read_time};

/// On each side. sql/compare.sql reads one more.
const MAX_CELLS: usize = 5000;

pub(super) async fn compare(State(api): State<Api>, params: Params, filter: Filter) -> Answer {
    let period = earlier_period(&params)?;
    let build = params.label("before_build");
    if build.is_some() && filter.build.is_none() {
        return Err(Problem::bad_input(
            "before_build needs a build to compare with; add build=NAME",
        ));
    }
    let mut reader = Reader::open(&api.pool, filter).await?;
    let (after, about_after) = read_side(&mut reader).await?;

    // Bots are never set against people.
    if after.iter().any(|cell| cell.simulated) {
        reader.filter.simulated = Some(true);
    }
    if period.is_some() {
        reader.filter.period = period;
        reader.choose_range(Period::DEFAULT).await?;
    } else if build.is_none() {
        let range = &mut reader.range;
        (range.from, range.to) = (2 * range.from - range.to, range.from);
    }
    reader.filter.build = build.or(reader.filter.build.take());
    let (before, about_before) = read_side(&mut reader).await?;

    let sides = [&before, &after].map(Vec::from_iter);
    Ok(Json(json!({
        "before": about_before,
        "after": about_after,
        "simulated": sides.iter().flatten().any(|cell| cell.simulated),
        "unmatched_share": change::unmatched_share(&sides),
        "total": changes(&sides, &sides),
        "platform": by(&sides, |cell| &cell.platform),
        "region": by(&sides, |cell| &cell.region),
        "connection": by(&sides, |cell| &cell.connection),
    })))
}

fn earlier_period(params: &Params) -> Result<Option<Period>, Problem> {
    let time = |key| params.read(key, "a time like 2026-03-01T12:00:00Z", read_time);
    match (time("before_from")?, time("before_to")?) {
        (None, None) => Ok(None),
        (Some(from), Some(to)) if from < to => Ok(Some(Period::Between(Some(from), Some(to)))),
        _ => Err(Problem::bad_input(
            "before_from and before_to go together, and before_from must be the earlier",
        )),
    }
}

/// The cells under the reader's filters, and what they cover.
async fn read_side(reader: &mut Reader) -> Result<(Vec<Cell>, Value), Problem> {
    let cells: Vec<Cell> = reader.json(include_str!("../sql/compare.sql")).await?;
    if cells.len() > MAX_CELLS {
        return Err(Problem::bad_input(format!(
            "over {MAX_CELLS} combinations of platform, region, connection and policy played; \
             choose a platform or a region"
        )));
    }
    let build = reader.filter.build.clone();
    let has_played = "SELECT to_json(EXISTS (
        SELECT FROM time_totals WHERE grain = 'day' AND experiment = '' AND build = $10))";
    if let Some(build) = build.as_ref().filter(|_| cells.is_empty())
        && !reader.json::<bool>(has_played).await?
    {
        return Err(Problem::not_found(format!("no such build: {build:?}")));
    }
    let played_s = cells.iter().map(|cell| cell.played_us).sum::<f64>() / 1e6;
    let about = json!({"range": reader.range, "build": build, "played_s": played_s});
    Ok((cells, about))
}

fn changes(part: &Sides, whole: &Sides) -> Value {
    json!({
        "shares": change::shares(part, whole),
        "buffering": Change::of(part, change::buffering),
        "starved": Change::of(part, change::starved),
    })
}

/// The comparison among the players with each value of an attribute.
fn by(sides: &Sides, attribute: fn(&Cell) -> &String) -> Vec<Value> {
    let named = |(value, part): (&String, Sides)| {
        let mut row = changes(&part, sides);
        row["value"] = json!(value);
        row
    };
    Vec::from_iter(change::split_by(sides, attribute).into_iter().map(named))
}
