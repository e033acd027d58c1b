//! Percentiles over players, with an error that respects the unit of assignment.

use super::{Comparison, Method, Observation, Sample, comparison::Estimate};

/// Units that must lie beyond a percentile for it to have an interval.
const MIN_BEYOND: f64 = 5.0;

/// The normal distribution's 97.5th percentile.
const Z: f64 = 1.959_963_984_540_054;

/// One arm's players, each with a value of their own.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tail {
    /// Each value with its unit's number, lowest value first.
    values: Vec<(f64, usize)>,
    units: usize,
}

impl Tail {
    /// Takes the values of each unit's players: one when the unit is the player.
    pub fn new<U: IntoIterator<Item = f64>>(units: impl IntoIterator<Item = U>) -> Self {
        let mut tail = Self::default();
        for players in units {
            let before = tail.values.len();
            let finite = players.into_iter().filter(|value| value.is_finite());
            tail.values.extend(finite.map(|value| (value, tail.units)));
            tail.units += usize::from(tail.values.len() > before);
        }
        tail.values.sort_by(|a, b| a.0.total_cmp(&b.0));
        tail
    }

    /// The value below which `share` of the players lie, interpolated linearly.
    pub fn value(&self, share: f64) -> Option<f64> {
        let last = self.values.len().checked_sub(1)?;
        let place = share.clamp(0.0, 1.0) * last as f64;
        let [below, above] = [place.floor(), place.ceil()].map(|at| self.values[at as usize].0);
        Some(below + (above - below) * place.fract())
    }

    /// This arm's percentile minus `control`'s.
    pub fn against(&self, control: &Self, share: f64, method: Method) -> Comparison {
        Comparison::new(self.estimate(share), control.estimate(share), method)
    }

    /// Woodruff's method: an interval for the share of players below the percentile, read back
    /// through the sorted values.
    fn estimate(&self, share: f64) -> Option<Estimate> {
        let (value, units) = (self.value(share)?, self.units as f64);
        // For each unit: its players below the percentile, and all of its players.
        let mut counts = vec![(0.0, 0.0); self.units];
        let below = (share * self.values.len() as f64).round() as usize;
        for (rank, &(_, unit)) in self.values.iter().enumerate() {
            counts[unit].0 += f64::from(u8::from(rank < below));
            counts[unit].1 += 1.0;
        }
        let shares = Sample::from_iter(counts.iter().map(|it| Observation::ratio(it.0, it.1)));
        let enough = (units * share.min(1.0 - share)) + 1e-9 >= MIN_BEYOND;
        let variance = || {
            let margin = Z * shares.estimate(None)?.variance?.sqrt();
            let width = self.value(share + margin)? - self.value(share - margin)?;
            Some((width / (2.0 * Z)).powi(2))
        };
        Some(Estimate {
            value,
            variance: variance().filter(|_| enough),
            units,
            freedom: f64::INFINITY,
        })
    }
}
