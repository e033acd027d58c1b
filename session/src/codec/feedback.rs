//! Packets from the server.

use slackline_throttle::{CommandNumber, Micros, Offset, Pacing, Timing};

use super::{DecodeError, Reader, Writer};
use crate::{Feedback, Settings, Start, Update};

const SETTINGS: u8 = 3;
const START: u8 = 4;
const UPDATE: u8 = 5;

const DEADLINE_PACING: u8 = 1;
const RESYNC: u8 = 1;
const HAS_SNAPSHOT: u8 = 1 << 1;

impl Feedback {
    /// Starts a new packet in `out` with this message. The game may append bytes of its own.
    pub fn encode(&self, out: &mut Writer) {
        match self {
            Self::Settings(settings) => {
                out.begin_packet(SETTINGS);
                out.byte(u8::from(settings.pacing == Pacing::Deadline) * DEADLINE_PACING);
                out.unsigned(settings.revision.into());
                out.slice(&settings.user_data);
                out.unsigned(settings.timing.quantum.get() as u64);
                out.unsigned(settings.timing.tick.get() as u64);
                out.unsigned((settings.timing.slew * 1e6).round() as u64);
                out.unsigned(settings.timing.headroom.get() as u64);
                out.unsigned(settings.snapshot_ticks.into());
                out.unsigned(settings.world_policy.len() as u64);
                out.slice(settings.world_policy.as_bytes());
            }
            Self::Start(start) => {
                out.begin_packet(START);
                out.unsigned(start.epoch.into());
                out.signed(start.offset.get());
            }
            Self::Update(update) => {
                out.begin_packet(UPDATE);
                let has_snapshot = u8::from(update.has_snapshot) * HAS_SNAPSHOT;
                out.byte((u8::from(update.resync) * RESYNC) | has_snapshot);
                out.unsigned(update.epoch.into());
                out.unsigned(update.tick as u64);
                out.signed(update.target.get());
                out.signed(update.ack.get());
            }
        }
    }

    /// Reads a message, and gives a reader for whatever the game appended. Only [`Settings`]
    /// allocate.
    ///
    /// # Errors
    /// If the bytes are no valid packet.
    pub fn decode(bytes: &[u8]) -> Result<(Self, Reader<'_>), DecodeError> {
        let (kind, mut input) = Reader::open(bytes)?;
        let feedback = match kind {
            SETTINGS => Self::Settings(read_settings(&mut input)?),
            START => Self::Start(Start {
                epoch: input.unsigned("epoch")?,
                offset: Offset::new(input.signed("offset")?),
            }),
            UPDATE => {
                let flags = input.byte("flags")?;
                Self::Update(Update {
                    epoch: input.unsigned("epoch")?,
                    tick: input.unsigned("tick")?,
                    target: Offset::new(input.signed("target")?),
                    ack: CommandNumber::new(input.signed("wanted")?),
                    resync: flags & RESYNC != 0,
                    has_snapshot: flags & HAS_SNAPSHOT != 0,
                })
            }
            other => return Err(DecodeError::Kind(other)),
        };
        Ok((feedback, input))
    }
}

fn read_settings(input: &mut Reader) -> Result<Settings, DecodeError> {
    let pacing = match input.byte("flags")? & DEADLINE_PACING {
        0 => Pacing::Frame,
        _ => Pacing::Deadline,
    };
    let revision = input.unsigned("revision")?;
    let user_data = [input.byte("user_data")?, input.byte("user_data")?];
    let mut timing = Timing::default();
    timing.quantum = Micros::new(input.unsigned("quantum")?);
    timing.tick = Micros::new(input.unsigned("tick")?);
    timing.slew = f64::from(input.unsigned::<u32>("slew")?) / 1e6;
    timing.headroom = Micros::new(input.unsigned("headroom")?);
    let snapshot_ticks = input.unsigned("snapshot_ticks")?;
    let len = input.unsigned("world_policy")?;
    let text = str::from_utf8(input.slice("world_policy", len)?);
    let world_policy = text
        .map_err(|_| DecodeError::OutOfRange("world_policy"))?
        .into();
    Ok(Settings {
        revision,
        timing,
        pacing,
        snapshot_ticks,
        world_policy,
        user_data,
    })
}
