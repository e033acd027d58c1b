//! A match at one tick, and how to draw it between ticks. The client's view and the server's
//! rewind both come from [`History::bodies`], so they cannot differ.

use std::collections::VecDeque;

use slackline_throttle::{Micros, ServerTime};

use crate::arena::{Body, FIELDS};
use crate::mode::Mode;

/// The most players in one match. A full snapshot of that many fits one packet.
pub const MAX_SEATS: usize = 16;

/// A client keeps at least this many snapshots, so a baseline must be among the newest so many.
pub(crate) const BASELINES: usize = 64;

/// How far past its last snapshot a body is carried on before it stops.
const MAX_EXTRAPOLATION: Micros = Micros::millis(250);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Snapshot {
    pub tick: i64,
    /// What others see of each seat: committed, then extrapolated up to this tick.
    pub bodies: [Option<Body>; MAX_SEATS],
    /// What belongs to no player; its meaning depends on the game mode.
    pub scene: [i32; FIELDS],
}

/// Which moment of the world a client drew: a time, and the ticks of the two snapshots that it
/// came from. They are the same tick when the client was extrapolating.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Viewpoint {
    pub time: ServerTime,
    pub from: i64,
    pub to: i64,
}

/// The newest snapshots, in order.
#[derive(Debug)]
pub(crate) struct History {
    snapshots: VecDeque<Snapshot>,
    capacity: usize,
    tick: Micros,
    mode: Mode,
}

impl History {
    /// Room for at least `span` of snapshots that come every `interval`.
    pub fn new(mode: Mode, tick: Micros, interval: Micros, span: Micros) -> Self {
        let capacity = BASELINES.max((span.get() / interval.get()) as usize + 4);
        Self {
            snapshots: VecDeque::with_capacity(capacity),
            capacity,
            tick,
            mode,
        }
    }

    pub fn time(&self, tick: i64) -> ServerTime {
        ServerTime::ZERO + self.tick * tick
    }

    pub fn newest(&self) -> Option<&Snapshot> {
        self.snapshots.back()
    }

    fn position(&self, tick: i64) -> Result<usize, usize> {
        self.snapshots
            .binary_search_by_key(&tick, |snapshot| snapshot.tick)
    }

    pub fn get(&self, tick: i64) -> Option<&Snapshot> {
        self.snapshots.get(self.position(tick).ok()?)
    }

    /// The snapshot of `tick`, if a client that once had it is sure to have it still.
    pub fn baseline(&self, tick: i64) -> Option<&Snapshot> {
        let index = self.position(tick).ok()?;
        self.snapshots
            .get(index)
            .filter(|_| self.snapshots.len() - index <= BASELINES)
    }

    /// Keeps a snapshot, unless it is already there or older than all that there is room for.
    pub fn insert(&mut self, snapshot: Snapshot) {
        let Err(mut index) = self.position(snapshot.tick) else {
            return;
        };
        if self.snapshots.len() == self.capacity {
            let Some(earlier) = index.checked_sub(1) else {
                return;
            };
            index = earlier;
            self.snapshots.pop_front();
        }
        self.snapshots.insert(index, snapshot);
    }

    /// The viewpoint at `time`, between the snapshots on either side of it.
    pub fn around(&self, time: ServerTime) -> Option<Viewpoint> {
        let after = self
            .snapshots
            .partition_point(|snapshot| self.time(snapshot.tick) <= time);
        let from = self.snapshots.get(after.saturating_sub(1))?.tick;
        Some(Viewpoint {
            time,
            from,
            to: self.snapshots.get(after).map_or(from, |to| to.tick),
        })
    }

    /// Every seat as it stands at a viewpoint; `None` if one of its snapshots is not here.
    pub fn bodies(&self, viewpoint: Viewpoint) -> Option<[Option<Body>; MAX_SEATS]> {
        let (from, to) = (self.get(viewpoint.from)?, self.get(viewpoint.to)?);
        let elapsed = (viewpoint.time - self.time(from.tick)).max(Micros::ZERO);
        let span = self.time(to.tick) - self.time(from.tick);
        Some(std::array::from_fn(|seat| {
            let mut body = from.bodies[seat]?;
            match to.bodies[seat] {
                Some(next) if span > Micros::ZERO && next.life == body.life => {
                    blend(&mut body, &next, elapsed.min(span), span);
                }
                _ => self.mode.coast(&mut body, elapsed.min(MAX_EXTRAPOLATION)),
            }
            Some(body)
        }))
    }
}

/// Moves what is continuous toward `next`; the rest changes when `next` is reached.
fn blend(body: &mut Body, next: &Body, elapsed: Micros, span: Micros) {
    let part =
        |gap: i32| (i128::from(gap) * i128::from(elapsed.get()) / i128::from(span.get())) as i32;
    body.x += part(next.x - body.x);
    body.y += part(next.y - body.y);
    body.vx += part(next.vx - body.vx);
    body.vy += part(next.vy - body.vy);
    body.height += part(next.height - body.height);
    // The short way round.
    let turn = next.yaw.wrapping_sub(body.yaw) as i16;
    body.yaw = body.yaw.wrapping_add_signed(part(turn.into()) as i16);
    body.pitch =
        (i32::from(body.pitch) + part(i32::from(next.pitch) - i32::from(body.pitch))) as i16;
}

#[cfg(test)]
mod tests {
    use super::*;

    fn history(bodies: &[(i64, Body)]) -> History {
        let mut history = History::new(
            Mode::Arena,
            Micros::millis(10),
            Micros::millis(10),
            Micros::ZERO,
        );
        for &(tick, body) in bodies {
            let mut snapshot = Snapshot {
                tick,
                ..Snapshot::default()
            };
            snapshot.bodies[0] = Some(body);
            history.insert(snapshot);
        }
        history
    }

    fn shown(history: &History, ms: f64) -> Body {
        history
            .bodies(history.around(ServerTime::from_ms(ms)).unwrap())
            .unwrap()[0]
            .unwrap()
    }

    #[test]
    fn bodies_are_blended_then_carried_on_then_held() {
        let first = Body {
            y: -16_000,
            yaw: 65_000,
            ..Body::default()
        };
        let second = Body {
            x: 400,
            vx: 1000,
            yaw: 464,
            ..first
        };
        let history = history(&[(14, second), (10, first)]);
        assert_eq!(
            (shown(&history, 110.0).x, shown(&history, 110.0).yaw),
            (100, 65_250)
        );
        assert_eq!(shown(&history, 240.0).x, 500);
        assert_eq!(shown(&history, 9000.0).x, 650);
    }

    #[test]
    fn a_new_life_is_not_drawn_on_its_way() {
        let first = Body {
            y: -16_000,
            ..Body::default()
        };
        let history = history(&[
            (10, first),
            (
                14,
                Body {
                    x: 9000,
                    life: 1,
                    ..first
                },
            ),
        ]);
        assert_eq!(
            (shown(&history, 139.0).x, shown(&history, 140.0).x),
            (0, 9000)
        );
    }
}
