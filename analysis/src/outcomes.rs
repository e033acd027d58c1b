//! Reads a table of a studio's own outcomes.
//!
//! ```
//! use slackline_analysis::outcomes::{Options, Reader};
//!
//! let file = "Player;Name;Value\n4711;retained;TRUE\n";
//! let mut reader = Reader::open(file.as_bytes(), Options::default(), i64::MAX)?;
//! assert_eq!(reader.read(100)?[0].value, 1.0);
//! # Ok::<(), slackline_replay::ReadError>(())
//! ```

use std::{collections::HashMap, io::Read};

use slackline_replay::{
    ReadError,
    table::{Amounts, DateOrder, Decimal, Row, Table, same_name},
};
use slackline_rows::{Outcome, Record};

/// The most names in one file. More means that the columns are mixed up.
const MAX_NAMES: usize = 1_000;
/// Each column's own name, and then the others that it may have.
const PLAYER: &[&str] = &["player", "player id", "user", "user id"];
const MATCH: &[&str] = &["match", "match id"];
const NAME: &[&str] = &["name", "outcome", "metric"];
const TIME: &[&str] = &[
    "time",
    "timestamp",
    "datetime",
    "date",
    "day",
    "when",
    "at",
    "ts",
    "time utc",
    "time us",
    "time ms",
    "time s",
    "event time",
    "created at",
];

/// What a file may leave open.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The column of times, if it has none of the usual names.
    pub time: Option<String>,
    /// What `01/02/2026` means.
    pub dates: Option<DateOrder>,
    /// What `1,234` means.
    pub decimal: Option<Decimal>,
}

/// An open table with the columns `player` or `match`, `name`, `value`, and perhaps a time.
pub struct Reader<'a> {
    table: Table<'a>,
    player: Option<usize>,
    match_id: Option<usize>,
    name: usize,
    value: usize,
    time: Option<usize>,
    dates: Option<DateOrder>,
    latest_us: i64,
    /// For each name, since each has a unit of its own.
    amounts: HashMap<String, Amounts>,
}

impl<'a> Reader<'a> {
    /// Finds the columns. A time after `latest_us` will be refused as being in the future.
    ///
    /// # Errors
    /// If the file is no table, or lacks a column.
    pub fn open(file: impl Read + 'a, options: Options, latest_us: i64) -> Result<Self, ReadError> {
        let mut table = Table::open(file, &["name", "value"])?;
        if let Some(decimal) = options.decimal {
            table.set_decimal(decimal);
        }
        let find = |names: &[&str]| {
            let has = |name: &&&str| table.columns().iter().any(|it| same_name(it, name));
            names
                .iter()
                .find(has)
                .map(|it| table.column(it))
                .transpose()
        };
        let require = |name| {
            let usual = "expected a header with player,name,value and an optional time";
            (table.column(name)).map_err(|why| ReadError::new(format!("{why}; {usual}")))
        };
        let match_id = find(MATCH)?;
        let player = match find(PLAYER)? {
            None if match_id.is_none() => Some(require("player")?),
            found => found,
        };
        let name = find(NAME)?.map_or_else(|| require("name"), Ok)?;
        let value = require("value")?;
        let time = match &options.time {
            Some(name) => Some(table.column(name)?),
            None => find(TIME)?,
        };
        Ok(Self {
            table,
            player,
            match_id,
            name,
            value,
            time,
            dates: options.dates,
            latest_us,
            amounts: HashMap::new(),
        })
    }

    /// The columns that are not read, if there is no column of times: one of them may be it.
    pub fn possible_times(&self) -> Vec<&str> {
        let read = [
            self.player,
            self.match_id,
            Some(self.name),
            Some(self.value),
        ];
        let all = self.table.columns().iter().enumerate();
        let unread = all.filter(|(at, name)| !read.contains(&Some(*at)) && !name.is_empty());
        let names = unread.map(|(_, name)| name.as_str());
        names.filter(|_| self.time.is_none()).collect()
    }

    /// Up to `limit` more outcomes, checked and repaired; none at the end. An empty value is NaN.
    ///
    /// # Errors
    /// The first mistake, with its line.
    pub fn read(&mut self, limit: usize) -> Result<Vec<Outcome>, ReadError> {
        let mut outcomes = Vec::new();
        while outcomes.len() < limit
            && let Some(row) = self.table.next_row()?
        {
            let name = row.text(self.name).to_ascii_lowercase();
            if self.amounts.len() == MAX_NAMES && !self.amounts.contains_key(&name) {
                let problem = format!("is past the limit of {MAX_NAMES} names; check the header");
                return Err(row.error(self.name, &problem));
            }
            let amounts = self.amounts.entry(name.clone());
            let amounts = amounts.or_insert_with(|| Amounts::new(self.value, &name));
            let value = amounts.read(&row)?;
            let mut time_us = None;
            if let Some(column) = self.time {
                time_us = row.instant(column, self.dates)?;
                if time_us > Some(self.latest_us) {
                    return Err(row.error(column, "is in the future; correct it or remove the row"));
                }
            }
            let mut record = Record::Outcome(Outcome {
                match_id: id(&row, self.match_id)?,
                time_us,
                ..Outcome::new(id(&row, self.player)?, name, value.unwrap_or(0.0))
            });
            record.repair().map_err(|why| row.blame(why))?;
            if let Record::Outcome(mut outcome) = record {
                outcome.value = value.unwrap_or(f64::NAN);
                outcomes.push(outcome);
            }
        }
        Ok(outcomes)
    }
}

