//! Passes UDP packets between clients and a server, each through its client's own [`Flow`].

use std::collections::{HashMap, hash_map::Entry};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use slackline_replay::DelayLine;
use slackline_session::Micros;

/// Packets from further addresses are dropped. A DDNet server holds 64 players.
const MAX_FLOWS: usize = 512;
/// Packets that wait out a delay. More are dropped.
const MAX_DELAYED: usize = 65_536;
/// A flow ends when its client has been silent for this long, which is DDNet's own time-out.
const TIMEOUT: Micros = Micros::millis(100_000);
/// The longest wait, so that a request to stop is noticed.
const MAX_WAIT: Micros = Micros::millis(100);

/// The direction of a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// From the client to the server.
    Up,
    /// From the server to the client.
    Down,
}

/// What happens to the packets of one client.
pub trait Flow {
    /// May change `packet`. Returns its delay, or `None` to drop it. `now` counts from the start.
    fn pass(&mut self, now: Micros, way: Way, packet: &mut Vec<u8>) -> Option<Micros>;
}

struct Client<F> {
    flow: F,
    /// The server tells its clients apart by their ports, so each needs a socket of its own.
    to_server: UdpSocket,
    last_heard: Micros,
}

/// Relays until `stop` is set.
///
/// # Errors
/// If a socket cannot be opened or waited on.
pub fn relay<F: Flow>(
    listener: &UdpSocket,
    server: SocketAddr,
    stop: &AtomicBool,
    mut new_flow: impl FnMut() -> F,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let began = Instant::now();
    let now = || Micros::new(began.elapsed().as_micros() as i64);
    let mut clients = HashMap::<SocketAddr, Client<F>>::new();
    let (mut delayed, mut buffer) = (DelayLine::new(MAX_DELAYED), [0; 2048]);
    while !stop.load(Relaxed) {
        let wait = delayed.next_arrival().map_or(MAX_WAIT, |next| next - now());
        let sockets = clients.values().map(|client| &client.to_server);
        wait_for([listener].into_iter().chain(sockets), wait)?;

        let mut pass = |flow: &mut F, way, address, mut packet: Vec<u8>| {
            let now = now();
            if let Some(delay) = flow.pass(now, way, &mut packet) {
                delayed.send(now + delay, (way, address, packet));
            }
        };
        while let Ok((length, address)) = listener.recv_from(&mut buffer) {
            let is_full = clients.len() >= MAX_FLOWS;
            let client = match clients.entry(address) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(_) if is_full => continue,
                Entry::Vacant(new) => new.insert(Client {
                    flow: new_flow(),
                    to_server: connect(server)?,
                    last_heard: now(),
                }),
            };
            client.last_heard = now();
            pass(
                &mut client.flow,
                Way::Up,
                address,
                buffer[..length].to_vec(),
            );
        }
        for (&address, client) in &mut clients {
            while let Ok(length) = client.to_server.recv(&mut buffer) {
                pass(
                    &mut client.flow,
                    Way::Down,
                    address,
                    buffer[..length].to_vec(),
                );
            }
        }

        while let Some((_, (way, address, packet))) = delayed.receive(now()) {
            // A packet that cannot be sent is lost, as anywhere else on its way.
            let _ = match (way, clients.get(&address)) {
                (Way::Up, Some(client)) => client.to_server.send(&packet),
                (Way::Up, None) => continue,
                (Way::Down, _) => listener.send_to(&packet, address),
            };
        }
        clients.retain(|_, client| now() - client.last_heard < TIMEOUT);
    }
    Ok(())
}

/// A socket that talks only to `server`, and never blocks.
pub(crate) fn connect(server: SocketAddr) -> io::Result<UdpSocket> {
    let socket = match server {
        SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?,
        SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0))?,
    };
    socket.connect(server)?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}

fn wait_for<'a>(sockets: impl Iterator<Item = &'a UdpSocket>, wait: Micros) -> io::Result<()> {
    let mut sockets = Vec::from_iter(sockets.map(|socket| PollFd::new(socket, PollFlags::IN)));
    let wait = Duration::from_micros(wait.clamp(Micros::ZERO, MAX_WAIT).get() as u64);
    let wait = Timespec::try_from(wait).map_err(io::Error::other)?;
    match poll(&mut sockets, Some(&wait)) {
        Ok(_) | Err(rustix::io::Errno::INTR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
