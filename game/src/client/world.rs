//! The other players, drawn between snapshots at the time of the throttled world clock.

use slackline_throttle::{ClientTime, CommandNumber, Micros, PolicySpec, ServerTime, WorldClock};

use crate::arena::Body;
use crate::mode::Mode;
use crate::server::default_world_policy;
use crate::snapshot::{History, MAX_SEATS, Seen};
use crate::vehicles::Weather;
use crate::wire::{Own, Reader, Report, Settings, WireError, read_snapshot};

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

pub(super) struct World {
    seat: usize,
    policy: PolicySpec,
    clock: WorldClock,
    history: History,
    seen: Seen,
    drawn: Option<ClientTime>,
    report: Report,
}

/// A newer server may name a policy that this build lacks, which is no reason not to play.
fn policy(text: &str) -> PolicySpec {
    text.parse().unwrap_or_else(|_| default_world_policy())
}

impl World {
    pub fn new(settings: &Settings) -> Self {
        let (timing, policy) = (settings.timing, policy(settings.world_policy));
        let interval = timing.tick * settings.snapshot_ticks.into();
        Self {
            seat: settings.seat,
            clock: WorldClock::new(timing, &policy, interval),
            policy,
            history: History::new(settings.mode, timing.tick, interval, timing.headroom),
            seen: Seen::default(),
            drawn: None,
            report: Report::default(),
        }
    }

    /// Takes new settings. The report starts again, so that none covers two policies.
    pub fn set_policy(&mut self, text: &str) {
        let policy = policy(text);
        if policy != self.policy {
            self.clock.set_policy(&policy);
            self.policy = policy;
        }
        self.report = Report::default();
    }

    pub fn restart(&mut self) {
        self.clock.resync();
        self.drawn = None;
    }

    pub fn time(&self, tick: i64) -> ServerTime {
        self.history.time(tick)
    }

    pub fn newest(&self) -> Option<i64> {
        self.history.newest().map(|snapshot| snapshot.tick)
    }

    pub fn weather(&self) -> Weather {
        let scene = self.history.newest().map(|snapshot| &snapshot.scene);
        scene.map(Weather::from_scene).unwrap_or_default()
    }

    /// The picture last drawn.
    pub fn seen(&self) -> Seen {
        self.seen
    }

    pub fn report(&self) -> Report {
        self.report
    }

    /// Takes a snapshot, and gives the player's own state if this is the newest word on it.
    pub fn receive(
        &mut self,
        now: ClientTime,
        tick: i64,
        reader: &mut Reader,
    ) -> Result<Option<Own>, WireError> {
        let Some((snapshot, own)) = read_snapshot(reader, tick, &self.history, self.seat)? else {
            return Ok(None);
        };
        let newest = Some(tick) > self.newest();
        self.clock.receive(now, self.time(tick));
        self.history.insert(snapshot);
        Ok(newest.then_some(own))
    }

    pub fn draw(&mut self, now: ClientTime, view: &mut View) {
        view.seat = self.seat;
        let seen = self
            .clock
            .advance(now)
            .and_then(|time| self.history.around(time));
        let Some((seen, bodies)) = seen.and_then(|seen| Some((seen, self.history.bodies(seen)?)))
        else {
            self.drawn = None;
            return;
        };
        self.seen = seen;
        view.others = bodies;
        view.others[self.seat] = None;
        view.time = Some(seen.time);
        view.buffered = self.clock.buffered().unwrap_or_default();

        let Some(before) = self.drawn.replace(now) else {
            return;
        };
        let frame = (now - before).get().max(0) as u64;
        self.report.frames += 1;
        self.report.shown_us += frame;
        match u64::try_from(view.buffered.get()) {
            Ok(buffered) => {
                self.report.buffering_us = self.report.buffering_us.saturating_add(buffered)
            }
            Err(_) => self.report.extrapolated_us += frame,
        }
    }
}
