//! The little of DDNet's protocol (Teeworlds 0.6) that the proxy needs.
//!
//! A packet is a 3-byte header, then chunks, then a 4-byte token. All but the header may be
//! Huffman-coded. A chunk is one message: its id, then variable-length integers and strings.

use slackline_session::Micros;

/// The length of the server's tick.
pub const TICK: Micros = Micros::millis(20);

// The ids of messages as they are sent: twice the number, plus 1 for a system message.
/// To the server: the protocol's version and a password.
pub const INFO: i32 = 3;
/// To the client: a snapshot in parts, an empty one, or a whole one. Each starts with its tick.
pub const SNAPSHOTS: [i32; 3] = [11, 13, 15];
/// To the client: an input's tick, and the milliseconds that were left for it.
pub const INPUT_TIMING: i32 = 19;
/// To the server: the map is loaded.
pub const READY: i32 = 29;
/// To the server: the player joins.
pub const ENTER_GAME: i32 = 31;
/// To the server: the tick of the newest snapshot, the tick that the input is for, and the input.
pub const INPUT: i32 = 33;
/// To the server: the player's name, and then their looks.
pub const START_INFO: i32 = 40;

// Flags in a packet's first byte.
/// The packet opens, keeps or closes the connection, and has no chunks.
pub const CONTROL: u8 = 0x10;
const CONNECTIONLESS: u8 = 0x20;
const COMPRESSED: u8 = 0x80;
/// The first byte of the control packet that closes a connection.
pub const CLOSE: u8 = 4;
/// The flag of a chunk that is resent until it is acked, in the chunk's first byte.
const VITAL: u8 = 0x40;

/// One message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    /// The flags in its first byte.
    flags: u8,
    /// Counts the vital chunks, modulo 1,024. `None` for others.
    pub sequence: Option<u16>,
    body: Vec<u8>,
}

impl Chunk {
    /// The message `id` with `numbers`, followed by `rest`.
    pub fn new(sequence: Option<u16>, id: i32, numbers: &[i32], rest: &[u8]) -> Self {
        let mut body = Vec::new();
        for &number in [id].iter().chain(numbers) {
            write_int(&mut body, number);
        }
        body.extend(rest);
        Self {
            flags: sequence.map_or(0, |_| VITAL),
            sequence,
            body,
        }
    }

    /// The first `N` numbers of the message `id`, and what follows them. `None` for another message.
    pub fn read<const N: usize>(&self, id: i32) -> Option<([i32; N], &[u8])> {
        let (mut rest, mut numbers) = (&self.body[..], [0; N]);
        read_int(&mut rest).filter(|&found| found == id)?;
        for number in &mut numbers {
            *number = read_int(&mut rest)?;
        }
        Some((numbers, rest))
    }

    /// The tick of the snapshot that this is, or is a part of.
    pub fn snapshot_tick(&self) -> Option<i32> {
        let ([tick], _) = SNAPSHOTS.iter().find_map(|&id| self.read(id))?;
        Some(tick)
    }
}

/// A packet of a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packet {
    /// Its flags, with the newest vital chunk that its sender has in the low 10 bits.
    pub flags_and_ack: u16,
    /// Its messages.
    pub chunks: Vec<Chunk>,
    /// What follows the chunks: the token, after the message if this is a control packet.
    pub tail: Vec<u8>,
}

impl Packet {
    /// `None` if the bytes are damaged, or belong to no connection.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (&[flags, ack, count], payload) = bytes.split_first_chunk()?;
        if flags & CONNECTIONLESS != 0 {
            return None;
        }
        let payload = match flags & COMPRESSED {
            0 => payload.to_vec(),
            _ => libtw2_huffman::decompress(payload).ok()?,
        };
        let (mut rest, mut chunks) = (&payload[..], Vec::new());
        for _ in 0..count {
            let (&[first, second], mut after) = rest.split_first_chunk()?;
            let mut sequence = None;
            if first & VITAL != 0 {
                sequence =
                    Some(u16::from(second & 0xf0) << 2 | u16::from(*after.split_off_first()?));
            }
            let size = usize::from(first & 0x3f) << 4 | usize::from(second & 0x0f);
            let (body, after) = after.split_at_checked(size)?;
            chunks.push(Chunk {
                flags: first & 0xc0,
                sequence,
                body: body.to_vec(),
            });
            rest = after;
        }
        Some(Self {
            flags_and_ack: u16::from_be_bytes([flags, ack]),
            chunks,
            tail: rest.to_vec(),
        })
    }

    /// The packet as it is sent.
    pub fn encode(&self) -> Vec<u8> {
        let mut payload = Vec::new();
        for Chunk {
            flags,
            sequence,
            body,
        } in &self.chunks
        {
            let high_sequence = (sequence.unwrap_or(0) >> 2) as u8 & 0xf0;
            payload.extend([
                flags | (body.len() >> 4) as u8,
                high_sequence | body.len() as u8 & 0x0f,
            ]);
            payload.extend(sequence.map(|it| it as u8));
            payload.extend(body);
        }
        payload.extend(&self.tail);
        let [flags, ack] = self.flags_and_ack.to_be_bytes();
        if flags & COMPRESSED != 0 {
            payload = libtw2_huffman::compress(&payload);
        }
        [&[flags, ack, self.chunks.len() as u8], &payload[..]].concat()
    }

    /// What a control packet says; `None` for any other.
    pub fn control(&self) -> Option<u8> {
        let is_control = (self.flags_and_ack >> 8) as u8 & CONTROL != 0;
        self.tail.first().copied().filter(|_| is_control)
    }
}

// An integer's first byte has a "more" bit, the sign and the low 6 bits. Each further byte has a
// "more" bit and the next 7. A negative number is stored with its bits flipped.

fn read_int(bytes: &mut &[u8]) -> Option<i32> {
    let first = *bytes.split_off_first()?;
    let (mut value, mut byte) = (u32::from(first & 0x3f), first);
    for shift in [6, 13, 20, 27] {
        if byte & 0x80 == 0 {
            break;
        }
        byte = *bytes.split_off_first()?;
        value |= u32::from(byte & 0x7f) << shift;
    }
    Some(if first & 0x40 == 0 { value } else { !value } as i32)
}

fn write_int(bytes: &mut Vec<u8>, number: i32) {
    let (sign, value) = if number < 0 {
        (0x40, !number)
    } else {
        (0, number)
    };
    let (mut byte, mut rest) = (sign | value as u8 & 0x3f, value >> 6);
    while rest != 0 {
        bytes.push(byte | 0x80);
        (byte, rest) = (rest as u8 & 0x7f, rest >> 7);
    }
    bytes.push(byte);
}
