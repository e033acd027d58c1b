//! The wanted columns of a Parquet table, a slice at a time.

use std::{
    io::Read,
    panic::{AssertUnwindSafe, catch_unwind},
};

use polars::prelude::{DataType, PolarsResult, SerReader};
use slackline_replay::ReadError;

use super::{Request, columns::Columns, plain::Plain, units::Units};

/// Parquet's index is at its end, so the whole file is held in memory.
const MAX_GIB: u64 = 2;
const MAX_ROWS: usize = 1_000_000_000;
const SLICE_ROWS: usize = 1 << 20;

pub(super) fn read(reader: impl Read, request: &Request) -> Result<Units, ReadError> {
    let mut file = Vec::new();
    reader.take((MAX_GIB << 30) + 1).read_to_end(&mut file)?;
    let too_large = || {
        ReadError::new(format!(
            "the table is over {MAX_GIB} GiB or {MAX_ROWS} rows, which are the limits; sum it by unit first"
        ))
    };
    if file.len() as u64 > MAX_GIB << 30 {
        return Err(too_large());
    }
    let plain = attempt(|| Plain::new(&file))?;
    let (rows, schema) = attempt(|| Ok((plain.open().num_rows()?, plain.open().schema()?)))?;
    if rows > MAX_ROWS {
        return Err(too_large());
    }
    let names: Vec<String> = schema.iter_names().map(ToString::to_string).collect();
    let columns = Columns::find(&names, request)?;
    let (labels, numbers): (Vec<_>, Vec<_>) =
        (columns.labels().collect(), columns.numbers().collect());
    let mut wanted = [&labels[..], &numbers[..]].concat();
    wanted.sort_unstable();
    wanted.dedup();
    let mut units = Units::new(columns);
    for start in (0..rows).step_by(SLICE_ROWS) {
        let (mut texts, mut figures) = (vec![None; names.len()], vec![None; names.len()]);
        let height = attempt(|| {
            let slice = plain
                .open()
                .with_projection(Some(wanted.clone()))
                .with_slice(Some((start, SLICE_ROWS)));
            let slice = slice.set_rechunk(true).finish()?;
            let cast = |at: usize, kind| {
                plain
                    .restore(at, slice.column(&names[at])?)?
                    .strict_cast(&kind)
            };
            for &at in &labels {
                texts[at] = Some(cast(at, DataType::String)?.str()?.clone());
            }
            for &at in &numbers {
                figures[at] = Some(cast(at, DataType::Float64)?.f64()?.clone());
            }
            Ok(slice.height())
        })?;
        for row in 0..height {
            let text = |at: usize| {
                texts[at]
                    .as_ref()
                    .and_then(|column| column.get(row))
                    .unwrap_or("")
            };
            let number = |at: usize| match figures[at].as_ref().and_then(|column| column.get(row)) {
                Some(value) if value.is_infinite() => {
                    let (row, name) = (start + row + 1, &names[at]);
                    Err(ReadError::new(format!(
                        "row {row}: {name:?} is infinite; correct it or remove the row"
                    )))
                }
                value => Ok(value.filter(|value| !value.is_nan())),
            };
            units.add(&text, &number)?;
        }
    }
    Ok(units)
}

/// polars panics on some damaged files, and on types that it was built without.
fn attempt<T>(read: impl FnOnce() -> PolarsResult<T>) -> Result<T, ReadError> {
    let outcome = catch_unwind(AssertUnwindSafe(read))
        .map(|result| result.map_err(|cause| cause.to_string()));
    let outcome = outcome
        .unwrap_or_else(|_| Err("it is damaged, or a column has an unusual type".to_owned()));
    outcome.map_err(|cause| {
        ReadError::new(format!(
            "the Parquet table cannot be read ({cause}); check the columns, or save it as CSV"
        ))
    })
}
