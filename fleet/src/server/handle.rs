//! The tick's side of one player: wait-free rings to the reporter thread, and back.

use std::sync::Arc;

use rtrb::{Consumer, Producer, RingBuffer};
use slackline_rows::{RecordedPacket, RecordedTick, Subject};
use slackline_session::{
    Cheat, Command, Event, Interval, Policies, PreparedPolicies, Rejected, ServerSession,
    ServerTime, Warning,
};

use crate::{Calendar, Sampling, calendar_at};

/// How many of a player's rows and other notes can wait for the reporter thread.
const MAX_NOTES: usize = 32;
/// How many packets and ticks of a sampled player can: two seconds of the fastest.
const MAX_SAMPLES: usize = 4096;
/// Places that only a change of arm, an exposure or the last row may take, so that none is lost.
const RESERVED: usize = 4;

/// What a [`PlayerHandle`] needs of a session. The methods are those of [`ServerSession`].
pub trait Session {
    /// See [`ServerSession::swap_policies`].
    fn swap_policies(&mut self, now: ServerTime, prepared: &mut PreparedPolicies);
    /// See [`ServerSession::poll_event`].
    fn poll_event(&mut self) -> Option<Event>;
    /// See [`ServerSession::close`].
    fn close(&mut self, now: ServerTime);
}

impl<C: Command> Session for ServerSession<C> {
    fn swap_policies(&mut self, now: ServerTime, prepared: &mut PreparedPolicies) {
        self.swap_policies(now, prepared);
    }

    fn poll_event(&mut self) -> Option<Event> {
        self.poll_event()
    }

    fn close(&mut self, now: ServerTime) {
        self.close(now);
    }
}

/// From a player's tick to the reporter thread. A calendar dates the game's clock as it stood then.
pub(super) enum Note {
    Exposed(ServerTime, Calendar),
    /// The next of [`Rings::intervals`] has closed. Those are kept apart because they are large.
    Interval(Calendar),
    Packet(RecordedPacket),
    Tick(RecordedTick),
    Warning(Warning),
    /// Many packets were rejected for what is probably the game's own mistake.
    Misuse(Rejected),
    /// The tick has applied this change. It now holds the old policies and labels, to be freed.
    Changed(Box<Change>),
}

/// A new assignment, with all the memory that the tick needs for it.
pub(super) struct Change {
    pub prepared: PreparedPolicies,
    pub subject: Arc<Subject>,
}

/// The reporter thread's ends of a player's rings.
pub(super) struct Rings {
    pub notes: Consumer<Note>,
    pub intervals: Consumer<Interval>,
    pub changes: Producer<Box<Change>>,
}

/// Joins one session to a [`Server`](crate::Server). No method allocates, frees or waits.
///
/// Call [`reassign`](Self::reassign) before the session's ticks, [`forward`](Self::forward) after
/// each, and [`close`](Self::close) when the player leaves.
pub struct PlayerHandle {
    subject: Arc<Subject>,
    cheats: Vec<Cheat>,
    /// A row that has found no room yet. Later ones are added to it, so that no count is lost.
    unsent: Option<Interval>,
    notes: Producer<Note>,
    intervals: Producer<Interval>,
    changes: Consumer<Box<Change>>,
}

/// A player who has just been assigned: what to make their session with, and its handle.
pub struct Joined {
    /// The policies that the session starts with.
    pub policies: Policies,
    /// Whether to turn the session's recording on.
    pub needs_packets: bool,
    /// Takes the session's events.
    pub handle: PlayerHandle,
}

impl PlayerHandle {
    pub(super) fn new(subject: Arc<Subject>, sampling: Sampling) -> (Self, Rings) {
        let samples = usize::from(sampling.needs_packets()) * MAX_SAMPLES;
        let (notes, read_notes) = RingBuffer::new(MAX_NOTES + samples);
        let (intervals, read_intervals) = RingBuffer::new(MAX_NOTES);
        let (send_changes, changes) = RingBuffer::new(1);
        let handle = Self {
            subject,
            cheats: Vec::with_capacity(2),
            unsent: None,
            notes,
            intervals,
            changes,
        };
        let rings = Rings {
            notes: read_notes,
            intervals: read_intervals,
            changes: send_changes,
        };
        (handle, rings)
    }

    /// The player's policy, arms and other labels.
    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    /// What the client has been caught at on this connection.
    pub fn cheats(&self) -> &[Cheat] {
        &self.cheats
    }

    /// Gives `session` its new arm, if one is ready, and says whether it did.
    pub fn reassign(&mut self, now: ServerTime, session: &mut impl Session) -> bool {
        let Some(Ok(mut change)) = self.has_room().then(|| self.changes.pop()) else {
            return false;
        };
        // This closes the open row, which still gets the old labels.
        session.swap_policies(now, &mut change.prepared);
        self.take_events(now, session);
        self.send_row(now);
        std::mem::swap(&mut self.subject, &mut change.subject);
        let _ = self.notes.push(Note::Changed(change));
        true
    }

    /// Hands the session's events to the reporter thread.
    pub fn forward(&mut self, now: ServerTime, session: &mut impl Session) {
        self.take_events(now, session);
        if self.has_room() {
            self.send_row(now);
        }
    }

    /// Closes the session, and hands over its last row.
    pub fn close(&mut self, now: ServerTime, session: &mut impl Session) {
        session.close(now);
        self.take_events(now, session);
        self.send_row(now);
    }

    /// Logs that the player's packets keep being refused.
    pub fn warn_of(&mut self, why: Rejected) {
        if self.has_room() {
            let _ = self.notes.push(Note::Misuse(why));
        }
    }

    fn has_room(&self) -> bool {
        self.notes.slots().min(self.intervals.slots()) > RESERVED
    }

    fn take_events(&mut self, now: ServerTime, session: &mut impl Session) {
        while let Some(event) = session.poll_event() {
            let (note, must_stay_free) = match event {
                Event::Exposed(at) => (Note::Exposed(at, calendar_at(now)), 0),
                Event::Warning(warning) => (Note::Warning(warning), RESERVED),
                Event::Packet(packet) => (Note::Packet(packet), MAX_NOTES),
                Event::Tick(tick) => (Note::Tick(tick), MAX_NOTES),
                Event::Flagged(cheat) => {
                    if !self.cheats.contains(&cheat) {
                        self.cheats.push(cheat);
                    }
                    continue;
                }
                Event::Interval(mut interval) => {
                    if let Some(earlier) = self.unsent.take() {
                        interval.start = earlier.start;
                        interval.counters.merge(&earlier.counters);
                    }
                    self.unsent = Some(interval);
                    continue;
                }
            };
            if self.notes.slots() > must_stay_free {
                let _ = self.notes.push(note);
            }
        }
    }

    fn send_row(&mut self, now: ServerTime) {
        if let Some(interval) = self.unsent.take() {
            let _ = self.intervals.push(interval);
            let _ = self.notes.push(Note::Interval(calendar_at(now)));
        }
    }
}
