//! From sequence numbers, which wrap and restart, to each packet's place in the stream.
//!
//! The send times are the check on the numbers: a jump is a run of losses only if there was time
//! to send that many packets.

use super::packet::Packet;
use crate::trace::{MAX_ROWS, TraceError};

/// A jump this small is believed whatever the times say, as in RFC 3550's `MAX_MISORDER`.
const NEAR: f64 = 100.0;
/// By how many packets a count from the times may be off, besides a share of that count.
const SLACK: f64 = 16.0;

/// By how much the number rises from one packet to the next: 1, unless it nearly never does, as
/// with a tick that is sent every other time. `None` if the rises have no such common step.
pub(super) fn stride(packets: &[Packet]) -> Option<i32> {
    let rises = || {
        let all = packets.windows(2);
        let all = all.map(|pair| pair[1].number.wrapping_sub(pair[0].number));
        all.filter(|rise| *rise > 0)
    };
    let count = rises().count();
    if count < 20 || rises().filter(|rise| *rise == 1).count() > count / 10 {
        return Some(1);
    }
    let min = rises().min().filter(|min| *min > 1)?;
    (rises().filter(|rise| rise % min != 0).count() <= count / 20).then_some(min)
}

/// Replaces each number with its place in the stream. Gives the indices at which the numbering
/// starts afresh; the places run on across those.
pub(super) fn unwrap(
    packets: &mut [Packet],
    pace: f64,
    stride: i32,
) -> Result<Vec<usize>, TraceError> {
    let counter = Counter::of(packets);
    let mut restarts = Vec::new();
    let Some(&(mut newest)) = packets.first() else {
        return Ok(restarts);
    };
    let mut newest_place = 0.0;
    for index in 0..packets.len() {
        let packet = packets[index];
        let rise = |to: &Packet| f64::from(to.number.wrapping_sub(newest.number));
        let expected = (packet.sent - newest.sent) / pace;
        // After one stray packet the old numbering goes on; after a restart it does not.
        let goes_on = || packets.get(index + 1).is_some_and(|it| rise(it) > 0.0);
        let advance = counter.advance(rise(&packet), expected, goes_on);
        if advance.is_none() {
            restarts.push(index);
        }
        let place = newest_place + advance.map_or(1.0, |it| (it / f64::from(stride)).round());
        if place.abs() > MAX_ROWS as f64 {
            return Err(TraceError::TooManyRows);
        }
        if place > newest_place {
            (newest, newest_place) = (packet, place);
        }
        packets[index].number = place as i32;
    }
    Ok(restarts)
}

/// What the numbers show of the counter that made them.
struct Counter {
    /// Where it may wrap: the powers of two and of ten above the highest number.
    moduli: [f64; 2],
    /// Whether it is seen to wrap at the power of two.
    has_wrapped: bool,
}

impl Counter {
    fn of(packets: &[Packet]) -> Self {
        let numbers = || packets.iter().map(|packet| f64::from(packet.number));
        let span = numbers().fold(0.0, f64::max) - numbers().fold(0.0, f64::min) + 1.0;
        let binary = span.log2().ceil().max(8.0).exp2();
        let mut falls = numbers().zip(numbers().skip(1)).map(|(a, b)| a - b);
        Self {
            moduli: [binary, 10_f64.powf(span.log10().ceil().max(2.0))],
            has_wrapped: falls.any(|fall| fall > binary - SLACK),
        }
    }

    /// How far the counter moved, given the `rise` of its number and the count that the send
    /// times lead one to expect. `None` if it was restarted.
    fn advance(&self, rise: f64, expected: f64, goes_on: impl Fn() -> bool) -> Option<f64> {
        let is_expected =
            |count: f64, share: f64| (count - expected).abs() <= SLACK + share * expected.abs();
        let wrapped = |modulus: f64| rise + ((expected - rise) / modulus).round() * modulus;
        if is_expected(rise, 0.1) && (rise >= 0.0 || expected <= 0.0) {
            return Some(rise);
        }
        // A long pause must not pass for whole turns of the counter, so that fit has to be close.
        let fits = |count: &f64| match rise >= 0.0 && *count > rise {
            true => self.has_wrapped && is_expected(*count, 0.02),
            false => *count != rise && is_expected(*count, 0.1),
        };
        if let Some(count) = self.moduli.map(wrapped).into_iter().find(fits) {
            return Some(count);
        }
        let is_believed = match rise >= 0.0 {
            true => rise <= NEAR + 2.0 * expected.max(0.0),
            false => -rise <= NEAR + 2.0 * -expected.min(0.0) && (expected <= 0.0 || goes_on()),
        };
        is_believed.then_some(rise)
    }
}
