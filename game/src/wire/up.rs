//! Packets from a client.

use slackline_throttle::{ClientTime, CommandNumber, Micros, Offset, ServerTime};

use super::bytes::narrow;
use super::{COMMANDS, PROBE, Reader, WireError, Writer, begin, open};
use crate::input::{Input, Stance};
use crate::snapshot::Seen;

/// The most commands in a packet: 4 s of them, far past the point where they could still run.
pub(crate) const MAX_COMMANDS: usize = 255;

const MOVE: u8 = 1;
const AIM: u8 = 1 << 1;
const STANCE_SHIFT: u8 = 2;
const DASH: u8 = 1 << 4;
const FIRE: u8 = 1 << 5;
const OFFSET: u8 = 1 << 6;
const STALL: u8 = 1 << 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Up {
    Probe(Probe),
    Commands(Commands),
}

/// Asks where to set the command clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Probe {
    /// Counts, from 1, the times that the client has set about setting its clock.
    pub epoch: u32,
    /// Of the newest settings that the client has; 0 for none.
    pub revision: u32,
    pub sent: ClientTime,
}

/// The head of a packet of commands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Commands {
    pub epoch: u32,
    pub revision: u32,
    pub sequence: u64,
    pub sent: ClientTime,
    pub offset: Offset,
    /// The tick of the newest snapshot that the client has.
    pub snapshot: Option<i64>,
    pub report: Report,
    pub first: CommandNumber,
}

/// The world clock's totals since the client took its settings. A lost report loses nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Report {
    pub frames: u64,
    pub shown_us: u64,
    pub extrapolated_us: u64,
    pub buffering_us: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Command {
    pub input: Input,
    pub made_with: Offset,
    /// How late an unusually long frame made it; otherwise zero.
    pub stall: Micros,
    /// What the player aimed at. Sent only with a shot.
    pub seen: Seen,
}

impl Up {
    /// Reads a packet, leaving its commands in `commands`.
    pub fn read(bytes: &[u8], commands: &mut Vec<Command>) -> Result<Self, WireError> {
        let (kind, mut reader) = open(bytes)?;
        match kind {
            PROBE => Ok(Self::Probe(Probe {
                epoch: reader.unsigned("epoch")?,
                revision: reader.unsigned("revision")?,
                sent: ClientTime::new(reader.signed("sent")?),
            })),
            COMMANDS => Commands::read(&mut reader, commands).map(Self::Commands),
            other => Err(WireError::Kind(other)),
        }
    }
}

impl Probe {
    pub fn write(&self, writer: &mut Writer) {
        begin(writer, PROBE);
        writer.unsigned(self.epoch.into());
        writer.unsigned(self.revision.into());
        writer.signed(self.sent.get());
    }
}

impl Commands {
    pub fn write<'a>(
        &self,
        writer: &mut Writer,
        commands: impl ExactSizeIterator<Item = &'a Command>,
    ) {
        begin(writer, COMMANDS);
        writer.unsigned(self.epoch.into());
        writer.unsigned(self.revision.into());
        writer.unsigned(self.sequence);
        writer.signed(self.sent.get());
        writer.signed(self.offset.get());
        writer.unsigned(self.snapshot.map_or(0, |tick| tick as u64 + 1));
        writer.unsigned(self.report.frames);
        writer.unsigned(self.report.shown_us);
        writer.unsigned(self.report.extrapolated_us);
        writer.unsigned(self.report.buffering_us);
        writer.signed(self.first.get());
        writer.byte(commands.len() as u8);
        let mut previous = &Command {
            made_with: self.offset,
            ..Command::default()
        };
        for command in commands {
            command.write(writer, previous);
            previous = command;
        }
    }

    fn read(reader: &mut Reader, commands: &mut Vec<Command>) -> Result<Self, WireError> {
        let head = Self {
            epoch: reader.unsigned("epoch")?,
            revision: reader.unsigned("revision")?,
            sequence: reader.unsigned("sequence")?,
            sent: ClientTime::new(reader.signed("sent")?),
            offset: Offset::new(reader.signed("offset")?),
            snapshot: Some(reader.unsigned::<i64>("snapshot")? - 1).filter(|&tick| tick >= 0),
            report: Report {
                frames: reader.unsigned("frames")?,
                shown_us: reader.unsigned("shown")?,
                extrapolated_us: reader.unsigned("extrapolated")?,
                buffering_us: reader.unsigned("buffering")?,
            },
            first: CommandNumber::new(reader.signed("first")?),
        };
        commands.clear();
        let mut previous = Command {
            made_with: head.offset,
            ..Command::default()
        };
        for _ in 0..reader.byte("count")? {
            previous = Command::read(reader, &previous)?;
            commands.push(previous);
        }
        Ok(head)
    }
}

