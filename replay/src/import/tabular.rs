//! A table with a row for each packet: a trace, a log of round trips, a server's log, or a slack log.

use super::{
    capture::{Builder, Capture, Format},
    cells::Column,
    columns::{self, Columns, Timing},
    link_names::LinkNames,
    links::Links,
    options::{Measure, Options},
    packets::Packets,
    slack::{self, Inputs, MAX_SLACK_MS},
};
use crate::{
    ReadError,
    error::quoted,
    table::{Row, Table},
    text::Text,
    trace::{MAX_ROWS, TraceError},
};

pub(super) fn read_text(text: Text, options: &Options) -> Result<Vec<Capture>, ReadError> {
    let table = Table::from_text(text, &|cells| columns::is_header(cells, options))?;
    read_table(table, Format::Table, options)
}

/// As [`read_all`](super::read_all), for a table that is open already, such as one of
/// [typed columns](Table::typed).
///
/// # Errors
/// If no columns fit, if `options` do not settle what they leave open, or if no link can be read.
pub fn read_table(
    mut table: Table,
    format: Format,
    options: &Options,
) -> Result<Vec<Capture>, ReadError> {
    options.check()?;
    if let Some(decimal) = options.decimal {
        table.set_decimal(decimal);
    }
    let columns = Columns::find(&table, options)?;
    table.select(&columns.all());
    let mut reader = Reader::new(&table, &columns, options);
    let mut names = LinkNames::new(&columns.link);
    let mut links = Links::<Link>::new(options);
    // A bad row fails its link once another row follows. A log that is still being written ends
    // in half a row, which should not.
    let mut last_failure: Option<(String, ReadError)> = None;
    while let Some(row) = table.next_row()? {
        if let Some((name, cause)) = last_failure.take() {
            links.get(&name)?.into_iter().for_each(|it| it.fail(&cause));
        }
        names.read(&row)?;
        let name = names.current();
        // The first rows may have left out the name that all the others have.
        if names.varying().next().is_none() {
            links.rename_single(name)?;
        }
        let Some(link) = links.get(name)?.filter(|link| link.failure.is_none()) else {
            continue;
        };
        match reader.add(&row, link) {
            Ok(()) => {}
            Err(cause) if columns.link.is_empty() || reader.rows > MAX_ROWS => return Err(cause),
            Err(cause) if link.rows == 0 => link.fail(&cause),
            Err(cause) => last_failure = Some((name.into(), cause)),
        }
    }
    if links.is_empty() {
        return Err(ReadError::new("there is a header but no rows"));
    }

    let mut warnings = reader.warnings();
    warnings.extend(last_failure.map(|(_, cause)| format!("the last row is left out: {cause}")));
    // A number that rises with every row, whichever link it is of, counts rows and not packets.
    let counts_rows =
        !links.is_single() && reader.always_rises && reader.link_changes > reader.rows / 10;
    let sequence = columns.sequence.filter(|_| !counts_rows);
    let read_as = reader.describe(&table, sequence, &names);
    let finish = |link: Link| reader.finish(link, format, sequence.is_some());
    let mut captures = links.finish(finish, warnings)?;
    for capture in &mut captures {
        capture.link = capture.link.as_deref().map(|it| names.shorten(it));
        capture.read_as.clone_from(&read_as);
    }
    slack::finish_file(&mut captures, names.first(), options)?;
    Ok(captures)
}

/// What has been read of one link. Plain delays go straight to `delays`, which is leaner.
#[derive(Default)]
struct Link {
    delays: Builder,
    packets: Packets,
    inputs: Inputs,
    rows: usize,
    last_sequence: Option<i64>,
    /// With `--interval`, how many intervals after the first row the last one is.
    slot: i64,
    failure: Option<ReadError>,
}

impl Link {
    fn fail(&mut self, cause: &ReadError) {
        *self = Self {
            failure: Some(cause.clone()),
            ..Self::default()
        };
    }
}

struct Reader<'a> {
    columns: &'a Columns,
    options: &'a Options,
    time: Option<Column>,
    /// The delay, the arrival, or the slack.
    outcome: Column,
    rows: usize,
    /// Whether the table has one named column, so that an empty row is a missing value.
    is_one_column: bool,
    blanks: u64,
    unnumbered: u64,
    /// Rows of a slack log for ticks on which nothing came.
    unsent: u64,
    last_sequence: Option<i64>,
    /// Whether each row's sequence number was above that of the row before.
    always_rises: bool,
    /// How often a row was of another link than the row before.
    link_changes: usize,
}

