//! Packets in flight, and the host that the harness's server talks to.

use slackline_replay::DelayLine;
use slackline_session::Event;
use slackline_throttle::{Micros, ServerTime};

use super::player::{Log, Player};
use crate::{Client, ClientId, Commit, Host};

/// A player's computer.
pub(super) struct Machine {
    pub player: Player,
    pub client: Client,
    pub log: Log,
    pub connected: bool,
    pub next_frame: ServerTime,
    /// Until then it neither draws nor reads its socket.
    pub paused_until: ServerTime,
}

pub(super) struct Packet {
    pub client: ClientId,
    pub up: bool,
    pub bytes: Vec<u8>,
}

pub(super) struct Network {
    pub now: ServerTime,
    pub machines: Vec<Machine>,
    pub in_flight: DelayLine<Packet, ServerTime>,
}

impl Network {
    pub fn machine(&mut self, client: ClientId) -> &mut Machine {
        &mut self.machines[client.0 as usize]
    }

    /// Puts a packet on a client's uplink, or on its downlink.
    pub fn launch(&mut self, client: ClientId, up: bool, bytes: &[u8]) {
        let now = self.now;
        let Machine { player, log, .. } = self.machine(client);
        let (channel, total) = match up {
            true => (&mut player.up, &mut log.bytes_up),
            false => (&mut player.down, &mut log.bytes_down),
        };
        *total += bytes.len() as u64;
        log.largest_packet = log.largest_packet.max(bytes.len());
        let mut bytes = bytes.to_vec();
        (channel.tap)(&mut bytes);
        for delay in (channel.delays)(now).into_iter().flatten() {
            let (arrival, bytes) = (now + delay.max(Micros::ZERO), bytes.clone());
            self.in_flight.send(arrival, Packet { client, up, bytes });
        }
    }
}

impl Host for Network {
    fn send(&mut self, client: ClientId, bytes: &[u8]) {
        self.launch(client, false, bytes);
    }

    fn event(&mut self, client: ClientId, event: Event) {
        let log = &mut self.machine(client).log;
        match event {
            Event::Interval(interval) => log.intervals.push(interval),
            Event::Exposed(at) => log.exposures.push(at),
            Event::Flagged(cheat) => log.flags.push(cheat),
            Event::Warning(warning) => log.warnings.push(warning),
            Event::Packet(packet) => log.packets.push(packet),
            Event::Tick(tick) => log.ticks.push(tick),
        }
    }

    fn committed(&mut self, client: ClientId, commit: &Commit) {
        self.machine(client).log.commits.push(*commit);
    }
}
