//! The min of a link's recent delays.

use crate::{Micros, Offset};

/// The min delay of the last 5 to 10 s, which follows clock drift and changes of route.
///
/// A delay is a packet's arrival minus its send time, so it includes the gap between two clocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct MinDelay {
    /// When the current span began, and the min in it and in the span before it.
    spans: Option<(Micros, [Offset; 2])>,
}

impl MinDelay {
    /// The min is taken over the last one to two spans of this length that had packets in them.
    pub const SPAN: Micros = Micros::millis(5000);

    /// Takes the delay of a packet that arrived at `now`, and gives the min.
    #[inline]
    pub fn update(&mut self, now: Micros, delay: Offset) -> Offset {
        let (start, min) = self.spans.get_or_insert((now, [delay; 2]));
        if now - *start >= Self::SPAN {
            (*start, *min) = (now, [delay, min[0]]);
        }
        min[0] = min[0].min(delay);
        min[0].min(min[1])
    }
}
