//! Notices a clock that counts milliseconds or nanoseconds where microseconds are expected.

/// The clocks are compared once the faster has advanced this many microseconds.
const SPAN: i64 = 1_000_000;
/// One span proves nothing, since a clock may jump or a machine sleep.
const SPANS_TO_PROVE: u8 = 3;

/// Compares two clocks that should run at the same rate.
#[derive(Clone, Debug, Default)]
pub struct UnitCheck {
    span_start: Option<[i64; 2]>,
    mismatched_spans: u8,
}

impl UnitCheck {
    /// Takes a reading of each clock, and says whether one has been running about 1,000 times as
    /// fast as the other for three seconds.
    pub fn differ(&mut self, readings: [i64; 2]) -> bool {
        let start = *self.span_start.get_or_insert(readings);
        let [a, b] = [0, 1].map(|clock| readings[clock].saturating_sub(start[clock]));
        let (slow, fast) = (a.min(b), a.max(b));
        if fast >= SPAN || slow <= -SPAN {
            let mismatched = slow > 0 && (500..=2000).contains(&(fast / slow));
            self.mismatched_spans = if mismatched {
                self.mismatched_spans.saturating_add(1)
            } else {
                0
            };
            self.span_start = Some(readings);
        }
        self.mismatched_spans >= SPANS_TO_PROVE
    }
}
