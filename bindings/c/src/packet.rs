//! What a game carries in its own packets, in each direction.

use slackline_session::{
    ClientTime, CommandNumber, Feedback, Header, InputPacket, MAX_COMMANDS, Micros, Offset, Pacing,
    Probe, Settings, Stamped, Start, Timing, Update,
};

use crate::{
    arguments::{MAX_NUMBER, within},
    error::{CallResult, Failure, failure},
};

/// The most commands in a packet.
pub const SLACKLINE_MAX_COMMANDS: u32 = 255;
const _: () = assert!(SLACKLINE_MAX_COMMANDS as usize == MAX_COMMANDS);

/// In `SlacklinePacket.flags`: the client asks where to set its clock, and sends no commands.
pub const SLACKLINE_PACKET_PROBE: u32 = 1;
/// In `SlacklinePacket.flags`: bits 8 to 30 hold the low bits of the tick of the client's newest
/// update. Without them the server can neither measure the RTT nor prove that a clock runs fast.
pub const SLACKLINE_PACKET_HAS_TICK: u32 = 0x8000_0000;
const TICK_SHIFT: u32 = 8;
const TICK_MASK: i64 = (1 << 23) - 1;
/// In `SlacklineUpdate.flags`: the answer to a probe.
pub const SLACKLINE_UPDATE_START: u32 = 1;
/// In `SlacklineUpdate.flags`: the client's clock is too far ahead, and must be set again.
pub const SLACKLINE_UPDATE_RESYNC: u32 = 2;
/// In `SlacklineUpdate.flags`: the client is to make each command on its own deadline.
pub const SLACKLINE_UPDATE_DEADLINE_PACING: u32 = 4;
/// From this bit up, `SlacklineUpdate.flags` holds the player's slew in millionths, plus 1.
/// If those bits arrive as 0, the client keeps the slew that it has.
pub const SLACKLINE_UPDATE_SLEW_SHIFT: u32 = 8;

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
    /// The ack: the client need not resend commands before this one.
    pub wanted: i64,
    /// The epoch of the packets that it answers.
    pub epoch: u32,
    /// `SLACKLINE_UPDATE_…`.
    pub flags: u32,
    /// The server's quantum, which the client compares with its own. Only a start need carry it.
    pub quantum_us: u32,
    /// The server's tick, likewise.
    pub tick_us: u32,
}

/// A peer's value out of range is no fault of the caller's.
pub(crate) fn refused(Failure(_, message): Failure) -> Failure {
    Failure(crate::SlacklineStatus::Refused, message)
}

pub(crate) fn number(name: &str, value: i64) -> CallResult<i64> {
    within(name, value, -MAX_NUMBER..=MAX_NUMBER).map_err(refused)
}

impl SlacklinePacket {
    pub(crate) fn new<C>(packet: &InputPacket<'_, C>) -> Self {
        match packet {
            InputPacket::Probe(probe) => Self {
                sent_us: probe.sent.get(),
                epoch: probe.epoch,
                flags: SLACKLINE_PACKET_PROBE,
                ..Self::default()
            },
            InputPacket::Commands(header, commands) => Self {
                sent_us: header.sent.get(),
                offset_us: header.offset.get(),
                first: header.first.get(),
                sequence: header.sequence as i64,
                epoch: header.epoch,
                count: commands.len() as u32,
                flags: header.snapshot_ack.map_or(0, |tick| {
                    SLACKLINE_PACKET_HAS_TICK | ((tick & TICK_MASK) as u32) << TICK_SHIFT
                }),
                ..Self::default()
            },
        }
    }

