//! Builds one player's telemetry intervals.

use slackline_throttle::{Decision, Micros, Offset, ServerTime};

use super::counts::SlotCounts;
use super::sequence::{Order, Sequences};
use crate::event::last_decision;
use crate::signal_kind::Shape;
use crate::{Config, Header, Interval, WorldTotals};

/// At most one frame is counted in this many microseconds. World-clock figures weigh players by
/// frames, so one who claimed thousands a second would outweigh hundreds of others.
const MIN_FRAME_US: u64 = 1000;
/// How far a client's reported time may run ahead of the server's clock.
const REPORT_SLACK: Micros = Micros::millis(10_000);
/// A client that sent anything this recently is not silent, even if it sent no command.
const SILENCE: Micros = Micros::millis(250);
/// A client that is silent for this long is taken to be away.
const MAX_SILENCE: Micros = Micros::millis(60_000);
/// A client is unpaced once this many more commands have left late than on time. That allows for a
/// busy moment.
const PACING_DOUBT: i64 = 24;
/// The most that this lead grows either way, so that a change shows within a few seconds.
const PACING_MEMORY: i64 = 128;

pub(super) struct Meter {
    pub slots: SlotCounts,
    pub sequences: Sequences,
    pub decision: Option<Decision>,
    /// The newest offset that the client has reported in this epoch.
    pub offset: Option<Offset>,
    /// The min time from a snapshot to a packet that acks it.
    min_rtt: Option<Micros>,
    config: Config,
    /// When the open interval began; `None` until the player's first command.
    start: Option<ServerTime>,
    last_arrival: ServerTime,
    shape: Shape,
    /// Commands that left late for deadline pacing, less those on time, within [`PACING_MEMORY`].
    unpaced: i64,
    /// The client's world-clock totals that have been counted.
    world: WorldTotals,
    /// Limits the drawing time that the client may report. Reported time moves this forward, and
    /// no more is counted once it is [`REPORT_SLACK`] ahead of the server's clock.
    world_until: ServerTime,
    /// Each counted frame uses up [`MIN_FRAME_US`] of reported time. This is what is left over,
    /// kept so that a short frame after a long one still counts.
    frame_credit_us: u64,
}

impl Meter {
    pub fn new(config: &Config, now: ServerTime) -> Self {
        Self {
            slots: SlotCounts::new(config.timing.quantum),
            sequences: Sequences::default(),
            decision: None,
            offset: None,
            min_rtt: None,
            config: *config,
            start: None,
            last_arrival: now,
            shape: Shape::new(config.interval),
            unpaced: 0,
            world: WorldTotals::default(),
            world_until: now,
            frame_credit_us: 0,
        }
    }

    pub fn has_begun(&self) -> bool {
        self.start.is_some()
    }

    /// Opens the first interval at `now`. Later calls do nothing.
    pub fn begin(&mut self, now: ServerTime) {
        self.start.get_or_insert(now);
    }

    /// Counts a packet. `in_hitch` says that a stall of the server has spoiled its arrival time.
    pub fn packet(&mut self, arrival: ServerTime, header: &Header, order: Order, in_hitch: bool) {
        self.last_arrival = arrival;
        let counters = &mut self.slots.counters;
        counters.packets += 1;
        if order == Order::Newest
            && let Some(before) = self.offset.replace(header.offset)
        {
            let moved = (header.offset - before).abs().get() as u64;
            counters.offset_moved_us = counters.offset_moved_us.saturating_add(moved);
        }
        let rtt = header
            .snapshot_ack
            .map(|tick| arrival - self.config.timing.tick_time(tick));
        if let Some(rtt) = rtt.filter(|&rtt| rtt >= Micros::ZERO) {
            self.min_rtt = Some(self.min_rtt.map_or(rtt, |min| min.min(rtt)));
        }
        if let Some(start) = self.start.filter(|_| !in_hitch) {
            self.shape.packet(arrival - start, arrival - header.sent);
        }
    }

