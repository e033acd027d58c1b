//! What is kept of each directed UDP flow while the file is read.

use std::{
    collections::{HashMap, HashSet},
    net::SocketAddr,
};

use super::{rtp, skipped::Skip, udp::Datagram};
use crate::{ReadError, import::options::Options, trace::MAX_ROWS};

const MAX_FLOWS: usize = 200_000;
/// The `stream` of a packet that has no RTP header, or one of a flow's SSRCs past the first 255.
const NO_STREAM: u8 = u8::MAX;
/// A host passes a packet from one interface to the next within this many microseconds.
const COPY_WITHIN_US: i64 = 10_000;
/// The same, where the interfaces are not named, and so only the time tells a copy from a resend.
const UNNAMED_COPY_WITHIN_US: i64 = 200;
/// How many packets back a copy's original is sought.
const COPY_LOOKBACK: usize = 64;

/// A flow's source and destination.
pub(super) type Ends = [SocketAddr; 2];

/// Packed to 20 bytes, since a gigabyte of capture holds ten million.
#[derive(Debug, Clone, Copy)]
#[repr(C, packed(4))]
pub(super) struct Packet {
    pub arrival_us: i64,
    /// RTP's or the user's field. With neither, this and `stamp` only identify the packet.
    pub sequence: u32,
    /// The counter of the sender's clock.
    pub stamp: u32,
    /// An index into the flow's `ssrcs`.
    pub stream: u8,
    /// Differs between the interfaces and directions in which the packet can be seen.
    place: u8,
    /// Whether `stamp` says nothing of when this packet left.
    pub is_event: bool,
}

pub(super) struct Flow {
    pub ends: Ends,
    pub packets: Vec<Packet>,
    pub ssrcs: Vec<u32>,
    /// Whether the file says of every packet that the capturing host sent it.
    pub is_outgoing: bool,
    /// That of the first packet.
    pub ttl: u8,
    /// Whether the capture kept too little of a packet to tell if it is RTP.
    pub is_cut_off: bool,
    /// How many packets are neither like RTP nor like what shares a port with it.
    pub unlike_rtp: usize,
    has_unnamed_interfaces: bool,
}

pub(super) fn name([source, destination]: Ends) -> String {
    format!("{source}>{destination}")
}

/// Whether `--only` picks a flow: by its name, or by the address, the port or both of one end,
/// which `from:` or `to:` before them narrows to that end.
pub(super) fn is_picked(ends: Ends, options: &Options) -> bool {
    let picks_end = |(side, end): (&str, SocketAddr)| {
        let parts = [
            end.to_string(),
            end.ip().to_string(),
            end.port().to_string(),
        ];
        let picks = |part: &String| options.picks(part) || options.picks(&format!("{side}:{part}"));
        parts.iter().any(picks)
    };
    options.only.is_empty()
        || options.picks(&name(ends))
        || ["from", "to"].into_iter().zip(ends).any(picks_end)
}

/// The flows of one file, in order of first appearance.
pub(super) struct Flows<'o> {
    pub all: Vec<Flow>,
    options: &'o Options,
    indices: HashMap<Ends, usize>,
    /// Saves matching `--only` against every packet.
    not_picked: HashSet<Ends>,
    packets: usize,
}

impl<'o> Flows<'o> {
    pub fn new(options: &'o Options) -> Self {
        Self {
            all: Vec::new(),
            options,
            indices: HashMap::new(),
            not_picked: HashSet::new(),
            packets: 0,
        }
    }

    /// Keeps a datagram, or says why not.
    pub fn add(&mut self, arrival_us: i64, datagram: &Datagram) -> Result<(), Skip> {
        let options = self.options;
        let flow = self.flow(datagram).ok_or(Skip::NotPicked)?;
        flow.add(arrival_us, datagram, options)?;
        self.packets += 1;
        Ok(())
    }

    pub fn check_limits(&self) -> Result<(), ReadError> {
        let (limit, what) = match (self.all.len() > MAX_FLOWS, self.packets > MAX_ROWS) {
            (true, _) => (MAX_FLOWS, "flows"),
            (_, true) => (MAX_ROWS, "packets"),
            _ => return Ok(()),
        };
        Err(ReadError::new(format!(
            "there are more than {limit} UDP {what}, which is the limit; pick some with --only, \
             or split the capture with `editcap -c`"
        )))
    }

