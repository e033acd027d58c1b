//! The keys of an experiment file, and the values that each takes.
//!
//! A `header` is a key's dotted path without names, as in `[[experiment.arm]]`.

use std::{fmt::Display, ops::RangeInclusive, str::FromStr};

use serde_json::{Value, json};
use slackline_throttle::{Micros, Pacing, PolicySpec, PredictWhen, Timing, parse_duration};
use strum::VariantArray;

use crate::{
    AssignedBy, Better, MAX_MODELS, Metric, Missing, OutcomeKind, Period, Scale, Settings, State,
    Target, Unit, error::one_of, metric::MAX_NAME_BYTES,
};

/// The version of the file format, which a file may state as `format`.
pub(super) const FORMAT: u32 = 1;

/// A table's keys, in the order in which they are written. `None` if `header` is not a table.
pub(super) fn keys(header: &str) -> Option<Vec<&'static str>> {
    let (settings, target) = (Settings::KEYS, Target::KEYS);
    let groups: &[&[&str]] = match header {
        "" => &[&[
            "format",
            "killed",
            "record",
            "default",
            "experiment",
            "model",
        ]],
        "model" => &[&["name", "base64"]],
        "default" => &[settings, &["cohort"]],
        "default.cohort" => &[&["name"], target, &["except"], settings, &["promoted"]],
        "default.cohort.except" => &[target],
        "default.cohort.promoted" => &[&["experiment", "arm"]],
        "experiment" => &[
            &["name", "description", "state", "phase"],
            &["seed", "unit", "assigned_by", "coverage", "layer"],
            &["tick", "quantum"],
            &["control", "metric", "price", "extrapolation_price"],
            &["min_effect", "min_units"],
            &["guardrail", "outcome", "cohort", "arm"],
        ],
        "experiment.layer" => &[&["name", "range"]],
        "experiment.guardrail" => &[&["metric", "max_increase", "max_decrease"]],
        "experiment.outcome" => &[
            &["name", "better", "kind", "numerator", "denominator"],
            &["delay", "period", "missing"],
        ],
        "experiment.cohort" => &[&["name"], target],
        "experiment.arm" => &[&["name", "weight"], settings, &["forced", "paused_in"]],
        _ => return None,
    };
    Some(groups.concat())
}

/// Whether the table at `header` must have `key`.
pub(super) fn is_required(header: &str, key: &str) -> bool {
    matches!(key, "name" | "better")
        || matches!(
            (last_key(header), key),
            ("promoted" | "layer" | "model", _) | ("guardrail", "metric")
        )
}

/// The longest that a list may be. `None` if `header` is not a list.
pub(super) fn max_items(header: &str) -> Option<usize> {
    match header {
        "record" | "experiment.arm.forced" => Some(1_000),
        "experiment" | "default.cohort" => Some(256),
        "experiment.arm" | "experiment.cohort" => Some(32),
        "experiment.arm.paused_in" | "default.cohort.except" => Some(32),
        "experiment.guardrail" => Some(32),
        "experiment.outcome" => Some(16),
        "experiment.layer.range" => Some(2),
        "model" => Some(MAX_MODELS),
        _ => Target::KEYS.contains(&last_key(header)).then_some(256),
    }
}

pub(super) fn last_key(header: &str) -> &str {
    header.rsplit('.').next().unwrap_or(header)
}