    /// Notes that a packet left this long after the deadline of its newest command.
    pub fn command_sent(&mut self, after_deadline: Micros) {
        let is_late = after_deadline > self.config.timing.quantum / 8;
        let step = if is_late { 1 } else { -1 };
        self.unpaced = (self.unpaced + step).clamp(-PACING_MEMORY, PACING_MEMORY);
    }

    /// Counts what is new in the client's totals. The client could claim anything, so the time is
    /// capped by the server's clock, the frames by that time, and the buffering by those frames.
    pub fn world_totals(&mut self, arrival: ServerTime, totals: WorldTotals) {
        let before = std::mem::replace(&mut self.world, totals);
        let allowance = (arrival - self.world_until + REPORT_SLACK).get().max(0) as u64;
        let shown = totals
            .shown_us
            .saturating_sub(before.shown_us)
            .min(allowance);
        // Charged at 90%, so that an honest clock that runs a little fast never runs out.
        self.world_until = (self.world_until + Micros::new(shown as i64).scaled(0.9)).max(arrival);

        let claimed_frames = totals.frames.saturating_sub(before.frames);
        let credit = self.frame_credit_us + shown;
        let frames = claimed_frames.min(credit / MIN_FRAME_US);
        self.frame_credit_us = (credit - frames * MIN_FRAME_US).min(16 * MIN_FRAME_US);

        // Frames that are left out take their share of the buffering with them.
        let claimed = u128::from(totals.buffering_us.saturating_sub(before.buffering_us));
        let buffering = claimed * u128::from(frames) / u128::from(claimed_frames.max(1));
        let Config {
            timing,
            snapshot_ticks,
            ..
        } = self.config;
        let max_per_frame = (timing.headroom + timing.tick * snapshot_ticks.into()) * 2;

        let extrapolated = totals
            .extrapolated_us
            .saturating_sub(before.extrapolated_us);
        let counters = &mut self.slots.counters;
        counters.world_us += shown;
        counters.world_extrapolated_us += extrapolated.min(shown);
        counters.world_frames = counters.world_frames.saturating_add(frames as u32);
        counters.world_buffering_us += (buffering as u64).min(frames * max_per_frame.get() as u64);
    }

    /// New settings restart the client's totals, and the last decision was the old policy's.
    pub fn change_policies(&mut self) {
        self.world = WorldTotals::default();
        self.decision = None;
        self.unpaced = 0;
    }

    /// Whether to close the interval now. It stays open through a silence, until it is known whether
    /// the player was away or the link was down, or until [`MAX_SILENCE`] has passed.
    pub fn is_due(&mut self, now: ServerTime) -> bool {
        if self
            .start
            .is_none_or(|start| now - start < self.config.interval)
        {
            return false;
        }
        let silence = now - self.last_arrival;
        if silence >= MAX_SILENCE {
            self.slots.settle_now();
        }
        silence < SILENCE || !self.slots.is_silent()
    }

    /// Closes the interval and opens the next. Gives nothing if no slot came due in it, unless it
    /// is the session's last.
    pub fn close(&mut self, now: ServerTime, slew: f64, flagged: bool) -> Option<Interval> {
        let start = self.start?;
        let end = now.max(start);
        self.start = Some(end);
        let mut counters = self.slots.take();
        counters.packets_lost = self.sequences.take_lost();
        // Slewing cannot move a clock more than this, and a false offset must not swamp a fleet's sums.
        let max_moved = (end - start + REPORT_SLACK).scaled(slew);
        counters.offset_moved_us = counters.offset_moved_us.min(max_moved.get() as u64);
        let signal_kind = self.shape.take();
        (counters.commands > 0 || counters.away_us > 0 || counters.ends > 0).then(|| Interval {
            start,
            end,
            counters,
            signal_kind,
            flagged,
            is_unpaced: self.unpaced > PACING_DOUBT,
            min_rtt: self.min_rtt,
            decision: self.decision.zip(self.offset).map(last_decision),
        })
    }
}
