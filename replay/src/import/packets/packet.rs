//! One packet of a log or a packet capture, and the pace at which such packets are sent.

/// The pace of a link that is too short to show one: a packet for each 16 ms command.
const USUAL_PACE_US: f64 = 16_000.0;

/// Packed to 20 bytes, so that ten million take 200 MB.
#[derive(Debug, Clone, Copy)]
#[repr(C, packed(4))]
pub(super) struct Packet {
    /// The low 32 bits of the sequence number; once that is unwrapped, the place in the stream.
    pub number: i32,
    /// Microseconds on the sender's clock.
    pub sent: f64,
    /// Arrival minus `sent`, which is the delay once the clocks are aligned. Infinite if lost.
    pub transit: f64,
}

impl Packet {
    pub fn arrival(self) -> f64 {
        self.sent + self.transit
    }

    pub fn has_arrived(self) -> bool {
        self.transit.is_finite()
    }
}

/// The median microseconds of send time for each step of the number. It is measured across many
/// packets where possible, which evens out bursts and rounded times.
pub(super) fn pace(packets: &[Packet]) -> f64 {
    let across = |lag: usize| {
        let pairs = packets.iter().zip(packets.iter().skip(lag));
        let pace = |(a, b): (&Packet, &Packet)| {
            let steps = f64::from(b.number.wrapping_sub(a.number));
            (2.0 * steps >= lag as f64 && b.sent > a.sent).then(|| (b.sent - a.sent) / steps)
        };
        let some = pairs.step_by((packets.len() / 10_000) | 1);
        let mut paces: Vec<f64> = some.filter_map(pace).collect();
        paces.sort_unstable_by(f64::total_cmp);
        paces.get(paces.len() / 2).copied()
    };
    let lag = (packets.len() / 4).clamp(1, 32);
    across(lag).or_else(|| across(1)).unwrap_or(USUAL_PACE_US)
}
