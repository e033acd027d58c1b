//! Writes simulated captures byte by byte, from the formats' specifications.

use std::net::{IpAddr, SocketAddr};

pub const ETHERNET: u16 = 1;
pub const RAW: u16 = 101;
pub const COOKED: u16 = 113;
pub const COOKED_2: u16 = 276;

/// A datagram and when it is captured.
#[derive(Clone)]
pub struct Datagram {
    pub time_us: i64,
    pub from: SocketAddr,
    pub to: SocketAddr,
    pub ttl: u8,
    pub payload: Vec<u8>,
}

impl Datagram {
    pub fn udp(&self) -> Vec<u8> {
        let length = 8 + self.payload.len() as u16;
        let header = [self.from.port(), self.to.port(), length, 0].map(u16::to_be_bytes);
        [header.as_flattened(), &self.payload].concat()
    }

    /// An IP packet between the same hosts. `fragment` is IPv4's word of flags and offset.
    pub fn ip_with(&self, protocol: u8, fragment: u16, body: &[u8]) -> Vec<u8> {
        let length = body.len() as u16;
        match (self.from.ip(), self.to.ip()) {
            (IpAddr::V4(from), IpAddr::V4(to)) => {
                let words = [0x4500, 20 + length, 0, fragment].map(u16::to_be_bytes);
                let rest = [self.ttl, protocol, 0, 0];
                [
                    words.as_flattened(),
                    &rest,
                    &from.octets(),
                    &to.octets(),
                    body,
                ]
                .concat()
            }
            (IpAddr::V6(from), IpAddr::V6(to)) => {
                let words = [0x6000, 0, length].map(u16::to_be_bytes);
                let rest = [protocol, self.ttl];
                [
                    words.as_flattened(),
                    &rest,
                    &from.octets(),
                    &to.octets(),
                    body,
                ]
                .concat()
            }
            _ => panic!("one address is IPv4 and the other IPv6"),
        }
    }

    pub fn ip(&self) -> Vec<u8> {
        self.ip_with(17, 0, &self.udp())
    }

    fn ether_type(&self) -> [u8; 2] {
        if self.from.is_ipv4() {
            [0x08, 0]
        } else {
            [0x86, 0xdd]
        }
    }

    /// With these VLAN tags, and padded to Ethernet's minimum length.
    pub fn ethernet(&self, tags: &[u8]) -> Vec<u8> {
        let mut frame = [&[2; 12], tags, &self.ether_type(), &self.ip()].concat();
        frame.resize(frame.len().max(60), 0);
        frame
    }

    /// `kind` is 0 for a packet to the host, and 4 for one from it.
    pub fn cooked(&self, kind: u8) -> Vec<u8> {
        [
            &[0, kind, 0, 1, 0, 6][..],
            &[2; 8],
            &self.ether_type(),
            &self.ip(),
        ]
        .concat()
    }

    pub fn cooked_2(&self, interface: u8, kind: u8) -> Vec<u8> {
        let middle = [0, 0, 0, 0, 0, interface, 0, 1, kind, 6];
        [&self.ether_type()[..], &middle, &[2; 8], &self.ip()].concat()
    }
}

pub fn rtp(payload_type: u8, sequence: i64, timestamp: i64, ssrc: u32, body: usize) -> Vec<u8> {
    let (sequence, timestamp) = (
        (sequence as u16).to_be_bytes(),
        (timestamp as u32).to_be_bytes(),
    );
    let body = vec![0xd5; body];
    [
        &[0x80, payload_type][..],
        &sequence,
        &timestamp,
        &ssrc.to_be_bytes(),
        &body,
    ]
    .concat()
}

/// A file's bytes, in either byte order.
pub struct File {
    pub bytes: Vec<u8>,
    pub is_big_endian: bool,
}

impl File {
    pub fn new(is_big_endian: bool) -> Self {
        let bytes = Vec::new();
        Self {
            bytes,
            is_big_endian,
        }
    }

    /// Each number, with its width in bytes.
    pub fn numbers(&self, numbers: &[(i64, usize)]) -> Vec<u8> {
        let encode = |&(number, width): &(i64, usize)| match self.is_big_endian {
            true => number.to_be_bytes()[8 - width..].to_vec(),
            false => number.to_le_bytes()[..width].to_vec(),
        };
        numbers.iter().flat_map(encode).collect()
    }

    /// A whole pcap file, with times in microseconds or nanoseconds.
    pub fn pcap(
        mut self,
        link_type: u16,
        is_nano: bool,
        frames: impl IntoIterator<Item = (i64, Vec<u8>)>,
    ) -> Vec<u8> {
        let (magic, per_us) = if is_nano {
            (0xa1b2_3c4d, 1000)
        } else {
            (0xa1b2_c3d4, 1)
        };
        let header = [
            (magic, 4),
            (2, 2),
            (4, 2),
            (0, 8),
            (65_535, 4),
            (link_type.into(), 4),
        ];
        self.bytes = self.numbers(&header);
        for (time_us, frame) in frames {
            let (seconds, fraction) = (time_us / 1_000_000, time_us % 1_000_000 * per_us);
            let length = frame.len() as i64;
            let record = self.numbers(&[seconds, fraction, length, length].map(|it| (it, 4)));
            self.bytes.extend([record, frame].concat());
        }
        self.bytes
    }

    pub fn block(&mut self, kind: i64, body: &[u8], options: &[(i64, Vec<u8>)]) {
        let pad = |bytes: &[u8]| [bytes, &[0; 3][..bytes.len().wrapping_neg() % 4]].concat();
        let mut body = pad(body);
        for (code, value) in options {
            body.extend(self.numbers(&[(*code, 2), (value.len() as i64, 2)]));
            body.extend(pad(value));
        }
        let length = self.numbers(&[(12 + body.len() as i64, 4)]);
        let block = [self.numbers(&[(kind, 4)]), length.clone(), body, length];
        self.bytes.extend(block.concat());
    }

    pub fn section(&mut self) {
        let body = self.numbers(&[(0x1a2b_3c4d, 4), (1, 2), (0, 2), (-1, 8)]);
        self.block(0x0a0d_0d0a, &body, &[(4, b"a test \xff".into())]);
    }

    pub fn interface(&mut self, link_type: u16, resolution: u8, offset_seconds: i64) {
        let body = self.numbers(&[(link_type.into(), 2), (0, 2), (0, 4)]);
        let options = [
            (9, vec![resolution]),
            (14, self.numbers(&[(offset_seconds, 8)])),
        ];
        self.block(1, &body, &options);
    }

    /// `direction` is 1 for inbound and 2 for outbound.
    pub fn packet(&mut self, interface: i64, ticks: i64, direction: i64, frame: &[u8]) {
        let length = frame.len() as i64;
        let header =
            self.numbers(&[interface, ticks >> 32, ticks, length, length].map(|it| (it, 4)));
        let flags = self.numbers(&[(direction, 4)]);
        self.block(6, &[&header, frame].concat(), &[(2, flags)]);
    }
}

/// The usual file: Ethernet in little-endian pcap, in order of arrival.
pub fn pcap(datagrams: &[Datagram]) -> Vec<u8> {
    let mut frames = Vec::from_iter(datagrams.iter().map(|it| (it.time_us, it.ethernet(&[]))));
    frames.sort_by_key(|frame| frame.0);
    File::new(false).pcap(ETHERNET, false, frames)
}
