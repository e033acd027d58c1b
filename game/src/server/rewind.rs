//! Lag compensation: the world as a shooter saw it, within a bound that the shooter cannot stretch.

use slackline_throttle::ServerTime;

use super::config::ServerConfig;
use crate::arena::Body;
use crate::snapshot::{History, MAX_SEATS, Viewpoint};

/// Every seat as the shooter saw it, for a shot that is judged at `now`.
///
/// The client names the snapshots that it drew from, since it may have lost those between. If
/// its viewpoint is too old, or names snapshots that do not exist, the server uses its own
/// snapshots at the nearest allowed time.
pub(super) fn bodies(
    history: &History,
    viewpoint: Viewpoint,
    now: ServerTime,
    config: &ServerConfig,
) -> Option<[Option<Body>; MAX_SEATS]> {
    let time = viewpoint.time.clamp(now - config.max_rewind, now);
    let oldest = history.around(now - config.max_rewind)?.from;
    let allowed = time == viewpoint.time && viewpoint.from >= oldest;
    let as_drawn = allowed.then(|| history.bodies(viewpoint)).flatten();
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
