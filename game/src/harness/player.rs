//! A scripted player: its link, its frames, its clock and its controller.

use slackline_replay::Link;
use slackline_rows::{Counters, RecordedPacket, RecordedTick};
use slackline_session::{Cheat, Interval, Warning};
use slackline_throttle::{ClientTime, FramePacer, Micros, ServerTime};

use super::channel::Channel;
use crate::{Commit, Input, Pilot, Refused, View};

/// Gives the controls at a time on the server's clock, from what the last frame drew.
pub type Controller = Box<dyn FnMut(ServerTime, &View) -> Input + Send>;

/// How one player behaves. Any field but the pacer may be changed while it plays.
pub struct Player {
    /// To the server.
    pub up: Channel,
    /// From the server.
    pub down: Channel,
    /// Gives the length of each frame.
    pub frames: Box<dyn FnMut() -> Micros + Send>,
    /// Works the controls.
    pub controller: Controller,
    /// What the player's wall clock reads when the server's reads zero.
    pub clock_zero: ClientTime,
    /// How fast the player's wall clock runs; the server's runs at 1.
    pub clock_rate: f64,
    /// See [`Client::set_compensation`](crate::Client::set_compensation).
    pub compensation: bool,
    /// Given to its client when it joins; see [`Client::set_frame_pacer`](crate::Client::set_frame_pacer).
    pub frame_pacer: Option<FramePacer>,
}

impl Player {
    /// A bot at 60 frames a second behind steady links, whose clock agrees with the server's.
    pub fn behind(up: Micros, down: Micros) -> Self {
        Self::on(Link::steady(up, down))
    }

    /// As [`behind`](Self::behind), on any link.
    pub fn on(link: Link) -> Self {
        let mut pilot = Pilot::new(0);
        Self {
            up: link.up.into(),
            down: link.down.into(),
            frames: steady_frames(60),
            controller: Box::new(move |now, view| pilot.drive(ClientTime::new(now.get()), view)),
            clock_zero: ClientTime::ZERO,
            clock_rate: 1.0,
            compensation: true,
            frame_pacer: None,
        }
    }

    /// This player at a steady rate of frames a second.
    pub fn at_fps(mut self, rate: u32) -> Self {
        self.frames = steady_frames(rate);
        self
    }

    /// This player with another controller.
    pub fn with_controller(
        mut self,
        controller: impl FnMut(ServerTime, &View) -> Input + Send + 'static,
    ) -> Self {
        self.controller = Box::new(controller);
        self
    }

    /// What the player's wall clock reads at `at`.
    pub fn clock(&self, at: ServerTime) -> ClientTime {
        let elapsed = at - ServerTime::ZERO;
        self.clock_zero + elapsed + elapsed.scaled(self.clock_rate - 1.0)
    }
}

/// Frame lengths in whole microseconds, rounded so that they add up to the exact rate.
pub(crate) fn steady_frames(rate: u32) -> Box<dyn FnMut() -> Micros + Send> {
    let (rate, mut frame) = (i64::from(rate.max(1)), 0);
    let time = move |frame: i64| (frame * 1_000_000 + rate / 2) / rate;
    Box::new(move || {
        frame += 1;
        Micros::new(time(frame) - time(frame - 1))
    })
}

/// All that the server has said about one player.
#[derive(Clone, Debug, Default)]
pub struct Log {
    /// Its closed windows.
    pub intervals: Vec<Interval>,
    /// When it was exposed.
    pub exposures: Vec<ServerTime>,
    /// What it was caught at.
    pub flags: Vec<Cheat>,
    /// What its session warned of.
    pub warnings: Vec<Warning>,
    /// Its packets, while it was recorded.
    pub packets: Vec<RecordedPacket>,
    /// Its ticks, while it was recorded.
    pub ticks: Vec<RecordedTick>,
    /// Its committed slots.
    pub commits: Vec<Commit>,
    /// Why packets of its were refused.
    pub refusals: Vec<Refused>,
    /// How many packets its client could not read.
    pub unreadable: u64,
    /// The bytes that it sent.
    pub bytes_up: u64,
    /// The bytes sent to it.
    pub bytes_down: u64,
    /// The bytes in the largest packet either way.
    pub largest_packet: usize,
}

impl Log {
    /// The sum of the closed windows.
    pub fn total(&self) -> Counters {
        let mut total = Counters::default();
        self.intervals
            .iter()
            .for_each(|window| total.merge(&window.counters));
        total
    }
}
