//! What passes between the network thread and the tick.

use std::{ops::Range, sync::Arc};

use slackline_fleet::Player;
use slackline_throttle::ServerTime;

/// One connection. The slot is used again by later connections; the serial number is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ConnectionId {
    pub(crate) slot: u32,
    pub(crate) serial: u64,
}

/// From the network thread to the tick, in the order in which it happened.
pub(crate) enum Inbound {
    Joined(ConnectionId, Arc<Player>),
    Packet(ConnectionId, ServerTime, Vec<u8>),
    Left(ConnectionId),
    /// A watermark: all packets that arrived before this time are queued.
    ReadUntil(ServerTime),
}

/// One tick's packets, end to end in memory that is allocated once and passed back and forth.
pub(crate) struct Outbound {
    bytes: Vec<u8>,
    packets: Vec<(ConnectionId, Range<usize>)>,
    /// Connections for which the game had no room.
    pub(crate) expelled: Vec<ConnectionId>,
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
    pub(crate) fn push(&mut self, id: ConnectionId, packet: &[u8]) -> bool {
        let fits = self.packets.len() < self.packets.capacity()
            && packet.len() <= netcode::MAX_PAYLOAD_BYTES;
        if fits {
            let start = self.bytes.len();
            self.bytes.extend_from_slice(packet);
            self.packets.push((id, start..self.bytes.len()));
        }
        fits
    }

    pub(crate) fn packets(&self) -> impl Iterator<Item = (ConnectionId, &[u8])> {
        (self.packets.iter()).map(|(id, range)| (*id, &self.bytes[range.clone()]))
    }

    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.packets.clear();
        self.expelled.clear();
    }
}
