//! Percentiles over players, with an error that respects the unit of assignment.

use super::{Comparison, Method, comparison::Estimate, sketch::Sketch};

/// Units that must lie beyond a percentile for it to have an interval.
const MIN_BEYOND: f64 = 5.0;

/// The normal distribution's 97.5th percentile.
const Z: f64 = 1.959_963_984_540_054;

/// One arm's players, each with a value of their own. The default takes at most 400 kB: it is
/// exact up to 4,096 distinct values, and a sketch past that.
#[derive(Clone, Debug, PartialEq)]
pub struct Tail {
    /// Say that a unit has n players, b of them at or below some limit. The k-th lowest value of a
    /// unit carries 2k − 1 and n, so the values up to any limit sum to Σb² and Σbn over the units.
    values: Sketch<2>,
    units: f64,
}

impl Default for Tail {
    fn default() -> Self {
        Self::with_bins(4_096)
    }
}

impl Tail {
    /// A tail that is exact up to `bins` distinct values, at about 100 bytes each.
    pub fn with_bins(bins: usize) -> Self {
        Self {
            values: Sketch::new(bins),
            units: 0.0,
        }
    }

    /// [Adds](Self::add) all of `units` to a tail that is exact up to 65,536 distinct values.
    pub fn new<U: IntoIterator<Item = f64>>(units: impl IntoIterator<Item = U>) -> Self {
        let mut tail = Self::with_bins(1 << 16);
        units.into_iter().for_each(|players| tail.add(players));
        tail
    }

    /// Adds the values of one unit's players: one when the unit is the player.
    pub fn add(&mut self, players: impl IntoIterator<Item = f64>) {
        let mut values = Vec::from_iter(players.into_iter().filter(|value| value.is_finite()));
        values.sort_by(f64::total_cmp);
        for (lower, &value) in values.iter().enumerate() {
            let carried = [2.0 * lower as f64 + 1.0, values.len() as f64];
            self.values.add(value, carried);
        }
        self.units += f64::from(u8::from(!values.is_empty()));
    }

    /// The value below which `share` of the players lie, interpolated linearly.
    pub fn value(&self, share: f64) -> Option<f64> {
        self.values.quantile(share)
    }

    /// This arm's percentile minus `control`'s, by the large-sample method alone.
    pub fn against(&self, control: &Self, share: f64, method: Method) -> Comparison {
        Comparison::new(self.estimate(share), control.estimate(share), method)
    }

    /// The same, with an error that ties cannot shrink: a percentile of tied values jumps a whole
    /// step when one player crosses it. The difference is made as many standard errors as the arms'
    /// shares of players below their common percentile are apart (Mood's test).
    pub(super) fn cautiously_against(
        &self,
        control: &Self,
        share: f64,
        method: Method,
    ) -> Comparison {
        let (mut arm, mut other) = (self.estimate(share), control.estimate(share));
        if let (Some(arm), Some(other)) = (&mut arm, &mut other)
            && let Some((a, c)) = arm.variance.zip(other.variance)
            && arm.value != other.value
        {
            let z = self.mood(control, share, [arm.value, other.value]);
            // Equal shares would give an endless interval; any z below 1 already claims nothing.
            let variance = ((arm.value - other.value) / z.abs().max(0.5)).powi(2);
            if variance > a + c {
                (arm.variance, other.variance) = (Some(variance / 2.0), Some(variance / 2.0));
            }
        }
        Comparison::new(arm, other, method)
    }

    /// Mood's z, at the limit between the two arms' `percentiles` that is nearest to their common one.
    fn mood(&self, other: &Self, share: f64, [a, b]: [f64; 2]) -> f64 {
        let arms = [self, other];
        let players = self.values.count() + other.values.count();
        let below = |limit: f64| arms.map(|arm| arm.values.rank(limit));
        let (mut low, mut high) = (a.min(b), a.max(b).next_down());
        for _ in 0..40 {
            let middle = low.midpoint(high);
            let is_enough = below(middle).iter().sum::<f64>() >= share * players;
            *(if is_enough { &mut high } else { &mut low }) = middle;
        }
        let below = below(high);
        let pooled = (below[0] + below[1]) / players;
        let spread = self.squares(below[0], pooled) + other.squares(below[1], pooled);
        let variance_of_unit = spread / (self.units + other.units - 1.0);
        let variance = |arm: &Self| variance_of_unit * arm.units / arm.values.count().powi(2);
        let difference = below[0] / self.values.count() - below[1] / other.values.count();
        difference / (variance(self) + variance(other)).sqrt()
    }

    /// Σ(b − `share` × n)² over the units, where b counts a unit's players among the lowest `below`.
    fn squares(&self, below: f64, share: f64) -> f64 {
        let [bb, bn] = self.values.sums(below);
        let [nn, _] = self.values.sums(self.values.count());
        (bb - 2.0 * share * bn + share * share * nn).max(0.0)
    }

    /// Woodruff's method: an interval for the share of players below the percentile, read back
    /// through the sorted values.
    fn estimate(&self, share: f64) -> Option<Estimate> {
        let (value, units, players) = (self.value(share)?, self.units, self.values.count());
        let below = (share * players).round();
        let squares = self.squares(below, below / players);
        let margin = Z * (squares * units / (units - 1.0)).sqrt() / players;
        let enough = (units * share.min(1.0 - share)) + 1e-9 >= MIN_BEYOND;
        let variance = || {
            let width = self.value(share + margin)? - self.value(share - margin)?;
            Some((width / (2.0 * Z)).powi(2))
        };
        Some(Estimate {
            value,
            variance: enough.then(variance).flatten(),
            units,
            freedom: f64::INFINITY,
        })
    }
}
