//! Which of a table's columns hold what.

use super::{
    names::{
        self, ONE_WAY, RECEIVED, ROUND_TRIP, SENT, has, is_delay, is_sequence, is_slack, is_tick,
        is_time,
    },
    options::{Measure, Options},
};
use crate::{
    ReadError,
    error::quoted,
    table::{Table, same_name},
};

pub(super) fn is_header(cells: &[&str], options: &Options) -> bool {
    // Most lines that are tried are rows of numbers, which need no closer look.
    let names = || {
        cells
            .iter()
            .filter(|cell| cell.contains(char::is_alphabetic))
    };
    let count = |named: &Option<String>, guess: fn(&str) -> bool| match named {
        Some(name) => cells.iter().filter(|cell| same_name(cell, name)).count(),
        None => names().filter(|cell| guess(cell)).count(),
    };
    let times = count(&options.time_column, is_time);
    let has_delay = count(&options.delay_column, is_delay) > 0;
    let has_arrival = count(&options.arrival_column, is_arrival) > 0;
    let has_sequence = count(&options.sequence_column, is_sequence) > 0;
    // So that the refusal can say what such a file is.
    let has_frames = names().any(|it| names::frame_time_rank(it).is_some());
    (has_frames && cells.len() > 1)
        || (names().any(|it| is_slack(it)) && names().any(|it| is_tick(it)))
        || (has_delay && (times > 0 || options.interval_ms.is_some()))
        || (has_arrival && (times > 1 || has_sequence || options.arrival_column.is_some()))
}

fn is_arrival(name: &str) -> bool {
    has(name, RECEIVED) && is_time(name)
}

/// The columns that say when a packet left and how long it took.
#[derive(Debug, Clone, Copy)]
pub(super) enum Timing {
    Delay {
        /// `None` when rows are `--interval` apart.
        time: Option<usize>,
        /// Whether the time is that of the arrival, not of the sending.
        time_is_arrival: bool,
        delay: usize,
        measure: Measure,
    },
    /// A server's log. Without send times there is a sequence.
    Clocks { sent: Option<usize>, arrival: usize },
    /// A slack log.
    Slack {
        tick: usize,
        arrival: usize,
        slack: usize,
    },
}

#[derive(Debug)]
pub(super) struct Columns {
    pub timing: Timing,
    /// Those that together name the link: none, one, or one for each end.
    pub link: Vec<usize>,
    pub sequence: Option<usize>,
    /// A column that says outright that a packet was lost.
    pub lost: Option<usize>,
}

impl Columns {
    pub fn find(table: &Table, options: &Options) -> Result<Self, ReadError> {
        let names = table.columns();
        let sequence = match options.sequence_column.as_deref() {
            Some(name) => unless_none(table, name)?,
            None => names.iter().position(|name| is_sequence(name)),
        };
        let link = match options.link_column.as_deref() {
            Some(name) => Vec::from_iter(unless_none(table, name)?),
            None => Vec::from_iter(names::ENDS.into_iter().filter_map(|end| {
                let find = |word| names.iter().position(|it| names::identifies(it, word));
                end.split(' ').find_map(find)
            })),
        };
        let (timing, sequence) = if let Some(slack) = slack(table, options)? {
            (slack, None)
        } else if let Some(clocks) = clocks(table, options, sequence.is_some())? {
            (clocks, sequence)
        } else {
            let delay = delay(table, options).map_err(|cause| with_hint(names, cause))?;
            (delay, sequence)
        };
        let says_lost = |name: &String| ["lost", "is_lost"].iter().any(|n| same_name(name, n));
        let mut columns = Self {
            timing,
            link: Vec::new(),
            sequence,
            lost: names.iter().position(says_lost),
        };
        // A column of delays may be named after its host.
        let taken = columns.all();
        columns
            .link
            .extend(link.iter().filter(|it| !taken.contains(it)));
        Ok(columns)
    }

    /// Every column that is read.
    pub fn all(&self) -> Vec<usize> {
        let timing = match self.timing {
            Timing::Delay { time, delay, .. } => [time, Some(delay), None],
            Timing::Clocks { sent, arrival } => [sent, Some(arrival), None],
            Timing::Slack {
                tick,
                arrival,
                slack,
            } => [tick, arrival, slack].map(Some),
        };
        let others = timing.into_iter().chain([self.sequence, self.lost]);
        others.flatten().chain(self.link.iter().copied()).collect()
    }
}

/// The column that a flag names; `none` turns off the guess.
fn unless_none(table: &Table, name: &str) -> Result<Option<usize>, ReadError> {
    match table.column(name) {
        Err(_) if name.eq_ignore_ascii_case("none") => Ok(None),
        found => found.map(Some),
    }
}

