//! The server's UDP sockets, each with its own netcode server.

use std::{net::SocketAddr, os::fd::OwnedFd, sync::Arc};

use netcode::MAX_CLIENTS;
use rustix::net::{RecvFlags, recv};

use super::{PROTOCOL, descriptor};
use crate::{StartError, clock::Clock};

/// Slots beyond `max_players`, so that a full server still takes a player whose address changed.
const SPARE_SLOTS: usize = 4;

/// As many netcode servers as the players need, at 256 slots each.
pub(crate) struct Sockets {
    pub(super) servers: Vec<netcode::Server>,
    pub(super) descriptors: Arc<[OwnedFd]>,
    pub(super) slots_each: usize,
}

impl Sockets {
    /// Binds `first`'s port and the ones after it; with port 0, any free ones.
    pub(crate) fn bind(
        first: SocketAddr,
        max_players: usize,
        key: &netcode::Key,
    ) -> Result<Self, StartError> {
        let slots = max_players + SPARE_SLOTS;
        let count = slots.div_ceil(MAX_CLIENTS);
        let slots_each = slots.div_ceil(count);
        let (mut servers, mut descriptors) = (Vec::new(), Vec::new());
        for index in 0..count as u16 {
            let mut address = first;
            if first.port() != 0 {
                address.set_port(first.port().saturating_add(index));
            }
            let failed = |cause| StartError::Bind {
                flag: "--udp",
                address,
                cause,
            };
            let opened = descriptor::server(address, PROTOCOL, key, slots_each);
            let (server, socket) = opened.map_err(failed)?;
            servers.push(server);
            descriptors.push(socket);
        }
        Ok(Self {
            servers,
            descriptors: descriptors.into(),
            slots_each,
        })
    }

    pub(crate) fn addresses(&self) -> Vec<SocketAddr> {
        self.servers.iter().map(netcode::Server::address).collect()
    }

    pub(crate) fn slots(&self) -> usize {
        self.servers.len() * self.slots_each
    }

    /// Makes netcode read all that waits on a socket, until the time `give_up`. It stops at an empty
    /// datagram, so without the loop a trickle of those would hold up everyone's packets.
    pub(super) fn update(&mut self, socket: usize, clock: Clock, give_up: i64) {
        loop {
            self.servers[socket].update(clock.micros() as f64 / 1e6);
            let peeked = recv(&self.descriptors[socket], &mut [0; 1], RecvFlags::PEEK);
            if peeked.is_err() || clock.micros() >= give_up {
                return;
            }
        }
    }

    /// The netcode server that has a slot, and the slot's index there.
    pub(super) fn locate(&mut self, slot: u32) -> (&mut netcode::Server, usize) {
        let (slot, each) = (slot as usize, self.slots_each);
        (&mut self.servers[slot / each], slot % each)
    }
}
