//! The wanted columns of a Parquet table, a slice at a time.

use std::{
    collections::BTreeSet,
    io::Read,
    panic::{AssertUnwindSafe, catch_unwind},
};

use polars::prelude::{DataType, PolarsError, SerReader};

use super::{columns::Columns, error::TableError, plain::Plain, request::Request, units::Units};

/// Parquet's index is at its end, so the whole file is held in memory.
const MAX_GIB: usize = 2;
const MAX_ROWS: usize = 1_000_000_000;
const SLICE_ROWS: usize = 1 << 20;

pub(super) fn read(reader: impl Read, request: &Request) -> Result<Units, TableError> {
    let (mut file, max_bytes) = (Vec::new(), MAX_GIB << 30);
    if reader.take(max_bytes as u64 + 1).read_to_end(&mut file)? > max_bytes {
        return Err(TableError::TooLarge(MAX_GIB, "GiB"));
    }
    // polars panics on some damaged files, and on types that it was built without.
    catch_unwind(AssertUnwindSafe(|| sum(&Plain::new(&file)?, request))).unwrap_or_else(|_| {
        let cause = "it is damaged, or a column has an unusual type";
        Err(PolarsError::ComputeError(cause.into()).into())
    })
}

fn sum(file: &Plain<'_>, request: &Request) -> Result<Units, TableError> {
    let (rows, schema) = (file.open().num_rows()?, file.open().schema()?);
    if rows > MAX_ROWS {
        return Err(TableError::TooLarge(MAX_ROWS, "rows"));
    }
    let names: Vec<String> = schema.iter_names().map(ToString::to_string).collect();
    let columns = Columns::find(&names, request)?;
    let labels = BTreeSet::from_iter(
        [columns.unit, columns.arm]
            .into_iter()
            .chain(columns.cohort),
    );
    let formulas = columns.formulas.iter();
    let numbers = formulas.flat_map(|it| [Some(it.numerator), it.denominator]);
    let numbers: BTreeSet<usize> = numbers.flatten().collect();
    let mut units = Units::new(columns);
    for start in (0..rows).step_by(SLICE_ROWS) {
        let wanted = labels.union(&numbers).copied().collect();
        let slice = file.open().with_projection(Some(wanted));
        let slice = slice.with_slice(Some((start, SLICE_ROWS)));
        let slice = slice.set_rechunk(true).finish()?;
        let read = |at: usize| file.restore(at, slice.column(&names[at])?);
        let (mut texts, mut figures) = (vec![None; names.len()], vec![None; names.len()]);
        for &at in &labels {
            texts[at] = Some(read(at)?.strict_cast(&DataType::String)?.str()?.clone());
        }
        for &at in &numbers {
            figures[at] = Some(read(at)?.strict_cast(&DataType::Float64)?.f64()?.clone());
        }
        for row in 0..slice.height() {
            let text = |at: usize| texts[at].as_ref().and_then(|it| it.get(row)).unwrap_or("");
            let number = |at: usize| match figures[at].as_ref().and_then(|it| it.get(row)) {
                Some(value) if value.is_infinite() => Err(TableError::Infinite {
                    row: start + row + 1,
                    column: names[at].clone(),
                }),
                value => Ok(value.filter(|value| !value.is_nan())),
            };
            units.add(text, number)?;
        }
    }
    Ok(units)
}
