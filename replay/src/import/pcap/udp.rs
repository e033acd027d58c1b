//! The UDP datagram in a captured frame.

use std::net::{IpAddr, SocketAddr};

use etherparse::{EtherType, IpNumber, Ipv6ExtensionSlice, LaxNetSlice, LaxSlicedPacket};
use pcap_parser::Linktype;

use super::{file::Frame, skipped::Skip};

/// Linux's packet type for what the capturing host sent.
const OUTGOING: u8 = 4;

pub(super) struct Datagram<'a> {
    pub source: SocketAddr,
    pub destination: SocketAddr,
    /// As much as was captured.
    pub payload: &'a [u8],
    /// The payload's length on the wire.
    pub length: usize,
    /// IPv4's identification, which tells a copy from a packet with the same payload. 0 in IPv6.
    pub ip_id: u16,
    /// The TTL, or the hop limit.
    pub ttl: u8,
    pub is_outgoing: bool,
    /// `None` in a Linux cooked capture of version 1, which mixes interfaces without naming them.
    pub interface: Option<u32>,
}

pub(super) fn parse<'a>(frame: &Frame<'a>) -> Result<Datagram<'a>, Skip> {
    let split = |header: usize| frame.bytes.split_at_checked(header).ok_or(Skip::BadHeaders);
    let word = |bytes: &[u8], at: usize| u16::from_be_bytes([bytes[at], bytes[at + 1]]);
    let by_type = |kind, rest| LaxSlicedPacket::from_ether_type(EtherType(kind), rest);
    let ip = |bytes| LaxSlicedPacket::from_ip(bytes).map_err(|_| Skip::NotUdp);
    let (mut is_outgoing, mut interface) = (frame.is_outgoing, Some(frame.interface));
    let packet = match frame.link_type {
        Linktype::ETHERNET => split(14).map(|(header, rest)| by_type(word(header, 12), rest))?,
        Linktype::LINUX_SLL => {
            let (header, rest) = split(16)?;
            (is_outgoing, interface) = (header[1] == OUTGOING, None);
            by_type(word(header, 14), rest)
        }
        Linktype::LINUX_SLL2 => {
            let (header, rest) = split(20)?;
            (is_outgoing, interface) = (header[10] == OUTGOING, Some(word(header, 6).into()));
            by_type(word(header, 0), rest)
        }
        Linktype::NULL | Linktype::LOOP => ip(split(4)?.1)?,
        // Some systems write raw IP as 12 or 14.
        Linktype::RAW | Linktype::IPV4 | Linktype::IPV6 | Linktype(12 | 14) => ip(frame.bytes)?,
        Linktype(other) => return Err(Skip::LinkType(other)),
    };
    let (addresses, ttl, ip_id, is_later_fragment, inner) = match &packet.net {
        Some(LaxNetSlice::Ipv4(ip)) => {
            let header = ip.header();
            let addresses = [header.source(), header.destination()].map(IpAddr::from);
            let is_later = header.fragments_offset().value() > 0;
            (
                addresses,
                header.ttl(),
                header.identification(),
                is_later,
                ip.payload(),
            )
        }
        Some(LaxNetSlice::Ipv6(ip)) => {
            let header = ip.header();
            let addresses = [header.source(), header.destination()].map(IpAddr::from);
            let is_later = ip.extensions().clone().into_iter().any(|it| match it {
                Ipv6ExtensionSlice::Fragment(fragment) => fragment.fragment_offset().value() > 0,
                _ => false,
            });
            (addresses, header.hop_limit(), 0, is_later, ip.payload())
        }
        None if packet.stop_err.is_some() => return Err(Skip::BadHeaders),
        _ => return Err(Skip::NotUdp),
    };
    if inner.ip_number != IpNumber::UDP {
        return Err(Skip::NotUdp);
    } else if is_later_fragment {
        return Err(Skip::LaterFragment);
    }
    let (header, payload) = inner.payload.split_at_checked(8).ok_or(Skip::BadHeaders)?;
    let length = usize::from(word(header, 4))
        .checked_sub(8)
        .ok_or(Skip::BadHeaders)?;
    Ok(Datagram {
        source: SocketAddr::new(addresses[0], word(header, 0)),
        destination: SocketAddr::new(addresses[1], word(header, 2)),
        payload: &payload[..length.min(payload.len())],
        length,
        ip_id,
        ttl,
        is_outgoing,
        interface,
    })
}
