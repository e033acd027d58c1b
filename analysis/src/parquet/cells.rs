//! One column on its way from Postgres to polars.

use chrono::{DateTime, Utc};
use polars::prelude::{
    Column, DataType, Int64Chunked, Int64Type, IntoColumn, ListBuilderTrait,
    ListPrimitiveChunkedBuilder, NamedFrom, PlSmallStr, TimeUnit, TimeZone,
};
use serde_json::Value;
use sqlx::{
    Column as _, Decode, Postgres, Row, TypeInfo,
    postgres::{PgColumn, PgRow},
};

/// The cells of one column, of whatever type.
pub(super) trait Cells: Send {
    fn push(&mut self, row: &PgRow) -> sqlx::Result<()>;
    /// Empties the cells into a column.
    fn take(&mut self) -> Column;
}

type Convert<T> = fn(PlSmallStr, Vec<Option<T>>) -> Column;

struct Typed<T> {
    source: PgColumn,
    cells: Vec<Option<T>>,
    convert: Convert<T>,
}

impl<T: for<'r> Decode<'r, Postgres> + Send> Cells for Typed<T> {
    /// The column's type was checked once, in [`for_column`].
    fn push(&mut self, row: &PgRow) -> sqlx::Result<()> {
        let cell = row.try_get_unchecked(self.source.ordinal())?;
        self.cells.push(cell);
        Ok(())
    }

    fn take(&mut self) -> Column {
        (self.convert)(self.source.name().into(), std::mem::take(&mut self.cells))
    }
}

/// `None` for a column of bytes, which is an index's key and of no use outside.
pub(super) fn for_column(source: &PgColumn) -> Option<Box<dyn Cells>> {
    Some(match source.type_info().name() {
        "BOOL" => typed::<bool>(source, Column::new),
        "INT4" => typed::<i32>(source, Column::new),
        "INT8" => typed::<i64>(source, Column::new),
        "FLOAT4" => typed::<f32>(source, Column::new),
        "FLOAT8" => typed::<f64>(source, Column::new),
        "TEXT" => typed::<String>(source, Column::new),
        "JSONB" => typed(source, json),
        "TIMESTAMPTZ" => typed(source, times),
        "INT4[]" => typed(source, lists::<i32>),
        "INT8[]" => typed(source, lists::<i64>),
        _ => return None,
    })
}

fn typed<T>(source: &PgColumn, convert: Convert<T>) -> Box<dyn Cells>
where
    T: for<'r> Decode<'r, Postgres> + Send + 'static,
{
    Box::new(Typed {
        source: source.clone(),
        cells: Vec::new(),
        convert,
    })
}

fn json(name: PlSmallStr, cells: Vec<Option<Value>>) -> Column {
    let texts = cells.into_iter().map(|json| Some(json?.to_string()));
    Column::new(name, Vec::from_iter(texts))
}

fn times(name: PlSmallStr, cells: Vec<Option<DateTime<Utc>>>) -> Column {
    let micros = cells.into_iter().map(|it| Some(it?.timestamp_micros()));
    let micros = Int64Chunked::new(name, Vec::from_iter(micros));
    let times = micros.into_datetime(TimeUnit::Microseconds, Some(TimeZone::UTC));
    times.into_column()
}

/// Widened to 64 bits, so that an interval's histogram and a total's have one type.
fn lists<T: Into<i64>>(name: PlSmallStr, cells: Vec<Option<Vec<T>>>) -> Column {
    let (rows, values) = (cells.len(), cells.iter().flatten().map(Vec::len).sum());
    let mut lists =
        ListPrimitiveChunkedBuilder::<Int64Type>::new(name, rows, values, DataType::Int64);
    for list in cells {
        let list = list.map(|list| Vec::from_iter(list.into_iter().map(T::into)));
        lists.append_opt_slice(list.as_deref());
    }
    lists.finish().into_column()
}
