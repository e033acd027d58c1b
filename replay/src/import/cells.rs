//! A table's cells as times and delays in milliseconds.

use crate::{
    ReadError,
    error::quoted,
    table::{Row, Table, Timestamps, Unit},
};

/// What loggers write in place of the delay or the arrival of a lost packet.
const LOST: [&str; 7] = [
    "lost",
    "loss",
    "timeout",
    "timed out",
    "timedout",
    "dropped",
    "*",
];

/// Reads one column, and keeps what its earlier cells have shown.
pub(super) struct Column {
    pub index: usize,
    name: String,
    /// The flag that gives this column's unit.
    flag: &'static str,
    /// For cells that state none.
    pub unit: Option<Unit>,
    /// How the last cell was read.
    reading: &'static str,
    stamps: Timestamps,
    pub warnings: Vec<String>,
}

impl Column {
    /// The header's unit wins over the one that was `given` with `flag`.
    pub fn new(table: &Table, index: usize, flag: &'static str, given: Option<Unit>) -> Self {
        let unit = table.unit(index).or(given);
        let ignored = format!("{flag} is ignored, since the header states another unit");
        Self {
            index,
            name: quoted(&table.columns()[index]),
            flag,
            unit,
            reading: "with no value",
            stamps: Timestamps::default(),
            warnings: Vec::from_iter(given.filter(|_| given != unit).map(|_| ignored)),
        }
    }

    /// The column's name and unit, for the line on how the file was read.
    pub fn describe(&self) -> String {
        format!("{} {}", self.name, self.reading)
    }

    /// A number or a date. `also` is added to the advice if the unit is unknown.
    pub fn time(&mut self, row: &Row, also: &str) -> Result<f64, ReadError> {
        let cell = row.text(self.index);
        if cell.contains(':') {
            self.reading = "as clock times";
            let advice = "write it like 2025-03-01 18:30:00.250";
            let refuse = |cause| row.error(self.index, &format!("{cause}; {advice}"));
            return self.stamps.parse(cell).map_err(refuse);
        }
        let missing = || row.error(self.index, "is not a time; correct it or remove the row");
        let (value, stated) = row.quantity(self.index)?.ok_or_else(missing)?;
        if self.unit.is_none() {
            self.unit = epoch_unit(value);
        }
        self.in_ms(row, value, stated, also)
    }

    /// A time of arrival, or `None` for a lost packet.
    pub fn arrival(&mut self, row: &Row) -> Result<Option<f64>, ReadError> {
        let is_date = row.text(self.index).contains(':');
        if !is_date && self.unless_lost(row)?.is_none() {
            return Ok(None);
        }
        self.time(row, "").map(Some)
    }

    /// A delay, or `None` for a lost packet.
    pub fn delay(&mut self, row: &Row) -> Result<Option<f64>, ReadError> {
        match self.unless_lost(row)? {
            None => Ok(None),
            Some((value, _)) if value < 0.0 => Err(row.error(
                self.index,
                "is negative; if the two clocks were not in step, add a constant to the column",
            )),
            Some((value, stated)) => self.in_ms(row, value, stated, "").map(Some),
        }
    }

    /// A span of time that may be negative, or `None` if the cell is empty.
    pub fn signed(&mut self, row: &Row) -> Result<Option<f64>, ReadError> {
        let found = row.quantity(self.index)?;
        let in_ms = |(value, stated)| self.in_ms(row, value, stated, "");
        found.map(in_ms).transpose()
    }

    fn unless_lost(&mut self, row: &Row) -> Result<Option<(f64, Option<Unit>)>, ReadError> {
        let cell = row.text(self.index);
        let is_number = cell.starts_with(|c: char| c.is_ascii_digit());
        if !is_number && LOST.iter().any(|word| cell.eq_ignore_ascii_case(word)) {
            return Ok(None);
        }
        let found = row.quantity(self.index)?;
        if found.is_some_and(|it| it != (-1.0, None)) {
            return Ok(found);
        }
        let label = row.label(self.index);
        if !label.is_empty() && self.warnings.len() < 5 {
            let warning = format!("{label:?} in column {} is read as a lost packet", self.name);
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
        Ok(None)
    }

    fn in_ms(
        &mut self,
        row: &Row,
        value: f64,
        stated: Option<Unit>,
        also: &str,
    ) -> Result<f64, ReadError> {
        let Some(unit) = stated.or(self.unit) else {
            let advice = format!("pass {} s, ms, us or ns{also}", self.flag);
            return Err(row.error(
                self.index,
                &format!("may be seconds or milliseconds; {advice}"),
            ));
        };
        self.reading = match unit {
            _ if stated.is_some() && row.text(self.index).is_empty() => "in its type's unit",
            Unit::Seconds => "in s",
            Unit::Milliseconds => "in ms",
            Unit::Microseconds => "in us",
            Unit::Nanoseconds => "in ns",
        };
        Ok(unit.to_ms(value))
    }
}

/// The unit in which `value` is a Unix time between 2011 and 2049, if there is one.
fn epoch_unit(value: f64) -> Option<Unit> {
    use Unit::{Microseconds, Milliseconds, Nanoseconds, Seconds};
    let mut units = [Seconds, Milliseconds, Microseconds, Nanoseconds].into_iter();
    units.find(|unit| (1.3e12..2.5e12).contains(&unit.to_ms(value)))
}
