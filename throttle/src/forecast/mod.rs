//! The `forecast` policy.

use std::sync::Arc;

use crate::policy::{Choice, Key, Kind, Policy, Range, Seen, Smoother};
use crate::{Micros, PolicyError, Reason};

pub(crate) const FORECAST: Kind = Kind {
    name: "forecast",
    about: "predicts the need and picks the offset of least expected cost",
    keys: &[
        Key::new(
            "price",
            Range::Number(10.0, 100_000.0),
            "500",
            "milliseconds of buffering that a starved command is worth",
        ),
        Key::new(
            "model",
            Range::Path,
            "",
            "a file from `slackline train`, in place of the shipped model",
        ),
    ],
    build: |spec, _| {
        Box::new(Plain(
            Smoother::new(0.125),
            spec.number("price"),
            spec.model(),
        ))
    },
};

#[derive(Debug)]
pub(crate) struct Model;

impl Model {
    pub(crate) fn from_bytes(_: &[u8]) -> Result<Self, PolicyError> {
        Err(PolicyError("this is not a forecast model".to_owned()))
    }

    pub(crate) fn shipped() -> Option<Arc<Self>> {
        None
    }
}

struct Plain(Smoother, f64, #[allow(dead_code)] Option<Arc<Model>>);

impl Policy for Plain {
    fn packet(&mut self, arrival: &crate::policy::Arrival) {
        let _ = (arrival.at, arrival.need);
    }

    fn tick(&mut self, seen: &Seen) -> Choice {
        let _ = seen.now;
        self.0.push(seen.need);
        let margin = self.0.deviations((self.1 / 70.0).ln().max(1.0)) + Micros::millis(8);
        Choice::new(self.0.mean().unwrap_or(seen.need), margin, Reason::Fallback)
    }

    fn reset(&mut self) {
        self.0.clear();
    }
}
