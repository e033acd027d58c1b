//! Watching a run as it goes.

use slackline_session::Event;
use slackline_throttle::{Decision, Fate, Micros, Offset};

/// Takes a run's events in order of time, unscored ones included. Times count from the trace's
/// first row.
pub trait Observer {
    /// The client moved its offset and sent a packet: once a frame, or under deadline pacing once
    /// a deadline. `delay` is `None` if the link lost it.
    fn packet(&mut self, _time: Micros, _offset: Offset, _delay: Option<Micros>) {}

    /// The server decided a target. Hindsight makes no decisions.
    fn tick(&mut self, _time: Micros, _decision: &Decision) {}

    /// A command came due.
    fn command(&mut self, _due: Micros, _fate: Fate) {}

    /// The server's session reported something, as it would live. Hindsight has no session.
    fn event(&mut self, _event: Event) {}
}

impl Observer for () {}
