//! A capture as it stood in its file, and the way from it to a trace.

use std::sync::Arc;

use serde::Serialize;
use slackline_rows::Subject;
use slackline_throttle::Micros;

use super::{measured::Measured, options::Measure};
use crate::{
    ReadError,
    trace::{Row, Trace, TraceError},
};

/// Above this median interval, a capture misses most of what a 16 ms throttle reacts to.
const COARSE_MS: f64 = 64.0;
/// In a capture that is longer than this, a gap of over [`BREAK_MS`] is a break in the measuring.
const LONG_MS: f64 = 3_600e3;
const BREAK_MS: f64 = 60e3;
/// Times beyond this many milliseconds from any epoch would overflow as microseconds.
const MAX_TIME_MS: f64 = 4e15;

/// The formats that are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// Delimited text.
    Table,
    /// Parquet.
    Parquet,
    /// The output of `ping`.
    Ping,
    /// The output of `fping`.
    Fping,
    /// irtt's JSON, or its console output.
    Irtt,
    /// A mahimahi link trace.
    Mahimahi,
    /// A flent data file.
    Flent,
    /// A live server's recording of a player.
    Recording,
    /// A packet capture: pcap or pcapng.
    Pcap,
    /// A table of inputs and the time that each had left.
    SlackLog,
}

impl Format {
    /// What a message calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Parquet => "Parquet",
            Self::Ping => "ping",
            Self::Fping => "fping",
            Self::Irtt => "irtt",
            Self::Mahimahi => "mahimahi",
            Self::Flent => "flent",
            Self::Recording => "recording",
            Self::Pcap => "packet capture",
            Self::SlackLog => "slack log",
        }
    }
}

/// The counts and extremes of the values as they stand in a file.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Facts {
    /// The format that was detected.
    pub format: Format,
    /// What the delays measure.
    pub measure: Measure,
    /// Packets that arrived, each counted once. For mahimahi, delivery opportunities.
    pub samples: u64,
    /// Packets that did not arrive.
    pub lost: u64,
    /// Further replies to a request that had one already.
    pub duplicates: u64,
    /// The smallest value. For mahimahi, the time of the first opportunity.
    pub min_ms: Option<f64>,
    /// The largest value. For mahimahi, the time of the last opportunity.
    pub max_ms: Option<f64>,
    /// From the first packet to the last.
    pub duration_ms: f64,
    /// The median time between packets.
    pub interval_ms: f64,
    /// The longest time between packets. For mahimahi, between opportunities.
    pub longest_gap_ms: f64,
    /// How much slower the sender's clock ran than the receiver's; it has been taken out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift_ppm: Option<f64>,
    /// Of a slack log: what the game's server measured. The delays are then worked out from that.
    #[serde(flatten)]
    pub measured: Option<Measured>,
}

/// One link's measurements.
#[derive(Debug, Clone, PartialEq)]
pub struct Capture {
    /// Counts and extremes.
    pub facts: Facts,
    /// The player, host or flow, if the file names one.
    pub link: Option<String>,
    /// Which columns or fields were read, and in which units. See [`reading`](Self::reading).
    pub read_as: String,
    /// What was assumed, and what makes the capture less trustworthy.
    pub warnings: Vec<String>,
    /// Who was recorded, if this is a recording. Its rows are then the client's frames too.
    pub subject: Option<Arc<Subject>>,
    rows: Vec<Row>,
}

impl Capture {
    /// One line on how the file was read: format, columns, units and interval.
    pub fn reading(&self) -> String {
        let (format, interval) = (self.facts.format.name(), self.facts.interval_ms);
        let colon = if self.read_as.is_empty() { "" } else { ": " };
        let measure = match self.facts.measure {
            Measure::OneWay => "one way",
            Measure::RoundTrip => "round trip",
        };
        let fields = &self.read_as;
        if let Some(measured) = &self.facts.measured {
            let tick = measured
                .quantum_ms
                .map(|ms| format!("; a tick every {ms:.3} ms"));
            let tick = tick.unwrap_or_default();
            return format!("{format}: {fields}{tick}; an input every {interval:.1} ms");
        }
        format!("{format}{colon}{fields}; {measure}; a packet every {interval:.1} ms")
    }

