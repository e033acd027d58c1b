//! Notices a clock that counts milliseconds or nanoseconds where microseconds are expected.

/// The clocks are compared once the faster has advanced this many microseconds.
const SPAN: i64 = 1_000_000;
/// One span proves nothing, since a clock may jump or a machine sleep.
const SPANS_TO_PROVE: u8 = 3;
/// The min ratio between the clocks since their first readings. A backlog of packets that is read
/// at once also makes the sender's clock seem fast, but only until it has made up for the wait.
const MIN_OVERALL_RATIO: i64 = 100;

/// Compares two clocks that should run at the same rate.
#[derive(Clone, Debug, Default)]
pub struct UnitCheck {
    first: Option<[i64; 2]>,
    span_start: Option<[i64; 2]>,
    mismatched_spans: u8,
}

impl UnitCheck {
    /// Takes a reading of each clock, and says whether one has been running about 1,000 times as
    /// fast as the other for three seconds, and far faster since the first readings too.
    pub fn differ(&mut self, readings: [i64; 2]) -> bool {
        let first = *self.first.get_or_insert(readings);
        let (slow, fast) = elapsed(*self.span_start.get_or_insert(readings), readings);
        if fast >= SPAN || slow <= -SPAN {
            let mismatched = slow > 0 && (500..=2000).contains(&(fast / slow));
            self.mismatched_spans = if mismatched {
                self.mismatched_spans.saturating_add(1)
            } else {
                0
            };
            self.span_start = Some(readings);
        }
        let (slow, fast) = elapsed(first, readings);
        self.mismatched_spans >= SPANS_TO_PROVE && slow > 0 && fast / slow >= MIN_OVERALL_RATIO
    }
}

/// How far the slower clock and the faster one advanced between two pairs of readings.
fn elapsed(from: [i64; 2], to: [i64; 2]) -> (i64, i64) {
    let [a, b] = [0, 1].map(|clock| to[clock].saturating_sub(from[clock]));
    (a.min(b), a.max(b))
}
