//! The beat of a stream that is sent at a steady interval, found from its arrivals alone.

use std::f64::consts::TAU;

use super::counter::median;

/// The most pairs of packets that one round of refinement looks at.
const PAIRS: usize = 1_000;
/// From 0 for arrivals at any phase of the beat, to 1 for arrivals that are all on it.
const MIN_COHERENCE: f64 = 0.4;
/// The least share of packets that directly follow the one before. With fewer, the sender is more
/// likely to skip beats than the link to lose that much.
const MIN_CONSECUTIVE: f64 = 0.75;
/// A median over this many packets on each side removes stray early ones.
const SMOOTHING: usize = 4;
/// A packet is at most this share of a beat faster than the fastest of the next [`FOLLOWING`].
const MAX_EARLY: f64 = 0.1;
const FOLLOWING: usize = 16;

/// For each arrival, the number of the beat on which it was sent. `None` without a steady beat.
///
/// A packet left on its nearest beat at the latest, and before the packet after it. So a gap that
/// the next packets catch up on was delay, and a gap that they never catch up on was loss.
pub(super) fn number(arrivals_us: &[f64]) -> Option<Vec<i64>> {
    let interval = interval(arrivals_us)?;
    let (coherence, phase) = mean_phase(arrivals_us.iter().map(|time| time / interval));
    let chance = 3.0 / (arrivals_us.len() as f64).sqrt();
    if coherence < MIN_COHERENCE.max(chance) {
        return None;
    }
    // How many beats have passed without a packet, by each arrival.
    let missed = |(index, time): (usize, &f64)| (time / interval - phase).round() - index as f64;
    let missed = Vec::from_iter(arrivals_us.iter().enumerate().map(missed));
    let (mut numbers, mut lost, mut window) = (vec![0; missed.len()], f64::INFINITY, Vec::new());
    for index in (0..missed.len()).rev() {
        let reach = SMOOTHING.min(index).min(missed.len() - 1 - index);
        missed[index - reach..=index + reach].clone_into(&mut window);
        lost = lost.min(missed[index].max(median(&mut window)?));
        numbers[index] = index as i64 + lost as i64;
    }
    // A late packet just before a loss is nearer to the lost one's beat. It then seems earlier
    // than all that follow, and would lower the floor.
    for index in 1..numbers.len() - 1 {
        let lateness = |at: usize| arrivals_us[at] / interval - numbers[at] as f64;
        let mut following = (index + 1..numbers.len()).take(FOLLOWING);
        if numbers[index] - numbers[index - 1] > 1
            && following.all(|at| lateness(index) < lateness(at) - MAX_EARLY)
        {
            numbers[index] -= 1;
        }
    }
    let consecutive = numbers.windows(2).filter(|it| it[1] - it[0] == 1).count();
    (consecutive as f64 >= MIN_CONSECUTIVE * numbers.len() as f64).then_some(numbers)
}

/// Starts from the median gap. Packets some beats apart then show by how much the phase slips in
/// that time, which corrects the interval well enough to look twice as far.
fn interval(arrivals_us: &[f64]) -> Option<f64> {
    let spans = |lag: usize| {
        let pairs = arrivals_us.iter().zip(&arrivals_us[lag..]);
        let pairs = pairs.step_by((arrivals_us.len() / PAIRS) | 1);
        Vec::from_iter(pairs.map(|(earlier, later)| later - earlier))
    };
    let mut interval = median(&mut spans(1)).filter(|gap| *gap >= 1e3)?;
    for lag in (0..arrivals_us.len().ilog2()).map(|power| 1 << power) {
        let mut spans = spans(lag);
        let (_, slip) = mean_phase(spans.iter().map(|span| span / interval));
        interval *= 1.0 + slip / (median(&mut spans)? / interval).max(lag as f64);
    }
    Some(interval)
}

/// The length of the mean of unit vectors at these angles, and its angle. Angles are in turns.
fn mean_phase(turns: impl ExactSizeIterator<Item = f64>) -> (f64, f64) {
    let count = turns.len() as f64;
    let vectors = turns.map(|turns| (turns.fract() * TAU).sin_cos());
    let (sin, cos) = vectors.fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    (f64::hypot(sin, cos) / count, f64::atan2(sin, cos) / TAU)
}
