//! The whole integration: each time left that the server reports goes to Slackline, and the hint
//! that comes back takes its place.

use std::{cell::RefCell, collections::VecDeque, ffi::CStr, fs::File};

use slackline_fleet::{ObservedPlayer, Player, Server};
use slackline_session::{Micros, Response, ServerTime};

use crate::protocol::{CLOSE, Chunk, INPUT, INPUT_TIMING, Packet, START_INFO};
use crate::relay::{Flow, Way};

/// How many inputs and snapshots are remembered: 5 s of each.
const REMEMBERED: usize = 256;

/// What all connections share.
pub struct Proxy {
    /// Assigns the players and reports on them.
    pub server: Server,
    /// How the clients obey hints; `None` to only observe them.
    pub response: Option<Response>,
    /// Whether the players are bots.
    pub simulated: bool,
    /// Gets `player,tick,arrival_ms,slack_ms` for each input, as the DDNet server measured it.
    pub log: Option<RefCell<csv::Writer<File>>>,
    /// The Unix time at which the relay's clock was zero.
    pub began: Micros,
}

/// One client's connection through the proxy.
pub struct Connection<'a> {
    proxy: &'a Proxy,
    /// `None` until the client has said its name, which serves as its id.
    player: Option<ObservedPlayer>,
    inputs: Recent,
    snapshots: Recent,
}

/// When the messages for recent ticks passed the proxy.
#[derive(Default)]
struct Recent(VecDeque<(i32, Micros)>);

impl Recent {
    fn insert(&mut self, tick: i32, now: Micros) {
        self.0.truncate(REMEMBERED - 1);
        self.0.push_front((tick, now));
    }

    fn get(&self, tick: i32) -> Option<Micros> {
        self.0.iter().find(|it| it.0 == tick).map(|it| it.1)
    }
}

impl Flow for Connection<'_> {
    fn pass(&mut self, now: Micros, way: Way, bytes: &mut Vec<u8>) -> Option<Micros> {
        // What is not understood passes as it is.
        if let Some(mut packet) = Packet::decode(bytes) {
            if packet.control() == Some(CLOSE) {
                self.player = None;
            }
            let mut is_changed = false;
            for chunk in &mut packet.chunks {
                match way {
                    Way::Up => self.handle_client_message(now, chunk),
                    Way::Down => is_changed |= self.handle_server_message(now, chunk).is_some(),
                }
            }
            if is_changed {
                *bytes = packet.encode();
            }
        }
        Some(Micros::ZERO)
    }
}

impl<'a> Connection<'a> {
    /// For a client that has sent nothing yet.
    pub fn new(proxy: &'a Proxy) -> Self {
        Self {
            proxy,
            player: None,
            inputs: Recent::default(),
            snapshots: Recent::default(),
        }
    }

    fn handle_client_message(&mut self, now: Micros, chunk: &Chunk) {
        if let Some(([snapshot, tick], _)) = chunk.read(INPUT) {
            self.inputs.insert(tick, now);
            if let (Some(player), Some(sent)) = (&mut self.player, self.snapshots.get(snapshot)) {
                player.set_rtt(now - sent);
            }
        } else if let (None, Some(([], name))) = (&self.player, chunk.read(START_INFO)) {
            let name = CStr::from_bytes_until_nul(name).unwrap_or_default();
            let player = Player {
                simulated: self.proxy.simulated,
                ..Player::new(name.to_string_lossy())
            };
            let Proxy {
                server, response, ..
            } = self.proxy;
            match server.observe(player, "", *response, ServerTime::ZERO + now) {
                Ok(player) => self.player = Some(player),
                Err(error) => tracing::warn!("a player is not observed: {error}"),
            }
        }
    }

    /// `Some` if the message was rewritten.
    fn handle_server_message(&mut self, now: Micros, chunk: &mut Chunk) -> Option<()> {
        if let Some(tick) = chunk.snapshot_tick() {
            self.snapshots.insert(tick, now);
        }
        let ([tick, ms_left], _) = chunk.read(INPUT_TIMING)?;
        // The server holds this message back until its next snapshot, so the input came earlier.
        let (player, arrival) = (self.player.as_mut()?, self.inputs.get(tick)?);
        if let Some(log) = &self.proxy.log {
            let row = (
                &player.subject().player,
                tick,
                (self.proxy.began + arrival).ms(),
                ms_left,
            );
            if let Err(error) = log.borrow_mut().serialize(row) {
                tracing::warn!("the log cannot be written: {error}");
            }
        }
        let slack = Micros::millis(ms_left.into());
        let hint = player.input(ServerTime::ZERO + arrival, tick.into(), slack)?;
        *chunk = Chunk::new(
            chunk.sequence,
            INPUT_TIMING,
            &[tick, hint.value as i32],
            &[],
        );
        Some(())
    }
}
