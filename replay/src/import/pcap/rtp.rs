//! RTP's header (RFC 3550), and its clock rates.

/// The clock rates of the usual audio and video payloads, in hertz.
const RATES: [f64; 12] = [
    1e3, 8e3, 11_025.0, 12e3, 16e3, 22_050.0, 24e3, 32e3, 44_100.0, 48e3, 90e3, 96e3,
];
pub(super) const HEADER_BYTES: usize = 12;

pub(super) struct Header {
    pub sequence: u16,
    pub timestamp: u32,
    pub ssrc: u32,
    /// A DTMF key (RFC 4733). Its timestamp is that of the key press, not of the packet.
    pub is_event: bool,
}

/// The header, if the start of a payload of `length` bytes could be one. A quarter of all random
/// payloads could, so only a run of them shows that a flow is RTP.
pub(super) fn parse(payload: &[u8], length: usize) -> Option<Header> {
    let [flags, kind, s0, s1, t0, t1, t2, t3, ssrc @ ..] =
        *payload.first_chunk::<HEADER_BYTES>()?;
    let payload_type = kind & 0x7f;
    // RTCP on the same port has its packet types here (RFC 5761).
    let is_rtp = flags >> 6 == 2 && !(64..96).contains(&payload_type);
    is_rtp.then_some(Header {
        sequence: u16::from_be_bytes([s0, s1]),
        timestamp: u32::from_be_bytes([t0, t1, t2, t3]),
        ssrc: u32::from_be_bytes(ssrc),
        is_event: payload_type >= 96 && length == HEADER_BYTES + 4,
    })
}

/// Whether a payload starts as STUN, DTLS or RTCP do, which share a port with RTP (RFC 7983).
pub(super) fn is_companion(payload: &[u8]) -> bool {
    matches!(payload.first(), Some(0..=3 | 20..=63 | 128..=191))
}

/// The usual clock rate that is nearest to a measured one.
pub(super) fn nearest_rate(hertz: f64) -> f64 {
    let distance = |rate: &f64| (rate / hertz).ln().abs();
    let by_distance = |a: &f64, b: &f64| distance(a).total_cmp(&distance(b));
    RATES.into_iter().min_by(by_distance).unwrap_or(hertz)
}
