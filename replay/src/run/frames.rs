//! When the client renders.

use std::sync::Arc;

use slackline_throttle::{Micros, OutOfRange};

use super::RunError;
use crate::Trace;

/// The times of the client's frames. The first is always at 0.
#[derive(Clone, Debug, PartialEq)]
pub enum Frames {
    /// So many a second, from 1 to 5,000.
    Steady(f64),
    /// These lengths, over and over; on average at least 0.2 ms.
    Lengths(Arc<[Micros]>),
    /// One at each row of the trace, as in a recording, where a row is a packet.
    Rows,
}

impl Frames {
    pub(super) fn check(&self) -> Result<(), RunError> {
        match self {
            Self::Steady(rate) => Ok(OutOfRange::check("frame rate", *rate, 1.0..=5000.0)?),
            Self::Lengths(lengths) => {
                let total = lengths.iter().fold(Micros::ZERO, |sum, &one| sum + one);
                let positive = lengths.iter().min() > Some(&Micros::ZERO);
                let is_long_enough = total >= Micros::new(200) * lengths.len() as i64;
                (positive && is_long_enough)
                    .then_some(())
                    .ok_or(RunError::FramesTooShort)
            }
            Self::Rows => Ok(()),
        }
    }

    /// Every frame up to the trace's end.
    pub(super) fn times<'a>(&'a self, trace: &'a Trace) -> impl Iterator<Item = Micros> + 'a {
        let mut elapsed = Micros::ZERO;
        let time = move |index: usize| match self {
            Self::Steady(rate) => Some(Micros::from_ms(index as f64 * 1e3 / rate)),
            Self::Lengths(lengths) => {
                let start = elapsed;
                elapsed += lengths[index % lengths.len()];
                Some(start)
            }
            Self::Rows => (index < trace.len()).then(|| trace.row(index).0),
        };
        let end = trace.end();
        (0..).map_while(time).take_while(move |&time| time <= end)
    }
}
