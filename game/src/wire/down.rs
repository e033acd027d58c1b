//! Packets from the server.

use slackline_throttle::{CommandNumber, Micros, Offset, Timing};

use super::{Reader, SETTINGS, START, UPDATE, WireError, Writer, begin, open};
use crate::mode::Mode;
use crate::snapshot::MAX_SEATS;

const DEADLINE_PACING: u8 = 1;
const RESYNC: u8 = 1;
const SNAPSHOT: u8 = 1 << 1;

#[derive(Clone, Debug)]
pub(crate) enum Down<'a> {
    Settings(Settings<'a>),
    Start(Start),
    /// With its snapshot, still unread, if it has one.
    Update(Update, Option<Reader<'a>>),
}

/// How to play. Only the pacing and the world policy change during a connection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Settings<'a> {
    pub revision: u32,
    pub seat: usize,
    pub mode: Mode,
    pub timing: Timing,
    pub snapshot_ticks: u32,
    pub deadline_pacing: bool,
    pub world_policy: &'a str,
}

/// The answer to probes: where to set the command clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Start {
    pub epoch: u32,
    pub offset: Offset,
}

/// What each tick tells a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Update {
    pub epoch: u32,
    pub tick: i64,
    pub target: Offset,
    /// The client need not repeat commands before this one.
    pub wanted: CommandNumber,
    /// The client's clock is too far ahead to be steered, and must be set again.
    pub resync: bool,
}

impl<'a> Down<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self, WireError> {
        let (kind, mut reader) = open(bytes)?;
        match kind {
            SETTINGS => Settings::read(&mut reader).map(Self::Settings),
            START => Ok(Self::Start(Start {
                epoch: reader.unsigned("epoch")?,
                offset: Offset::new(reader.signed("offset")?),
            })),
            UPDATE => {
                let flags = reader.byte("flags")?;
                let update = Update {
                    epoch: reader.unsigned("epoch")?,
                    tick: reader.unsigned("tick")?,
                    target: Offset::new(reader.signed("target")?),
                    wanted: CommandNumber::new(reader.signed("wanted")?),
                    resync: flags & RESYNC != 0,
                };
                Ok(Self::Update(
                    update,
                    (flags & SNAPSHOT != 0).then_some(reader),
                ))
            }
            other => Err(WireError::Kind(other)),
        }
    }
}

impl<'a> Settings<'a> {
    pub fn write(&self, writer: &mut Writer) {
        begin(writer, SETTINGS);
        writer.byte(if self.deadline_pacing {
            DEADLINE_PACING
        } else {
            0
        });
        writer.unsigned(self.revision.into());
        writer.byte(self.seat as u8);
        writer.byte(self.mode as u8);
        writer.unsigned(self.timing.quantum.get() as u64);
        writer.unsigned(self.timing.tick.get() as u64);
        writer.unsigned((self.timing.slew * 1e6).round() as u64);
        writer.unsigned(self.timing.headroom.get() as u64);
        writer.unsigned(self.snapshot_ticks.into());
        writer.text(self.world_policy);
    }

    fn read(reader: &mut Reader<'a>) -> Result<Self, WireError> {
        let flags = reader.byte("flags")?;
        let revision = reader.unsigned("revision")?;
        let (seat, mode) = (usize::from(reader.byte("seat")?), reader.byte("mode")?);
        let mut timing = Timing::default();
        timing.quantum = Micros::new(reader.unsigned("quantum")?);
        timing.tick = Micros::new(reader.unsigned("tick")?);
        timing.slew = f64::from(reader.unsigned::<u32>("slew")?) / 1e6;
        timing.headroom = Micros::new(reader.unsigned("headroom")?);
        let snapshot_ticks = reader.unsigned("snapshot_ticks")?;
        for (field, right) in [
            ("seat", seat < MAX_SEATS),
            ("timing", timing.validate().is_ok()),
            ("snapshot_ticks", snapshot_ticks > 0),
        ] {
            if !right {
                return Err(WireError::OutOfRange(field));
            }
        }
        Ok(Self {
            revision,
            seat,
            mode: Mode::from_byte(mode).ok_or(WireError::OutOfRange("mode"))?,
            timing,
            snapshot_ticks,
            deadline_pacing: flags & DEADLINE_PACING != 0,
            world_policy: reader.text("world_policy")?,
        })
    }
}

impl Start {
    pub fn write(&self, writer: &mut Writer) {
        begin(writer, START);
        writer.unsigned(self.epoch.into());
        writer.signed(self.offset.get());
    }
}

impl Update {
    /// With `snapshot` set, the caller goes on to write one.
    pub fn write(&self, writer: &mut Writer, snapshot: bool) {
        begin(writer, UPDATE);
        writer.byte(if self.resync { RESYNC } else { 0 } | if snapshot { SNAPSHOT } else { 0 });
        writer.unsigned(self.epoch.into());
        writer.unsigned(self.tick as u64);
        writer.signed(self.target.get());
        writer.signed(self.wanted.get());
    }
}
