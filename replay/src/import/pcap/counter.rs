//! Sequence numbers and clocks in packets: whether they behave as such, and what times they give.

use super::{field::Clock, flow::Packet};

/// A packet is checked against this many on each side.
const NEIGHBOURS: usize = 8;
/// Sequence numbers of packets that arrive close together differ by at most this.
const NEAR_SEQUENCE: i64 = 256;
/// The delays of packets that arrive close together differ by at most this many microseconds.
const NEAR_DELAY_US: f64 = 3e6;
/// A stamp further back than this many microseconds is from a clock that was set.
const MAX_STAMP_LAG_US: i64 = 1_000_000;
/// A stream of over [`LONG_US`] lasts at most this many times as long as it would without gaps.
const MAX_GAP_RATIO: f64 = 2_000.0;
const LONG_US: f64 = 600e6;

/// `to − from` for a counter that wraps after `bits`: the difference nearest to 0.
pub(super) fn step(from: i64, to: i64, bits: u32) -> i64 {
    to.wrapping_sub(from) << (64 - bits) >> (64 - bits)
}

fn sequence_step(from: &Packet, to: &Packet, bits: u32) -> i64 {
    step(from.sequence.into(), to.sequence.into(), bits)
}

/// Reorders `values`. `None` if there are none.
pub(super) fn median(values: &mut [f64]) -> Option<f64> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// Whether the sequence numbers count packets, given loss, reordering and duplicates.
pub(super) fn is_sequence(packets: &[Packet], bits: u32) -> bool {
    let count = |is_counted: fn(i64) -> bool| {
        let steps = packets
            .windows(2)
            .map(|it| sequence_step(&it[0], &it[1], bits));
        steps.filter(|step| is_counted(*step)).count()
    };
    let (ones, small) = (count(|step| step == 1), count(|step| step.abs() <= 16));
    let changes = count(|step| step != 0);
    4 * changes >= packets.len() && 10 * ones > changes && 4 * small >= 3 * changes
}

/// How much the stamps rise in a second of arrival time. `None` unless they rise throughout.
///
/// This is the median over pairs an eighth of the flow apart, so that one jump does not spoil it.
pub(super) fn measure_hertz(packets: &[Packet], bits: u32) -> Option<f64> {
    let mut total = 0;
    let rises = packets.windows(2).map(|pair| {
        total += step(pair[0].stamp.into(), pair[1].stamp.into(), bits);
        total
    });
    let stamps = Vec::from_iter([0].into_iter().chain(rises));
    let lag = packets.len().div_ceil(8);
    let rate = |later: usize| {
        let elapsed_us = packets[later].arrival_us - packets[later - lag].arrival_us;
        (stamps[later] - stamps[later - lag]) as f64 * 1e6 / elapsed_us.max(1) as f64
    };
    let mut rates = Vec::from_iter((lag..packets.len()).map(rate));
    let hertz = median(&mut rates).filter(|hertz| *hertz >= 0.5)?;
    let is_near = |rate: &&f64| (hertz / 2.0..hertz * 2.0).contains(*rate);
    (5 * rates.iter().filter(is_near).count() >= 3 * rates.len()).then_some(hertz)
}

/// Corrects a measured rate by up to 1%, so that the line under all the packets' delays is level.
/// That line rests on the fastest packets, and so queues do not tilt it.
pub(super) fn fit_to_floor(packets: &[Packet], clock: Clock) -> Clock {
    let sent_us = stamps_us(packets, clock);
    let middle_us = sent_us.iter().map(|sent| *sent as f64).sum::<f64>() / sent_us.len() as f64;
    let (mut stretch, mut step) = (1.0, 0.005);
    // By bisection: if the send times are stretched too far, the late packets seem the fastest.
    for _ in 0..20 {
        let delay = |at: &usize| packets[*at].arrival_us as f64 - sent_us[*at] as f64 * stretch;
        let fastest = (0..packets.len()).min_by(|a, b| delay(a).total_cmp(&delay(b)));
        let is_late = fastest.is_some_and(|at| sent_us[at] as f64 > middle_us);
        stretch += if is_late { -step } else { step };
        step /= 2.0;
    }
    let hertz = clock.hertz / stretch;
    Clock { hertz, ..clock }
}

