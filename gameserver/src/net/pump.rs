//! The network thread's loop.

use std::{
    io::{self, Read},
    net::SocketAddr,
    os::{fd::OwnedFd, unix::net::UnixStream},
    sync::{
        Arc,
        mpsc::{SyncSender, TryRecvError},
    },
    thread,
    time::Duration,
};

use netcode::{DisconnectReason, MAX_CLIENTS, ServerEvent};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    net::{RecvFlags, recv},
};
use slackline_throttle::ServerTime;

use super::{Inbound, Outbound, PROTOCOL, Roster, Seat, descriptor};
use crate::{Player, StartError, clock::Clock, metrics::Metrics, relay::Drainer};

/// Slots beyond `max_players`, so that a full server still takes a player whose address changed.
const SPARE_SLOTS: usize = 4;
/// Under load, packets are read in passes this far apart, which bounds the error of a stamp.
/// Waking costs as much as several packets, so closer passes are dear.
const PASS_MICROS: i64 = 500;
/// Twice what a client sends at any frame rate.
const PACKETS_PER_SECOND: i64 = 2_000;
/// A link that stalls for seconds delivers this many at once.
const PACKET_BURST: i64 = 1_000;

/// As many netcode servers as the players need, at 256 slots each.
pub(crate) struct Sockets {
    servers: Vec<netcode::Server>,
    descriptors: Arc<[OwnedFd]>,
    slots_each: usize,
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
            let port = if first.port() == 0 {
                0
            } else {
                first.port().saturating_add(index)
            };
            let address = SocketAddr::new(first.ip(), port);
            let failed = |cause| StartError::Bind {
                flag: "--udp",
                address,
                cause,
            };
            let (mut server, socket) =
                descriptor::server(address, PROTOCOL, key).map_err(failed)?;
            server
                .start(slots_each)
                .map_err(|error| failed(io::Error::other(error)))?;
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

    /// Has netcode read all that waits on a socket. An empty datagram ends its pass, so a trickle
    /// of them would otherwise hold up everyone's packets.
    fn update(&mut self, socket: usize, clock: Clock) {
        let give_up = clock.micros() + PASS_MICROS;
        loop {
            self.servers[socket].update(clock.micros() as f64 / 1e6);
            let peeked = recv(&self.descriptors[socket], &mut [0; 1], RecvFlags::PEEK);
            if peeked.is_err() || clock.micros() >= give_up {
                return;
            }
        }
    }

    fn locate(&mut self, slot: u32) -> (&mut netcode::Server, usize) {
        let slot = slot as usize;
        (
            &mut self.servers[slot / self.slots_each],
            slot % self.slots_each,
        )
    }
}

struct Connection {
    seat: Seat,
    player: Arc<Player>,
    /// The time up to which this client has used its allowance of packets, in microseconds.
    spent_until: i64,
}

impl Connection {
    fn may_send(&mut self, now: i64) -> bool {
        let price = 1_000_000 / PACKETS_PER_SECOND;
        let spent_until = self.spent_until.max(now - PACKET_BURST * price) + price;
        let allowed = spent_until <= now;
        if allowed {
            self.spent_until = spent_until;
        }
        allowed
    }
}

pub(crate) struct Pump {
    sockets: Sockets,
    connections: Vec<Option<Connection>>,
    serial: u64,
    clock: Clock,
    roster: Arc<Roster>,
    metrics: Arc<Metrics>,
    inbound: SyncSender<Inbound>,
}

impl Pump {
    pub(crate) fn new(
        sockets: Sockets,
        clock: Clock,
        roster: Arc<Roster>,
        metrics: Arc<Metrics>,
        inbound: SyncSender<Inbound>,
    ) -> Self {
        let connections = (0..sockets.slots()).map(|_| None).collect();
        Self {
            sockets,
            connections,
            serial: 0,
            clock,
            roster,
            metrics,
            inbound,
        }
    }

    /// Runs until the tick ends its relay, then tells every client that the server has gone.
    /// The tick writes to `bell` when it has packets to send.
    pub(crate) fn run(mut self, interval: i64, outbound: Drainer<Outbound>, mut bell: UnixStream) {
        let descriptors = self.sockets.descriptors.clone();
        let Ok(listened_bell) = bell.try_clone() else {
            return;
        };
        let mut waited_on: Vec<_> = descriptors
            .iter()
            .map(|socket| PollFd::new(socket, PollFlags::IN))
            .collect();
        waited_on.push(PollFd::new(&listened_bell, PollFlags::IN));
        let mut deadline = 0;
        loop {
            let timeout = Timespec::try_from(self.clock.until(deadline)).unwrap_or_default();
            // An interrupted wait only means an early pass.
            let _ = poll(&mut waited_on, Some(&timeout));
            let started = self.clock.micros();
            let is_due = started >= deadline;
            for (socket, waited) in waited_on[..descriptors.len()].iter().enumerate() {
                if is_due || !waited.revents().is_empty() {
                    self.read(socket);
                }
            }
            if is_due {
                let _ = self
                    .inbound
                    .try_send(Inbound::ReadUntil(ServerTime::new(started)));
                deadline = (started / interval + 1) * interval;
            }
            if waited_on
                .last()
                .is_some_and(|bell| !bell.revents().is_empty())
            {
                let _ = bell.read(&mut [0; 64]);
            }
            loop {
                match outbound.full.try_recv() {
                    Ok(mut packets) => {
                        self.send(&packets);
                        packets.clear();
                        outbound.give_back(packets);
                    }
                    Err(TryRecvError::Empty) => break,
                    Err(TryRecvError::Disconnected) => return self.close(),
                }
            }
            let pause = self.clock.until((started + PASS_MICROS).min(deadline));
            if pause > Duration::ZERO {
                thread::sleep(pause);
            }
        }
    }

