//! One connection of one bot: its socket, and the play behind it.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    os::fd::OwnedFd,
};

use netcode::ClientState;

use super::{Bot, desk::Pass, play::Play};
use crate::net::descriptor;

/// With nothing from the server for this long, it has gone and the bot asks for a new token.
/// The link's own outages do not count: they happen after the socket.
const SILENCE_MICROS: i64 = 5_000_000;
/// How often netcode gets to send its handshake and keep-alives when no packet wakes it.
const UPKEEP_MICROS: i64 = 50_000;

pub(super) struct Session {
    transport: netcode::Client,
    pub(super) socket: OwnedFd,
    /// `None` until the connection is made.
    play: Option<Play>,
    next_upkeep: i64,
    heard: i64,
}

impl Session {
    pub(super) fn open(pass: &Pass, now: i64) -> io::Result<Self> {
        let local: IpAddr = match pass.server.ip() {
            IpAddr::V4(ip) if ip.is_loopback() => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(ip) if ip.is_loopback() => Ipv6Addr::LOCALHOST.into(),
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        let (mut transport, socket) = descriptor::client(SocketAddr::new(local, 0), seconds(now))?;
        transport.connect(&pass.token).map_err(io::Error::other)?;
        Ok(Self {
            transport,
            socket,
            play: None,
            next_upkeep: now,
            heard: now,
        })
    }

    pub(super) fn was_connected(&self) -> bool {
        self.play.is_some()
    }

    pub(super) fn is_playing(&self) -> bool {
        self.play.as_ref().is_some_and(Play::is_playing)
    }

    /// When [`advance`](Self::advance) next has something to do, packets aside.
    pub(super) fn next_event(&self) -> i64 {
        self.play
            .iter()
            .map(Play::next_event)
            .fold(self.next_upkeep, i64::min)
    }

    /// Does all that is due. False once the connection has ended.
    pub(super) fn advance(&mut self, bot: &Bot, now: i64, is_readable: bool) -> bool {
        if is_readable || now >= self.next_upkeep {
            self.read(bot, now);
            if self.transport.state().is_disconnected() || now - self.heard > SILENCE_MICROS {
                return false;
            }
        }
        if let Some(play) = &mut self.play {
            play.advance(now, |packet| drop(self.transport.send_packet(packet)));
        }
        true
    }

    fn read(&mut self, bot: &Bot, now: i64) {
        self.transport.update(seconds(now));
        self.next_upkeep = now + UPKEEP_MICROS;
        if self.transport.state() != ClientState::Connected {
            return;
        }
        let play = self.play.get_or_insert_with(|| Play::new(bot, now));
        while let Some((packet, _)) = self.transport.receive_packet() {
            self.heard = now;
            play.hear(now, packet);
        }
    }
}

fn seconds(micros: i64) -> f64 {
    micros as f64 / 1e6
}
