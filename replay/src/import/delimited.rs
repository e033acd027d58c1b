//! A table with a time and a delay column.

use super::{
    Capture, Format, Options,
    capture::Builder,
    columns::{self, Columns},
};
use crate::{
    ReadError,
    table::{Row, Table, Timestamps, Unit},
    text::Text,
};

/// What loggers write in place of the delay of a lost packet.
const LOST: &str = "lost,loss,timeout,timed out,timedout,dropped,*";

pub(super) fn read(text: Text, options: &Options) -> Result<Capture, ReadError> {
    let mut table = Table::from_text(text, &|cells| columns::is_header(cells, options))?;
    if let Some(decimal) = options.decimal {
        table.set_decimal(decimal);
    }
    let columns = Columns::find(&table, options)?;
    let stated_time_unit = columns.time.and_then(|time| table.unit(time));
    let mut time_unit = stated_time_unit.or(options.time_unit);
    let delay_unit = table.unit(columns.delay).or(options.delay_unit);
    let mut stamps = Timestamps::default();
    let mut capture = Builder::default();
    for (flag, given, used) in [
        ("--time-unit", options.time_unit, time_unit),
        ("--delay-unit", options.delay_unit, delay_unit),
    ] {
        if given.is_some() && given != used {
            capture.warn(format!(
                "{flag} is ignored, since the header states another unit"
            ));
        }
    }
    while let Some(row) = table.next_row()? {
        let time = match columns.time {
            Some(column) => time_ms(&row, column, &mut time_unit, &mut stamps, delay_unit)?,
            None => capture.rows.len() as f64 * options.interval_ms.unwrap_or_default(),
        };
        let delay = delay_ms(&row, &columns, delay_unit, &mut capture)?;
        let sent = time - delay.filter(|_| columns.time_is_arrival).unwrap_or(0.0);
        let pushed = capture.push(sent, delay);
        pushed.map_err(|cause| ReadError::at(row.line, cause))?;
    }
    if capture.rows.is_empty() {
        return Err(ReadError::new("there is a header but no rows"));
    }
    let rows = capture.rows.len();
    let capture = capture.finish(Format::Table, columns.measure)?;
    if rows > 2 && capture.facts.interval_ms == 0.0 {
        return Err(ReadError::new(
            "most rows have the same time as another. If the times are rounded, space the rows \
             evenly with --interval MS; if the file holds several links, split it",
        ));
    }
    Ok(capture)
}

fn time_ms(
    row: &Row,
    column: usize,
    unit: &mut Option<Unit>,
    stamps: &mut Timestamps,
    delay_unit: Option<Unit>,
) -> Result<f64, ReadError> {
    let cell = row.text(column);
    if cell.contains(':') {
        let problem = "is not a time; write it like 2025-03-01 18:30:00.250";
        return stamps.read(cell).ok_or_else(|| row.error(column, problem));
    }
    let missing = || row.error(column, "is not a time; correct it or remove the row");
    let (value, stated) = row.quantity(column)?.ok_or_else(missing)?;
    if unit.is_none() {
        *unit = epoch_unit(value);
    }
    let unit = stated.or(*unit).ok_or_else(|| {
        let also = delay_unit.map_or(", and --delay-unit for the delay", |_| "");
        let problem = "may be seconds or milliseconds; pass --time-unit s, ms, us or ns";
        row.error(column, &format!("{problem}{also}"))
    })?;
    Ok(unit.to_ms(value))
}

/// The unit in which `value` is a Unix time between 2011 and 2049, if there is one.
fn epoch_unit(value: f64) -> Option<Unit> {
    use Unit::{Microseconds, Milliseconds, Nanoseconds, Seconds};
    let mut units = [Seconds, Milliseconds, Microseconds, Nanoseconds].into_iter();
    units.find(|unit| (1.3e12..2.5e12).contains(&unit.to_ms(value)))
}

fn delay_ms(
    row: &Row,
    columns: &Columns,
    unit: Option<Unit>,
    capture: &mut Builder,
) -> Result<Option<f64>, ReadError> {
    let says = |column, words: &str| {
        let cell = row.text(column);
        words.split(',').any(|word| cell.eq_ignore_ascii_case(word))
    };
    let (column, cell) = (columns.delay, row.text(columns.delay));
    let is_marked = columns.lost.is_some_and(|lost| says(lost, "1,true,yes"));
    let is_number = cell.starts_with(|c: char| c.is_ascii_digit());
    if is_marked || cell.is_empty() || (!is_number && says(column, LOST)) {
        return Ok(None);
    }
    match row.quantity(column)? {
        None | Some((-1.0, None)) => {
            capture.warn(format!("a delay of {cell:?} is read as a lost packet"));
            Ok(None)
        }
        Some((value, _)) if value < 0.0 => Err(row.error(
            column,
            "is negative; if the two clocks were not in step, add a constant to the column",
        )),
        Some((value, stated)) => {
            let problem = "may be seconds or milliseconds; pass --delay-unit s, ms, us or ns";
            let unit = stated.or(unit).ok_or_else(|| row.error(column, problem))?;
            Ok(Some(unit.to_ms(value)))
        }
    }
}