    fn flow(&mut self, datagram: &Datagram) -> Option<&mut Flow> {
        let ends = [datagram.source, datagram.destination];
        if let Some(index) = self.indices.get(&ends) {
            return self.all.get_mut(*index);
        }
        // Which flow holds an SSRC is only known at the end.
        let names_ssrc = |pattern: &String| pattern.to_lowercase().contains("0x");
        if self.not_picked.contains(&ends) {
            return None;
        } else if !is_picked(ends, self.options) && !self.options.only.iter().any(names_ssrc) {
            if self.not_picked.len() == MAX_FLOWS {
                self.not_picked.clear();
            }
            self.not_picked.insert(ends);
            return None;
        }
        self.indices.insert(ends, self.all.len());
        self.all.push(Flow {
            ends,
            packets: Vec::new(),
            ssrcs: Vec::new(),
            is_outgoing: true,
            ttl: datagram.ttl,
            is_cut_off: false,
            unlike_rtp: 0,
            has_unnamed_interfaces: false,
        });
        self.all.last_mut()
    }
}

impl Flow {
    fn add(&mut self, arrival_us: i64, datagram: &Datagram, options: &Options) -> Result<(), Skip> {
        let (payload, length) = (datagram.payload, datagram.length);
        let (mut stream, mut is_event) = (NO_STREAM, false);
        let (sequence, stamp) = if options.sequence_field.is_some() || options.time_field.is_some()
        {
            let sequence = (options.sequence_field).map_or(Some(0), |field| field.read(payload));
            let mut stamp = (options.time_field).map_or(Some(0), |field| field.read(payload));
            let is_whole = payload.len() == length;
            if is_whole && options.sequence_field.is_some() {
                // A short message still fills its place in the sequence.
                stamp = stamp.or(self.packets.last().map(|last| last.stamp));
            }
            let missing = if is_whole {
                Skip::NoField
            } else {
                Skip::FieldCutOff
            };
            sequence.map(|it| it as u32).zip(stamp).ok_or(missing)?
        } else if let Some(header) = rtp::parse(payload, length) {
            (stream, is_event) = (self.stream(header.ssrc), header.is_event);
            (header.sequence.into(), header.timestamp)
        } else {
            self.is_cut_off |= payload.len() < length.min(rtp::HEADER_BYTES);
            self.unlike_rtp += usize::from(!rtp::is_companion(payload));
            let mut digest = flate2::Crc::new();
            digest.update(&payload[..payload.len().min(32)]);
            (digest.sum(), datagram.ip_id.into())
        };
        self.is_outgoing &= datagram.is_outgoing;
        self.has_unnamed_interfaces |= datagram.interface.is_none();
        if self.packets.len() == self.packets.capacity() {
            // Doubling would reserve far more than a long capture needs.
            self.packets.reserve_exact(self.packets.len() / 8 + 4);
        }
        self.packets.push(Packet {
            arrival_us,
            sequence,
            stamp,
            stream,
            place: (datagram.interface.unwrap_or(0) as u8) << 1 | u8::from(datagram.is_outgoing),
            is_event,
        });
        Ok(())
    }

    fn stream(&mut self, ssrc: u32) -> u8 {
        let known = self.ssrcs.iter().position(|known| *known == ssrc);
        let index = known.unwrap_or(self.ssrcs.len());
        if known.is_none() && index < NO_STREAM.into() {
            self.ssrcs.push(ssrc);
        }
        index as u8
    }

    /// `tcpdump -i any` sees a packet on every interface that it crosses, such as a bridge and its
    /// port. Keeps the first sighting of each, and returns how many others there were.
    pub fn remove_copies(&mut self) -> u64 {
        let packets = &mut self.packets;
        if packets
            .windows(2)
            .any(|pair| pair[0].place != pair[1].place)
        {
            // Each interface's packets are written in batches.
            packets.sort_by_key(|packet| packet.arrival_us);
        } else if !self.has_unnamed_interfaces {
            return 0;
        }
        let (count, mut kept) = (packets.len(), 0);
        for index in 0..count {
            let packet = packets[index];
            let age = |earlier: &Packet| (packet.arrival_us - earlier.arrival_us).abs();
            let identity = |it: &Packet| (it.sequence, it.stamp, it.stream);
            let is_original = |earlier: &Packet| {
                let is_instant = age(earlier) <= UNNAMED_COPY_WITHIN_US;
                identity(earlier) == identity(&packet)
                    && (earlier.place != packet.place || self.has_unnamed_interfaces && is_instant)
            };
            let recent = packets[..kept].iter().rev().take(COPY_LOOKBACK);
            if !recent
                .take_while(|it| age(it) <= COPY_WITHIN_US)
                .any(is_original)
            {
                packets[kept] = packet;
                kept += 1;
            }
        }
        packets.truncate(kept);
        (count - kept) as u64
    }
}
