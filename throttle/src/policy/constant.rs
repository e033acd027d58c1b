//! Policies that do not follow the link.

use super::{Choice, Key, Kind, Policy, Seen};
use crate::{Micros, Reason};

pub(super) const NONE: Kind = Kind {
    name: "none",
    about: "no throttle: the offset stays where it started",
    keys: &[],
    build: |_, _| Box::new(Unthrottled(None)),
};

pub(super) const CONSTANT: Kind = Kind {
    name: "constant",
    about: "a constant offset above the least delay seen since connecting",
    keys: &[Key::margin("48")],
    build: |spec, _| {
        Box::new(Constant {
            margin: spec.duration("margin"),
            least: None,
        })
    },
};

/// Holds the first offset reported. Echoing the latest would keep a slewing clock swinging.
struct Unthrottled(Option<Micros>);

impl Policy for Unthrottled {
    fn tick(&mut self, seen: &Seen) -> Choice {
        Choice::new(
            *self.0.get_or_insert(seen.offset),
            Micros::ZERO,
            Reason::Unthrottled,
        )
    }

    fn reset(&mut self) {
        self.0 = None;
    }
}

struct Constant {
    margin: Micros,
    least: Option<Micros>,
}

impl Policy for Constant {
    fn tick(&mut self, seen: &Seen) -> Choice {
        let least = self.least.map_or(seen.base, |least| least.min(seen.base));
        self.least = Some(least);
        Choice::new(least, self.margin, Reason::LeastDelay)
    }

    fn reset(&mut self) {
        self.least = None;
    }
}
