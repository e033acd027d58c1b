//! The real server and real clients over scripted links, in virtual time.
//!
//! A method that takes a [`ClientId`] panics if [`Harness::join`] did not give it.

mod channel;
mod network;
mod player;

use slackline_replay::DelayLine;
use slackline_throttle::{Micros, ServerTime};

pub use self::channel::Channel;
use self::network::{Machine, Network, Packet};
pub(crate) use self::player::steady_frames;
pub use self::player::{Controller, Log, Player};
use crate::{Client, ClientId, ConfigError, JoinError, Policies, Server, ServerConfig};

/// Packets in flight, for all players together. More are lost.
const MAX_IN_FLIGHT: usize = 1 << 22;

/// What one [`Harness::step`] did. Things at the same instant happen in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    /// A packet reached the end of its link.
    Packet,
    /// A client ran at a command's deadline.
    Deadline(ClientId),
    /// A client drew a frame.
    Frame(ClientId),
    /// The server ticked.
    Tick,
}

/// A server, its players and everything between them. The same script gives the same run.
pub struct Harness {
    server: Server,
    network: Network,
    stalled_until: ServerTime,
}

impl Harness {
    /// A server whose clock reads `now`.
    ///
    /// # Errors
    /// If a setting is outside its range.
    pub fn new(config: ServerConfig, now: ServerTime) -> Result<Self, ConfigError> {
        Ok(Self {
            server: Server::new(config, now)?,
            network: Network {
                now,
                machines: Vec::new(),
                in_flight: DelayLine::new(MAX_IN_FLIGHT),
            },
            stalled_until: now,
        })
    }

    /// The time on the server's clock.
    pub fn now(&self) -> ServerTime {
        self.network.now
    }

    /// Connects a player, whose first frame is now.
    ///
    /// # Errors
    /// As [`Server::connect`].
    pub fn join(&mut self, player: Player, policies: &Policies) -> Result<ClientId, JoinError> {
        let (id, now) = (ClientId(self.network.machines.len() as u32), self.now());
        self.server.connect(now, id, policies)?;
        let mut client = Client::new();
        client.set_frame_pacer(player.frame_pacer.clone());
        self.network.machines.push(Machine {
            player,
            client,
            log: Log::default(),
            connected: true,
            next_frame: now,
            paused_until: now,
        });
        Ok(id)
    }

    /// Disconnects a player, which closes its telemetry interval. Its log stays.
    pub fn leave(&mut self, client: ClientId) {
        self.server
            .disconnect(self.now(), client, &mut self.network);
        self.network.machine(client).connected = false;
    }

    /// See [`Server::set_policies`].
    pub fn set_policies(&mut self, client: ClientId, policies: &Policies) {
        self.server
            .set_policies(self.now(), client, policies, &mut self.network);
    }

    /// See [`Server::set_recording`].
    pub fn set_recording(&mut self, client: ClientId, on: bool) {
        self.server.set_recording(client, on, &mut self.network);
    }

    /// See [`Server::place`].
    pub fn place(&mut self, client: ClientId, x: i32, y: i32) {
        self.server.place(client, x, y);
    }

    /// Stops the server for a while. Packets wait in its socket, and are stamped when it reads them.
    pub fn stall_server(&mut self, span: Micros) {
        self.stalled_until = self.now() + span;
    }

    /// Stops a client for a while. Packets wait in its socket, and are stamped when it reads them.
    pub fn pause(&mut self, client: ClientId, span: Micros) {
        self.network.machine(client).paused_until = self.now() + span;
    }

    /// Puts bytes on a player's uplink, as if its client had sent them.
    pub fn send(&mut self, client: ClientId, bytes: &[u8]) {
        self.network.launch(client, true, bytes);
    }

    /// The server.
    pub fn server(&self) -> &Server {
        &self.server
    }

    /// A player's client.
    pub fn client(&self, client: ClientId) -> &Client {
        &self.network.machines[client.0 as usize].client
    }

    /// A player's script, to change it.
    pub fn player(&mut self, client: ClientId) -> &mut Player {
        &mut self.network.machine(client).player
    }

    /// What the server has reported about a player.
    pub fn log(&self, client: ClientId) -> &Log {
        &self.network.machines[client.0 as usize].log
    }

    /// Hands over a player's log and starts an empty one.
    pub fn take_log(&mut self, client: ClientId) -> Log {
        std::mem::take(&mut self.network.machine(client).log)
    }

    /// Lets `span` pass.
    pub fn run_for(&mut self, span: Micros) {
        let until = self.now() + span;
        while self.step(until).is_some() {}
    }

    /// Does the next thing that happens by `until`. With nothing left, the time becomes `until`.
    pub fn step(&mut self, until: ServerTime) -> Option<Event> {
        let (at, event) = self.next_event();
        self.network.now = self.now().max(at.min(until));
        if at > until {
            return None;
        }
        match event {
            Event::Packet => {
                let (_, packet) = self.network.in_flight.receive(self.now())?;
                self.deliver(packet);
            }
            Event::Deadline(client) => self.run_client(client, false),
            Event::Frame(client) => self.run_client(client, true),
            Event::Tick => {
                self.server.tick(self.now(), &mut self.network);
            }
        }
        Some(event)
    }

    fn next_event(&self) -> (ServerTime, Event) {
        let mut next = (self.server.next_tick().max(self.stalled_until), Event::Tick);
        if let Some(arrival) = self.network.in_flight.next_arrival() {
            next = next.min((arrival, Event::Packet));
        }
        for (id, machine) in (0..).map(ClientId).zip(&self.network.machines) {
            if !machine.connected {
                continue;
            }
            next = next.min((
                machine.next_frame.max(machine.paused_until),
                Event::Frame(id),
            ));
            if let Some(deadline) = machine.client.next_deadline() {
                // Converted to the server's clock, and never rounded down to no wait at all.
                let wait = deadline - machine.player.clock(self.now());
                let wait = wait
                    .scaled(1.0 / machine.player.clock_rate)
                    .max(wait.min(Micros::new(1)));
                let at = self.now() + wait.max(Micros::ZERO);
                next = next.min((at.max(machine.paused_until), Event::Deadline(id)));
            }
        }
        next
    }

    /// Hands a packet to its receiver, or leaves it in the socket of one that is stopped.
    fn deliver(&mut self, packet: Packet) {
        let (now, client, bytes) = (self.now(), packet.client, &packet.bytes);
        let machine = self.network.machine(client);
        let read_at = match packet.up {
            true => self.stalled_until,
            false => machine.paused_until,
        };
        if !machine.connected {
            return;
        }
        if read_at > now {
            self.network.in_flight.send(read_at, packet);
        } else if !packet.up {
            let read = machine.client.receive(machine.player.clock(now), bytes);
            machine.log.unreadable += u64::from(read.is_err());
        } else if let Err(refused) = self.server.receive(now, client, bytes, &mut self.network) {
            self.network.machine(client).log.refusals.push(refused);
        }
    }

    fn run_client(&mut self, id: ClientId, frame: bool) {
        let now = self.now();
        let machine = self.network.machine(id);
        let (player, client) = (&mut machine.player, &mut machine.client);
        client.set_compensation(player.compensation);
        let input = (player.controller)(now, client.view());
        let packet = if frame {
            machine.next_frame = now + (player.frames)().max(Micros::new(1));
            client.frame(player.clock(now), input)
        } else {
            client.deadline(player.clock(now), input)
        };
        if let Some(bytes) = packet.map(<[u8]>::to_vec) {
            self.network.launch(id, true, &bytes);
        }
    }
}