/// Reads the text of one value, quoted or not. The error says what was expected.
pub(super) fn value(key: &str, text: &str) -> Result<Value, String> {
    match key {
        // Ids and seeds are hashed, so even their spaces count.
        "description" | "seed" | "forced" => Ok(json!(text)),
        "base64" => Ok(json!(text.replace(char::is_whitespace, ""))),
        "policy" | "world_policy" => parsed::<PolicySpec>(text),
        "pacing" => parsed::<Pacing>(text),
        "predict_when" => parsed::<PredictWhen>(text),
        "state" => choice(text, State::VARIANTS),
        "unit" => choice(text, Unit::VARIANTS),
        "assigned_by" => choice(text, AssignedBy::VARIANTS),
        "better" => choice(text, Better::VARIANTS),
        "kind" => choice(text, OutcomeKind::VARIANTS),
        "missing" if text == "0" => Ok(json!(Missing::Zero)),
        "missing" => choice(text, Missing::VARIANTS),
        "delay" | "period" => parsed::<Period>(text),
        "coverage" | "weight" | "range" | "limit_share" => share(text, 0.0..=1.0),
        "min_effect" => share(text, 1e-4..=1.0),
        "slew" => share(text, Timing::SLEW_RANGE),
        "price" | "extrapolation_price" | "limit_ms" => number(text, ("ms", 1.0), 0.0..=1e6)
            .map(Value::from)
            .ok_or("expected milliseconds from 0 to 1000000".to_owned()),
        "limit_seconds" => number(text, ("s", 1.0), 0.0..=1e9)
            .or(text.parse().ok().map(|it: Period| it.seconds() as f64))
            .map(Value::from)
            .ok_or("expected seconds, or a time such as \"5min\"".to_owned()),
        "limit_number" => number(text, ("%", 100.0), 0.0..=1e15)
            .map(Value::from)
            .ok_or("expected a number from 0 up, in the metric's own unit".to_owned()),
        "tick" | "quantum" => parse_duration(&text.replace('_', ""))
            .map(Micros::ms)
            .filter(|ms| (1.0..=1e3).contains(ms))
            .map(Value::from)
            .ok_or("expected 1 ms to 1 s, such as 15.625 or \"20 ms\"".to_owned()),
        "format" if count(text, 1)? != FORMAT => Err(format!(
            "expected {FORMAT}; a newer Slackline wrote this file"
        )),
        "format" | "phase" => count(text, 1),
        "min_units" => count(text, 2),
        _ => name(text),
    }
}

/// The built-in metric called `name`.
pub(super) fn built_in(name: &str) -> Option<Metric> {
    let mut all = Metric::BUILT_IN.iter().copied();
    all.find(|metric| metric.name() == snake_case(name))
}

/// The key under which [`value`] reads a guardrail's limit, which is in the unit of its metric.
pub(super) fn limit_key(metric: &str) -> &'static str {
    match built_in(metric).map(Metric::scale) {
        Some(Scale::Millis) => "limit_ms",
        Some(Scale::Seconds) => "limit_seconds",
        Some(Scale::Share) => "limit_share",
        Some(Scale::Number) | None => "limit_number",
    }
}

fn name(text: &str) -> Result<Value, String> {
    let name = text.trim();
    if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        return Err(format!(
            "expected 1 to {MAX_NAME_BYTES} bytes of text without control characters"
        ));
    }
    Ok(json!(name))
}

fn parsed<T: FromStr<Err: Display>>(text: &str) -> Result<Value, String> {
    let checked = text.trim().parse::<T>().map(|_| json!(text.trim()));
    checked.map_err(|cause| cause.to_string())
}

/// Keys and choices may be written in any letter case, and with `-` for `_`.
pub(super) fn snake_case(text: &str) -> String {
    text.trim().to_lowercase().replace('-', "_")
}

fn choice(text: &str, choices: &[impl Display]) -> Result<Value, String> {
    let name = snake_case(text);
    let known = choices.iter().any(|choice| choice.to_string() == name);
    known
        .then(|| json!(name))
        .ok_or_else(|| format!("expected {}", one_of(choices)))
}

/// A number within `range`. If it ends in `suffix`, it is first divided by `divisor`.
fn number(text: &str, (suffix, divisor): (&str, f64), range: RangeInclusive<f64>) -> Option<f64> {
    let text = text.replace('_', "");
    let number: f64 = match text.trim().strip_suffix(suffix) {
        Some(digits) => digits.trim().parse::<f64>().ok()? / divisor,
        None => text.trim().parse().ok()?,
    };
    range.contains(&number).then_some(number)
}

fn share(text: &str, range: RangeInclusive<f64>) -> Result<Value, String> {
    let (min, max) = (*range.start(), *range.end());
    let share = number(text, ("%", 100.0), range).map(Value::from);
    share.ok_or_else(|| format!("expected a share from {min} to {max}, such as 0.05 or \"5%\""))
}

fn count(text: &str, min: u32) -> Result<Value, String> {
    match number(text, ("", 1.0), f64::from(min)..=1e9) {
        Some(number) if number.fract() == 0.0 => Ok(json!(number as u32)),
        _ => Err(format!("expected a whole number from {min} to 1000000000")),
    }
}
