//! The network thread: authenticated UDP in, stamped packets to the tick, and its answers out.
//!
//! All decryption, encryption and system calls happen here, so the tick does none of them.

pub(crate) mod descriptor;
mod pump;
mod roster;
mod tokens;

use std::sync::Arc;

pub(crate) use pump::{Pump, Sockets};
pub(crate) use roster::Roster;
use slackline_throttle::ServerTime;
pub(crate) use tokens::Issuer;

use crate::Player;

/// netcode's protocol id: "SLACKLN1" in ASCII. The game's packets carry their own version.
pub(crate) const PROTOCOL: u64 = u64::from_be_bytes(*b"SLACKLN1");

/// One connection. The slot is used again by later connections; the serial number is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Seat {
    pub(crate) slot: u32,
    pub(crate) serial: u64,
}

/// From the network thread to the tick, in the order in which it happened.
pub(crate) enum Inbound {
    Joined(Seat, Arc<Player>),
    Packet(Seat, ServerTime, Vec<u8>),
    Left(Seat),
    /// Everything that arrived before this time has been handed over.
    ReadUntil(ServerTime),
}

/// One tick's packets, end to end in memory that is allocated once and passed back and forth.
pub(crate) struct Outbound {
    bytes: Vec<u8>,
    packets: Vec<(Seat, usize)>,
    /// Connections that the game could not seat.
    pub(crate) expelled: Vec<Seat>,
}

impl Outbound {
    pub(crate) fn for_slots(slots: usize) -> Self {
        let packets = 2 * slots;
        Self {
            bytes: Vec::with_capacity(packets * netcode::MAX_PAYLOAD_BYTES),
            packets: Vec::with_capacity(packets),
            expelled: Vec::new(),
        }
    }

    /// False when there is no room: the packet is then lost, as on any link.
    pub(crate) fn push(&mut self, seat: Seat, packet: &[u8]) -> bool {
        let fits = self.packets.len() < self.packets.capacity()
            && packet.len() <= netcode::MAX_PAYLOAD_BYTES;
        if fits {
            self.bytes.extend_from_slice(packet);
            self.packets.push((seat, packet.len()));
        }
        fits
    }

    pub(crate) fn packets(&self) -> impl Iterator<Item = (Seat, &[u8])> {
        let mut rest = &self.bytes[..];
        self.packets.iter().map(move |&(seat, length)| {
            let (packet, tail) = rest.split_at(length);
            rest = tail;
            (seat, packet)
        })
    }

    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.packets.clear();
        self.expelled.clear();
    }
}
