//! Reaches the sockets that `netcode` keeps to itself.
//!
//! The library binds a server to every interface and offers no way to wait for a packet. With the
//! socket's descriptor we can do both: bind it to the address that the operator chose, and sleep
//! in `poll` until a packet arrives, which is what makes an arrival stamp true.
//!
//! No other Rust implementation of netcode 1.02 can replace it. `netcode-rs` takes a socket but does
//! not expose a token's user data, `renetcode` reuses nonces, and `renetcode2` changed the protocol.

#![allow(unsafe_code)]

use std::{
    fs, io,
    mem::ManuallyDrop,
    net::SocketAddr,
    os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd},
};

use rustix::{
    io::{FdFlags, dup2, fcntl_dupfd_cloexec, fcntl_setfd, ioctl_fionbio},
    net::{self, AddressFamily, SocketType, sockopt},
};

/// As large as the library asks for; the system may grant less.
const SOCKET_BUFFER_BYTES: usize = 4 << 20;

/// Starts a netcode server on `bind` alone, and returns it with a second handle to its socket.
pub(crate) fn server(
    bind: SocketAddr,
    protocol: u64,
    key: &netcode::Key,
    slots: usize,
) -> io::Result<(netcode::Server, OwnedFd)> {
    let likely = next_free()?;
    let mut server = netcode::Server::new(bind, protocol, key, 0.0).map_err(into_io)?;
    let address = server.address();
    let mut everywhere = address;
    everywhere.set_ip(match address {
        SocketAddr::V4(_) => std::net::Ipv4Addr::UNSPECIFIED.into(),
        SocketAddr::V6(_) => std::net::Ipv6Addr::UNSPECIFIED.into(),
    });
    let theirs = find(everywhere, likely)?;

    let ours = unbound_socket(address)?;
    // SAFETY: `server` owns this descriptor and outlives the handle, which is never dropped.
    // `dup2` keeps the number open throughout, so the library's own handle stays valid.
    let mut theirs = ManuallyDrop::new(unsafe { OwnedFd::from_raw_fd(theirs) });
    dup2(&ours, &mut theirs)?;
    fcntl_setfd(&*theirs, FdFlags::CLOEXEC)?;
    bind_freed_port(&ours, address)?;
    server.start(slots).map_err(into_io)?;
    Ok((server, ours))
}

/// Opens a netcode client on `bind`, and returns it with a second handle to its socket.
pub(crate) fn client(mut bind: SocketAddr, time: f64) -> io::Result<(netcode::Client, OwnedFd)> {
    let likely = next_free()?;
    let client = netcode::Client::new(bind, time).map_err(into_io)?;
    bind.set_port(client.port());
    // SAFETY: `client` owns this descriptor and outlives the borrow.
    let theirs = unsafe { BorrowedFd::borrow_raw(find(bind, likely)?) };
    let ours = fcntl_dupfd_cloexec(theirs, 0)?;
    Ok((client, ours))
}

fn unbound_socket(address: SocketAddr) -> io::Result<OwnedFd> {
    let family = match address {
        SocketAddr::V4(_) => AddressFamily::INET,
        SocketAddr::V6(_) => AddressFamily::INET6,
    };
    let socket = net::socket(family, SocketType::DGRAM, None)?;
    fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
    if address.is_ipv6() {
        sockopt::set_ipv6_v6only(&socket, true)?;
    }
    sockopt::set_socket_recv_buffer_size(&socket, SOCKET_BUFFER_BYTES)?;
    sockopt::set_socket_send_buffer_size(&socket, SOCKET_BUFFER_BYTES)?;
    ioctl_fionbio(&socket, true)?;
    Ok(socket)
}

/// Retries for two seconds: a child process between its fork and its exec still holds the replaced
/// socket, and with it the port.
fn bind_freed_port(socket: &OwnedFd, address: SocketAddr) -> io::Result<()> {
    for _ in 0..200 {
        match net::bind(socket, &address) {
            Err(rustix::io::Errno::ADDRINUSE) => {
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
            result => return Ok(result?),
        }
    }
    Err(io::ErrorKind::AddrInUse.into())
}

/// The number that the next descriptor gets, unless another thread opens one first.
fn next_free() -> io::Result<RawFd> {
    Ok(fs::File::open("/dev/null")?.as_raw_fd())
}

/// The descriptor of this process's UDP socket on `address`.
fn find(address: SocketAddr, likely: RawFd) -> io::Result<RawFd> {
    if is_udp_on(likely, address) {
        return Ok(likely);
    }
    fs::read_dir("/dev/fd")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .find(|&number| is_udp_on(number, address))
        .ok_or_else(|| io::Error::other(format!("no socket on {address} is listed in /dev/fd")))
}

fn is_udp_on(number: RawFd, address: SocketAddr) -> bool {
    // SAFETY: the number is only asked about itself. If it is closed, or is not a socket, both
    // calls fail and nothing is changed.
    let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
    let bound = net::getsockname(descriptor)
        .ok()
        .and_then(|any| SocketAddr::try_from(any).ok());
    bound == Some(address) && sockopt::socket_type(descriptor) == Ok(SocketType::DGRAM)
}

fn into_io(error: netcode::Error) -> io::Error {
    match error {
        netcode::Error::Io(error) => error,
        other => io::Error::other(other),
    }
}

#[cfg(test)]
mod tests {
    use std::net::UdpSocket;

    use super::*;

    #[test]
    fn a_loopback_server_is_on_loopback_alone() {
        let (server, socket) = server("127.0.0.1:0".parse().unwrap(), 1, &[7; 32], 1).unwrap();
        let address = server.address();
        assert_eq!(UdpSocket::from(socket).local_addr().unwrap(), address);
        assert!(address.ip().is_loopback());
        // The library's own descriptor is the one that is left, and the wildcard socket is gone.
        assert!(find(address, 0).is_ok());
        assert!(find(SocketAddr::from(([0, 0, 0, 0], address.port())), 0).is_err());
    }
}
