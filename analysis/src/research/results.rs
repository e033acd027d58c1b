//! Results as CSV or Parquet, with the columns that they have in JSON.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Value, json};

/// The columns that come before the figures in a row for one run.
pub const RUN: &[&str] = &["trace", "kind", "policy", "commands"];
/// The same, for a run of a sweep.
pub const SWEEP_RUN: &[&str] = &["trace", "kind", "policy", "family", "part", "commands"];
/// The same, for a summary.
pub const SUMMARY: &[&str] = &["kind", "policy", "traces"];

const FIGURES: [&str; 10] = [
    "starved_share",
    "extrapolated_share",
    "predicted_share",
    "buffering_ms",
    "cost_ms",
    "dilation",
    "input_ms",
    "frame_input_ms",
    "above_hindsight_ms",
    "reversals_per_second",
];

fn columns<'a>(labels: &[&'a str]) -> Vec<&'a str> {
    [labels, &FIGURES, &["predict_when"]].concat()
}

/// Writes CSV. A label that a spreadsheet would run as a formula gets a `'` in front.
///
/// # Errors
/// If `out` fails.
pub fn write_csv(
    labels: &[&str],
    rows: impl IntoIterator<Item: Serialize>,
    out: impl Write,
) -> io::Result<()> {
    let cell = |value: &Value| match value.as_str() {
        Some(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => format!("'{text}"),
        Some(text) => text.to_owned(),
        None => value.as_f64().map_or(String::new(), |it| it.to_string()),
    };
    // Unwrapped, so that the caller can tell a closed pipe from a failure.
    let unwrapped = |cause: csv::Error| match cause.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => io::Error::other(format!("{other:?}")),
    };
    let (mut csv, columns) = (csv::Writer::from_writer(out), columns(labels));
    csv.write_record(&columns).map_err(unwrapped)?;
    for row in rows.into_iter().map(|row| json!(row)) {
        let cells = columns.iter().map(|name| cell(&row[name]));
        csv.write_record(cells).map_err(unwrapped)?;
    }
    csv.flush()
}

/// Writes runs as Parquet.
///
/// # Errors
/// If `out` fails.
#[cfg(feature = "full")]
pub fn write_parquet(
    labels: &[&str],
    rows: impl ExactSizeIterator<Item: Serialize> + Clone,
    out: impl Write,
) -> io::Result<()> {
    use polars::prelude::{Column, DataFrame};

    use crate::parquet::portable;

    let column = |name: &str| {
        let cells = rows.clone().map(|row| json!(row)[name].take());
        if name == "commands" {
            Column::new(name.into(), Vec::from_iter(cells.map(|it| it.as_u64())))
        } else if FIGURES.contains(&name) {
            Column::new(name.into(), Vec::from_iter(cells.map(|it| it.as_f64())))
        } else {
            let texts = cells.map(|it| it.as_str().map(String::from));
            Column::new(name.into(), Vec::from_iter(texts))
        }
    };
    let columns = columns(labels).into_iter().map(column).collect();
    let frame = DataFrame::new(rows.len(), columns);
    let written =
        frame.and_then(|mut frame| portable::writer(out, frame.schema()).finish(&mut frame));
    written.map(drop).map_err(io::Error::other)
}
