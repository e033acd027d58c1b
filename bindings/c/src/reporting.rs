//! The reporter thread does whatever allocates for the tick: it makes rows, and prepares new arms.

use std::{
    sync::{
        Arc,
        atomic::Ordering,
        mpsc::{Receiver, TryRecvError},
    },
    time::Duration,
};

use rtrb::{Consumer, Producer, RingBuffer};
use slackline_fleet::{Assigner, Calendar, Health, Pipeline, Reporter, TickSample};
use slackline_rows::{Record, Subject};
use slackline_session::{Config, Event, Policies, PreparedPolicies, Rejected, ServerTime};

use crate::{
    assignment::{Identity, Labels},
    shared::Shared,
};

/// The thread polls, since waking it would be a system call on the tick.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How many notes of one player can wait for the thread.
const MAX_NOTES: usize = 32;

/// From a player's tick to the reporter thread.
#[allow(
    clippy::large_enum_variant,
    reason = "a box would allocate on the tick"
)]
pub(crate) enum Note {
    /// An event, and how the game's clock stood to the date just then.
    Event(Event, Calendar),
    /// The tick has applied this change. It now holds the old policies and labels, to be freed.
    Changed(Box<Change>),
    /// Many packets were rejected for what is probably the game's own mistake.
    Misuse(Rejected),
}

/// A new assignment, with all the memory that the tick needs for it.
pub(crate) struct Change {
    pub prepared: PreparedPolicies,
    pub labels: Labels,
    subject: Arc<Subject>,
}

/// The reporter thread's side of one player.
pub(crate) struct PlayerReporter {
    identity: Identity,
    /// The newest that the player has been assigned by, and the policies that it gave.
    assigner: Arc<Assigner>,
    policies: Policies,
    reporter: Reporter,
    /// Whether a change is with the tick. No other is made until it has come back.
    is_changing: bool,
    notes: Consumer<Note>,
    changes: Producer<Box<Change>>,
}

impl PlayerReporter {
    /// Assigns a player who joins at `now`. It also gives the tick's ends of the two rings.
    pub fn new(
        identity: Identity,
        assigner: Arc<Assigner>,
        now: ServerTime,
    ) -> (Self, Producer<Note>, Consumer<Box<Change>>) {
        let (policies, subject) = identity.assign(&assigner);
        let (send_notes, notes) = RingBuffer::new(MAX_NOTES);
        let (changes, receive_changes) = RingBuffer::new(1);
        let player = Self {
            identity,
            assigner,
            policies,
            reporter: Reporter::new(Arc::new(subject), Calendar::at(now)),
            is_changing: false,
            notes,
            changes,
        };
        (player, send_notes, receive_changes)
    }

    pub fn assignment(&self) -> (&Policies, &Subject) {
        (&self.policies, self.reporter.subject())
    }

    /// Turns the player's notes into records, and says whether the player is still there.
    fn drain(&mut self, put: &mut impl FnMut(Record)) -> bool {
        let has_left = self.notes.is_abandoned();
        while let Ok(note) = self.notes.pop() {
            match note {
                Note::Event(event, calendar) => {
                    self.reporter.follow_calendar(calendar);
                    self.reporter.handle_event(event, put);
                }
                Note::Changed(change) => {
                    self.reporter.relabel(change.subject, put);
                    self.is_changing = false;
                }
                Note::Misuse(why) => tracing::warn!("a player's packets are refused: {why}"),
            }
        }
        !has_left
    }

    /// Sends the tick a change, if `assigner` is new and gives the player something else.
    fn reassign(&mut self, assigner: &Arc<Assigner>, config: &Config) {
        if self.is_changing || Arc::ptr_eq(assigner, &self.assigner) {
            return;
        }
        self.assigner = assigner.clone();
        let (policies, subject) = self.identity.assign(assigner);
        if (&policies, &subject) != self.assignment() {
            let change = Change {
                prepared: PreparedPolicies::new(config, &policies),
                labels: Labels::new(&policies, &subject),
                subject: Arc::new(subject),
            };
            self.policies = policies;
            self.is_changing = self.changes.push(Box::new(change)).is_ok();
        }
    }
}

/// Runs until the server drops its end of `joins`.
pub(crate) fn run(
    shared: &Shared,
    pipeline: Option<&Pipeline>,
    joins: &Receiver<PlayerReporter>,
    mut ticks: Consumer<TickSample>,
) {
    let sink = pipeline.map(Pipeline::sink);
    let put = &mut |record| {
        // The sink counts what it has no room for.
        if let Some(sink) = &sink {
            sink.offer(record);
        }
    };
    let (mut players, mut health) = (Vec::new(), Health::default());
    loop {
        let is_last = loop {
            match joins.try_recv() {
                Ok(player) => {
                    health.player(player.reporter.subject());
                    players.push(player);
                }
                Err(cause) => break cause == TryRecvError::Disconnected,
            }
        };
        let assigner = shared.assigner();
        players.retain_mut(|player| player.drain(put));
        for player in &mut players {
            player.reassign(&assigner, &shared.config);
        }
        shared
            .players
            .store(players.len() as u64, Ordering::Relaxed);
        if let Some(pipeline) = pipeline {
            pipeline.count_overflow(shared.overflow.swap(0, Ordering::Relaxed));
        }

        let mut is_due = is_last;
        while let Ok(tick) = ticks.pop() {
            is_due |= health.tick(tick);
        }
        let calendar = Calendar::at(shared.uptime());
        if is_due && let Some(row) = health.close(&shared.info.name, players.len(), calendar) {
            put(row.into());
        }
        if is_last {
            return;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}