/// Says what a table that is no capture looks like instead.
fn with_hint(names: &[String], cause: ReadError) -> ReadError {
    let hint = if names.iter().any(|it| is_slack(it)) {
        "a slack log, which needs the columns tick, arrival_ms and slack_ms"
    } else if names.iter().any(|it| names::frame_time_rank(it).is_some()) {
        "a log of frame times, which --frames and `pace` take"
    } else {
        return cause;
    };
    ReadError::new(format!("this looks like {hint}. As a capture: {cause}"))
}

/// The columns of a slack log, if this is one and no flag asks for its delays or send times.
fn slack(table: &Table, options: &Options) -> Result<Option<Timing>, ReadError> {
    let names = table.columns();
    let find = |tests: &[Test]| {
        tests
            .iter()
            .find_map(|test| names.iter().position(|it| test(it)))
    };
    let is_other = options.delay_column.is_some() || options.time_column.is_some();
    let slack = find(&[|it| same_name(it, "slack_ms"), is_slack]).filter(|_| !is_other);
    // Beside the tick that an input is for, a log may have the one in which it came.
    let tick = find(&[
        |it| same_name(it, "tick"),
        |it| is_tick(it) && !has(it, "server current") && !has(it, RECEIVED),
        is_tick,
    ]);
    let (Some(slack), Some(tick)) = (slack, tick) else {
        return Ok(None);
    };
    let arrival = match &options.arrival_column {
        Some(name) => Some(table.column(name)?),
        None => find(&[
            |it| is_arrival(it) && !is_tick(it),
            |it| {
                is_time(it) && !is_tick(it) && !is_slack(it) && !has(it, SENT) && !has(it, "client")
            },
        ]),
    };
    Ok(arrival.map(|arrival| Timing::Slack {
        tick,
        arrival,
        slack,
    }))
}

/// The send and arrival times, if this is a server's log.
fn clocks(
    table: &Table,
    options: &Options,
    is_numbered: bool,
) -> Result<Option<Timing>, ReadError> {
    let names = table.columns();
    // The first time column, other than `taken`, that passes the first test that any passes.
    let find = |tests: &[Test], taken: Option<usize>| {
        let times = || (0..names.len()).filter(|&at| is_time(&names[at]) && Some(at) != taken);
        (tests.iter()).find_map(|test| times().find(|&at| test(&names[at])))
    };
    let named = |name: &Option<String>| name.as_ref().map(|it| table.column(it)).transpose();
    let plain: Test = |it| !has(it, SENT) && !has(it, RECEIVED);
    let sent_tests: [Test; 3] = [
        |it| has(it, SENT) && !has(it, "server"),
        |it| has(it, "client clienttime") && !has(it, RECEIVED),
        |it| has(it, SENT),
    ];
    let arrival_tests: [Test; 3] = [
        |it| has(it, RECEIVED) && !has(it, "client"),
        |it| has(it, "server servertime") && !has(it, SENT),
        |it| has(it, RECEIVED),
    ];
    let told = named(&options.arrival_column)?;
    if told.is_none() && options.delay_column.is_some() {
        return Ok(None);
    }
    let sent = named(&options.time_column)?.or_else(|| find(&sent_tests, told));
    let arrival = told.or_else(|| find(&arrival_tests, sent));
    // Beside one time that says what it is, a plain `timestamp` is the other.
    let (sent, arrival) = match (sent, arrival) {
        (None, Some(_)) => (find(&[plain], arrival), arrival),
        (Some(_), None) => (sent, find(&[plain], sent)),
        both => both,
    };
    let Some(arrival) = arrival else {
        return Ok(None);
    };
    if sent.is_none() && !is_numbered {
        let problem = "arrivals alone do not show delay; name the send times with --time-column, \
                       or the sequence numbers with --sequence-column";
        return told.map_or(Ok(None), |_| Err(ReadError::new(problem)));
    }
    // A server often logs its smoothed ping too, which says less than the packets' own times.
    let is_servers = sent.is_some() && has(&names[arrival], "arrival arrived server servertime")
        || sent.is_some() && names.iter().any(|it| names::identifies(it, "player"));
    let outranks = |name: &String| {
        is_delay(name) && (!is_servers || has(name, ONE_WAY) || same_name(name, "delay_ms"))
    };
    let is_taken = told.is_some() || !names.iter().any(outranks);
    Ok(is_taken.then_some(Timing::Clocks { sent, arrival }))
}

fn delay(table: &Table, options: &Options) -> Result<Timing, ReadError> {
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
    Ok(Timing::Delay {
        time,
        time_is_arrival: time.is_some_and(|time| has(&names[time], RECEIVED)),
        delay,
        measure,
    })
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
            _ => {
                "or, in a server's log, name the send and arrival times with --time-column and \
                  --arrival-column"
            }
        };
        format!("no {what} column among {list}; name it with --{what}-column, {otherwise}")
    }))
}
