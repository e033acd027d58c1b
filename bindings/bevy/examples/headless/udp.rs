//! The least that passes for a transport: plain UDP, with no sign-in and no encryption.
//!
//! A thread waits on the socket, so that each datagram is stamped when it arrives.

use std::{
    io,
    net::{SocketAddr, UdpSocket},
    sync::{Mutex, mpsc},
    time::Instant,
};

use bevy_ecs::prelude::*;

/// Datagrams that wait for a frame. More are dropped.
const MAX_WAITING: usize = 4096;

pub struct Datagram {
    pub arrival: Instant,
    pub from: SocketAddr,
    /// Each datagram starts with its sender's name, of up to 64 bytes, and a zero byte.
    pub name: String,
    pub bytes: Vec<u8>,
}

#[derive(Resource)]
pub struct Udp {
    pub socket: UdpSocket,
    name: String,
    waiting: Mutex<mpsc::Receiver<Datagram>>,
}

impl Udp {
    pub fn bind(address: &str, name: &str) -> io::Result<Self> {
        let socket = UdpSocket::bind(address)?;
        let (reader, (arrived, waiting)) = (socket.try_clone()?, mpsc::sync_channel(MAX_WAITING));
        std::thread::spawn(move || {
            let mut buffer = [0; 1500];
            loop {
                if let Ok((length, from)) = reader.recv_from(&mut buffer)
                    && let Some(end @ 1..=64) = buffer[..length].iter().position(|&byte| byte == 0)
                {
                    let _ = arrived.try_send(Datagram {
                        arrival: Instant::now(),
                        from,
                        name: String::from_utf8_lossy(&buffer[..end]).into(),
                        bytes: buffer[end + 1..length].into(),
                    });
                }
            }
        });
        Ok(Self {
            socket,
            name: name.into(),
            waiting: waiting.into(),
        })
    }

    pub fn receive(&self) -> Option<Datagram> {
        self.waiting.lock().ok()?.try_recv().ok()
    }

    /// A datagram that cannot be sent is lost, as anywhere else on its way.
    pub fn send(&self, to: SocketAddr, bytes: &[u8]) {
        let _ = self
            .socket
            .send_to(&[self.name.as_bytes(), &[0], bytes].concat(), to);
    }
}
