//! All connections: who joins and leaves, and whose each datagram is.

use std::{
    collections::HashMap,
    sync::{Arc, mpsc::SyncSender},
};

use slackline_throttle::ServerTime;

use super::{
    admission::Admission,
    connection::Connection,
    handshake::{Applicant, Handshakes},
    messages::{ConnectionId, Inbound},
    sockets::{Route, Sockets},
    tokens::Tokens,
    wire::Kind,
};
use crate::metrics::Metrics;

/// Times are the server's, in microseconds.
pub(crate) struct Clients {
    /// By slot. There are more slots than players, since a connection begins before the one that it
    /// replaces ends.
    connections: Vec<Option<Connection>>,
    by_route: HashMap<Route, ConnectionId>,
    handshakes: Handshakes,
    serial: u64,
    /// The system's count of dropped datagrams when it was last read.
    dropped: u32,
    pub(super) sockets: Arc<Sockets>,
    tokens: Arc<Tokens>,
    admission: Arc<Admission>,
    metrics: Arc<Metrics>,
    pub(super) inbound: SyncSender<Inbound>,
}

impl Clients {
    pub(crate) fn new(
        slots: usize,
        sockets: Sockets,
        tokens: Arc<Tokens>,
        admission: Arc<Admission>,
        metrics: Arc<Metrics>,
        inbound: SyncSender<Inbound>,
    ) -> Self {
        let sockets = Arc::new(sockets);
        Self {
            connections: (0..slots).map(|_| None).collect(),
            by_route: HashMap::with_capacity(slots),
            handshakes: Handshakes::new(
                sockets.clone(),
                tokens.clone(),
                admission.clone(),
                metrics.clone(),
            ),
            serial: 0,
            dropped: 0,
            sockets,
            tokens,
            admission,
            metrics,
            inbound,
        }
    }

    /// `None` if the datagram was of no use. Anyone can send such ones, so they are not counted.
    pub(super) fn handle_datagram(
        &mut self,
        route: Route,
        datagram: &mut [u8],
        now: i64,
    ) -> Option<()> {
        let kind = match Kind::from_client(datagram)? {
            Kind::Request => return self.handshakes.handle_request(route, datagram, now),
            Kind::Response => {
                let applicant = self.handshakes.handle_response(route, datagram, now)?;
                return self.join(route, applicant, now);
            }
            kind => kind,
        };
        let id = *self.by_route.get(&route)?;
        let connection = self.connections[id.slot as usize].as_mut()?;
        let body = connection.receive(datagram, now)?;
        if kind == Kind::Disconnect {
            self.remove(id, "left", now);
        } else if kind == Kind::Payload {
            self.metrics.packets_received.inc();
            let packet = || Inbound::Packet(id, ServerTime::new(now), body.to_vec());
            if !connection.rate.allows(now) {
                self.metrics.refused("rate", 1);
            } else if self.inbound.try_send(packet()).is_err() {
                self.metrics.refused("queue_full", 1);
            }
        }
        Some(())
    }

    fn join(&mut self, route: Route, applicant: Applicant, now: i64) -> Option<()> {
        let Applicant { player, keys, .. } = applicant;
        let slot = self.connections.iter().position(Option::is_none)?;
        self.serial += 1;
        let id = ConnectionId {
            slot: slot as u32,
            serial: self.serial,
        };
        // The player's earlier connection ends, and so does any that had this address.
        let same_player = self.admission.admit(&player.id, id);
        for replaced in [same_player, self.by_route.get(&route).copied()]
            .into_iter()
            .flatten()
        {
            self.disconnect(replaced, "replaced", now);
        }
        let connection = Connection::new(id, player.id.clone(), route, keys, now);
        self.connections[slot]
            .insert(connection)
            .keep_alive(&self.sockets, now);
        self.by_route.insert(route, id);
        self.metrics.connects.inc();
        // Unlike a packet, this must not be lost, so it waits for room.
        self.inbound
            .send(Inbound::Joined(id, Arc::new(player)))
            .ok()
    }

    pub(super) fn send(&mut self, id: ConnectionId, payload: &[u8], now: i64) {
        if let Some(connection) = &mut self.connections[id.slot as usize]
            && connection.id == id
        {
            connection.send_payload(&self.sockets, payload, now);
            self.metrics.packets_sent.inc();
        }
    }