    fn read(&mut self, socket: usize) {
        self.sockets.update(socket, self.clock);
        // Read after the packets, so that no stamp is earlier than its packet.
        let arrival = self.clock.now();
        let first_slot = socket * self.sockets.slots_each;
        while let Some(event) = self.sockets.servers[socket].next_event() {
            match event {
                ServerEvent::ClientConnected { client_index } => {
                    self.join((first_slot + client_index) as u32);
                }
                // Our own disconnects were dealt with when we made them.
                ServerEvent::ClientDisconnected {
                    reason: DisconnectReason::ServerDisconnect,
                    ..
                } => {}
                ServerEvent::ClientDisconnected {
                    client_index,
                    reason,
                } => {
                    let timed_out = reason == DisconnectReason::TimedOut;
                    let reason = if timed_out { "timeout" } else { "left" };
                    self.forget((first_slot + client_index) as u32, reason);
                }
            }
        }
        let server = &mut self.sockets.servers[socket];
        let connections = &mut self.connections[first_slot..][..self.sockets.slots_each];
        for (index, connection) in connections.iter_mut().enumerate() {
            let Some(connection) = connection else {
                continue;
            };
            while let Some((bytes, _)) = server.receive_packet(index) {
                self.metrics.packets_received.inc();
                let packet = Inbound::Packet(connection.seat, arrival, bytes);
                if !connection.may_send(arrival.get()) {
                    self.metrics.refused("rate", 1);
                } else if self.inbound.try_send(packet).is_err() {
                    self.metrics.refused("queue_full", 1);
                }
            }
        }
    }

    fn join(&mut self, slot: u32) {
        // Events are read after the pass, so a slot may have changed hands twice within it.
        self.forget(slot, "left");
        self.serial += 1;
        let seat = Seat {
            slot,
            serial: self.serial,
        };
        let (server, index) = self.sockets.locate(slot);
        let Some(data) = server.client_user_data(index) else {
            return;
        };
        let admitted = Player::from_user_data(data)
            .and_then(|player| Some((self.roster.admit(&player.id, seat).ok()?, player)));
        let Some((replaced, player)) = admitted else {
            server.disconnect_client(index);
            return self.metrics.disconnected("refused");
        };
        if let Some(replaced) = replaced {
            self.expel(replaced, "replaced");
        }
        let player = Arc::new(player);
        let connection = Connection {
            seat,
            player: player.clone(),
            spent_until: i64::MIN,
        };
        self.connections[slot as usize] = Some(connection);
        self.metrics.connects.inc();
        // Unlike a packet, this must not be lost, so it waits for room.
        let _ = self.inbound.send(Inbound::Joined(seat, player));
    }

    fn holds(&self, seat: Seat) -> bool {
        self.connections[seat.slot as usize]
            .as_ref()
            .is_some_and(|held| held.seat == seat)
    }

    fn expel(&mut self, seat: Seat, reason: &'static str) {
        if self.holds(seat) {
            let (server, index) = self.sockets.locate(seat.slot);
            server.disconnect_client(index);
            self.forget(seat.slot, reason);
        }
    }

    fn forget(&mut self, slot: u32, reason: &'static str) {
        if let Some(connection) = self.connections[slot as usize].take() {
            self.roster.release(&connection.player.id, connection.seat);
            self.metrics.disconnected(reason);
            let _ = self.inbound.send(Inbound::Left(connection.seat));
        }
    }

    fn send(&mut self, outbound: &Outbound) {
        let mut next_pass = self.clock.micros() + PASS_MICROS;
        for (seat, packet) in outbound.packets() {
            if self.holds(seat) {
                let (server, index) = self.sockets.locate(seat.slot);
                if server.send_packet(index, packet).is_ok() {
                    self.metrics.packets_sent.inc();
                }
            }
            // Sending must not delay stamps.
            if self.clock.micros() >= next_pass {
                (0..self.sockets.servers.len()).for_each(|socket| self.read(socket));
                next_pass = self.clock.micros() + PASS_MICROS;
            }
        }
        for &seat in &outbound.expelled {
            self.expel(seat, "refused");
        }
    }

    fn close(mut self) {
        let seats: Vec<_> = self
            .connections
            .iter()
            .flatten()
            .map(|held| held.seat)
            .collect();
        for seat in seats {
            self.expel(seat, "shutdown");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_to_the_allowance_and_a_fast_client_is_not() {
        let passed = |interval: usize| {
            let seat = Seat { slot: 0, serial: 1 };
            let player = Arc::new(Player::new("p"));
            let mut connection = Connection {
                seat,
                player,
                spent_until: i64::MIN,
            };
            (0..=10_000_000)
                .step_by(interval)
                .filter(|&now| connection.may_send(now))
                .count()
        };
        assert_eq!(passed(800), 12_501);
        assert_eq!(passed(10), 21_000);
    }
}
