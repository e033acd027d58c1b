//! Lag compensation: the world as a shooter saw it, within a bound that the shooter cannot stretch.

use slackline_throttle::ServerTime;

use super::ServerConfig;
use crate::arena::Body;
use crate::snapshot::{History, MAX_SEATS, Seen};

/// Every seat as it stood in the picture that a shot judged at `now` was aimed at.
///
/// The client names the snapshots that it drew from, since it may have lost those between. Where
/// its picture is too old, or none that it can have drawn, the server's own of the nearest allowed
/// time stands in.
pub(super) fn bodies(
    history: &History,
    seen: Seen,
    now: ServerTime,
    config: &ServerConfig,
) -> Option<[Option<Body>; MAX_SEATS]> {
    let time = seen.time.clamp(now - config.max_rewind, now);
    let oldest = history.around(now - config.max_rewind)?.from;
    let allowed = time == seen.time && seen.from >= oldest;
    let as_drawn = allowed.then(|| history.bodies(seen)).flatten();
    as_drawn.or_else(|| history.bodies(history.around(time)?))
}

/// The body that a shot is tested against, of a target that was drawn as `then` and is `now`.
pub(super) fn posed(then: Body, now: &Body, config: &ServerConfig) -> Body {
    match config.rewind_stance {
        true => then,
        false => Body {
            height: now.height,
            ..then
        },
    }
}
