//! Which field of a record goes in which column, in Postgres's binary COPY format.

use chrono::{DateTime, NaiveTime, Utc};
use slackline_rows::{Enrollment, Record, ServerHealth, Subject, Window};
use sqlx::{Encode, Postgres, error::BoxDynError, postgres::PgArgumentBuffer, types::Json};

use super::body;

pub(super) const WINDOWS: &str = "windows";
const EXPOSURES: &str = "exposures";
pub(super) const OUTCOMES: &str = "outcomes";

/// A table, and the start of a UTC day.
pub(super) type Partition = (&'static str, DateTime<Utc>);
type Encoded<T = ()> = Result<T, BoxDynError>;

/// A record, ready for its table. In this format no text needs escaping.
#[derive(Default)]
pub(super) struct Row {
    /// Its place in the batch, from 1.
    pub line: usize,
    pub table: &'static str,
    pub time: DateTime<Utc>,
    /// The player's pseudonym.
    pub player: Option<String>,
    /// The same for every row of a table.
    pub columns: Vec<&'static str>,
    /// The number of values, and then each one after its length.
    pub tuple: PgArgumentBuffer,
}

/// Puts each field of `$from` in the column of its name, after `$prefix` if there is one. With
/// `as i64` an unsigned count becomes the `bigint` with the same bits.
macro_rules! put {
    ($row:ident, $from:expr => $($field:ident)*) => {
        $($row.put(stringify!($field), &$from.$field)?;)*
    };
    ($row:ident, $from:expr, $prefix:literal as i64 => $($field:ident)*) => {
        $($row.put(concat!($prefix, stringify!($field)), $from.$field as i64)?;)*
    };
}

impl Row {
    /// The row for a repaired record, with `player` in place of its id.
    pub fn encode(line: usize, record: &Record, player: Option<String>) -> Encoded<Self> {
        let time_us = record.time_us();
        let time = DateTime::from_timestamp_micros(time_us).ok_or("time_us is out of range")?;
        let mut row = Self {
            line,
            time,
            player,
            ..Self::default()
        };
        row.tuple.reserve(1024);
        row.tuple.extend([0, 0]);
        row.put("time", (time_us != 0).then_some(time))?;
        row.table = match record {
            Record::Window(window) => {
                row.subject(&window.subject, window.sequence)?;
                row.window(window)?;
                WINDOWS
            }
            Record::Exposure(exposure) => {
                row.labels(&exposure.subject, &exposure.enrollment)?;
                EXPOSURES
            }
            Record::Shadow(score) => {
                row.subject(&score.subject, score.sequence)?;
                row.put("shadow_policy", &*score.shadow_policy)?;
                put!(row, score.shadow, "" as i64 =>
                played_us commands extrapolated predicted buffering_us offset_moved_us);
                put!(row, score.live, "live_" as i64 =>
                played_us commands extrapolated predicted buffering_us offset_moved_us);
                "shadow_scores"
            }
            Record::Recording(chunk) => {
                row.subject(&chunk.subject, chunk.sequence)?;
                row.put("server_time_us", chunk.server_time_us)?;
                row.put("packets", chunk.packets.len() as i64)?;
                row.put("ticks", chunk.ticks.len() as i64)?;
                row.put("body", body::encode(chunk)?)?;
                "recordings"
            }
            Record::Health(health) => {
                row.health(health)?;
                "server_health"
            }
            Record::Outcome(outcome) => {
                put!(row, outcome => player match_id name value experiment);
                row.put("phase", outcome.phase.cast_signed())?;
                row.put("key", &outcome.id)?;
                OUTCOMES
            }
        };
        let count = row.columns.len() as u16;
        row.tuple[..2].copy_from_slice(&count.to_be_bytes());
        Ok(row)
    }

    /// `None` if its table has no partitions.
    pub fn partition(&self) -> Option<Partition> {
        let day = self.time.date_naive().and_time(NaiveTime::MIN).and_utc();
        (![EXPOSURES, OUTCOMES].contains(&self.table)).then_some((self.table, day))
    }

    fn put<'a>(&mut self, column: &'static str, value: impl Encode<'a, Postgres>) -> Encoded {
        self.columns.push(column);
        // A length of -1 means NULL.
        self.tuple.extend((-1_i32).to_be_bytes());
        let start = self.tuple.len();
        if !value.encode(&mut self.tuple)?.is_null() {
            let length = i32::try_from(self.tuple.len() - start)?;
            self.tuple[start - 4..start].copy_from_slice(&length.to_be_bytes());
        }
        Ok(())
    }

    /// The first enrollment has columns of its own, and the others share one.
    fn subject(&mut self, subject: &Subject, sequence: u32) -> Encoded {
        let none = Enrollment::default();
        let (first, others) = subject.enrollments.split_first().unwrap_or((&none, &[]));
        let others = (!others.is_empty()).then_some(Json(others));
        self.put("other_enrollments", others)?;
        self.put("sequence", i64::from(sequence))?;
        self.labels(subject, first)
    }

    fn labels(&mut self, subject: &Subject, enrollment: &Enrollment) -> Encoded {
        put!(self, subject => server match_id mode platform region connection build simulated
            policy world_policy pacing predict_when);
        put!(self, enrollment => experiment arm cohort forced by_match);
        self.put("phase", enrollment.phase.cast_signed())?;
        self.put("session", subject.session.cast_signed())?;
        self.put("player", self.player.clone())
    }

    fn window(&mut self, window: &Window) -> Encoded {
        put!(self, window.counters, "" as i64 =>
            played_us away_us commands extrapolated predicted stood_still mispredictions discarded
            refused buffering_us offset_moved_us blamed_network blamed_client blamed_server resyncs
            packets packets_lost world_us world_extrapolated_us world_frames world_buffering_us
            buffering_link_us buffering_frames_us buffering_margin_us ends);
        let bins = window.counters.histogram.used().iter();
        self.put("histogram", Vec::from_iter(bins.map(|it| it.cast_signed())))?;
        self.put("intervals", i32::from(window.intervals.max(1)))?;
        self.put("silent_ends", window.counters.silent_ends.cast_signed())?;
        self.put("signal_kind", window.signal_kind.name())?;
        self.put("flagged", window.flagged)?;
        let decision = window.decision.as_ref();
        self.put("target_us", decision.map(|it| it.target_us))?;
        self.put("offset_us", decision.map(|it| it.offset_us))?;
        self.put("signal_us", decision.map(|it| it.signal_us))?;
        self.put("window_us", decision.and_then(|it| it.window_us))?;
        self.put("need_us", decision.and_then(|it| it.need_us))?;
        self.put("risk", decision.and_then(|it| it.risk))?;
        self.put("reason", decision.map(|it| &*it.reason))
    }

    fn health(&mut self, health: &ServerHealth) -> Encoded {
        put!(self, health => server simulated last);
        put!(self, health, "" as i64 => interval_us players matches ticks hitches
            lateness_p50_us lateness_p99_us lateness_max_us held_us);
        let started = health.started_us.and_then(DateTime::from_timestamp_micros);
        self.put("started", started)?;
        put!(self, health.rows, "rows_" as i64 => produced stored waiting dropped);
        Ok(())
    }
}
