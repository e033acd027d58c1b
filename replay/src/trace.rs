//! A link's history: when each packet left, and how long it took.

use slackline_throttle::Micros;

/// The most rows that a trace may hold: two days at 10 ms, in 240 MB.
pub const MAX_ROWS: usize = 20_000_000;
/// The longest time that a trace may span.
pub const MAX_LENGTH: Micros = Micros::new(31 * 24 * 3_600 * 1_000_000);
/// The longest delay that a row may hold.
pub const MAX_DELAY: Micros = Micros::new(30 * 60 * 1_000_000);

/// Why rows do not make a trace.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum TraceError {
    /// There were no rows.
    #[error("there are no rows")]
    Empty,
    /// Every packet was lost, so the link has no floor.
    #[error("all {0} packets were lost, so there is no delay to replay")]
    AllLost(usize),
    /// There were more than [`MAX_ROWS`] rows.
    #[error("there are more than {MAX_ROWS} rows, which is the limit; split the capture")]
    TooManyRows,
    /// The rows span more than [`MAX_LENGTH`].
    #[error(
        "the rows span {0:.0} days and the limit is 31; check the time unit, or split the capture"
    )]
    TooLong(f64),
    /// A delay was negative or above [`MAX_DELAY`].
    #[error("a delay of {0} ms is not between 0 and 30 minutes")]
    Delay(f64),
}

/// Packed to 12 bytes, so that a day at 10 ms takes 104 MB.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(C, packed(4))]
pub(crate) struct Row {
    /// Microseconds.
    pub(crate) time: i64,
    /// Microseconds, or [`Row::LOST`].
    pub(crate) delay: i32,
}

impl Row {
    pub(crate) const LOST: i32 = i32::MAX;

    pub(crate) fn new(time: Micros, delay: Option<Micros>) -> Result<Self, TraceError> {
        let delay = match delay {
            None => Self::LOST,
            Some(delay) if (0..=MAX_DELAY.get()).contains(&delay.get()) => delay.get() as i32,
            Some(delay) => return Err(TraceError::Delay(delay.ms())),
        };
        let time = time.get();
        Ok(Self { time, delay })
    }

    pub(crate) fn fate(self) -> Option<Micros> {
        (self.delay != Self::LOST).then(|| Micros::new(self.delay.into()))
    }

    /// Appends within [`MAX_ROWS`]. Grows by a quarter, since doubling would reserve
    /// far more than a long capture needs.
    pub(crate) fn push_onto(self, rows: &mut Vec<Self>) -> Result<(), TraceError> {
        if rows.len() >= MAX_ROWS {
            return Err(TraceError::TooManyRows);
        }
        if rows.len() == rows.capacity() {
            rows.reserve_exact(rows.len() / 4 + 16);
        }
        rows.push(self);
        Ok(())
    }

    /// The median time between rows, from at most 100,000 evenly spread gaps.
    pub(crate) fn interval(rows: &[Self]) -> Micros {
        let gaps = rows.windows(2).map(|pair| pair[1].time - pair[0].time);
        // An odd stride, so that a link with alternating gaps shows both.
        let mut some: Vec<_> = gaps.step_by((rows.len() / 100_000) | 1).collect();
        some.sort_unstable();
        Micros::new(some.get(some.len() / 2).copied().unwrap_or(0))
    }

    /// Sorts in place and moves the first row to time 0. Rows already in order stay as they
    /// are, so that of several with one time the last still decides.
    pub(crate) fn sort_from_zero(rows: &mut [Self]) -> Result<(), TraceError> {
        if !rows.is_sorted_by_key(|row| row.time) {
            rows.sort_unstable_by_key(|row| (row.time, row.delay));
        }
        let (Some(first), Some(last)) = (rows.first(), rows.last()) else {
            return Err(TraceError::Empty);
        };
        let origin = first.time;
        let length = last.time.saturating_sub(origin);
        if length > MAX_LENGTH.get() {
            return Err(TraceError::TooLong(length as f64 / 86_400e6));
        }
        rows.iter_mut().for_each(|row| row.time -= origin);
        Ok(())
    }
}

