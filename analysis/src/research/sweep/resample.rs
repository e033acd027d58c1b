//! Intervals from resampling whole traces. Ticks of one trace are not independent; traces are.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::research::compare::{grouped, weights};

const RESAMPLES: usize = 2_000;
/// With fewer traces, resampling can only repeat the few values that it has.
pub(super) const MIN_TRACES: usize = 5;

/// The 95% interval of the mean of `values` over kinds of link, given each trace's kind.
///
/// Traces are drawn within their kind, since each kind's weight is fixed. One fewer is drawn than
/// there are, which undoes the bootstrap's shrinking of a small sample's variance.
pub(super) fn interval(kinds: &[&str], values: &[f64], seed: u64) -> Option<[f64; 2]> {
    if values.len() < MIN_TRACES {
        return None;
    }
    let (strata, weights) = (strata(kinds), weights(kinds));
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let resample = |_| {
        let (mut sum, mut total) = (0.0, 0.0);
        for stratum in &strata {
            let draws = stratum.len() - 1;
            for _ in 0..draws {
                let at = stratum[rng.random_range(0..stratum.len())];
                let weight = weights[at] * stratum.len() as f64 / draws as f64;
                sum += weight * values[at];
                total += weight;
            }
        }
        sum / total
    };
    let mut means: Vec<f64> = (0..RESAMPLES).map(resample).collect();
    means.sort_unstable_by(f64::total_cmp);
    Some([means[RESAMPLES / 40], means[RESAMPLES - 1 - RESAMPLES / 40]])
}

/// Groups of at least two traces. A kind with one trace would never vary, so such kinds are pooled.
fn strata(kinds: &[&str]) -> Vec<Vec<usize>> {
    let by_kind = grouped(kinds.iter().zip(0usize..));
    let (mut strata, alone): (Vec<_>, Vec<_>) = by_kind.into_values().partition(|it| it.len() > 1);
    let smallest = strata.iter_mut().min_by_key(|stratum| stratum.len());
    match (&alone.concat()[..], smallest) {
        ([], _) => {}
        ([only], Some(smallest)) => smallest.push(*only),
        (pool, _) => strata.push(pool.to_vec()),
    }
    strata
}

#[cfg(test)]
mod tests {
    use rand_distr::StandardNormal;

    use super::*;

    #[test]
    fn intervals_hold_the_true_mean_about_as_often_as_stated() {
        let kinds = ["a", "b", "c", "d"].repeat(4);
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let covers = |seed: &u64| {
            // The kinds' means are 0, 100, 200 and 300.
            let mut draw = |at| (at % 4) as f64 * 100.0 + rng.sample::<f64, _>(StandardNormal);
            let values: Vec<f64> = (0..kinds.len()).map(&mut draw).collect();
            let [low, high] = interval(&kinds, &values, *seed).unwrap();
            assert!(high - low < 3.0, "the spread between kinds leaked in");
            (low..=high).contains(&150.0)
        };
        let covered = (0..150).filter(covers).count();
        assert!((130..150).contains(&covered), "{covered} of 150");
    }

    #[test]
    fn traces_that_are_each_a_kind_of_their_own_still_vary() {
        let values = [1.0, 2.0, 3.0, 4.0, 5.0];
        let [low, high] = interval(&["a", "b", "c", "d", "e"], &values, 1).unwrap();
        assert!(low < 2.1 && high > 3.9, "{low} to {high}");
        assert_eq!(interval(&["a"; 4], &values[..4], 1), None);
    }
}