    /// The session's form of this packet, with no commands yet and no revision. It arrived
    /// during the server's `tick`.
    pub(crate) fn read<'a, C>(&self, tick: i64) -> CallResult<InputPacket<'a, C>> {
        within("packet.count", self.count, 0..=SLACKLINE_MAX_COMMANDS).map_err(refused)?;
        let sequence = within("packet.sequence", self.sequence, 0..=MAX_NUMBER).map_err(refused)?;
        let (epoch, sent) = (
            self.epoch,
            ClientTime::new(number("packet.sent_us", self.sent_us)?),
        );
        let acked = tick - ((tick - i64::from(self.flags >> TICK_SHIFT)) & TICK_MASK);
        let has_tick = self.flags & SLACKLINE_PACKET_HAS_TICK != 0;
        let header = Header {
            snapshot_ack: (has_tick && acked >= 0).then_some(acked),
            epoch,
            sequence: sequence as u64,
            sent,
            offset: Offset::new(number("packet.offset_us", self.offset_us)?),
            first: CommandNumber::new(number("packet.first", self.first)?),
            ..Header::default()
        };
        Ok(match self.flags & SLACKLINE_PACKET_PROBE {
            0 => InputPacket::Commands(header, &[]),
            _ => InputPacket::Probe(Probe {
                epoch,
                revision: 0,
                sent,
            }),
        })
    }
}

impl SlacklineStamp {
    pub(crate) fn new(stamped: &Stamped<()>) -> Self {
        Self {
            made_with_us: stamped.made_with.get(),
            stall_us: u32::try_from(stamped.stall.get()).unwrap_or(u32::MAX),
            ..Self::default()
        }
    }

    pub(crate) fn on<C>(&self, command: C) -> CallResult<Stamped<C>> {
        Ok(Stamped {
            command,
            made_with: Offset::new(number("a stamp's made_with_us", self.made_with_us)?),
            stall: Micros::new(self.stall_us.into()),
        })
    }
}

impl SlacklineUpdate {
    /// `None` for the settings. Every update carries what the command clock needs of those.
    pub(crate) fn new(
        feedback: &Feedback,
        tick: i64,
        timing: &Timing,
        pacing: Pacing,
    ) -> Option<Self> {
        let bit = |bit, is_set| if is_set { bit } else { 0 };
        let (epoch, target, ack, flags) = match feedback {
            Feedback::Settings(_) => return None,
            Feedback::Start(it) => (it.epoch, it.offset, 0, SLACKLINE_UPDATE_START),
            Feedback::Update(it) => (
                it.epoch,
                it.target,
                it.ack.get(),
                bit(SLACKLINE_UPDATE_RESYNC, it.resync),
            ),
        };
        let pacing = bit(SLACKLINE_UPDATE_DEADLINE_PACING, pacing == Pacing::Deadline);
        let slew = (timing.slew * 1e6).round() as u32 + 1;
        Some(Self {
            tick,
            target_us: target.get(),
            wanted: ack,
            epoch,
            flags: flags | pacing | slew << SLACKLINE_UPDATE_SLEW_SHIFT,
            quantum_us: timing.quantum.get() as u32,
            tick_us: timing.tick.get() as u32,
        })
    }

    /// The next revision of the client's `settings`, if this update changes them.
    pub(crate) fn revise(&self, settings: &Settings) -> Option<Settings> {
        let mut new = settings.clone();
        new.pacing = match self.flags & SLACKLINE_UPDATE_DEADLINE_PACING {
            0 => Pacing::Frame,
            _ => Pacing::Deadline,
        };
        if let Some(millionths) = (self.flags >> SLACKLINE_UPDATE_SLEW_SHIFT).checked_sub(1) {
            new.timing.slew = f64::from(millionths) / 1e6;
        }
        let revision = settings.revision.saturating_add(1);
        (new != *settings).then_some(Settings { revision, ..new })
    }

    /// A difference of one microsecond would play well for minutes, and then starve for good.
    pub(crate) fn check_timing(&self, timing: &Timing) -> CallResult {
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

    pub(crate) fn read(&self) -> CallResult<Feedback> {
        let update = Update {
            epoch: self.epoch,
            tick: within("update.tick", self.tick, 0..=MAX_NUMBER).map_err(refused)?,
            target: Offset::new(number("update.target_us", self.target_us)?),
            ack: CommandNumber::new(number("update.wanted", self.wanted)?),
            resync: self.flags & SLACKLINE_UPDATE_RESYNC != 0,
            has_snapshot: false,
        };
        Ok(match self.flags & SLACKLINE_UPDATE_START {
            0 => Feedback::Update(update),
            _ => Feedback::Start(Start {
                epoch: update.epoch,
                offset: update.target,
            }),
        })
    }
}
