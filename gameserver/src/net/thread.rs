//! The network thread's loop.

use std::{
    io::Read,
    os::unix::net::UnixStream,
    sync::{
        Arc,
        mpsc::{SyncSender, TryRecvError},
    },
    thread,
};

use netcode::{DisconnectReason, ServerEvent};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use slackline_throttle::ServerTime;

use super::{Admission, ConnectionId, Inbound, Outbound, Sockets};
use crate::{clock::Clock, metrics::Metrics, relay::Drainer, user_data};
use slackline_fleet::Player;

/// Under load, packets are read in passes this far apart, which bounds the error of a stamp.
/// Waking costs as much as several packets, so closer passes cost more CPU.
const PASS_MICROS: i64 = 500;
/// Twice what a client sends at any frame rate.
const PACKETS_PER_SECOND: i64 = 2_000;
/// A link that stalls for seconds delivers this many at once.
const PACKET_BURST: i64 = 1_000;

struct Connection {
    id: ConnectionId,
    player: Arc<Player>,
    /// The rate limit's state, in microseconds: each packet moves this on by its share of a second,
    /// and is refused if that would pass the present.
    spent_until: i64,
}

impl Connection {
    fn may_send(&mut self, now: i64) -> bool {
        let cost = 1_000_000 / PACKETS_PER_SECOND;
        let spent_until = self.spent_until.max(now - PACKET_BURST * cost) + cost;
        let allowed = spent_until <= now;
        if allowed {
            self.spent_until = spent_until;
        }
        allowed
    }
}

pub(crate) struct NetworkThread {
    sockets: Sockets,
    connections: Vec<Option<Connection>>,
    serial: u64,
    clock: Clock,
    admission: Arc<Admission>,
    metrics: Arc<Metrics>,
    inbound: SyncSender<Inbound>,
}

impl NetworkThread {
    pub(crate) fn new(
        sockets: Sockets,
        clock: Clock,
        admission: Arc<Admission>,
        metrics: Arc<Metrics>,
        inbound: SyncSender<Inbound>,
    ) -> Self {
        let connections = (0..sockets.slots()).map(|_| None).collect();
        Self {
            sockets,
            connections,
            serial: 0,
            clock,
            admission,
            metrics,
            inbound,
        }
    }

    /// Runs until the tick drops its end of `outbound`, then disconnects every client. `interval` is
    /// the tick's, in microseconds. The tick writes to `waker` when it has packets to send.
    pub(crate) fn run(mut self, interval: i64, outbound: Drainer<Outbound>, waker: UnixStream) {
        let descriptors = self.sockets.descriptors.clone();
        let sockets = descriptors.iter().map(|it| PollFd::new(it, PollFlags::IN));
        let mut waited_on: Vec<_> = sockets
            .chain([PollFd::new(&waker, PollFlags::IN)])
            .collect();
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
                let watermark = Inbound::ReadUntil(ServerTime::new(started));
                let _ = self.inbound.try_send(watermark);
                deadline = (started / interval + 1) * interval;
            }
            if !waited_on[descriptors.len()].revents().is_empty() {
                let _ = (&waker).read(&mut [0; 64]);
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
            thread::sleep(self.clock.until((started + PASS_MICROS).min(deadline)));
        }
    }

    fn read(&mut self, socket: usize) {
        let give_up = self.clock.micros() + PASS_MICROS;
        self.sockets.update(socket, self.clock, give_up);
        // The clock is read after the packets, so that no stamp is earlier than its packet.
        let arrival = self.clock.now();
        let first_slot = socket * self.sockets.slots_each;
        while let Some(event) = self.sockets.servers[socket].next_event() {
            match event {
                ServerEvent::ClientConnected { client_index } => {
                    self.join((first_slot + client_index) as u32);
                }
                ServerEvent::ClientDisconnected {
                    client_index,
                    reason,
                } => {
                    let slot = (first_slot + client_index) as u32;
                    match reason {
                        // Our own disconnects were dealt with when we made them.
                        DisconnectReason::ServerDisconnect => {}
                        DisconnectReason::TimedOut => self.forget(slot, "timeout"),
                        _ => self.forget(slot, "left"),
                    }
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
                let packet = Inbound::Packet(connection.id, arrival, bytes);
                if !connection.may_send(arrival.get()) {
                    self.metrics.refused("rate", 1);
                } else if self.inbound.try_send(packet).is_err() {
                    self.metrics.refused("queue_full", 1);
                }
            }
        }
    }

    fn join(&mut self, slot: u32) {
        // Events are read after the pass, so a slot may have had two connections within it.
        self.forget(slot, "left");
        self.serial += 1;
        let id = ConnectionId {
            slot,
            serial: self.serial,
        };
        let (server, index) = self.sockets.locate(slot);
        let Some(data) = server.client_user_data(index) else {
            return;
        };
        let admitted = user_data::from_user_data(data)
            .and_then(|player| Some((self.admission.admit(&player.id, id).ok()?, player)));
        let Some((replaced, player)) = admitted else {
            server.disconnect_client(index);
            return self.metrics.disconnected("refused");
        };
        if let Some(replaced) = replaced {
            self.disconnect(replaced, "replaced");
        }
        let player = Arc::new(player);
        let connection = Connection {
            id,
            player: player.clone(),
            spent_until: i64::MIN,
        };
        self.connections[slot as usize] = Some(connection);
        self.metrics.connects.inc();
        // Unlike a packet, this must not be lost, so it waits for room.
        let _ = self.inbound.send(Inbound::Joined(id, player));
    }

    fn holds(&self, id: ConnectionId) -> bool {
        matches!(&self.connections[id.slot as usize], Some(held) if held.id == id)
    }

    fn disconnect(&mut self, id: ConnectionId, reason: &'static str) {
        if self.holds(id) {
            let (server, index) = self.sockets.locate(id.slot);
            server.disconnect_client(index);
            self.forget(id.slot, reason);
        }
    }

    fn forget(&mut self, slot: u32, reason: &'static str) {
        if let Some(connection) = self.connections[slot as usize].take() {
            self.admission.release(&connection.player.id, connection.id);
            self.metrics.disconnected(reason);
            let _ = self.inbound.send(Inbound::Left(connection.id));
        }
    }

    fn send(&mut self, outbound: &Outbound) {
        let mut next_pass = self.clock.micros() + PASS_MICROS;
        for (id, packet) in outbound.packets() {
            if self.holds(id) {
                let (server, index) = self.sockets.locate(id.slot);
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
        for &id in &outbound.expelled {
            self.disconnect(id, "refused");
        }
    }

    fn close(mut self) {
        for slot in 0..self.connections.len() {
            if let Some(connection) = &self.connections[slot] {
                self.disconnect(connection.id, "shutdown");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_to_the_allowance_and_a_fast_client_is_not() {
        let passed = |interval: usize| {
            let id = ConnectionId { slot: 0, serial: 1 };
            let player = Arc::new(Player::new("p"));
            let mut connection = Connection {
                id,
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
