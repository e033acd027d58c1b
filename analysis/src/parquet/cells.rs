//! One column on its way from Postgres to polars.

use std::mem::take;

use chrono::{DateTime, Utc};
use polars::prelude::{
    Column, DataType, Int64Chunked, Int64Type, IntoColumn, ListBuilderTrait,
    ListPrimitiveChunkedBuilder, NamedFrom, TimeUnit, TimeZone,
};
use sqlx::{
    Row, TypeInfo,
    postgres::{PgRow, PgTypeInfo},
};

pub(super) enum Cells {
    Boolean(Vec<Option<bool>>),
    Integer(Vec<Option<i32>>),
    Bigint(Vec<Option<i64>>),
    Real(Vec<Option<f32>>),
    Double(Vec<Option<f64>>),
    Text(Vec<Option<String>>),
    Json(Vec<Option<String>>),
    /// Microseconds since 1970.
    Time(Vec<Option<i64>>),
    /// Widened, so that a window's histogram and a total's have one type.
    Integers(Vec<Option<Vec<i64>>>),
    Bigints(Vec<Option<Vec<i64>>>),
}

impl Cells {
    pub(super) fn for_type(kind: &PgTypeInfo) -> Option<Self> {
        Some(match kind.name() {
            "BOOL" => Self::Boolean(Vec::new()),
            "INT4" => Self::Integer(Vec::new()),
            "INT8" => Self::Bigint(Vec::new()),
            "FLOAT4" => Self::Real(Vec::new()),
            "FLOAT8" => Self::Double(Vec::new()),
            "TEXT" => Self::Text(Vec::new()),
            "JSONB" => Self::Json(Vec::new()),
            "TIMESTAMPTZ" => Self::Time(Vec::new()),
            "INT4[]" => Self::Integers(Vec::new()),
            "INT8[]" => Self::Bigints(Vec::new()),
            _ => return None,
        })
    }

    /// The column's type was checked once, in `for_type`.
    pub(super) fn push(&mut self, row: &PgRow, at: usize) -> sqlx::Result<()> {
        match self {
            Self::Boolean(cells) => cells.push(row.try_get_unchecked(at)?),
            Self::Integer(cells) => cells.push(row.try_get_unchecked(at)?),
            Self::Bigint(cells) => cells.push(row.try_get_unchecked(at)?),
            Self::Real(cells) => cells.push(row.try_get_unchecked(at)?),
            Self::Double(cells) => cells.push(row.try_get_unchecked(at)?),
            Self::Text(cells) => cells.push(row.try_get_unchecked(at)?),
            Self::Bigints(cells) => cells.push(row.try_get_unchecked(at)?),
            Self::Json(cells) => {
                let json: Option<serde_json::Value> = row.try_get_unchecked(at)?;
                cells.push(json.map(|json| json.to_string()));
            }
            Self::Time(cells) => {
                let time: Option<DateTime<Utc>> = row.try_get_unchecked(at)?;
                cells.push(time.map(|time| time.timestamp_micros()));
            }
            Self::Integers(cells) => {
                let list: Option<Vec<i32>> = row.try_get_unchecked(at)?;
                cells.push(list.map(|list| list.into_iter().map(i64::from).collect()));
            }
        }
        Ok(())
    }

    /// Empties the cells into a column.
    pub(super) fn take(&mut self, name: &str) -> Column {
        let name = name.into();
        match self {
            Self::Boolean(cells) => Column::new(name, take(cells)),
            Self::Integer(cells) => Column::new(name, take(cells)),
            Self::Bigint(cells) => Column::new(name, take(cells)),
            Self::Real(cells) => Column::new(name, take(cells)),
            Self::Double(cells) => Column::new(name, take(cells)),
            Self::Text(cells) | Self::Json(cells) => Column::new(name, take(cells)),
            Self::Time(cells) => Int64Chunked::new(name, take(cells))
                .into_datetime(TimeUnit::Microseconds, Some(TimeZone::UTC))
                .into_column(),
            Self::Integers(cells) | Self::Bigints(cells) => {
                let values = cells.iter().flatten().map(Vec::len).sum();
                let mut lists = ListPrimitiveChunkedBuilder::<Int64Type>::new(
                    name,
                    cells.len(),
                    values,
                    DataType::Int64,
                );
                for list in take(cells) {
                    lists.append_opt_slice(list.as_deref());
                }
                lists.finish().into_column()
            }
        }
    }
}
