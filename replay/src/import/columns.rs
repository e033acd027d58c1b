//! Which of a table's columns hold the time and the delay, and what they mean.

use super::{Measure, Options};
use crate::{
    ReadError,
    error::quoted,
    table::{Table, Unit, same_name, words},
};

// Each of these is a list of the words that give a column's name this meaning.
const ROUND_TRIP: &str = "rtt ping roundtrip response";
const ONE_WAY: &str = "owd oneway uplink downlink";
const EITHER_WAY: &str = "latency lag latenz latence latencia";
const TIME: &str = "time timestamp datetime t ts elapsed epoch zeit sent send";
const SENT: &str = "sent send tx";
const RECEIVED: &str = "recv receive received rx arrival arrived reply";
/// These make `ping_id` or `delay_jitter_ms` something else than a delay.
const NOT_A_DELAY: &str = "id seq count number jitter std stddev var loss status host";

/// Whether a name has one of the `wanted` words, also when written as two (`round trip`).
fn has(name: &str, wanted: &str) -> bool {
    let mut words = words(name);
    words.extend(Vec::from_iter(words.windows(2).map(<[String]>::concat)));
    wanted.split(' ').any(|it| words.contains(&it.into()))
}

fn is_delay(name: &str) -> bool {
    let kinds = [ROUND_TRIP, ONE_WAY, EITHER_WAY, "delay"];
    kinds.iter().any(|kind| has(name, kind)) && !has(name, NOT_A_DELAY)
}

fn is_time(name: &str) -> bool {
    (has(name, TIME) || has(name, RECEIVED) || name.parse::<Unit>().is_ok())
        && !is_delay(name)
        && !has(name, "bytes packets zone")
}

pub(super) fn is_header(cells: &[&str], options: &Options) -> bool {
    let has = |named: &Option<String>, guess: fn(&str) -> bool| match named {
        Some(name) => cells.iter().any(|cell| same_name(cell, name)),
        None => cells.iter().any(|cell| guess(cell)),
    };
    let has_times = options.interval_ms.is_some() || has(&options.time_column, is_time);
    has_times && has(&options.delay_column, is_delay)
}

#[derive(Debug)]
pub(super) struct Columns {
    /// `None` when rows are `--interval` apart.
    pub(super) time: Option<usize>,
    /// Whether the time is that of the arrival, not of the sending.
    pub(super) time_is_arrival: bool,
    pub(super) delay: usize,
    pub(super) measure: Measure,
    /// A column that says outright that a packet was lost.
    pub(super) lost: Option<usize>,
}

impl Columns {
    pub(super) fn find(table: &Table, options: &Options) -> Result<Self, ReadError> {
        let names = table.columns();
        let delay = match (&options.delay_column, names.len()) {
            (Some(name), _) => table.column(name)?,
            (None, 1) if options.interval_ms.is_some() => 0,
            (None, _) => pick(table, "delay", is_delay, &[|it| same_name(it, "delay_ms")])?,
        };
        let time = match (&options.time_column, options.interval_ms) {
            (_, Some(_)) => None,
            (Some(name), _) => Some(table.column(name)?),
            (None, _) => {
                let is_dated = |name: &str| is_time(name) || has(name, "date");
                let preferred =
                    [|it| same_name(it, "time_ms"), |it| has(it, SENT), is_time] as [Test; 3];
                Some(pick(table, "time", is_dated, &preferred)?)
            }
        };
        let name = &names[delay];
        let measure = match options.measure {
            Some(measure) => measure,
            None if has(name, ONE_WAY) => Measure::OneWay,
            None if has(name, ROUND_TRIP) => Measure::RoundTrip,
            None if has(name, "delay") => Measure::OneWay,
            None => {
                return Err(ReadError::new(format!(
                    "column {} may be one way or a round trip; pass --measure one-way or \
                     --measure round-trip{}",
                    quoted(name),
                    match table.unit(delay).or(options.delay_unit) {
                        Some(_) => "",
                        None => ", and its unit with --delay-unit",
                    }
                )));
            }
        };
        let says_lost = |name: &String| ["lost", "is_lost"].iter().any(|n| same_name(name, n));
        Ok(Self {
            time,
            time_is_arrival: time.is_some_and(|time| has(&names[time], RECEIVED)),
            delay,
            measure,
            lost: names.iter().position(says_lost),
        })
    }
}

/// A test of a column's name.
type Test = fn(&str) -> bool;

/// The one column that `fits`; of several, the one that the first decisive preference leaves.
fn pick(table: &Table, what: &str, fits: Test, preferences: &[Test]) -> Result<usize, ReadError> {
    let names = table.columns();
    let found: Vec<_> = (0..names.len()).filter(|&at| fits(&names[at])).collect();
    let any: Test = |_| true;
    for prefer in preferences.iter().chain([&any]) {
        let mut left = found.iter().filter(|&&at| prefer(&names[at]));
        if let (Some(only), None) = (left.next(), left.next()) {
            return Ok(*only);
        }
    }
    Err(ReadError::new(if !found.is_empty() {
        let list = table.list(found);
        format!("the {what} may be in any of {list}; name one with --{what}-column")
    } else if !table.has_header() && names.len() == 1 {
        "there is one column and no header; if it holds delays, pass --interval MS, \
         --delay-unit and --measure"
            .into()
    } else if !table.has_header() {
        "there is no header; add one such as `time_ms,delay_ms`, or number the columns: \
         --time-column 1 --delay-column 2, with --time-unit, --delay-unit and --measure"
            .into()
    } else {
        let list = table.list(0..names.len());
        let otherwise = match what {
            "time" => "or space the rows evenly with --interval MS",
            _ => "or give a ping log, irtt JSON, a flent file, a mahimahi trace or a recording",
        };
        format!("no {what} column among {list}; name it with --{what}-column, {otherwise}")
    }))
}