/// Whether a clock that was measured at `measured` hertz over `packets` can be one of `nominal`.
/// It may drift by 1.5%, and the delay may change by 200 ms from the start to the end.
pub(super) fn is_rate(nominal: f64, measured: f64, packets: &[Packet]) -> bool {
    let ends = packets.first().zip(packets.last());
    let length_us = ends.map_or(0, |(first, last)| last.arrival_us - first.arrival_us);
    (measured / nominal - 1.0).abs() <= 0.015 + (200e3 / length_us.max(1) as f64).min(0.2)
}

/// Removes the packets whose sequence fits few of their neighbours'. Handshakes and other
/// messages on a game's port have something else in that place.
pub(super) fn remove_sequence_strays(packets: &mut Vec<Packet>, bits: u32) {
    let is_near = |a: &_, b: &_| (1..=NEAR_SEQUENCE).contains(&sequence_step(a, b, bits).abs());
    let mut fits = fit_neighbours(packets, is_near).into_iter();
    packets.retain(|_| fits.next() == Some(true));
}

/// Gives each packet whose stamp fits few of its neighbours' the stamp before it, or removes it if
/// it has no sequence that could show its place. Returns how many stamps did fit.
pub(super) fn mend_stamp_strays(
    packets: &mut Vec<Packet>,
    clock: Clock,
    is_numbered: bool,
) -> usize {
    let fits = fit_neighbours(packets, |a, b| {
        let expected = (b.arrival_us - a.arrival_us) as f64 / 1e6 * clock.hertz;
        let expected = i64::from(a.stamp).wrapping_add(expected as i64);
        let error = step(expected, b.stamp.into(), clock.bits) as f64 / clock.hertz * 1e6;
        a.stamp != b.stamp && error.abs() <= NEAR_DELAY_US
    });
    let (mut each, mut last) = (fits.iter(), None);
    packets.retain_mut(|packet| {
        let fits = each.next() == Some(&true);
        if fits {
            last = Some(packet.stamp);
        }
        packet.stamp = last.unwrap_or(0);
        fits || (is_numbered && last.is_some())
    });
    fits.iter().filter(|fits| **fits).count()
}

/// For each packet, whether it fits at least three of those around it.
fn fit_neighbours(packets: &[Packet], fit: impl Fn(&Packet, &Packet) -> bool) -> Vec<bool> {
    let fits = |(index, packet): (usize, &Packet)| {
        let around = packets[index.saturating_sub(NEIGHBOURS)..].iter();
        let around = around.take(index.min(NEIGHBOURS) + 1 + NEIGHBOURS);
        around.filter(|other| fit(packet, other)).nth(2).is_some()
    };
    packets.iter().enumerate().map(fits).collect()
}

/// Removes the packets that repeat a recent one's sequence and stamp, and returns their number.
pub(super) fn remove_duplicates(packets: &mut Vec<Packet>) -> u64 {
    // A hash table that forgets: each packet replaces the one in its slot.
    let (count, mut recent) = (packets.len(), [None::<Packet>; 509]);
    packets.retain(|packet| {
        let slot = packet.sequence.wrapping_add(packet.stamp) as usize % recent.len();
        !recent[slot].replace(*packet).is_some_and(|earlier| {
            // Narrow counters come round again.
            let is_recent = packet.arrival_us - earlier.arrival_us < MAX_STAMP_LAG_US;
            is_recent && (earlier.sequence, earlier.stamp) == (packet.sequence, packet.stamp)
        })
    });
    (count - packets.len()) as u64
}