    /// A receiver's log has no row for a lost packet. Without sequence numbers, all that shows of
    /// it is a gap where a regular stream should have had a row.
    pub(super) fn warn_of_gaps(&mut self) {
        let interval = self.facts.interval_ms * 1e3;
        let gaps = self.rows.windows(2).map(|pair| pair[1].time - pair[0].time);
        let (mut regular, mut holes, mut missing) = (0, 0, 0.0);
        for slots in gaps.map(|gap| gap as f64 / interval) {
            regular += usize::from((slots - 1.0).abs() < 0.25);
            if slots > 1.75 {
                (holes, missing) = (holes + 1, missing + slots.round() - 1.0);
            }
        }
        let (rows, is_whole) = (self.rows.len(), self.facts.lost == 0);
        let is_regular = regular >= 20 && regular + holes >= rows * 9 / 10;
        if is_whole && is_regular && missing >= (rows as f64 / 1e3).max(2.0) {
            self.warnings.push(format!(
                "the rows are regular but for gaps with room for {missing:.0} more, which may be \
                 lost packets and are not counted as such; add a sequence column, name it with \
                 --sequence-column, or add a row with an empty delay for each loss"
            ));
        }
    }

    /// For each share from 0 to 1, the smallest delay in milliseconds that at least that share
    /// of the delivered packets do not exceed. `None` if none was delivered.
    pub fn percentiles<const N: usize>(&self, shares: [f64; N]) -> Option<[f64; N]> {
        let mut delays = Vec::with_capacity(self.rows.len());
        delays.extend(delivered(&self.rows));
        let last = delays.len().checked_sub(1)?;
        Some(shares.map(|share| {
            let rank = ((share * delays.len() as f64).ceil() as usize).saturating_sub(1);
            f64::from(*delays.select_nth_unstable(rank.min(last)).1) / 1e3
        }))
    }

    /// The one-way trace. A round trip becomes `rtt − min(rtt)/2`.
    ///
    /// # Errors
    /// If every packet was lost.
    pub fn into_trace(mut self) -> Result<Trace, TraceError> {
        if self.facts.measure == Measure::RoundTrip {
            let min = delivered(&self.rows).min().unwrap_or(0);
            let delivered = self.rows.iter_mut().filter(|row| row.delay != Row::LOST);
            delivered.for_each(|row| row.delay -= min / 2);
        }
        Trace::from_packed(self.rows)
    }
}

/// The delays of the packets that arrived, in microseconds.
fn delivered(rows: &[Row]) -> impl Iterator<Item = i32> {
    let delays = rows.iter().map(|row| row.delay);
    delays.filter(|&delay| delay != Row::LOST)
}

/// Collects a capture's rows as an importer finds them.
#[derive(Debug, Default)]
pub(crate) struct Builder {
    pub(crate) rows: Vec<Row>,
    pub(crate) duplicates: u64,
    /// Kept apart from the rows, which round to a microsecond.
    extremes: Option<(f64, f64)>,
    warnings: Vec<String>,
}

impl Builder {
    pub(crate) fn push(&mut self, time_ms: f64, delay_ms: Option<f64>) -> Result<(), TraceError> {
        let row = self.row(time_ms, delay_ms)?;
        row.push_onto(&mut self.rows)
    }

    /// A row that counts toward the extremes, for the caller to place.
    pub(crate) fn row(&mut self, time_ms: f64, delay_ms: Option<f64>) -> Result<Row, TraceError> {
        if time_ms.abs() > MAX_TIME_MS || time_ms.is_nan() {
            return Err(TraceError::TooLong(time_ms.abs() / 86_400e3));
        }
        if let Some(delay) = delay_ms {
            if !(0.0..=crate::trace::MAX_DELAY.ms()).contains(&delay) {
                return Err(TraceError::Delay(delay));
            }
            let (min, max) = self.extremes.unwrap_or((delay, delay));
            self.extremes = Some((min.min(delay), max.max(delay)));
        }
        Row::new(Micros::from_ms(time_ms), delay_ms.map(Micros::from_ms))
    }

