//! The drift between two clocks, from the packets that passed between them.

/// The fastest packet of each such span of microseconds met no queue, or nearly none.
const BLOCK: i64 = 1_000_000;
/// Beyond this, the trend is not a clock's.
const MAX_DRIFT: f64 = 0.02;
/// The share of slopes that must agree in sign before a trend is believed.
const AGREEMENT: f64 = 0.8;

/// How much `arrival − sent` grows per unit of `sent`, given those two for each packet in order,
/// in stretches during which neither clock was set.
///
/// A packet's `arrival − sent` is the clocks' offset + drift × `sent` + its delay. The fastest
/// packets have nearly the same delay, so the slope between them is the drift.
///
/// This is the median slope between the fastest packets of blocks an eighth of the recording
/// apart. A line under all the points would take a change of route for drift; here a step spoils
/// only the pairs that straddle it. Zero unless the slopes agree.
pub(super) fn estimate(
    stretches: impl IntoIterator<Item = impl Iterator<Item = (i64, i64)>>,
) -> f64 {
    let mut slopes: Vec<f64> = stretches.into_iter().flat_map(slopes).collect();
    if slopes.len() < 5 {
        return 0.0;
    }
    slopes.sort_unstable_by(f64::total_cmp);
    let median = slopes[slopes.len() / 2];
    let agreeing = slopes.iter().filter(|slope| **slope * median > 0.0).count();
    let is_believed = agreeing as f64 >= AGREEMENT * slopes.len() as f64;
    if is_believed && median.abs() <= MAX_DRIFT {
        median
    } else {
        0.0
    }
}

fn slopes(packets: impl Iterator<Item = (i64, i64)>) -> Vec<f64> {
    let mut fastest: Vec<(i64, i64)> = Vec::new();
    for (sent, transit) in packets {
        // A packet that was overtaken counts with the block of those that overtook it.
        let is_in_block =
            |last: &&mut (i64, i64)| last.0.div_euclid(BLOCK) >= sent.div_euclid(BLOCK);
        match fastest.last_mut().filter(is_in_block) {
            Some(last) if transit < last.1 => *last = (sent.max(last.0), transit),
            Some(_) => {}
            None => fastest.push((sent, transit)),
        }
    }
    let lag = (fastest.len() / 8).max(2);
    let pairs = fastest.iter().zip(fastest.iter().skip(lag));
    pairs
        .map(|(a, b)| (b.1 as f64 - a.1 as f64) / (b.0 as f64 - a.0 as f64))
        .collect()
}
