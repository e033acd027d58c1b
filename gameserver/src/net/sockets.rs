//! The server's UDP sockets.

use std::{
    io::{self, IoSliceMut},
    net::{IpAddr, SocketAddr, UdpSocket},
    os::fd::{AsFd, BorrowedFd},
};

use quinn_udp::{RecvMeta, Transmit, UdpSocketState};
use rustix::{
    io::{FdFlags, fcntl_setfd},
    net::{self, AddressFamily, SocketType, sockopt},
};

use crate::{Options, StartError};

/// What each socket asks of the system, which may grant less.
const BUFFER_BYTES: usize = 4 << 20;
/// How many reads one system call does.
const BATCH: usize = 16;
/// The most in one read: Linux may join a sender's datagrams.
const READ_BYTES: usize = 64 << 10;

/// The path to one client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Route {
    /// The index of our socket.
    pub(super) socket: usize,
    client: SocketAddr,
    /// The address of ours that the client sends to. It takes answers from no other, while the
    /// system would choose the machine's first.
    local: Option<IpAddr>,
}

/// Memory for one batch of reads.
pub(super) struct Inbox {
    bytes: Vec<u8>,
    reads: [RecvMeta; BATCH],
}

impl Inbox {
    pub(super) fn new() -> Self {
        Self {
            bytes: vec![0; BATCH * READ_BYTES],
            reads: [RecvMeta::default(); BATCH],
        }
    }
}

/// One socket for each 256 players, so that each group has a receive buffer of its own.
pub(crate) struct Sockets(Vec<(UdpSocket, UdpSocketState)>);

impl Sockets {
    /// Binds the port of `options.udp` and the ones after it; with port 0, any free ones.
    pub(crate) fn bind(options: &Options) -> Result<Self, StartError> {
        let bind = |index: u16| {
            let mut address = options.udp;
            if address.port() != 0 {
                address.set_port(address.port() + index);
            }
            open(address).map_err(|cause| StartError::Bind {
                flag: "--udp",
                address,
                cause,
            })
        };
        let sockets: Result<_, _> = (0..options.socket_count()).map(bind).collect();
        sockets.map(Self)
    }

    pub(crate) fn addresses(&self) -> io::Result<Vec<SocketAddr>> {
        self.0.iter().map(|(it, _)| it.local_addr()).collect()
    }

    pub(super) fn descriptors(&self) -> impl ExactSizeIterator<Item = BorrowedFd<'_>> {
        self.0.iter().map(|(socket, _)| socket.as_fd())
    }

    /// Reads one batch of the datagrams that wait on a socket; `None` if none does.
    pub(super) fn receive<'a>(
        &self,
        socket: usize,
        inbox: &'a mut Inbox,
    ) -> Option<impl Iterator<Item = (Route, &'a mut [u8])> + use<'a>> {
        let (udp, state) = &self.0[socket];
        let mut parts = inbox.bytes.chunks_mut(READ_BYTES);
        let mut buffers: [_; BATCH] =
            std::array::from_fn(|_| IoSliceMut::new(parts.next().unwrap_or_default()));
        let count = state
            .recv(udp.into(), &mut buffers, &mut inbox.reads)
            .ok()?;
        let reads = inbox.reads[..count]
            .iter()
            .zip(inbox.bytes.chunks_mut(READ_BYTES));
        Some(reads.flat_map(move |(read, bytes)| {
            let route = Route {
                socket,
                client: read.addr,
                local: read.dst_ip,
            };
            let datagrams = bytes[..read.len].chunks_mut(read.stride.max(1));
            datagrams.map(move |datagram| (route, datagram))
        }))
    }

    /// A datagram that the system refuses is lost, as on any link.
    pub(super) fn send(&self, route: Route, datagram: &[u8]) {
        let (udp, state) = &self.0[route.socket];
        let transmit = Transmit {
            destination: route.client,
            ecn: None,
            contents: datagram,
            segment_size: None,
            src_ip: route.local,
        };
        let _ = state.try_send(udp.into(), &transmit);
    }

    /// How many datagrams the system has dropped at these sockets, modulo 2³².
    pub(super) fn dropped(&self) -> u32 {
        self.descriptors().map(dropped).fold(0, u32::wrapping_add)
    }
}

fn open(address: SocketAddr) -> io::Result<(UdpSocket, UdpSocketState)> {
    let family = match address {
        SocketAddr::V4(_) => AddressFamily::INET,
        SocketAddr::V6(_) => AddressFamily::INET6,
    };
    let socket = net::socket(family, SocketType::DGRAM, None)?;
    fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
    if address.is_ipv6() {
        sockopt::set_ipv6_v6only(&socket, true)?;
    }
    net::bind(&socket, &address)?;
    let state = UdpSocketState::new((&socket).into())?;
    // Linux cuts a size to its limit, but the BSDs refuse it. Smaller ones are tried down to 64 KiB.
    for set in [
        UdpSocketState::set_recv_buffer_size,
        UdpSocketState::set_send_buffer_size,
    ] {
        (0..=6).any(|halvings| set(&state, (&socket).into(), BUFFER_BYTES >> halvings).is_ok());
    }
    Ok((socket.into(), state))
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn dropped(socket: BorrowedFd<'_>) -> u32 {
    use std::os::fd::AsRawFd;

    const DROPS: usize = libc::SK_MEMINFO_DROPS as usize;
    let mut counters = [0_u32; DROPS + 1];
    let mut length = size_of_val(&counters) as libc::socklen_t;
    let (socket, out) = (socket.as_raw_fd(), counters.as_mut_ptr().cast());
    // SAFETY: the socket is open, and the call writes at most `length` bytes to `counters`.
    unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_MEMINFO, out, &mut length) };
    counters[DROPS]
}

/// Other systems keep no count for a single socket.
#[cfg(not(target_os = "linux"))]
fn dropped(_: BorrowedFd<'_>) -> u32 {
    0
}

#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    use super::*;

    #[test]
    fn what_overflows_the_receive_buffer_is_counted() {
        let options = Options {
            max_players: 1,
            ..Options::default()
        };
        let sockets = Sockets::bind(&options).unwrap();
        let (client, sent) = (UdpSocket::bind("127.0.0.1:0").unwrap(), 10_000);
        client.connect(sockets.addresses().unwrap()[0]).unwrap();
        for _ in 0..sent {
            client.send(&[1; 1_200]).unwrap();
        }
        let (mut inbox, mut received) = (Inbox::new(), 0);
        while let Some(batch) = sockets.receive(0, &mut inbox) {
            received += batch.count() as u32;
        }
        assert!(received < sent);
        assert_eq!(received + sockets.dropped(), sent);
    }
}
