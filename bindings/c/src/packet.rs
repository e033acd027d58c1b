//! What a game carries in its own packets, in each direction.

use slackline_game::guest::{self, Answer, Header, Stamp};
use slackline_throttle::{ClientTime, CommandNumber, Micros, Offset, Timing};

use crate::{
    arguments::{LARGEST, within},
    error::{Failure, Outcome, failure},
};

/// The most commands in a packet.
pub const SLACKLINE_MAX_COMMANDS: u32 = 255;
const _: () = assert!(SLACKLINE_MAX_COMMANDS as usize == guest::MAX_COMMANDS);

/// In `SlacklinePacket.flags`: the client asks where to set its clock, and sends no commands.
pub const SLACKLINE_PACKET_PROBE: u32 = 1;
/// In `SlacklineUpdate.flags`: the answer to a probe.
pub const SLACKLINE_UPDATE_START: u32 = 1;
/// In `SlacklineUpdate.flags`: the client's clock is too far ahead, and must be set again.
pub const SLACKLINE_UPDATE_RESYNC: u32 = 2;
/// In `SlacklineUpdate.flags`: the client is to make each command on its own deadline.
pub const SLACKLINE_UPDATE_DEADLINE_PACING: u32 = 4;

/// From a client to the server. Send every field, unreliably, with the commands and their stamps.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SlacklinePacket {
    /// When it left, on the client's clock.
    pub sent_us: i64,
    /// The command clock minus the client's clock, then.
    pub offset_us: i64,
    /// The number of its oldest command.
    pub first: i64,
    /// Counts the client's packets of commands.
    pub sequence: i64,
    /// Counts the times that the client has set its clock.
    pub epoch: u32,
    /// How many consecutive commands it holds: all that the server has not acknowledged.
    pub count: u32,
    /// `SLACKLINE_PACKET_…`.
    pub flags: u32,
    /// Unused, and need not be sent.
    pub reserved: u32,
}

/// What goes with each command.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SlacklineStamp {
    /// The offset with which it was made.
    pub made_with_us: i64,
    /// How late an unusually long frame made it; otherwise 0.
    pub stall_us: u32,
    /// Yours to set on the server, to count mispredictions: equal for commands that act alike,
    /// and 0 for one that acts like standing still.
    pub action: u16,
    /// Unused, and need not be sent.
    pub reserved: u16,
}

/// From the server to a client. Send every field, unreliably: a lost, late or repeated one does
/// no harm.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SlacklineUpdate {
    /// The tick that made it.
    pub tick: i64,
    /// The offset for the client's clock to move to.
    pub target_us: i64,
    /// The client need not repeat commands before this one.
    pub wanted: i64,
    /// That of the client's packets.
    pub epoch: u32,
    /// `SLACKLINE_UPDATE_…`.
    pub flags: u32,
    /// The server's quantum, which the client holds against its own. Only a start need carry it.
    pub quantum_us: u32,
    /// The server's tick, likewise.
    pub tick_us: u32,
}

/// A peer's value out of range is no fault of the caller's.
pub(crate) fn refused(Failure(_, message): Failure) -> Failure {
    Failure(crate::SlacklineStatus::Refused, message)
}

fn number(name: &str, value: i64) -> Outcome<i64> {
    within(name, value, -LARGEST..=LARGEST).map_err(refused)
}

impl SlacklinePacket {
    pub(crate) fn new(header: &Header, count: usize) -> Self {
        Self {
            sent_us: header.sent.get(),
            offset_us: header.offset.get(),
            first: header.first.get(),
            sequence: header.sequence as i64,
            epoch: header.epoch,
            count: count as u32,
            flags: u32::from(header.probe) * SLACKLINE_PACKET_PROBE,
            reserved: 0,
        }
    }

    pub(crate) fn header(&self) -> Outcome<Header> {
        within("packet.count", self.count, 0..=SLACKLINE_MAX_COMMANDS).map_err(refused)?;
        let sequence = within("packet.sequence", self.sequence, 0..=LARGEST).map_err(refused)?;
        Ok(Header {
            probe: self.flags & SLACKLINE_PACKET_PROBE != 0,
            epoch: self.epoch,
            sequence: sequence as u64,
            sent: ClientTime::new(number("packet.sent_us", self.sent_us)?),
            offset: Offset::new(number("packet.offset_us", self.offset_us)?),
            first: CommandNumber::new(number("packet.first", self.first)?),
        })
    }
}

impl SlacklineStamp {
    pub(crate) fn new(stamp: Stamp) -> Self {
        Self {
            made_with_us: stamp.made_with.get(),
            stall_us: u32::try_from(stamp.stall.get()).unwrap_or(u32::MAX),
            action: stamp.action,
            reserved: 0,
        }
    }

    pub(crate) fn check(&self) -> Outcome {
        number("a stamp's made_with_us", self.made_with_us).map(drop)
    }

    pub(crate) fn stamp(&self) -> Stamp {
        Stamp {
            made_with: Offset::new(self.made_with_us),
            stall: Micros::new(self.stall_us.into()),
            action: self.action,
        }
    }
}

impl SlacklineUpdate {
    pub(crate) fn new(answer: Answer, timing: &Timing) -> Self {
        let flag = |bit, is_set| if is_set { bit } else { 0 };
        Self {
            tick: answer.tick,
            target_us: answer.target.get(),
            wanted: answer.wanted.get(),
            epoch: answer.epoch,
            flags: flag(SLACKLINE_UPDATE_START, answer.start)
                | flag(SLACKLINE_UPDATE_RESYNC, answer.resync)
                | flag(SLACKLINE_UPDATE_DEADLINE_PACING, answer.deadline_pacing),
            quantum_us: timing.quantum.get() as u32,
            tick_us: timing.tick.get() as u32,
        }
    }

    /// A difference of one microsecond would play well for minutes, and then starve for good.
    pub(crate) fn check_timing(&self, timing: &Timing) -> Outcome {
        let [quantum, tick] = [timing.quantum.get(), timing.tick.get()];
        let agrees = [self.quantum_us, self.tick_us].map(i64::from) == [quantum, tick];
        if agrees || self.flags & SLACKLINE_UPDATE_START == 0 {
            return Ok(());
        }
        Err(failure!(
            Invalid,
            "the update has quantum_us {} and tick_us {}, and this client {quantum} and {tick}; \
             give it the server's timing, and send both fields",
            self.quantum_us,
            self.tick_us
        ))
    }

    pub(crate) fn answer(&self) -> Outcome<Answer> {
        Ok(Answer {
            start: self.flags & SLACKLINE_UPDATE_START != 0,
            resync: self.flags & SLACKLINE_UPDATE_RESYNC != 0,
            deadline_pacing: self.flags & SLACKLINE_UPDATE_DEADLINE_PACING != 0,
            epoch: self.epoch,
            tick: within("update.tick", self.tick, 0..=LARGEST).map_err(refused)?,
            target: Offset::new(number("update.target_us", self.target_us)?),
            wanted: CommandNumber::new(number("update.wanted", self.wanted)?),
        })
    }
}
