//! One connected client's datagrams: their numbers, their rate, and keep-alives.

use netcode::MAX_CLIENTS;

use super::{
    messages::ConnectionId,
    sockets::{Route, Sockets},
    tokens::TIMEOUT_SECONDS,
    wire::{Keys, Kind, MAX_DATAGRAM_BYTES, ReplayWindow},
};

/// Twice what a client sends at any frame rate.
const PACKETS_PER_SECOND: i64 = 2_000;
/// A link that stalls for seconds delivers this many at once.
const PACKET_BURST: i64 = 1_000;
const KEEP_ALIVE_MICROS: i64 = 100_000;
/// A disconnect is never acked, so the standard sends it this many times.
const DISCONNECT_COPIES: usize = 10;

/// Times are the server's, in microseconds.
pub(super) struct Connection {
    pub(super) id: ConnectionId,
    pub(super) player: String,
    pub(super) route: Route,
    pub(super) rate: RateLimit,
    keys: Keys,
    next_sequence: u64,
    received: ReplayWindow,
    /// Whether the client has shown that it knows it is connected.
    is_confirmed: bool,
    last_sent: i64,
    last_received: i64,
}

impl Connection {
    pub(super) fn new(
        id: ConnectionId,
        player: String,
        route: Route,
        keys: Keys,
        now: i64,
    ) -> Self {
        Self {
            id,
            player,
            route,
            rate: RateLimit::new(),
            keys,
            next_sequence: 0,
            received: ReplayWindow::new(),
            is_confirmed: false,
            last_sent: now - KEEP_ALIVE_MICROS,
            last_received: now,
        }
    }

    /// The body of a datagram, if this client sent it and it has not come before.
    pub(super) fn receive<'a>(&mut self, datagram: &'a mut [u8], now: i64) -> Option<&'a [u8]> {
        let (sequence, body) = self.keys.open(datagram)?;
        self.received.accept(sequence).then(|| {
            (self.is_confirmed, self.last_received) = (true, now);
            body
        })
    }

    pub(super) fn has_timed_out(&self, now: i64) -> bool {
        now - self.last_received >= i64::from(TIMEOUT_SECONDS) * 1_000_000
    }

    pub(super) fn send_payload(&mut self, sockets: &Sockets, payload: &[u8], now: i64) {
        // Until a keep-alive reaches it, a client drops payloads.
        if !self.is_confirmed {
            self.send_keep_alive(sockets);
        }
        self.send(sockets, Kind::Payload, payload);
        self.last_sent = now;
    }

    /// Sends a keep-alive, if nothing was sent lately.
    pub(super) fn keep_alive(&mut self, sockets: &Sockets, now: i64) {
        if now - self.last_sent >= KEEP_ALIVE_MICROS {
            self.send_keep_alive(sockets);
            self.last_sent = now;
        }
    }

    pub(super) fn send_disconnect(&mut self, sockets: &Sockets) {
        for _ in 0..DISCONNECT_COPIES {
            self.send(sockets, Kind::Disconnect, &[]);
        }
    }

    fn send_keep_alive(&mut self, sockets: &Sockets) {
        // The client's slot and the count of slots. Our game uses neither; they fit the standard's range.
        let slots = MAX_CLIENTS as u32;
        let body = [self.id.slot % slots, slots].map(u32::to_le_bytes);
        self.send(sockets, Kind::KeepAlive, body.as_flattened());
    }

    fn send(&mut self, sockets: &Sockets, kind: Kind, body: &[u8]) {
        let buffer = &mut [0; MAX_DATAGRAM_BYTES];
        sockets.send(
            self.route,
            self.keys.seal(kind, self.next_sequence, body, buffer),
        );
        self.next_sequence += 1;
    }
}

pub(super) struct RateLimit {
    /// Each packet moves this on by its share of a second, and is refused if that would pass the present.
    spent_until: i64,
}

impl RateLimit {
    fn new() -> Self {
        Self {
            spent_until: i64::MIN,
        }
    }

    pub(super) fn allows(&mut self, now: i64) -> bool {
        let cost = 1_000_000 / PACKETS_PER_SECOND;
        let spent_until = self.spent_until.max(now - PACKET_BURST * cost) + cost;
        let allowed = spent_until <= now;
        if allowed {
            self.spent_until = spent_until;
        }
        allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_to_the_allowance_and_a_fast_client_is_not() {
        let passed = |interval: usize| {
            let mut rate = RateLimit::new();
            let times = (0..=10_000_000).step_by(interval);
            times.filter(|&now| rate.allows(now)).count()
        };
        assert_eq!(passed(800), 12_501);
        assert_eq!(passed(10), 21_000);
    }
}
