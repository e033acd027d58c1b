//! The frames of a pcap or pcapng file, read as a stream.

use std::io::{ErrorKind, Read};

use pcap_parser::{
    Block, InterfaceDescriptionBlock, Linktype, OptionCode, PcapHeader, PcapNGOption, nom,
    traits::PcapNGPacketBlock,
};

use crate::ReadError;

/// How many bytes are read at a time.
const CHUNK: u64 = 256 << 10;
/// The longest record. Capture tools keep at most 256 KiB of a packet.
const MAX_RECORD: usize = 4 << 20;
const MAX_INTERFACES: usize = 4_096;
const PCAPNG: &[u8] = b"\x0a\x0d\x0d\x0a";
/// The block type of packets in the earliest pcapng files.
const OBSOLETE_PACKET: u32 = 2;
/// The pcapng option that gives a packet's direction.
const EPB_FLAGS: OptionCode = OptionCode(2);

/// A packet as it was captured, link header included.
pub(super) struct Frame<'a> {
    pub time_us: i64,
    pub link_type: Linktype,
    pub interface: u32,
    /// Whether the file says that the capturing host sent it.
    pub is_outgoing: bool,
    pub bytes: &'a [u8],
}

/// What a file holds besides its frames.
#[derive(Default)]
pub(super) struct Summary {
    pub frames: u64,
    /// Packets in blocks that have no usable time. They are not among the frames.
    pub untimed: u64,
    /// Whether the capture tool says that it missed packets.
    pub has_drops: bool,
    pub is_cut_short: bool,
}

/// Whether a file that starts with these 12 bytes is a packet capture.
pub fn detect(start: &[u8]) -> bool {
    let word = |at: usize| Some(u32::from_le_bytes(*start.get(at..)?.first_chunk()?));
    let is = |at, magic: u32| word(at).is_some_and(|it| it == magic || it.swap_bytes() == magic);
    // pcapng's first four bytes are line ends, with which a text could start too.
    is(0, 0xa1b2_c3d4) || is(0, 0xa1b2_3c4d) || (start.starts_with(PCAPNG) && is(8, 0x1a2b_3c4d))
}

/// Passes each frame to `on_frame`. A file that ends in mid-packet is read up to there.
pub(super) fn read(
    mut reader: impl Read,
    mut on_frame: impl FnMut(Frame) -> Result<(), ReadError>,
) -> Result<Summary, ReadError> {
    let (mut parser, mut buffer) = (Parser::default(), Vec::new());
    loop {
        let is_last = match reader.by_ref().take(CHUNK).read_to_end(&mut buffer) {
            Ok(count) => (count as u64) < CHUNK,
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => {
                parser.summary.is_cut_short = true;
                true
            }
            Err(cause) => return Err(cause.into()),
        };
        let mut rest = &buffer[..];
        loop {
            match parser.record(rest) {
                Ok((after, frame)) => {
                    rest = after;
                    parser.summary.frames += u64::from(frame.is_some());
                    frame.map_or(Ok(()), &mut on_frame)?;
                }
                Err(Stop::Incomplete(missing)) if rest.len() + missing <= MAX_RECORD => break,
                Err(Stop::TooManyInterfaces) => {
                    return Err(ReadError::new(format!(
                        "the capture has more than {MAX_INTERFACES} interfaces, which is the limit"
                    )));
                }
                Err(_) => {
                    let count = parser.summary.frames;
                    return Err(ReadError::new(format!(
                        "the capture is damaged after packet {count}; \
                         `tcpdump -r FILE -c {count} -w OUT` saves the packets before that"
                    )));
                }
            }
        }
        if is_last {
            parser.summary.is_cut_short |= !rest.is_empty();
            return Ok(parser.summary);
        }
        let used = buffer.len() - rest.len();
        buffer.drain(..used);
    }
}

/// Why no record could be parsed.
enum Stop {
    /// At least this many more bytes are needed.
    Incomplete(usize),
    Damaged,
    TooManyInterfaces,
}

impl<E> From<nom::Err<E>> for Stop {
    fn from(cause: nom::Err<E>) -> Self {
        match cause {
            nom::Err::Incomplete(nom::Needed::Size(missing)) => Self::Incomplete(missing.get()),
            _ => Self::Damaged,
        }
    }
}

struct Interface {
    link_type: Linktype,
    ticks_per_second: u64,
    offset_seconds: i64,
}

#[derive(Default)]
struct Parser {
    /// Present if the file is pcap.
    header: Option<PcapHeader>,
    /// The byte order of the current pcapng section, if the file is pcapng.
    is_big_endian: Option<bool>,
    /// Those of the current section.
    interfaces: Vec<Interface>,
    summary: Summary,
}