/// One-way delays and losses by send time.
///
/// Rows are in order of time, the first is at 0, and at least one packet arrived.
///
/// ```
/// use slackline_replay::Trace;
/// use slackline_throttle::Micros;
///
/// let ms = Micros::from_ms;
/// let trace = Trace::from_rows([(ms(0.0), Some(ms(20.0))), (ms(10.0), None)])?;
/// assert_eq!(trace.fate_at(ms(9.0)), Some(ms(20.0)));
/// assert_eq!(trace.fate_at(ms(10.0)), None);
/// # Ok::<(), slackline_replay::trace::TraceError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trace {
    rows: Vec<Row>,
    floor: Micros,
}

impl Trace {
    /// Makes a trace of `(send time, delay)` rows in any order, from any origin of time.
    /// A delay of `None` is a lost packet.
    ///
    /// # Errors
    /// If no packet arrived, or the rows are past one of this module's limits.
    pub fn from_rows(
        rows: impl IntoIterator<Item = (Micros, Option<Micros>)>,
    ) -> Result<Self, TraceError> {
        let mut packed = Vec::new();
        for (time, delay) in rows {
            Row::new(time, delay)?.push_onto(&mut packed)?;
        }
        Self::from_packed(packed)
    }

    pub(crate) fn from_packed(mut rows: Vec<Row>) -> Result<Self, TraceError> {
        Row::sort_from_zero(&mut rows)?;
        rows.shrink_to_fit();
        let floor = rows.iter().filter_map(|row| row.fate()).min();
        let floor = floor.ok_or(TraceError::AllLost(rows.len()))?;
        Ok(Self { rows, floor })
    }

    /// The number of rows, lost packets included. Never 0.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The send time and delay of a row.
    ///
    /// # Panics
    /// If `index` is not below [`len`](Self::len).
    pub fn row(&self, index: usize) -> (Micros, Option<Micros>) {
        let row = self.rows[index];
        (Micros::new(row.time), row.fate())
    }

    /// Every row, in order of time.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = (Micros, Option<Micros>)> + Clone + '_ {
        (0..self.len()).map(|index| self.row(index))
    }

    /// The last row's time.
    pub fn end(&self) -> Micros {
        self.row(self.len() - 1).0
    }

    /// The median time between rows.
    pub fn interval(&self) -> Micros {
        Row::interval(&self.rows)
    }

    /// The smallest delay.
    pub fn floor(&self) -> Micros {
        self.floor
    }

    /// The delay of a packet sent at `time`: that of the last row at or before it (the first
    /// row, before the start). `None` is a loss.
    pub fn fate_at(&self, time: Micros) -> Option<Micros> {
        let after = self.rows.partition_point(|row| { row.time } <= time.get());
        self.rows[after.saturating_sub(1)].fate()
    }

    /// As [`fate_at`](Self::fate_at), with the trace repeating for ever.
    pub fn fate_looped(&self, time: Micros) -> Option<Micros> {
        // The last row lasts for one mean interval before the first comes round again.
        let end = self.end().get();
        let period = end + (end / (self.len() as i64 - 1).max(1)).max(1);
        self.fate_at(Micros::new(time.get().rem_euclid(period)))
    }

    /// The rows from `from` to `to`, both included, as a trace of their own.
    ///
    /// # Errors
    /// If no packet arrived in that time.
    pub fn cut(&self, from: Micros, to: Micros) -> Result<Self, TraceError> {
        let kept = |row: &&Row| (from.get()..=to.get()).contains(&{ row.time });
        Self::from_packed(self.rows.iter().filter(kept).copied().collect())
    }

    /// Writes the trace as CSV with the header `time_ms,delay_ms`.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn write_csv(&self, mut out: impl std::io::Write) -> std::io::Result<()> {
        writeln!(out, "time_ms,delay_ms")?;
        self.rows().try_for_each(|(time, delay)| match delay {
            Some(delay) => writeln!(out, "{:.3},{:.3}", time.ms(), delay.ms()),
            None => writeln!(out, "{:.3},", time.ms()),
        })
    }
}