impl<'a> Reader<'a> {
    fn new(table: &Table, columns: &'a Columns, options: &'a Options) -> Self {
        let times = |index| Column::new(table, index, "--time-unit", options.time_unit);
        let (time, outcome) = match columns.timing {
            Timing::Delay { time, delay, .. } => (
                time,
                Column::new(table, delay, "--delay-unit", options.delay_unit),
            ),
            Timing::Clocks { sent, arrival } => (sent, times(arrival)),
            Timing::Slack { arrival, slack, .. } => (
                Some(arrival),
                Column::new(table, slack, "--delay-unit", options.delay_unit),
            ),
        };
        Self {
            columns,
            options,
            time: time.map(times),
            outcome,
            rows: 0,
            is_one_column: table.columns().iter().filter(|it| !it.is_empty()).count() == 1,
            blanks: 0,
            unnumbered: 0,
            unsent: 0,
            last_sequence: None,
            always_rises: columns.sequence.is_some(),
            link_changes: 0,
        }
    }

    fn add(&mut self, row: &Row, link: &mut Link) -> Result<(), ReadError> {
        self.rows += 1;
        if self.rows > MAX_ROWS {
            return Err(TraceError::TooManyRows.into());
        }
        let sequence = self.sequence(row, link);
        let says_yes = |at| {
            ["1", "1.0", "true", "t", "yes", "y"]
                .iter()
                .any(|it| row.label(at).eq_ignore_ascii_case(it))
        };
        let is_lost = self.columns.lost.is_some_and(says_yes);
        let micros = |ms: f64| (ms * 1e3).round() as i64;
        let pushed = match self.columns.timing {
            Timing::Slack { tick, .. } => Ok(self.add_input(row, tick, &mut link.inputs)?),
            Timing::Clocks { .. } => {
                let sent = self.time.as_mut().map(|it| it.time(row, "")).transpose()?;
                let arrival = (!is_lost).then(|| self.outcome.arrival(row)).transpose()?;
                let arrival = arrival.flatten().map(micros);
                link.packets.push(sequence, sent.map(micros), arrival)
            }
            Timing::Delay {
                time_is_arrival, ..
            } => {
                let also = self
                    .outcome
                    .unit
                    .map_or(", and --delay-unit for the delay", |_| "");
                let time = match &mut self.time {
                    Some(column) => column.time(row, also)?,
                    None => self.next_slot(row, link, sequence)?,
                };
                let delay = (!is_lost)
                    .then(|| self.outcome.delay(row))
                    .transpose()?
                    .flatten();
                let sent = time - delay.filter(|_| time_is_arrival).unwrap_or(0.0);
                let arrival = delay.map(|it| micros(sent).saturating_add(micros(it)));
                match sequence {
                    Some(_) => link.packets.push(sequence, Some(micros(sent)), arrival),
                    None => link.delays.push(sent, delay),
                }
            }
        };
        link.rows += 1;
        link.last_sequence = sequence;
        pushed.map_err(|cause| row.blame(cause))
    }

    fn add_input(&mut self, row: &Row, tick: usize, inputs: &mut Inputs) -> Result<(), ReadError> {
        let arrival = self.time.as_mut().expect("a slack log has arrivals");
        let slack_ms = match self.outcome.signed(row)? {
            None if arrival.arrival(row)?.is_none() => {
                self.unsent += 1;
                return Ok(());
            }
            slack => slack.filter(|it| it.abs() <= MAX_SLACK_MS),
        };
        let wrong = |column, what| {
            row.error(
                column,
                &format!("is not {what}; correct it or remove the row"),
            )
        };
        let slack_ms =
            slack_ms.ok_or_else(|| wrong(self.outcome.index, "a slack within 10 minutes"))?;
        let number = row
            .number(tick)?
            .ok_or_else(|| wrong(tick, "a tick's number"))?;
        inputs.push(number, arrival.time(row, "")?, slack_ms);
        Ok(())
    }

    /// A row without a number, as a logger may write for a timeout, follows the one before.
    fn sequence(&mut self, row: &Row, link: &Link) -> Option<i64> {
        let stated = row.number(self.columns.sequence?).ok().flatten();
        self.unnumbered += u64::from(stated.is_none());
        let next = link.last_sequence.map_or(0, |last| last.wrapping_add(1));
        let sequence = Some(stated.map_or(next, |it| it as i64));
        self.always_rises &= sequence > self.last_sequence;
        self.link_changes += usize::from(link.last_sequence != self.last_sequence);
        self.last_sequence = sequence;
        sequence
    }