/// An id as the game has it. Unlike a table's own labels, it must match to the letter.
fn id(row: &Row<'_>, column: Option<usize>) -> Result<String, ReadError> {
    let Some(column) = column else {
        return Ok(String::new());
    };
    let cell = row.id(column)?;
    if cell.contains('\u{fffd}') {
        return Err(row.error(column, "is not UTF-8; save the file as CSV UTF-8"));
    }
    // Exports keep a spreadsheet from taking an id for a number by writing ="007".
    let formula = cell.strip_prefix("=\"").and_then(|it| it.strip_suffix('"'));
    // A column of integers with a gap in it is saved by pandas as floats.
    let is_digits = |it: &&str| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_digit());
    match cell.strip_suffix(".0").filter(is_digits) {
        Some(digits) if digits.len() > f64::DIGITS as usize => Err(row.error(
            column,
            "is an id that was rounded as a float; export the ids again as text",
        )),
        digits => Ok(digits.or(formula).unwrap_or(&cell).to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2026-01-31 18:30:00 UTC, by `date -ud '2026-01-31 18:30' +%s`.
    const EVENING_US: i64 = 1_769_884_200_000_000;
    const DAYS_END_US: i64 = EVENING_US + 19_800_000_000 - 1;

    fn read(file: &str, dates: Option<DateOrder>) -> Result<Vec<Outcome>, ReadError> {
        let options = Options {
            dates,
            ..Options::default()
        };
        Reader::open(file.as_bytes(), options, 2 * EVENING_US)?.read(100)
    }

    #[test]
    fn a_saved_file_reads_like_a_clean_one() {
        let clean = read(
            "player,name,value\n007,retained,1\n17,retained,0\n17,spend,1234.5\n",
            None,
        );
        assert_eq!(
            clean.as_ref().unwrap()[2],
            Outcome::new("17", "spend", 1234.5)
        );
        for saved in [
            "\u{feff}Week 5\r\n\r\nPlayer;Name;Value\r\n007;Retained;WAHR\r\n17;retained;FALSCH\r\n17;spend;1.234,5\r\n",
            ",value,user_id,name\n0,True,\"=\"\"007\"\"\",retained\n1,False,17.0,retained\n2,\"$1,234.50\",17.0,spend\n",
        ] {
            assert_eq!(read(saved, None), clean, "{saved}");
        }
    }

    #[test]
    fn times_are_read_in_every_usual_form() {
        for (cell, order, expected) in [
            ("2026-01-31T18:30:00Z", None, EVENING_US),
            ("2026-01-31 19:30:00.000+01:00", None, EVENING_US),
            ("2026-01-31 18:30:00 UTC", None, EVENING_US),
            ("1/31/2026 6:30 PM", None, EVENING_US),
            ("31.01.2026 18:30", None, EVENING_US),
            ("1769884200", None, EVENING_US),
            ("1769884200000", None, EVENING_US),
            ("1769884200000000", None, EVENING_US),
            ("46053.7708333333", None, EVENING_US),
            ("2026-01-31", None, DAYS_END_US),
            ("20260131", None, DAYS_END_US),
            ("46053", None, DAYS_END_US),
            (
                "01/02/2026",
                Some(DateOrder::DayFirst),
                DAYS_END_US + 86_400_000_000,
            ),
            (
                "02/01/2026",
                Some(DateOrder::MonthFirst),
                DAYS_END_US + 86_400_000_000,
            ),
        ] {
            let read = read(
                &format!("player,name,value,time\na,x,1,{cell}\nb,x,1,\n"),
                order,
            );
            let times = read.map(|all| Vec::from_iter(all.iter().map(|it| it.time_us)));
            assert_eq!(times, Ok(vec![Some(expected), None]), "{cell}");
        }
    }

    #[test]
    fn what_is_ambiguous_or_damaged_is_refused_with_its_line() {
        for (row, words) in [
            ("7.65612E+16,x,1,", "rounded"),
            ("76561198000000000.0,x,1,", "rounded"),
            ("a,x,1,1.76988E+12", "rounded"),
            ("a,x,1,01/02/2026", "--dates"),
            ("a,x,1,18:30", "is not a time"),
            ("a,x,1,7", "is not a time"),
            ("a,x,1,2090-01-01", "future"),
            ("a,x,maybe,", "not a number"),
            ("a,x,1e99,", "1e15"),
            (",x,1,", "neither a player nor a match"),
            ("a,,1,", "name"),
        ] {
            let file = format!("player,name,value,time\nb,x,1,\n{row}\n");
            let error = read(&file, None).unwrap_err().to_string();
            assert!(
                error.starts_with("line 3: ") && error.contains(words),
                "{error}"
            );
        }
        let wide = read("player,retained\na,1\n", None)
            .unwrap_err()
            .to_string();
        assert!(wide.contains("player,name,value"), "{wide}");
    }
}
