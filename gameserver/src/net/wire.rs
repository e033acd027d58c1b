//! The datagrams of netcode 1.02, as `docs/protocol.md` lays them out.
//!
//! `netcode-official` makes our tokens and is our client, but its server cannot be used: it takes
//! one token on several sockets and again after a disconnect, which repeats nonces under one key.

use chacha20poly1305::{ChaCha20Poly1305, KeyInit, Tag, XChaCha20Poly1305, aead::AeadInOut};
use netcode::{KEY_BYTES, Key, MAC_BYTES, MAX_PAYLOAD_BYTES, UserData};

/// netcode's protocol id: "SLACKLN1" in ASCII. The game's packets carry their own version.
pub(super) const PROTOCOL: u64 = u64::from_be_bytes(*b"SLACKLN1");
const VERSION: &[u8; 13] = b"NETCODE 1.02\0";
/// The body of a challenge, and of the response that repeats it.
pub(super) const CHALLENGE_BYTES: usize = 308;
/// The prefix, the longest sequence number, the longest body and the tag.
pub(super) const MAX_DATAGRAM_BYTES: usize = 1 + 8 + MAX_PAYLOAD_BYTES + MAC_BYTES;
const REPLAY_WINDOW: usize = 256;

/// A datagram's type, from the low four bits of its first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Request = 0,
    Denied = 1,
    Challenge = 2,
    Response = 3,
    KeepAlive = 4,
    Payload = 5,
    Disconnect = 6,
}

impl Kind {
    /// `None` unless it is a type that a client sends.
    pub(super) fn from_client(datagram: &[u8]) -> Option<Self> {
        let number = datagram.first()? & 0xf;
        let kinds = [
            Self::Request,
            Self::Response,
            Self::KeepAlive,
            Self::Payload,
            Self::Disconnect,
        ];
        kinds.into_iter().find(|&kind| kind as u8 == number)
    }
}

/// What a connect token has sealed inside.
pub(super) struct Request {
    /// netcode's client id, which for us names the token.
    pub(super) token: u64,
    pub(super) keys: Keys,
    pub(super) user_data: UserData,
}

impl Request {
    /// `None` unless `datagram` holds a token that was sealed with `key`.
    pub(super) fn open(datagram: &mut [u8], key: &Key) -> Option<Self> {
        // The version, the protocol and the expiry are the seal's associated data.
        let (public, rest) = datagram
            .get_mut(1..)?
            .split_first_chunk_mut::<{ 13 + 8 + 8 }>()?;
        let (nonce, rest) = rest.split_first_chunk_mut::<24>()?;
        let (private, tag) = rest.split_last_chunk_mut::<MAC_BYTES>()?;
        let (nonce, tag): (&[u8; 24], _) = (nonce, Tag::from(*tag));
        XChaCha20Poly1305::new(key.into())
            .decrypt_inout_detached(nonce.into(), &public[..], (&mut *private).into(), &tag)
            .ok()?;

        let (id, rest) = private.split_first_chunk::<8>()?;
        // After the timeout and the count of addresses comes our one address, IPv4 or IPv6.
        let (family, rest) = rest.get(4 + 4..)?.split_first()?;
        let rest = rest.get(if *family == 1 { 4 + 2 } else { 16 + 2 }..)?;
        let (up, rest) = rest.split_first_chunk::<KEY_BYTES>()?;
        let (down, rest) = rest.split_first_chunk::<KEY_BYTES>()?;
        Some(Self {
            token: u64::from_le_bytes(*id),
            keys: Keys {
                up: *up,
                down: *down,
            },
            user_data: *rest.first_chunk()?,
        })
    }
}

/// One token's keys, for what the client sends and for what the server sends.
pub(super) struct Keys {
    up: Key,
    down: Key,
}

