//! Policies that do not follow the link.

use super::interface::{Choice, Kind, Observation, Policy};
use super::keys::MARGIN;
use crate::{Micros, Reason};

pub(super) const NONE: Kind = Kind {
    name: "none",
    about: "no throttle: the offset stays where it started",
    keys: &[],
    build: |_, _| Box::new(Unthrottled(None)),
};

/// Not in the table of policies, since a client with our own clock has no such controller.
pub(super) const GAME: Kind = Kind {
    name: "game",
    about: "the game's own controller",
    ..NONE
};

pub(super) const CONSTANT: Kind = Kind {
    name: "constant",
    about: "a constant offset above the min delay seen since connecting",
    keys: &[MARGIN.with_default("48")],
    build: |params, _| {
        let margin = params.duration("margin");
        Box::new(Constant { margin, min: None })
    },
};

/// Holds the first offset reported. Echoing the latest would keep a slewing clock swinging.
struct Unthrottled(Option<Micros>);

impl Policy for Unthrottled {
    fn tick(&mut self, seen: &Observation) -> Choice {
        let first = *self.0.get_or_insert(seen.offset);
        Choice::new(first, Micros::ZERO, Reason::Unthrottled)
    }

    fn reset(&mut self) {
        self.0 = None;
    }
}

struct Constant {
    margin: Micros,
    min: Option<Micros>,
}

impl Policy for Constant {
    fn tick(&mut self, seen: &Observation) -> Choice {
        let min = self.min.unwrap_or(seen.min_delay).min(seen.min_delay);
        self.min = Some(min);
        Choice::new(min, self.margin, Reason::LeastDelay)
    }

    fn reset(&mut self) {
        self.min = None;
    }
}
