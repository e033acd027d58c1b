//! Reaches the socket that a `netcode` client keeps to itself.
//!
//! The library offers no way to wait for a packet. With the socket's descriptor, a bot's thread can
//! sleep in `poll` until one arrives.

#![allow(unsafe_code)]

use std::{
    fs, io,
    net::SocketAddr,
    os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd},
};

use rustix::{
    io::fcntl_dupfd_cloexec,
    net::{self, SocketType, sockopt},
};

/// Opens a netcode client on `bind`, and returns it with a second handle to its socket.
pub(super) fn client(mut bind: SocketAddr, time: f64) -> io::Result<(netcode::Client, OwnedFd)> {
    let likely = next_free()?;
    let client = netcode::Client::new(bind, time).map_err(into_io)?;
    bind.set_port(client.port());
    // SAFETY: `client` owns this descriptor and outlives the borrow.
    let theirs = unsafe { BorrowedFd::borrow_raw(find(bind, likely)?) };
    let ours = fcntl_dupfd_cloexec(theirs, 0)?;
    Ok((client, ours))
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