impl Parser {
    /// Parses the record at the start of `bytes`. Returns what follows it, and its frame if any.
    fn record<'a>(&mut self, bytes: &'a [u8]) -> Result<(&'a [u8], Option<Frame<'a>>), Stop> {
        if let Some(header) = &self.header {
            let (rest, packet) = match header.is_bigendian() {
                true => pcap_parser::parse_pcap_frame_be(bytes)?,
                false => pcap_parser::parse_pcap_frame(bytes)?,
            };
            let per_us = if header.is_nanosecond_precision() {
                1_000
            } else {
                1
            };
            let frame = Frame {
                time_us: i64::from(packet.ts_sec) * 1_000_000 + i64::from(packet.ts_usec / per_us),
                // The upper bits say whether frames end with a checksum.
                link_type: Linktype(header.network.0 & 0xffff),
                interface: 0,
                is_outgoing: false,
                bytes: packet.data,
            };
            return Ok((rest, Some(frame)));
        }
        let (rest, block) = match self.is_big_endian {
            None if !bytes.starts_with(PCAPNG) => {
                let (rest, header) = pcap_parser::parse_pcap_header(bytes)?;
                self.header = Some(header);
                return Ok((rest, None));
            }
            Some(true) => pcap_parser::parse_block_be(bytes)?,
            _ => pcap_parser::parse_block_le(bytes)?,
        };
        Ok((rest, self.block(block)?))
    }

    fn block<'a>(&mut self, block: Block<'a>) -> Result<Option<Frame<'a>>, Stop> {
        match block {
            Block::SectionHeader(section) => {
                self.is_big_endian = Some(section.big_endian());
                self.interfaces.clear();
            }
            Block::InterfaceDescription(_) if self.interfaces.len() == MAX_INTERFACES => {
                return Err(Stop::TooManyInterfaces);
            }
            Block::InterfaceDescription(block) => {
                let interface = self.interface(&block).ok_or(Stop::Damaged)?;
                self.interfaces.push(interface);
            }
            Block::EnhancedPacket(packet) => {
                let interface = self.interfaces.get(packet.if_id as usize);
                let interface = interface.ok_or(Stop::Damaged)?;
                let ticks = i128::from(packet.ts_high) << 32 | i128::from(packet.ts_low);
                let time_us = ticks * 1_000_000 / i128::from(interface.ticks_per_second)
                    + i128::from(interface.offset_seconds) * 1_000_000;
                // Over 140 years from 1970. Within that, no difference of times overflows.
                if time_us.abs() > 1 << 52 {
                    return Err(Stop::Damaged);
                }
                let flags = self.number(&packet.options, EPB_FLAGS);
                return Ok(Some(Frame {
                    time_us: time_us as i64,
                    link_type: interface.link_type,
                    interface: packet.if_id,
                    is_outgoing: flags & 0b11 == 2,
                    bytes: &packet.data[..packet.packet_data().len()],
                }));
            }
            Block::InterfaceStatistics(statistics) => {
                let drops = [OptionCode::IsbIfDrop, OptionCode::IsbOsDrop];
                let drops = drops.map(|code| self.number(&statistics.options, code));
                self.summary.has_drops |= drops != [0, 0];
            }
            Block::SimplePacket(_) => self.summary.untimed += 1,
            Block::Unknown(block) => {
                let types = [block.block_type, block.block_type.swap_bytes()];
                self.summary.untimed += u64::from(types.contains(&OBSOLETE_PACKET));
            }
            _ => {}
        }
        Ok(None)
    }

    /// `pcap_parser`'s own accessors refuse binary resolutions and misread big-endian offsets.
    fn interface(&self, block: &InterfaceDescriptionBlock) -> Option<Interface> {
        let base: u64 = if block.if_tsresol < 0x80 { 10 } else { 2 };
        Some(Interface {
            link_type: block.linktype,
            ticks_per_second: base.checked_pow(u32::from(block.if_tsresol & 0x7f))?,
            offset_seconds: self.number(&block.options, OptionCode::IfTsoffset) as i64,
        })
    }

    /// The value of a numeric option, or 0 without it.
    fn number(&self, options: &[PcapNGOption], code: OptionCode) -> u64 {
        let option = options.iter().find(|option| option.code == code);
        let bytes = option.map_or(&[][..], |option| option.value());
        super::field::unsigned(bytes, self.is_big_endian == Some(true))
    }
}