    /// Sends the keep-alives that are due, and ends what has been silent for too long.
    pub(super) fn handle_timeouts(&mut self, now: i64) {
        for slot in 0..self.connections.len() {
            match &mut self.connections[slot] {
                Some(connection) if connection.has_timed_out(now) => {
                    let id = connection.id;
                    self.remove(id, "timeout", now);
                }
                Some(connection) => connection.keep_alive(&self.sockets, now),
                None => {}
            }
        }
        self.handshakes.forget_expired(now);
        let before = std::mem::replace(&mut self.dropped, self.sockets.dropped());
        (self.metrics).refused("socket_full", self.dropped.wrapping_sub(before).into());
    }

    /// Ends a connection, and tells its client.
    pub(super) fn disconnect(&mut self, id: ConnectionId, reason: &'static str, now: i64) {
        if let Some(mut connection) = self.remove(id, reason, now) {
            connection.send_disconnect(&self.sockets);
        }
    }

    pub(super) fn disconnect_all(&mut self, now: i64) {
        let all: Vec<_> = self.connections.iter().flatten().map(|it| it.id).collect();
        for id in all {
            self.disconnect(id, "shutdown", now);
        }
    }

    fn remove(&mut self, id: ConnectionId, reason: &'static str, now: i64) -> Option<Connection> {
        let connection = self.connections[id.slot as usize].take_if(|it| it.id == id)?;
        self.by_route.remove(&connection.route);
        self.tokens.release(connection.route, now);
        self.admission.release(&connection.player, id);
        self.metrics.disconnected(reason);
        let _ = self.inbound.send(Inbound::Left(id));
        Some(connection)
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc::sync_channel, thread::sleep, time::Duration};

    use slackline_fleet::Player;

    use super::*;
    use crate::{Options, net::sockets::Inbox, user_data::to_user_data};

    const SECOND: i64 = 1_000_000;

    /// Waits for datagrams.
    fn receive(sockets: &Sockets) -> Vec<(Route, Vec<u8>)> {
        let mut inbox = Inbox::new();
        for _ in 0..6_000 {
            if let Some(batch) = sockets.receive(0, &mut inbox) {
                return batch
                    .map(|(route, bytes)| (route, bytes.to_vec()))
                    .collect();
            }
            sleep(Duration::from_millis(10));
        }
        panic!("nothing came");
    }

    #[test]
    fn a_copied_datagram_counts_once_and_does_not_keep_a_silent_client_connected() {
        let options = Options::default();
        let sockets = Sockets::bind(&options).unwrap();
        let tokens = Arc::new(Tokens::new(sockets.addresses().unwrap()));
        let token = tokens.issue(&to_user_data(&Player::new("ada")).unwrap(), 0);
        let metrics = Arc::new(Metrics::new(&options.registry).unwrap());
        let (admission, (to_tick, inbound)) = (Arc::new(Admission::new(1)), sync_channel(16));
        let mut clients = Clients::new(2, sockets, tokens, admission.clone(), metrics, to_tick);

        let mut client = netcode::Client::new(([127, 0, 0, 1], 0).into(), 0.0).unwrap();
        client.connect(&token.unwrap().0).unwrap();
        // Each update is late enough for the client to send something.
        let mut time = 0.0;
        while client.state().is_connecting() {
            time += 0.2;
            client.update(time);
            for (route, mut datagram) in receive(&clients.sockets) {
                clients.handle_datagram(route, &mut datagram, 0);
            }
        }
        client.send_packet(b"input").unwrap();
        let captured = receive(&clients.sockets);
        for now in [SECOND, 40 * SECOND] {
            for (route, mut datagram) in captured.clone() {
                clients.handle_datagram(route, &mut datagram, now);
            }
        }
        for (now, players) in [(46 * SECOND - 1, 1), (46 * SECOND, 0)] {
            clients.handle_timeouts(now);
            assert_eq!(admission.players(), players);
        }
        let events: Vec<_> = inbound.try_iter().collect();
        assert!(matches!(
            &events[..],
            [Inbound::Joined(..), Inbound::Packet(_, _, body), Inbound::Left(_)] if body == b"input"
        ));
    }
}
