//! The reporter thread does whatever allocates for the tick: it makes rows, and prepares new arms.

use std::{
    io,
    sync::{
        Arc,
        atomic::Ordering::Relaxed,
        mpsc::{Receiver, Sender, TryRecvError, channel},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use rtrb::Consumer;
use slackline_rows::Subject;
use slackline_session::{Config, Event, Policies, PreparedPolicies};

use super::{
    handle::{Change, Note, Rings},
    shared::Shared,
};
use crate::{
    Assigner, Calendar, ClientKind, Player, PlayerReport, Sampling, ServerReporter, TickSample,
    calendar_at,
};

/// The thread polls, since waking it would be a system call on the tick.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The reporter thread's side of one player.
pub(super) struct Member {
    pub player: Player,
    pub client: ClientKind,
    pub sampling: Sampling,
    pub calendar: Calendar,
    /// The newest that the player has been assigned by, and what it gave.
    pub assigner: Arc<Assigner>,
    pub policies: Policies,
    pub subject: Arc<Subject>,
    /// Whether a change is with the tick. No other is made until it has come back.
    pub is_changing: bool,
    pub rings: Rings,
}

impl Member {
    /// Reports the player's notes, and says whether the player has left.
    fn drain(&mut self, report: &mut PlayerReport, reporter: &mut ServerReporter) -> bool {
        let has_left = self.rings.notes.is_abandoned();
        // Only those that are there now, so that one busy player cannot keep the others waiting.
        for _ in 0..self.rings.notes.slots() {
            let event = match self.rings.notes.pop().expect("the note was counted") {
                Note::Exposed(at, calendar) => {
                    self.calendar = calendar;
                    Event::Exposed(at)
                }
                Note::Interval(calendar) => {
                    self.calendar = calendar;
                    let interval = self.rings.intervals.pop();
                    Event::Interval(interval.expect("each such note has an interval"))
                }
                Note::Packet(packet) => Event::Packet(packet),
                Note::Tick(tick) => Event::Tick(tick),
                Note::Warning(warning) => Event::Warning(warning),
                Note::Misuse(why) => {
                    tracing::warn!("a player's packets are refused: {why}");
                    continue;
                }
                Note::Changed(old) => {
                    drop(old);
                    reporter.relabel(report, &self.policies, self.subject.clone());
                    self.is_changing = false;
                    continue;
                }
            };
            reporter.event(report, event, self.calendar);
        }
        has_left
    }

    /// Sends the tick a change, if `assigner` is new and gives the player something else.
    fn reassign(&mut self, assigner: &Arc<Assigner>, config: &Config) {
        if self.is_changing || Arc::ptr_eq(assigner, &self.assigner) {
            return;
        }
        self.assigner = assigner.clone();
        let Subject {
            match_id, session, ..
        } = &*self.subject;
        let (policies, subject) = assigner.assign_to(self.client, &self.player, match_id, *session);
        if policies != self.policies || subject != *self.subject {
            (self.policies, self.subject) = (policies, Arc::new(subject));
            let change = Change {
                prepared: PreparedPolicies::new(config, &self.policies),
                subject: self.subject.clone(),
            };
            self.is_changing = self.rings.changes.push(Box::new(change)).is_ok();
        }
    }
}

/// Dropping it waits until the thread has reported all that it was given.
pub(super) struct ReporterThread(Option<(Sender<Member>, JoinHandle<()>)>);

impl ReporterThread {
    pub fn start(
        shared: Arc<Shared>,
        reporter: ServerReporter,
        ticks: Consumer<TickSample>,
    ) -> io::Result<Self> {
        let (send_joins, joins) = channel();
        let builder = thread::Builder::new().name("slackline-report".into());
        let thread = builder.spawn(move || run(&shared, reporter, &joins, ticks))?;
        Ok(Self(Some((send_joins, thread))))
    }

    pub fn add(&self, member: Member) {
        if let Some((joins, _)) = &self.0 {
            let _ = joins.send(member);
        }
    }
}

impl Drop for ReporterThread {
    fn drop(&mut self) {
        if let Some((joins, thread)) = self.0.take() {
            drop(joins);
            let _ = thread.join();
        }
    }
}

/// Runs until the other end of `joins` is dropped.
fn run(
    shared: &Shared,
    mut reporter: ServerReporter,
    joins: &Receiver<Member>,
    mut ticks: Consumer<TickSample>,
) {
    let mut members = Vec::new();
    loop {
        let is_last = loop {
            match joins.try_recv() {
                Ok(it) => {
                    let mut report =
                        reporter.join(it.client, &it.policies, it.subject.clone(), it.calendar);
                    reporter.sample(&mut report, it.sampling);
                    members.push((it, report));
                }
                Err(cause) => break cause == TryRecvError::Disconnected,
            }
        };
        let gone = members.extract_if(.., |(it, report)| it.drain(report, &mut reporter));
        for (_, report) in Vec::from_iter(gone) {
            reporter.leave(report);
        }
        let assigner = shared.assigner();
        for (member, _) in &mut members {
            member.reassign(&assigner, &shared.config);
        }
        shared.players.store(members.len() as u64, Relaxed);
        reporter.retire_series(assigner.experiments());

        let mut is_due = false;
        while let Ok(tick) = ticks.pop() {
            is_due |= reporter.tick(tick);
        }
        let calendar = calendar_at(shared.uptime());
        if is_last {
            // Players who have not left still have open rows.
            for (_, report) in members {
                reporter.leave(report);
            }
            return reporter.finish(calendar);
        } else if is_due {
            reporter.report_health(calendar);
        }
        thread::sleep(POLL_INTERVAL);
    }
}
