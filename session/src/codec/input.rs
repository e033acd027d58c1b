//! Packets from the client.

use slackline_throttle::{ClientTime, CommandNumber, Micros, Offset};

use super::{DecodeError, MAX_PACKET, Reader, Writer};
use crate::{Header, InputPacket, MAX_COMMANDS, Probe, Stamped, WorldTotals};

const PROBE: u8 = 1;
const COMMANDS: u8 = 2;

const HAS_OFFSET: u8 = 1 << 6;
const HAS_STALL: u8 = 1 << 7;

/// How a game's command becomes bytes. `previous` is the command before it in the same packet, so
/// that what has not changed can be left out.
pub trait Encode: Sized {
    /// Writes this command.
    fn encode(&self, previous: Option<&Self>, out: &mut Writer);

    /// Reads what [`encode`](Self::encode) wrote. The bytes come from a client, so check them.
    ///
    /// # Errors
    /// If they are no valid command.
    fn decode(previous: Option<&Self>, input: &mut Reader) -> Result<Self, DecodeError>;
}

/// Not even the newest command fits in a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the smallest useful packet has {needed} bytes, and the limit is {limit}; raise the limit or shrink the command"
)]
pub struct NoRoom {
    /// The size of a packet with only the newest command.
    pub needed: usize,
    /// The limit that applied.
    pub limit: usize,
}

impl<'a, C> InputPacket<'a, C> {
    /// Writes this packet in at most `max_bytes`, and never more than [`MAX_PACKET`]. If the
    /// commands do not all fit, the oldest are left out. `encode` is usually [`Encode::encode`].
    ///
    /// # Errors
    /// If the newest command does not fit.
    pub fn encode(
        &self,
        out: &mut Writer,
        max_bytes: usize,
        mut encode: impl FnMut(&C, Option<&C>, &mut Writer),
    ) -> Result<(), NoRoom> {
        let limit = max_bytes.min(MAX_PACKET);
        match *self {
            Self::Probe(probe) => {
                out.begin_packet(PROBE);
                out.unsigned(probe.epoch.into());
                out.unsigned(probe.revision.into());
                out.signed(probe.sent.get());
            }
            Self::Commands(header, commands) => {
                let mut count = commands.len().min(MAX_COMMANDS);
                loop {
                    let skipped = commands.len() - count;
                    let first = header.first + skipped as i64;
                    write_header(&Header { first, ..header }, out);
                    write_commands(&commands[skipped..], header.offset, out, &mut encode);
                    if out.len <= limit || count <= 1 {
                        break;
                    }
                    count -= count.div_ceil(16);
                }
            }
        }
        let needed = out.len;
        (needed <= limit)
            .then_some(())
            .ok_or(NoRoom { needed, limit })
    }

    /// Reads a packet, keeping its commands in `buffer`. `decode` is usually [`Encode::decode`].
    ///
    /// # Errors
    /// If the bytes are no valid packet.
    pub fn decode<'b>(
        bytes: &'b [u8],
        buffer: &'a mut Vec<Stamped<C>>,
        mut decode: impl FnMut(Option<&C>, &mut Reader<'b>) -> Result<C, DecodeError>,
    ) -> Result<Self, DecodeError> {
        let (kind, mut input) = Reader::open(bytes)?;
        let header = match kind {
            PROBE => {
                return Ok(Self::Probe(Probe {
                    epoch: input.unsigned("epoch")?,
                    revision: input.unsigned("revision")?,
                    sent: ClientTime::new(input.signed("sent")?),
                }));
            }
            COMMANDS => read_header(&mut input)?,
            other => return Err(DecodeError::Kind(other)),
        };
        buffer.clear();
        let mut made_with = header.offset;
        for _ in 0..input.byte("count")? {
            input.flags = input.byte("flags")?;
            let command = decode(buffer.last().map(|last| &last.command), &mut input)?;
            if input.flags & HAS_OFFSET != 0 {
                made_with = Offset::new(input.delta("made_with", made_with.get())?);
            }
            let stall = match input.flags & HAS_STALL {
                0 => Micros::ZERO,
                _ => Micros::new(input.unsigned("stall")?),
            };
            buffer.push(Stamped {
                command,
                made_with,
                stall,
            });
        }
        Ok(Self::Commands(header, buffer))
    }
}

fn write_header(header: &Header, out: &mut Writer) {
    out.begin_packet(COMMANDS);
    out.unsigned(header.epoch.into());
    out.unsigned(header.revision.into());
    out.unsigned(header.sequence);
    out.signed(header.sent.get());
    out.signed(header.offset.get());
    out.unsigned(header.snapshot_ack.map_or(0, |tick| tick as u64 + 1));
    out.unsigned(header.world.frames);
    out.unsigned(header.world.shown_us);
    out.unsigned(header.world.extrapolated_us);
    out.unsigned(header.world.buffering_us);
    out.signed(header.first.get());
}

fn read_header(input: &mut Reader) -> Result<Header, DecodeError> {
    Ok(Header {
        epoch: input.unsigned("epoch")?,
        revision: input.unsigned("revision")?,
        sequence: input.unsigned("sequence")?,
        sent: ClientTime::new(input.signed("sent")?),
        offset: Offset::new(input.signed("offset")?),
        snapshot_ack: Some(input.unsigned::<i64>("snapshot")? - 1).filter(|&tick| tick >= 0),
        world: WorldTotals {
            frames: input.unsigned("frames")?,
            shown_us: input.unsigned("shown")?,
            extrapolated_us: input.unsigned("extrapolated")?,
            buffering_us: input.unsigned("buffering")?,
        },
        first: CommandNumber::new(input.signed("first")?),
    })
}

/// Each command's offset is written as its change from the one before, starting from `offset`.
fn write_commands<C>(
    commands: &[Stamped<C>],
    mut offset: Offset,
    out: &mut Writer,
    encode: &mut impl FnMut(&C, Option<&C>, &mut Writer),
) {
    out.byte(commands.len() as u8);
    let mut previous = None;
    for stamped in commands {
        let has_offset = stamped.made_with != offset;
        let has_stall = stamped.stall > Micros::ZERO;
        out.begin_command((u8::from(has_offset) * HAS_OFFSET) | (u8::from(has_stall) * HAS_STALL));
        encode(&stamped.command, previous, out);
        if has_offset {
            out.signed((stamped.made_with - offset).get());
        }
        if has_stall {
            out.unsigned(stamped.stall.get() as u64);
        }
        previous = Some(&stamped.command);
        offset = stamped.made_with;
    }
}
