//! Cells that name a moment in the calendar, where not only the differences between rows matter.

use chrono::{NaiveDate, NaiveTime};

use super::{
    row::Row,
    timestamp::{NotATime, clock_ms, dates, split_clock, without_half},
};
use crate::ReadError;

const DAY_US: i64 = 86_400_000_000;
/// A spreadsheet's number for the first day of 1970.
const EPOCH_SERIAL: f64 = 25_569.0;

/// What `01/02/2026` means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// The first of February.
    DayFirst,
    /// The second of January.
    MonthFirst,
}

impl Row<'_> {
    /// A cell's time in microseconds since 1970, or `None` if it is empty. It may be a date and a
    /// time, in UTC unless it has an offset; Unix seconds, ms, µs or ns; or a spreadsheet's day
    /// number. A date alone is the last moment of that day, which follows all that happened in it.
    ///
    /// # Errors
    /// If the cell is none of these, or is two different dates and there is no `order`.
    pub fn instant(
        &self,
        column: usize,
        order: Option<DateOrder>,
    ) -> Result<Option<i64>, ReadError> {
        let cell = self.label(column);
        let instant = match self.number(column) {
            _ if cell == "NaT" => return Ok(None),
            Ok(None) => return Ok(None),
            // A spreadsheet has left the first few digits of a Unix time.
            Ok(Some(_)) if cell.contains("E+") => {
                let problem = "is a time that was rounded; export the times again as text";
                return Err(self.error(column, problem));
            }
            Ok(Some(number)) => from_number(number).ok_or(NotATime::Shape),
            Err(_) => from_text(&cell, order),
        };
        let refuse = |why| {
            self.error(
                column,
                &format!("{why}; the usual form is 2026-01-31 18:30:00"),
            )
        };
        instant.map(Some).map_err(refuse)
    }
}

/// The years 2001 to 2099 have numbers of different sizes in each unit.
fn from_number(number: f64) -> Option<i64> {
    if (36_892.0..73_051.0).contains(&number) {
        // A day's fraction is not exact to the microsecond.
        let us = ((number - EPOCH_SERIAL) * 86_400e3).round() as i64 * 1_000;
        return Some(us + if number.fract() == 0.0 { DAY_US - 1 } else { 0 });
    }
    if (2e7..2.1e7).contains(&number) {
        let date = NaiveDate::parse_from_str(&number.to_string(), "%Y%m%d");
        return Some(start_us(date.ok()?) + DAY_US - 1);
    }
    let mut in_us = [1e6, 1e3, 1.0, 1e-3]
        .into_iter()
        .map(|scale| number * scale);
    let us = in_us.find(|us| (1e15..4.1e15).contains(us))?;
    Some(us.round() as i64)
}

fn from_text(cell: &str, order: Option<DateOrder>) -> Result<i64, NotATime> {
    let (cell, is_afternoon) = without_half(cell)?;
    let (date, since_midnight_us) = match split_clock(&cell) {
        Some((date, clock)) => {
            let ms = clock_ms(clock, is_afternoon).ok_or(NotATime::Shape)?;
            (date, (ms * 1e3).round() as i64)
        }
        None => (&*cell, DAY_US - 1),
    };
    // Where dates have dots, the day comes first.
    let order = order.or(date.contains('.').then_some(DateOrder::DayFirst));
    let date = match (dates(date), order) {
        ([date, _], Some(DateOrder::DayFirst)) | ([_, date], Some(DateOrder::MonthFirst)) => date,
        ([Some(one), Some(other)], None) if one != other => {
            return Err(NotATime::Order(one, other));
        }
        ([one, other], None) => one.or(other),
    };
    Ok(start_us(date.ok_or(NotATime::Shape)?) + since_midnight_us)
}

fn start_us(date: NaiveDate) -> i64 {
    date.and_time(NaiveTime::MIN).and_utc().timestamp_micros()
}
