//! The thread that does for the tick whatever allocates: it makes rows, and prepares new arms.

use std::{
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicI64, AtomicU64, Ordering},
        mpsc::{Receiver, TryRecvError},
    },
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use rtrb::{Consumer, Producer};
use slackline_experiments::{Config, Pacing};
use slackline_fleet::{Exposures, Health, Pipeline, Rules};
use slackline_game::{ServerConfig, guest::Arm};
use slackline_rows::{Record, Subject, Window};
use slackline_throttle::{PolicySpec, ServerTime};

use crate::placing::{self, Labels, Who};

/// The tick wakes nobody, since that would be a system call.
const ROUND: Duration = Duration::from_millis(20);
/// A smaller step of the system's clock is ignored, so that one row ends where the next starts.
const CLOCK_STEP_US: i64 = 1_000_000;

/// What a server's threads and players have in common.
pub(crate) struct Shared {
    pub name: String,
    pub config: ServerConfig,
    pub default_policy: PolicySpec,
    pub started: Instant,
    /// Never locked on the tick.
    pub rules: Mutex<Arc<Rules>>,
    pub version: AtomicI64,
    pub players: AtomicU64,
    /// Rows that found their player's ring full, and that the pipeline has not been told of.
    pub overflow: AtomicU64,
}

impl Shared {
    pub fn rules(&self) -> Arc<Rules> {
        let rules = self.rules.lock().unwrap_or_else(PoisonError::into_inner);
        rules.clone()
    }

    /// With no `version`, it is one more than the last.
    pub fn follow(&self, config: Arc<Config>, version: Option<i64>) {
        let new = Arc::new(placing::rules(config));
        let mut rules = self.rules.lock().unwrap_or_else(PoisonError::into_inner);
        *rules = new;
        let next = self.version.load(Ordering::Relaxed) + 1;
        (self.version).store(version.unwrap_or(next), Ordering::Relaxed);
    }
}

pub(crate) fn unix_micros() -> i64 {
    let since = SystemTime::now().duration_since(UNIX_EPOCH);
    since.map_or(0, |since| since.as_micros() as i64)
}

/// From a player's tick. The numbers are the Unix time at which the game's clock read zero.
#[allow(
    clippy::large_enum_variant,
    reason = "a box would allocate on the tick"
)]
pub(crate) enum Note {
    Window(slackline_game::Window, i64),
    Exposed(ServerTime, i64),
    /// Later notes are under its subject. The rest of it is what the tick was not to free.
    Changed(Box<Change>),
}

pub(crate) struct Change {
    pub arm: Arm,
    pub labels: Labels,
    subject: Arc<Subject>,
}

pub(crate) struct TickNote {
    pub at: ServerTime,
    pub lateness: Duration,
    pub matches: u32,
}

/// The scribe's side of one player.
pub(crate) struct Seat {
    who: Who,
    /// The newest that the player has been assigned by.
    rules: Arc<Rules>,
    /// The labels of the notes now being read.
    subject: Arc<Subject>,
    /// Whether a change is with the tick. The next is judged against it once it has come back.
    changing: bool,
    notes: Consumer<Note>,
    changes: Producer<Box<Change>>,
    origin: Option<i64>,
    windows: u32,
    exposures: Exposures,
}

impl Seat {
    pub fn new(
        who: Who,
        rules: Arc<Rules>,
        subject: Subject,
        (notes, changes): (Consumer<Note>, Producer<Box<Change>>),
    ) -> Self {
        Self {
            who,
            rules,
            subject: Arc::new(subject),
            changing: false,
            notes,
            changes,
            origin: None,
            windows: 0,
            exposures: Exposures::default(),
        }
    }

    fn unix(&mut self, time: ServerTime, origin: i64) -> i64 {
        self.origin
            .take_if(|old| (origin - *old).abs() > CLOCK_STEP_US);
        *self.origin.get_or_insert(origin) + time.get()
    }

    /// Turns the player's notes into records, and says whether the player is still there.
    fn write(&mut self, put: &impl Fn(Record)) -> bool {
        let has_left = self.notes.is_abandoned();
        while let Ok(note) = self.notes.pop() {
            match note {
                Note::Window(closed, origin) => {
                    let began = self.unix(closed.start, origin);
                    let mut row =
                        Window::new(self.subject.clone(), self.windows, began, closed.counters);
                    (row.signal_kind, row.flagged) = (closed.signal_kind, closed.flagged);
                    row.decision = closed.decision;
                    self.windows = self.windows.wrapping_add(1);
                    put(row.into());
                }
                Note::Exposed(at, origin) => {
                    let at = self.unix(at, origin);
                    (self.exposures).log(&self.subject, at, |exposure| put(exposure.into()));
                }
                Note::Changed(change) => (self.subject, self.changing) = (change.subject, false),
            }
        }
        !has_left
    }

    fn follow(&mut self, rules: &Arc<Rules>, shared: &Shared) {
        if self.changing || Arc::ptr_eq(rules, &self.rules) {
            return;
        }
        self.rules = rules.clone();
        let placement = self.who.place(rules, &shared.default_policy);
        if placement.subject != *self.subject {
            let on_deadlines = placement.pacing == Pacing::Deadline;
            let change = Change {
                labels: Labels::new(&placement),
                arm: Arm::new(shared.config.timing, placement.command, on_deadlines),
                subject: Arc::new(placement.subject),
            };
            self.changing = self.changes.push(Box::new(change)).is_ok();
        }
    }
}

/// Runs until the server drops its end of `joins`.
pub(crate) fn run(
    shared: &Shared,
    pipeline: Option<&Pipeline>,
    joins: &Receiver<Seat>,
    mut ticks: Consumer<TickNote>,
) {
    let sink = pipeline.map(Pipeline::sink);
    let put = |record| {
        // The sink counts what it has no room for.
        if let Some(sink) = &sink {
            sink.offer(record);
        }
    };
    let (mut seats, mut health) = (Vec::new(), Health::default());
    // Whether the server has had only bots, and at least one.
    let mut only_bots = None;
    loop {
        let is_last = loop {
            match joins.try_recv() {
                Ok(seat) => {
                    only_bots = Some(only_bots.unwrap_or(true) && seat.subject.simulated);
                    seats.push(seat);
                }
                Err(cause) => break cause == TryRecvError::Disconnected,
            }
        };
        let rules = shared.rules();
        seats.retain_mut(|seat| seat.write(&put));
        for seat in &mut seats {
            seat.follow(&rules, shared);
        }
        shared.players.store(seats.len() as u64, Ordering::Relaxed);
        if let Some(pipeline) = pipeline {
            pipeline.count_overflow(shared.overflow.swap(0, Ordering::Relaxed));
        }

        let mut is_due = is_last;
        while let Ok(tick) = ticks.pop() {
            let hitch = tick.lateness.as_micros() as i64 > shared.config.hitch.get();
            is_due |= health.count(tick.at, tick.lateness, hitch, tick.matches);
        }
        if let Some((_, mut row)) = is_due.then(|| health.close()).flatten() {
            (row.server, row.time_us) = (shared.name.clone(), unix_micros());
            (row.simulated, row.players) = (only_bots.unwrap_or(false), seats.len() as u32);
            put(row.into());
        }
        if is_last {
            return;
        }
        std::thread::sleep(ROUND);
    }
}
