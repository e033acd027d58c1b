//! Stands between clients and a server as a NAT does, so that the server sees one address and port.

use std::net::{SocketAddr, UdpSocket};

use netcode::CONNECT_TOKEN_BYTES;

use crate::support::{Hand, wait_for};

/// Where a token's one IPv4 address has its port, in the part that the client reads.
const PORT: usize = 13 + 3 * 8 + 24 + 1_024 + 4 + 4 + 1 + 4;

pub struct Relay {
    pub front: UdpSocket,
    back: UdpSocket,
}

impl Relay {
    pub fn to(server: SocketAddr) -> Self {
        let [front, back] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        back.connect(server).unwrap();
        for socket in [&front, &back] {
            socket.set_nonblocking(true).unwrap();
        }
        Self { front, back }
    }

    /// A client that dials the relay, whatever port its token has.
    pub fn client(&self, token: &[u8; CONNECT_TOKEN_BYTES]) -> Hand {
        let (mut token, port) = (*token, self.front.local_addr().unwrap().port());
        token[PORT..PORT + 2].copy_from_slice(&port.to_le_bytes());
        Hand::new(&token, 0)
    }

    pub fn connect(&self, token: &[u8; CONNECT_TOKEN_BYTES]) -> Hand {
        let mut hand = self.client(token);
        wait_for("the handshake", || {
            self.step(&mut hand);
            hand.is_connected()
        });
        hand
    }

    /// Runs a frame of `hand`, and passes on what waits. Gives the type of each of the server's datagrams.
    pub fn step(&self, hand: &mut Hand) -> Vec<u8> {
        let (mut bytes, mut types) = ([0; 1_500], Vec::new());
        let port = hand.frame().transport.port();
        while let Ok(length) = self.front.recv(&mut bytes) {
            self.back.send(&bytes[..length]).unwrap();
        }
        while let Ok(length) = self.back.recv(&mut bytes) {
            self.front
                .send_to(&bytes[..length], ("127.0.0.1", port))
                .unwrap();
            types.push(bytes[0] & 0xf);
        }
        types
    }
}