    /// The time of a row that has none. Missing values above it become lost packets.
    fn next_slot(
        &mut self,
        row: &Row,
        link: &mut Link,
        sequence: Option<i64>,
    ) -> Result<f64, ReadError> {
        let interval = self.options.interval_ms.unwrap_or_default();
        self.blanks += row.blanks_before();
        for _ in (0..row.blanks_before()).filter(|_| self.is_one_column) {
            link.slot += 1;
            link.delays.push(link.slot as f64 * interval, None)?;
        }
        let rise = sequence
            .zip(link.last_sequence)
            .map(|(it, last)| it.wrapping_sub(last));
        // Any other change is a wrap or a restart.
        link.slot += rise.filter(|it| (-3..32_768).contains(it)).unwrap_or(1);
        Ok(link.slot as f64 * interval)
    }

    fn warnings(&self) -> Vec<String> {
        let columns = self.time.iter().chain([&self.outcome]);
        let mut warnings = Vec::from_iter(columns.flat_map(|it| it.warnings.clone()));
        warnings.dedup();
        if self.unsent > 0 {
            let count = self.unsent;
            warnings.push(format!("{count} rows have no arrival and no slack, and are taken for ticks that were not sent"));
        }
        if self.blanks > 0 {
            let fate = match self.is_one_column {
                true => "read as lost packets",
                false => "passed over; if they are lost packets, write `lost` as their delay",
            };
            warnings.push(format!("{} empty rows are {fate}", self.blanks));
        }
        if self.unnumbered > 0 {
            let count = self.unnumbered;
            warnings.push(format!(
                "{count} rows have no sequence number; each is given the next"
            ));
        }
        warnings
    }

    fn describe(&self, table: &Table, sequence: Option<usize>, names: &LinkNames) -> String {
        let name = |at: usize| quoted(&table.columns()[at]);
        let (time, outcome, otherwise) = match self.columns.timing {
            Timing::Delay {
                time_is_arrival: true,
                ..
            } => ("arrival", "delay", ""),
            Timing::Delay { .. } => ("time", "delay", "times from --interval"),
            Timing::Clocks { .. } => ("sent", "arrival", "sent at a steady pace"),
            Timing::Slack { .. } => ("arrival", "slack", ""),
        };
        let time = self
            .time
            .as_ref()
            .map(|it| format!("{time} {}", it.describe()));
        let outcome = format!("{outcome} {}", self.outcome.describe());
        let mut parts = vec![time.unwrap_or(otherwise.into()), outcome];
        if let Timing::Slack { tick, .. } = self.columns.timing {
            parts.insert(0, format!("tick {}", name(tick)));
        }
        parts.extend(sequence.map(|at| format!("sequence {}", name(at))));
        parts.extend(
            names
                .varying()
                .map(|at| format!("a link for each {}", name(at))),
        );
        parts.join(", ")
    }

    fn finish(
        &self,
        mut link: Link,
        format: Format,
        is_numbered: bool,
    ) -> Result<Capture, ReadError> {
        if let Some(cause) = link.failure {
            return Err(cause);
        }
        if !is_numbered {
            link.packets.forget_sequence();
        }
        let mut capture = match self.columns.timing {
            Timing::Slack { .. } => return link.inputs.into_capture(self.options),
            Timing::Delay { measure, .. } => {
                link.packets.write_to(&mut link.delays)?;
                link.delays.finish(format, measure)?
            }
            // A round trip starts and ends on one clock.
            Timing::Clocks { sent: Some(_), .. }
                if self.options.measure == Some(Measure::RoundTrip) =>
            {
                link.packets.write_to(&mut link.delays)?;
                link.delays.finish(format, Measure::RoundTrip)?
            }
            Timing::Clocks { .. } => link.packets.into_capture(format, self.options)?,
        };
        if link.rows > 2 && capture.facts.interval_ms == 0.0 {
            return Err(ReadError::new(
                "most rows have the same time as another. If the times are rounded, space the rows \
                 evenly with --interval MS; if the file holds several links, name their column \
                 with --link-column",
            ));
        }
        if !is_numbered {
            capture.warn_of_gaps();
        }
        Ok(capture)
    }
}
