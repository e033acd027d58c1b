//! One player's telemetry windows.

use slackline_rows::LastDecision;
use slackline_throttle::{Decision, Micros, Offset, ServerTime, Timing};

use super::ledger::Ledger;
use super::sequence::{Order, Sequences};
use super::shape::Shape;
use super::{ServerConfig, Window};
use crate::wire::{Commands, Report};

/// No more than one frame is counted in so many microseconds. Frames weigh a player in the world
/// figures, and one who claims thousands a second would outweigh hundreds of others.
const SHORTEST_FRAME: u64 = 1000;
/// How far the client's reports may run ahead of the server's clock.
const REPORT_SLACK: Micros = Micros::millis(10_000);
/// A client heard from more recently than this is not silent, whatever it sends.
const SILENCE: Micros = Micros::millis(250);
/// A client silent for this long is taken to be away.
const GONE: Micros = Micros::millis(60_000);

pub(super) struct Meter {
    pub ledger: Ledger,
    pub sequences: Sequences,
    pub decision: Option<Decision>,
    /// The newest that the client has reported in this epoch.
    pub offset: Option<Offset>,
    /// The least time from a snapshot to a packet that acknowledges it.
    pub round_trip: Option<Micros>,
    timing: Timing,
    /// The most interpolation buffering that a client is believed, in microseconds a frame.
    most_buffering: u64,
    /// When the open window began; `None` until the player's first command.
    start: Option<ServerTime>,
    length: Micros,
    /// When the last packet came.
    heard: ServerTime,
    shape: Shape,
    /// The totals already counted, and when the time that they cover ends at the latest.
    report: Report,
    reported_until: ServerTime,
    /// Reported time that no frame has been counted for, kept because frames are uneven.
    uncounted_us: u64,
}

impl Meter {
    pub fn new(config: &ServerConfig, now: ServerTime) -> Self {
        Self {
            ledger: Ledger::new(config.timing.quantum),
            sequences: Sequences::default(),
            decision: None,
            offset: None,
            round_trip: None,
            timing: config.timing,
            most_buffering: (config.timing.headroom + config.snapshot_interval()).get() as u64 * 2,
            start: None,
            length: config.window,
            heard: now,
            shape: Shape::new(config.window),
            report: Report::default(),
            reported_until: now,
            uncounted_us: 0,
        }
    }

    pub fn has_begun(&self) -> bool {
        self.start.is_some()
    }

    pub fn begin(&mut self, now: ServerTime) {
        self.start.get_or_insert(now);
    }

    /// Counts a packet. `spoiled` says that its stamp is the server's doing.
    pub fn packet(&mut self, arrival: ServerTime, head: &Commands, order: Order, spoiled: bool) {
        self.heard = arrival;
        let counters = &mut self.ledger.counters;
        counters.packets += 1;
        if order == Order::Newest
            && let Some(before) = self.offset.replace(head.offset)
        {
            let moved = (head.offset - before).abs().get() as u64;
            counters.offset_moved_us = counters.offset_moved_us.saturating_add(moved);
        }
        let round_trip = head
            .snapshot
            .map(|tick| arrival - (ServerTime::ZERO + self.timing.tick * tick));
        if let Some(round_trip) = round_trip.filter(|&round_trip| round_trip >= Micros::ZERO) {
            self.round_trip = Some(
                self.round_trip
                    .map_or(round_trip, |least| least.min(round_trip)),
            );
        }
        if let Some(start) = self.start.filter(|_| !spoiled) {
            self.shape.packet(arrival - start, arrival - head.sent);
        }
    }

    /// Counts what is new in the client's totals, as far as it can be true.
    pub fn report(&mut self, arrival: ServerTime, report: Report) {
        let before = std::mem::replace(&mut self.report, report);
        let room = (arrival - self.reported_until + REPORT_SLACK).get().max(0) as u64;
        let shown = report.shown_us.saturating_sub(before.shown_us).min(room);
        self.reported_until =
            (self.reported_until + Micros::new(shown as i64).scaled(0.9)).max(arrival);
        let drawn = report.frames.saturating_sub(before.frames);
        self.uncounted_us += shown;
        let frames = drawn.min(self.uncounted_us / SHORTEST_FRAME);
        self.uncounted_us = (self.uncounted_us - frames * SHORTEST_FRAME).min(16 * SHORTEST_FRAME);
        let counters = &mut self.ledger.counters;
        counters.world_us += shown;
        counters.world_extrapolated_us += report
            .extrapolated_us
            .saturating_sub(before.extrapolated_us)
            .min(shown);
        counters.world_frames = counters.world_frames.saturating_add(frames as u32);
        // Frames that are left out take their share of the buffering with them.
        let buffering = u128::from(report.buffering_us.saturating_sub(before.buffering_us));
        let share = buffering * u128::from(frames) / u128::from(drawn.max(1));
        counters.world_buffering_us += (share as u64).min(frames * self.most_buffering);
    }

    /// New settings restart the client's totals, and the last decision was the old policy's.
    pub fn change_policies(&mut self) {
        self.report = Report::default();
        self.decision = None;
    }

    /// Whether to close the window now. It stays open through a silence, until it is known whether
    /// the player was away, or the silence is too long to be anything else.
    pub fn ripen(&mut self, now: ServerTime) -> bool {
        if self.start.is_none_or(|start| now - start < self.length) {
            return false;
        }
        let quiet = now - self.heard;
        if quiet >= GONE {
            self.ledger.settle_now();
        }
        quiet < SILENCE || !self.ledger.is_silent()
    }

    /// Closes the window, unless nothing has come due in it, and opens the next.
    pub fn close(&mut self, now: ServerTime, flagged: bool) -> Option<Window> {
        let start = self.start?;
        self.start = Some(now.max(start));
        let mut counters = self.ledger.take();
        counters.packets_lost = self.sequences.take_lost();
        // Slewing cannot do more than this, and a false offset must not swamp a fleet's sums.
        let most = (now.max(start) - start + REPORT_SLACK).scaled(self.timing.slew);
        counters.offset_moved_us = counters.offset_moved_us.min(most.get() as u64);
        let signal_kind = self.shape.take();
        (counters.commands > 0 || counters.away_us > 0).then(|| Window {
            start,
            end: now.max(start),
            counters,
            signal_kind,
            flagged,
            round_trip: self.round_trip,
            decision: self.decision.zip(self.offset).map(explain),
        })
    }
}

fn explain((decision, offset): (Decision, Offset)) -> LastDecision {
    let mut last = LastDecision::default();
    last.target_us = decision.target.get();
    last.offset_us = offset.get();
    last.signal_us = decision.signal.get();
    last.window_us = decision.window.map(Micros::get);
    last.need_us = Some(decision.need.get());
    last.risk = decision.risk;
    last.reason = decision.reason.as_str().into();
    last
}
