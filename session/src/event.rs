//! What a server session reports, besides steps and feedback.

use std::collections::VecDeque;

use slackline_rows::{Counters, LastDecision, RecordedPacket, RecordedTick, SignalKind};
use slackline_throttle::{Decision, Micros, Offset, ServerTime};

/// Something to store or log, from [`ServerSession::poll_event`](crate::ServerSession::poll_event).
#[derive(Clone, Debug, PartialEq)]
#[allow(
    clippy::large_enum_variant,
    reason = "a box would allocate on the tick"
)]
pub enum Event {
    /// The player's first command came due, since connecting or since its policies changed.
    Exposed(ServerTime),
    /// A telemetry interval closed.
    Interval(Interval),
    /// The client did what an honest one cannot. Each kind is reported once.
    Flagged(Cheat),
    /// The game uses the session in a way that makes play or figures worse. Reported once.
    Warning(Warning),
    /// While recording: the client's next packet, in the order of sending. A missing packet holds
    /// up the later ones for a second, and is then reported as lost.
    Packet(RecordedPacket),
    /// While recording: one tick's signal and target.
    Tick(RecordedTick),
}

impl Event {
    /// Events that wait to be polled. Past this the oldest is dropped.
    pub(crate) const MAX_WAITING: usize = 16;
}

pub(crate) fn push_event(waiting: &mut VecDeque<Event>, event: Event) {
    if waiting.len() == Event::MAX_WAITING {
        waiting.pop_front();
    }
    waiting.push_back(event);
}

/// A decision as it is stored, with the client's offset at that time.
pub(crate) fn last_decision((decision, offset): (Decision, Offset)) -> LastDecision {
    LastDecision {
        target_us: decision.target.get(),
        offset_us: offset.get(),
        signal_us: decision.signal.get(),
        window_us: decision.window.map(Micros::get),
        need_us: Some(decision.need.get()),
        risk: decision.risk,
        reason: decision.reason.as_str().into(),
    }
}

/// One player over a few seconds, under one set of policies.
#[derive(Clone, Debug, PartialEq)]
pub struct Interval {
    /// When it opened.
    pub start: ServerTime,
    /// When it closed.
    pub end: ServerTime,
    /// Exact counts and sums. Every slot since the exposure is in exactly one interval.
    pub counters: Counters,
    /// What the uplink's delay looked like.
    pub signal_kind: SignalKind,
    /// Whether the client has been flagged on this connection.
    pub flagged: bool,
    /// Whether most recent commands left too long after their deadline to have been paced by it.
    pub is_unpaced: bool,
    /// The connection's min RTT so far, once the client has acked a snapshot.
    pub min_rtt: Option<Micros>,
    /// The throttle's last decision.
    pub decision: Option<LastDecision>,
}

/// What an honest client cannot do. Neither gains time: a slot runs once, when it is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cheat {
    /// Its clock runs more than 2% fast.
    FastClock,
    /// Its command numbers do not match the clock and offset that it reports.
    FalseOffset,
}

/// A mistake in the game's own loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// Arrival times are those of the ticks that read the packets.
    #[error(
        "packets are stamped when a tick reads them, not when they arrive, which adds lag and \
         hides it from the rows; read the socket between ticks, or use its own timestamps"
    )]
    StampedOnTick,
    /// Steps were dropped because nobody took them.
    #[error("a player's steps are lost; call poll_step after every tick until it returns None")]
    StepsNotPolled,
    /// The client has been sent nothing for two seconds.
    #[error("a client gets no feedback; call poll_transmit after every tick until it returns None")]
    FeedbackNotPolled,
    /// A steered client's inputs did not move as its [`Response`](crate::Response) says.
    #[error(
        "a client does not respond to hints as its model says, so the game's own hint steers it for \
         a while; if many do this, check that the hint is sent, and the model's keys"
    )]
    SteppedBack,
    /// An observed client's tick numbers advance at another rate than the quantum.
    #[error(
        "the game's ticks are not as long as the quantum; set the quantum to the tick's length, and \
         give times in microseconds"
    )]
    WrongQuantum,
}
