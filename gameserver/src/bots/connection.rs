//! One connection of one bot: its socket, and the game client behind it.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    os::fd::OwnedFd,
};

use netcode::ClientState;

use super::{Bot, BotError, client::BotClient, descriptor, status::Shared, token::Token};

/// With nothing from the server for this long, it has gone and the bot asks for a new token.
/// The link's own outages do not count: they are simulated behind the socket.
const SILENCE_MICROS: i64 = 5_000_000;
/// How often netcode gets to send its handshake and keep-alives when no packet wakes it.
const UPKEEP_MICROS: i64 = 50_000;

/// A bot and where it plays. It passes from each of the bot's connections to the next.
#[derive(Clone)]
pub(super) struct Job {
    pub bot: Bot,
    /// The server's HTTP address.
    pub server: String,
    /// The index of the thread that plays it.
    pub worker: usize,
    pub has_played: bool,
}

pub(super) struct Connection {
    pub socket: OwnedFd,
    /// When [`advance`](Self::advance) next has something to do.
    pub due: i64,
    job: Job,
    transport: netcode::Client,
    /// `None` until the handshake is over.
    client: Option<BotClient>,
    is_playing: bool,
    next_read: i64,
    last_received: i64,
}

impl Connection {
    pub fn open(job: &Job, token: &Token, now: i64) -> Result<Self, BotError> {
        let local: IpAddr = match token.server.ip() {
            IpAddr::V4(ip) if ip.is_loopback() => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(ip) if ip.is_loopback() => Ipv6Addr::LOCALHOST.into(),
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        let (mut transport, socket) = descriptor::client(SocketAddr::new(local, 0), seconds(now))
            .map_err(|error| BotError::Socket(error.to_string()))?;
        (transport.connect(&token.bytes)).map_err(|error| BotError::Socket(error.to_string()))?;
        Ok(Self {
            socket,
            due: now,
            job: job.clone(),
            transport,
            client: None,
            is_playing: false,
            next_read: now,
            last_received: now,
        })
    }

    /// Makes a read of the socket due at once.
    pub fn mark_readable(&mut self) {
        (self.due, self.next_read) = (0, 0);
    }

    /// Does all that is due. False once the connection has ended.
    pub fn advance(&mut self, now: i64, shared: &Shared) -> bool {
        if now >= self.next_read {
            self.read(now);
            if self.transport.state().is_disconnected() || now - self.last_received > SILENCE_MICROS
            {
                return false;
            }
        }
        self.due = self.next_read;
        if let Some(client) = &mut self.client {
            client.advance(now, |packet| drop(self.transport.send_packet(packet)));
            self.due = self.due.min(client.next_event());
            if !self.is_playing && client.is_playing() {
                let mut status = shared.status();
                status.playing += 1;
                status.joined += usize::from(!self.job.has_played);
                (self.is_playing, self.job.has_played) = (true, true);
            }
        }
        true
    }

    fn read(&mut self, now: i64) {
        self.transport.update(seconds(now));
        self.next_read = now + UPKEEP_MICROS;
        if self.transport.state() != ClientState::Connected {
            return;
        }
        let client = (self.client).get_or_insert_with(|| BotClient::new(&self.job.bot, now));
        while let Some((packet, _)) = self.transport.receive_packet() {
            self.last_received = now;
            client.receive(now, packet);
        }
    }

    /// Counts the end of the connection, and frees the bot to connect again.
    pub fn close(self, shared: &Shared) -> Job {
        let (mut status, url) = (shared.status(), self.job.server.clone());
        status.playing -= usize::from(self.is_playing);
        match self.client {
            Some(_) => status.disconnects += 1,
            None => status.last_error = Some(BotError::Silent { url }),
        }
        self.job
    }
}

fn seconds(micros: i64) -> f64 {
    micros as f64 / 1e6
}
