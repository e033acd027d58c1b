//! From times on two clocks to delays: steps, drift and offset are taken out.

use super::packet::Packet;
use crate::{ReadError, import::drift};

/// A change of route moves the delay by less than this many microseconds.
const MIN_STEP: f64 = 500e3;
/// The same, where the send times show the step against the sequence numbers.
const MIN_SENDER_STEP: f64 = 50e3;
/// No packet is under way for this long, so such a jump is always a clock's.
const CERTAIN_STEP: f64 = 60e6;
/// A queue drains, and a clock's step stays. This is how long a jump must last to be a step.
const MIN_STAY: f64 = 5e6;
/// Bounds the work for each jump.
const MAX_STAY_PACKETS: f64 = 5_000.0;
/// This many packets that end a capture with far older send times were not merely overtaken.
const MIN_PACKETS_AFTER_RESTART: usize = 10;

/// Refuses clocks that run at plainly different rates, both over seconds and over much of the
/// capture. That is a wrong unit, which would otherwise pass for a growing delay.
pub(super) fn check_rates(packets: &[Packet]) -> Result<(), ReadError> {
    let wrong_ratio = |lag: usize| {
        let pairs = packets.iter().zip(packets.iter().skip(lag));
        let spans = pairs.map(|(a, b)| (b.sent - a.sent, b.arrival() - a.arrival()));
        let some = spans.step_by((packets.len() / 1_000) | 1);
        let long = some.filter(|it| it.1.is_finite() && it.0.max(it.1) > 250e3);
        let mut ratios = Vec::from_iter(long.map(|(sender, receiver)| sender / receiver));
        ratios.sort_unstable_by(f64::total_cmp);
        let median = ratios.get(ratios.len() / 2).copied();
        median.filter(|it| ratios.len() >= 20 && !(0.9..1.1).contains(it))
    };
    let lag = packets.len() / 4;
    match wrong_ratio(lag).and(wrong_ratio(lag.min(512))) {
        Some(ratio) => Err(ReadError::new(format!(
            "the send times advance {ratio:.3} times as fast as the arrivals; check their units"
        ))),
        None => Ok(()),
    }
}

/// Refuses rows that keep leaping between clocks, as those of several senders do.
pub(super) fn check_one_sender(packets: &[Packet]) -> Result<(), ReadError> {
    let jumps = packets.windows(2).map(|it| it[1].transit - it[0].transit);
    let leaps = jumps.filter(|it| it.is_finite() && it.abs() > MIN_STEP);
    match leaps.count() > (packets.len() / 4).max(10) {
        true => Err(ReadError::new(
            "the send times leap back and forth against the arrivals, as if from several senders; \
             name the column of players with --link-column",
        )),
        false => Ok(()),
    }
}

/// Finds where either clock was set or restarted, and makes the send times run on across those
/// places. Gives the index at which each stretch of undisturbed clocks starts, the first being 0.
pub(super) fn join_steps(packets: &mut [Packet], pace: f64) -> Vec<usize> {
    let mut starts = vec![0];
    let mut shift = 0.0;
    let mut previous: Option<usize> = None;
    for index in 0..packets.len() {
        packets[index].sent += shift;
        let packet = packets[index];
        if !packet.has_arrived() {
            continue;
        }
        let Some(before) = previous.replace(index) else {
            continue;
        };
        let last = packets[before];
        let stretch = &packets[starts[starts.len() - 1]..=before];
        if !is_step(stretch, &packets[index..], pace) {
            continue;
        }
        // One clock jumped; the other tells how much time passed.
        let on_sender = packet.sent - last.sent;
        let on_receiver = packet.arrival() - last.arrival();
        let forward = [on_sender, on_receiver].into_iter().filter(|it| *it >= 0.0);
        let elapsed = forward.reduce(f64::min).unwrap_or(pace);
        shift += elapsed - on_sender;
        let each = elapsed / (index - before) as f64;
        for (count, between) in packets[before..=index].iter_mut().enumerate() {
            between.sent = last.sent + count as f64 * each;
        }
        starts.push(index);
    }
    starts
}

/// Whether the transit jumps between these two stretches, and its higher side stays high.
fn is_step(before: &[Packet], after: &[Packet], pace: f64) -> bool {
    let (last, next) = (before[before.len() - 1], after[0]);
    let jump = next.transit - last.transit;
    let steps = next.number.wrapping_sub(last.number);
    // If the sender's clock was set, its times leave their pace by as much as the transit jumps.
    let off_pace = next.sent - last.sent - pace;
    let min_step = match steps == 1 && (off_pace + jump).abs() < jump.abs() / 4.0 {
        true => MIN_SENDER_STEP,
        false => MIN_STEP,
    };
    if jump.abs() < min_step {
        return false;
    }
    // A queue may take as long to drain as the jump is high, but does not turn send times back.
    let is_set_back = next.sent < last.sent - MIN_STEP;
    let stay = match is_set_back {
        true => MIN_STAY,
        false => MIN_STAY.max(jump.abs()),
    };
    let count = (stay / pace).clamp(2.0, MAX_STAY_PACKETS) as usize;
    let is_high = |packet: &&Packet| packet.transit > last.transit + jump / 2.0;
    let (high, side) = match jump > 0.0 {
        true => (after.iter().take(count).take_while(is_high).count(), after),
        false => {
            let latest = before.iter().rev().take(count);
            (latest.take_while(is_high).count(), before)
        }
    };
    // Near an end of the capture, less must do. A queue would have drained in half of this time.
    let outlasts_a_queue = high as f64 * pace > 2.0 * jump.abs();
    let is_restart = is_set_back && high >= MIN_PACKETS_AFTER_RESTART;
    let stays_to_the_end = high == side.len() && (outlasts_a_queue || is_restart);
    jump.abs() > CERTAIN_STEP || high == count || stays_to_the_end
}

/// Turns transits into delays and puts the send times on the receiver's clock. The offset cannot
/// be told from the delay, so the fastest packet of each stretch is given `floor`. Returns the drift.
pub(super) fn align(packets: &mut [Packet], starts: &[usize], floor: f64) -> f64 {
    let ends = starts[1..].iter().copied().chain([packets.len()]);
    let stretches = Vec::from_iter(starts.iter().zip(ends).map(|(&start, end)| start..end));
    let drift = drift::estimate(stretches.iter().map(|stretch| {
        let arrived = packets[stretch.clone()]
            .iter()
            .filter(|it| it.has_arrived());
        arrived.map(|packet| (packet.sent as i64, packet.transit as i64))
    }));
    let origin = packets.first().map_or(0.0, |first| first.sent);
    for stretch in stretches {
        let mut min = f64::MAX;
        for packet in &mut packets[stretch.clone()] {
            let drifted = drift * (packet.sent - origin);
            packet.sent += drifted;
            packet.transit -= drifted;
            min = min.min(packet.transit);
        }
        for packet in &mut packets[stretch] {
            packet.transit = packet.transit - min + floor;
        }
    }
    drift
}