    pub(crate) fn warn(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        if self.warnings.len() < 20 && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Many loggers write 0 for a timeout. Where every other round trip is well above 0, it is one.
    fn read_zeros_as_lost(&mut self) {
        let next = delivered(&self.rows).filter(|&delay| delay > 0).min();
        let next_ms = next.map(|next| f64::from(next) / 1e3);
        if let (Some((min @ 0.0, _)), Some(next_ms @ 3.0..)) = (&mut self.extremes, next_ms) {
            *min = next_ms;
            let zeros = self.rows.iter_mut().filter(|row| row.delay == 0);
            zeros.for_each(|row| row.delay = Row::LOST);
            self.warn("a round trip of 0 is read as a lost packet, since no other comes near it");
        }
    }

    /// A table's header can name the wrong unit, and a thousandfold error still replays.
    fn check_delay_unit(&mut self) {
        let Some((min_ms, max_ms)) = self.extremes.filter(|_| self.rows.len() >= 100) else {
            return;
        };
        let min = delivered(&self.rows).min().unwrap_or(0);
        let far_above = delivered(&self.rows).filter(|delay| delay - min > 1_000_000);
        if far_above.count() > self.rows.len() / 2 {
            self.warn(
                "most delays are over a second above the least; if they are microseconds, pass \
                 --delay-unit us",
            );
        } else if (0.0..0.5).contains(&min_ms) && min_ms < max_ms && max_ms < 3.0 {
            self.warn("every delay is under 3 ms; if they are seconds, pass --delay-unit s");
        }
    }

    /// Shortens each break to one interval, or a second at most. Otherwise one row would stand for
    /// days, which would decide the score and take long to replay.
    fn cut_breaks(&mut self, interval_ms: f64) {
        let kept = Micros::from_ms(interval_ms.min(1e3)).get();
        let (mut cut, mut previous) = (0, 0);
        for row in &mut self.rows {
            let gap = row.time - std::mem::replace(&mut previous, row.time);
            if gap as f64 > BREAK_MS * 1e3 {
                cut += gap - kept;
            }
            row.time -= cut;
        }
        self.warn(format!(
            "there are no rows for {:.0} s, in gaps of over a minute; those are cut out",
            cut as f64 / 1e6
        ));
    }

    pub(crate) fn finish(mut self, format: Format, measure: Measure) -> Result<Capture, ReadError> {
        if matches!(format, Format::Table | Format::Parquet) {
            if measure == Measure::RoundTrip {
                self.read_zeros_as_lost();
            }
            self.check_delay_unit();
        }
        Row::sort_from_zero(&mut self.rows)?;
        let interval_ms = Row::interval(&self.rows).ms();
        let gaps = self.rows.windows(2).map(|pair| pair[1].time - pair[0].time);
        let longest_gap_ms = gaps.max().unwrap_or(0) as f64 / 1e3;
        if interval_ms > COARSE_MS && format == Format::SlackLog {
            self.warn("inputs are over 64 ms apart, so a replay misses the jitter between them");
        } else if interval_ms > COARSE_MS {
            self.warn(format!(
                "a sample every {interval_ms:.0} ms is too coarse for a 16 ms throttle: jitter \
                 between samples is missed, so short windows look better than they are. Record \
                 with `ping -D -O -i 0.01 -c 30000 HOST > capture.txt` (Linux or WSL), or \
                 `irtt client -i 10ms -d 5m -o capture HOST` (any system)"
            ));
        }
        let duration_ms = self.rows.last().map_or(0.0, |row| row.time as f64 / 1e3);
        if duration_ms > LONG_MS && longest_gap_ms > BREAK_MS {
            self.cut_breaks(interval_ms);
        } else if longest_gap_ms > (20.0 * interval_ms).max(10e3) {
            self.warn(format!(
                "there are no rows for {:.0} s; the row before that gap stands for all of it",
                longest_gap_ms / 1e3
            ));
        }
        let samples = delivered(&self.rows).count() as u64;
        let (min_ms, max_ms) = self.extremes.unzip();
        let facts = Facts {
            format,
            measure,
            samples,
            lost: self.rows.len() as u64 - samples,
            duplicates: self.duplicates,
            min_ms,
            max_ms,
            duration_ms,
            interval_ms,
            longest_gap_ms,
            drift_ppm: None,
            measured: None,
        };
        Ok(Capture {
            facts,
            link: None,
            read_as: String::new(),
            warnings: self.warnings,
            subject: None,
            rows: self.rows,
        })
    }
}