/// Each packet's stamp in microseconds. Arrival times tell how often it wrapped in a gap.
pub(super) fn stamps_us(packets: &[Packet], clock: Clock) -> Vec<i64> {
    let mut previous = packets
        .first()
        .map_or((0, 0), |it| (it.arrival_us, it.stamp.into()));
    let unwrap = |packet: &Packet| {
        let (arrival_us, stamp): (i64, i64) = previous;
        let elapsed = (packet.arrival_us - arrival_us) as f64 / 1e6 * clock.hertz;
        let expected = stamp.wrapping_add(elapsed as i64);
        let stamp = expected.wrapping_add(step(expected, packet.stamp.into(), clock.bits));
        previous = (packet.arrival_us, stamp);
        (stamp as f64 / clock.hertz * 1e6)
            .round()
            .clamp(-1e17, 1e17) as i64
    };
    packets.iter().map(unwrap).collect()
}

/// Whether the packets are a few specks in a long time, as when the capture's clock jumps by
/// hours. The millions of losses that this would give say nothing of a link.
pub(super) fn is_mostly_gaps(packets: &[Packet], sent_us: &[i64]) -> bool {
    // Across several packets, to even out bursts. A jump of one clock alone is no gap.
    let lag = (packets.len() / 16).clamp(1, 32);
    let gap_us = |at: usize| {
        let arrived = packets[at].arrival_us - packets[at - lag].arrival_us;
        arrived.abs().min((sent_us[at] - sent_us[at - lag]).abs()) as f64 / lag as f64
    };
    let mut gaps_us = Vec::from_iter((lag..packets.len()).map(gap_us));
    let length_us: f64 = gaps_us.iter().sum();
    let without_gaps_us = median(&mut gaps_us).unwrap_or(0.0) * gaps_us.len() as f64;
    length_us > LONG_US.max(MAX_GAP_RATIO * without_gaps_us)
}

/// Turns stamps into send times.
///
/// A stamp tells when a packet left only if it is the first with that stamp. The rest of a video
/// frame, a B-frame, a DTMF event or a second packet in one tick leaves some time later. Each of
/// those is given the delay of the last packet that does tell, so it counts but adds no jitter.
pub(super) fn hold_delay_between_stamps(packets: &[Packet], stamps_us: &mut [i64], bits: u32) {
    let mut newest: Option<(&Packet, i64)> = None;
    let mut held_us = i64::MIN;
    for (packet, stamp_us) in packets.iter().zip(stamps_us) {
        let Some((last, last_us)) = newest else {
            newest = Some((packet, *stamp_us));
            continue;
        };
        let is_overtaken = (-NEAR_SEQUENCE..=0).contains(&sequence_step(last, packet, bits));
        let is_stale = (0..MAX_STAMP_LAG_US).contains(&(last_us - *stamp_us));
        if packet.is_event || (is_stale && !is_overtaken) {
            // Rows need times of their own, even where a burst was captured in one microsecond.
            let earliest_us = held_us.max(last_us) + 1;
            held_us = earliest_us.max(packet.arrival_us - (last.arrival_us - last_us));
            *stamp_us = held_us;
        } else if !(is_stale && is_overtaken) {
            (newest, held_us) = (Some((packet, *stamp_us)), i64::MIN);
        }
    }
}

/// Numbers packets by their send times, if four in five follow each other at one interval. A gap
/// in the numbers is then a loss.
pub(super) fn number_by_interval(sent_us: &[i64]) -> Option<Vec<i64>> {
    let mut sorted = sent_us.to_vec();
    sorted.sort_unstable();
    sorted.dedup();
    let mut gaps = Vec::from_iter(sorted.windows(2).map(|pair| (pair[1] - pair[0]) as f64));
    let (count, middle) = (gaps.len(), median(&mut gaps)?);
    gaps.retain(|gap| (gap / middle - 1.0).abs() <= 0.25);
    // The mean, since whole milliseconds at 60 Hz are 16 or 17 apart.
    let interval = gaps.iter().sum::<f64>() / gaps.len() as f64;
    let mut previous = (*sent_us.first()?, 0_i64);
    let number = |sent: &i64| {
        let gap = sent - previous.0;
        let slots = ((gap.abs() as f64 / interval).round() as i64).max(1);
        previous = (*sent, previous.1.saturating_add(slots * gap.signum()));
        previous.1
    };
    (5 * gaps.len() >= 4 * count).then(|| sent_us.iter().map(number).collect())
}