impl Command {
    fn write(&self, writer: &mut Writer, previous: &Self) {
        let (input, before) = (self.input, previous.input);
        let flag = |bit, set| if set { bit } else { 0 };
        let flags = flag(MOVE, (input.x, input.y) != (before.x, before.y))
            | flag(AIM, (input.yaw, input.pitch) != (before.yaw, before.pitch))
            | (input.stance as u8) << STANCE_SHIFT
            | flag(DASH, input.dash)
            | flag(FIRE, input.fire)
            | flag(OFFSET, self.made_with != previous.made_with)
            | flag(STALL, self.stall > Micros::ZERO);
        writer.byte(flags);
        if flags & MOVE != 0 {
            writer.byte(input.x as u8);
            writer.byte(input.y as u8);
        }
        if flags & AIM != 0 {
            writer.signed((input.yaw.wrapping_sub(before.yaw) as i16).into());
            writer.signed(input.pitch.wrapping_sub(before.pitch).into());
        }
        if flags & FIRE != 0 {
            writer.signed(self.seen.time.get());
            writer.unsigned(self.seen.from as u64);
            writer.unsigned((self.seen.to - self.seen.from) as u64);
        }
        if flags & OFFSET != 0 {
            writer.signed((self.made_with - previous.made_with).get());
        }
        if flags & STALL != 0 {
            writer.unsigned(self.stall.get() as u64);
        }
    }

    fn read(reader: &mut Reader, previous: &Self) -> Result<Self, WireError> {
        let flags = reader.byte("flags")?;
        let stance = match flags >> STANCE_SHIFT & 3 {
            0 => Stance::Stand,
            1 => Stance::Crouch,
            2 => Stance::Prone,
            _ => return Err(WireError::OutOfRange("stance")),
        };
        let (dash, fire) = (flags & DASH != 0, flags & FIRE != 0);
        let mut input = Input {
            stance,
            dash,
            fire,
            ..previous.input
        };
        if flags & MOVE != 0 {
            input.x = reader.byte("x")? as i8;
            input.y = reader.byte("y")? as i8;
        }
        if flags & AIM != 0 {
            input.yaw = input.yaw.wrapping_add_signed(reader.signed("yaw")?);
            input.pitch = input.pitch.wrapping_add(reader.signed("pitch")?);
        }
        let mut command = Self {
            input,
            made_with: previous.made_with,
            ..Self::default()
        };
        if fire {
            let time = ServerTime::new(reader.signed("view_time")?);
            let from = reader.unsigned("view_from")?;
            command.seen = Seen {
                time,
                from,
                to: from + reader.unsigned::<i64>("view_span")?,
            };
        }
        if flags & OFFSET != 0 {
            let made_with = previous.made_with.get() + reader.signed::<i64>("made_with")?;
            command.made_with = Offset::new(narrow(made_with, "made_with")?);
        }
        if flags & STALL != 0 {
            command.stall = Micros::new(reader.unsigned("stall")?);
        }
        Ok(command)
    }
}