impl Keys {
    /// Decrypts a client's datagram in place, and gives its sequence number and its body.
    pub(super) fn open<'a>(&self, datagram: &'a mut [u8]) -> Option<(u64, &'a [u8])> {
        let (&mut prefix, rest) = datagram.split_first_mut()?;
        let (digits, rest) = rest.split_at_mut_checked(usize::from(prefix >> 4))?;
        let (body, tag) = rest.split_last_chunk_mut::<MAC_BYTES>()?;
        if !(1..=8).contains(&digits.len()) || body.len() > MAX_PAYLOAD_BYTES {
            return None;
        }
        let mut sequence = [0; 8];
        sequence[..digits.len()].copy_from_slice(digits);
        let sequence = u64::from_le_bytes(sequence);
        let (nonce, tag) = (&nonce(sequence), Tag::from(*tag));
        ChaCha20Poly1305::new((&self.up).into())
            .decrypt_inout_detached(
                nonce.into(),
                &associated_data(prefix),
                (&mut *body).into(),
                &tag,
            )
            .ok()?;
        Some((sequence, body))
    }

    /// Writes a datagram for the client. `sequence` is the nonce, so it must never repeat.
    pub(super) fn seal<'a>(
        &self,
        kind: Kind,
        sequence: u64,
        body: &[u8],
        buffer: &'a mut [u8; MAX_DATAGRAM_BYTES],
    ) -> &'a [u8] {
        let digits = (u64::BITS - sequence.leading_zeros()).div_ceil(8).max(1) as usize;
        let prefix = ((digits as u8) << 4) | kind as u8;
        let (start, end) = (1 + digits, 1 + digits + body.len());
        buffer[0] = prefix;
        buffer[1..start].copy_from_slice(&sequence.to_le_bytes()[..digits]);
        buffer[start..end].copy_from_slice(body);
        let (nonce, sealed) = (&nonce(sequence), &mut buffer[start..end]);
        let tag = ChaCha20Poly1305::new((&self.down).into())
            .encrypt_inout_detached(nonce.into(), &associated_data(prefix), sealed.into())
            .expect("the cipher takes gigabytes");
        buffer[end..end + MAC_BYTES].copy_from_slice(&tag);
        &buffer[..end + MAC_BYTES]
    }
}

fn nonce(sequence: u64) -> [u8; 12] {
    let mut nonce = [0; 12];
    nonce[4..].copy_from_slice(&sequence.to_le_bytes());
    nonce
}

fn associated_data(prefix: u8) -> [u8; 13 + 8 + 1] {
    let mut data = [prefix; 13 + 8 + 1];
    data[..13].copy_from_slice(VERSION);
    data[13..21].copy_from_slice(&PROTOCOL.to_le_bytes());
    data
}

/// The sequence numbers that a client has used lately, so that no datagram counts twice.
pub(super) struct ReplayWindow {
    newest: u64,
    /// The last number that fell on each index.
    seen: Box<[Option<u64>; REPLAY_WINDOW]>,
}

impl ReplayWindow {
    pub(super) fn new() -> Self {
        Self {
            newest: 0,
            seen: Box::new([None; REPLAY_WINDOW]),
        }
    }

    /// Notes `sequence`, unless it was seen before or is too old to tell.
    pub(super) fn accept(&mut self, sequence: u64) -> bool {
        self.newest = self.newest.max(sequence);
        let seen = &mut self.seen[(sequence % REPLAY_WINDOW as u64) as usize];
        self.newest - sequence < REPLAY_WINDOW as u64 && seen.replace(sequence) != Some(sequence)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_datagram_counts_once_and_only_while_it_is_recent() {
        let mut window = ReplayWindow::new();
        let sequences = [0, 0, 300, 45, 44, 45, 300, 301, u64::MAX, 302];
        let accepted: Vec<_> = sequences
            .into_iter()
            .filter(|&it| window.accept(it))
            .collect();
        assert_eq!(accepted, [0, 300, 45, 301, u64::MAX]);
    }

    #[test]
    fn a_datagram_that_is_cut_or_changed_anywhere_does_not_open() {
        let keys = Keys {
            up: [7; 32],
            down: [7; 32],
        };
        for sequence in [0, 255, 256, 1 << 63] {
            let mut buffer = [0; MAX_DATAGRAM_BYTES];
            let whole = keys
                .seal(Kind::Payload, sequence, b"body", &mut buffer)
                .to_vec();
            assert_eq!(
                keys.open(&mut whole.clone()),
                Some((sequence, &b"body"[..]))
            );
            for bit in 0..8 * whole.len() {
                let mut changed = whole.clone();
                changed[bit / 8] ^= 1 << (bit % 8);
                assert_eq!(keys.open(&mut changed), None, "bit {bit}");
                assert_eq!(keys.open(&mut whole[..bit / 8].to_vec()), None);
            }
        }
        for length in 0..1_100 {
            assert!(Request::open(&mut vec![0; length], &[7; 32]).is_none());
        }
    }
}
