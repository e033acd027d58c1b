//! From sequence numbers, which wrap and restart, to each packet's place in the stream.
//!
//! The send times are the check on the numbers: a jump is a run of losses only if there was time
//! to send that many packets.

use super::packet::Packet;
use crate::{
    ReadError,
    import::losses,
    trace::{MAX_ROWS, TraceError},
};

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
) -> Result<Vec<usize>, ReadError> {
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
        // After packets that were overtaken the old numbering goes on; after a restart it does not.
        let is_ahead = |it| (1.0..NEAR).contains(&rise(it).rem_euclid(counter.modulus));
        let next = packets[index + 1..].get(..SLACK as usize);
        // Too near the end to tell, they are taken to be overtaken, which is more common.
        let goes_on = || next.is_none_or(|next| next.iter().any(is_ahead));
        let advance = counter.advance(rise(&packet), expected, goes_on);
        if advance.is_none() {
            restarts.push(index);
        }
        let place = newest_place + advance.map_or(1.0, |it| (it / f64::from(stride)).round());
        losses::check(place.abs() as usize, packets.len())?;
        if place.abs() > MAX_ROWS as f64 {
            return Err(TraceError::TooManyRows.into());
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
    /// Where it wraps.
    modulus: f64,
    /// Whether it is seen to wrap there, and not only taken to have 8, 16 or 32 bits.
    has_wrapped: bool,
}

impl Counter {
    fn of(packets: &[Packet]) -> Self {
        let numbers = || packets.iter().map(|packet| f64::from(packet.number));
        let span = numbers().fold(0.0, f64::max) - numbers().fold(0.0, f64::min) + 1.0;
        let falls = numbers().zip(numbers().skip(1)).map(|(a, b)| a - b);
        let deepest_fall = falls.fold(0.0, f64::max);
        let bits = span.log2().ceil().max(8.0);
        let mut moduli = [bits.exp2(), 10_f64.powf(span.log10().ceil().max(2.0))].into_iter();
        let seen = moduli.find(|modulus| deepest_fall > modulus - SLACK);
        Self {
            modulus: seen.unwrap_or(f64::from((bits as u32).next_power_of_two()).exp2()),
            has_wrapped: seen.is_some(),
        }
    }

    /// How far the counter moved, given the `rise` of its number and the count that the send
    /// times lead one to expect. `None` if it was restarted.
    fn advance(&self, rise: f64, expected: f64, goes_on: impl Fn() -> bool) -> Option<f64> {
        let turns = ((expected - rise) / self.modulus).round();
        let count = rise + turns * self.modulus;
        let is_within = |share: f64| (count - expected).abs() <= SLACK + share * expected.abs();
        // A long pause must not pass for whole turns of the counter, so that fit has to be close.
        let has_turned = match count.abs() < self.modulus {
            true => is_within(0.1),
            false => self.has_wrapped && is_within(0.02),
        };
        if turns != 0.0 && has_turned {
            return Some(count);
        }
        let is_believed = match rise >= 0.0 {
            true => rise <= NEAR + 2.0 * expected.max(0.0),
            false => -rise <= NEAR - 2.0 * expected.min(0.0) && (expected <= 0.0 || goes_on()),
        };
        is_believed.then_some(rise)
    }
}
