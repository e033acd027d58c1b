//! What a client draws.

use slackline_throttle::{CommandNumber, Micros, ServerTime};

use crate::arena::Body;
use crate::mode::Mode;
use crate::snapshot::MAX_SEATS;
use crate::vehicles::Weather;

/// What a client draws on one frame.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    /// The player's own seat in the match.
    pub seat: usize,
    /// The player, predicted up to the newest command. `None` before the first snapshot.
    pub own: Option<Body>,
    /// Millimetres by which the server corrected the prediction since the frame before.
    pub correction: f64,
    /// The other players by seat, as of `time`.
    pub others: [Option<Body>; MAX_SEATS],
    /// The server time at which the others are drawn.
    pub time: Option<ServerTime>,
    /// How far the newest snapshot is ahead of `time`; below zero the others are extrapolated.
    pub buffered: Micros,
    /// What is being played.
    pub mode: Mode,
    /// As of the newest snapshot.
    pub weather: Weather,
    /// The player as the server last said, with nothing predicted.
    pub confirmed: Option<Body>,
    /// The newest command made.
    pub command: Option<CommandNumber>,
}
