//! A sorted summary of many values, in bounded memory.

use std::collections::BTreeMap;

/// Values that are neighbours, or equal.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Bin<const N: usize> {
    min: f64,
    max: f64,
    count: f64,
    sums: [f64; N],
}

impl<const N: usize> Bin<N> {
    fn merge(&mut self, other: &Self) {
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        self.count += other.count;
        self.sums = std::array::from_fn(|at| self.sums[at] + other.sums[at]);
    }
}

/// A histogram whose bins are values with the same leading bits, so that their widths are relative,
/// as in DDSketch (Masson and others, 2019). It starts with a bin for each distinct value, which is
/// exact, and drops a bit whenever it has too many. The order of the values makes no difference.
///
/// Each value carries `N` numbers, which can be summed over the lowest values.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Sketch<const N: usize> {
    bins: BTreeMap<i64, Bin<N>>,
    max_bins: usize,
    dropped_bits: u32,
    count: f64,
}

impl<const N: usize> Sketch<N> {
    pub fn new(max_bins: usize) -> Self {
        Self {
            bins: BTreeMap::new(),
            max_bins,
            dropped_bits: 0,
            count: 0.0,
        }
    }

    /// `value` must be finite.
    pub fn add(&mut self, value: f64, sums: [f64; N]) {
        self.count += 1.0;
        self.insert(Bin {
            min: value,
            max: value,
            count: 1.0,
            sums,
        });
        while self.bins.len() > self.max_bins {
            self.dropped_bits += 1;
            for bin in std::mem::take(&mut self.bins).into_values() {
                self.insert(bin);
            }
        }
    }

    fn insert(&mut self, bin: Bin<N>) {
        // A float's bits, as an integer, grow with its magnitude.
        let magnitude = bin.min.abs().to_bits().cast_signed();
        let key = if bin.min < 0.0 { -magnitude } else { magnitude };
        let entry = self.bins.entry(key >> self.dropped_bits);
        entry.and_modify(|it| it.merge(&bin)).or_insert(bin);
    }

    pub fn count(&self) -> f64 {
        self.count
    }

    /// The value with `rank` values below it. A bin's values are taken to be evenly spaced.
    pub fn at(&self, mut rank: f64) -> Option<f64> {
        for bin in self.bins.values() {
            if rank < bin.count {
                return Some(bin.min + (bin.max - bin.min) * rank / (bin.count - 1.0).max(1.0));
            }
            rank -= bin.count;
        }
        None
    }

    /// The value below which `share` of the values lie, interpolated linearly.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let rank = share.clamp(0.0, 1.0) * (self.count - 1.0);
        let (below, above) = (self.at(rank.floor())?, self.at(rank.ceil())?);
        Some(below + (above - below) * rank.fract())
    }

    /// How many values are at most `limit`.
    pub fn rank(&self, limit: f64) -> f64 {
        let within = |bin: &Bin<N>| match bin.max <= limit {
            true => bin.count,
            false => 1.0 + ((bin.count - 1.0) * (limit - bin.min) / (bin.max - bin.min)).floor(),
        };
        let reached = self.bins.values().take_while(|bin| bin.min <= limit);
        reached.map(within).sum()
    }

    /// The sums of what the lowest `count` values carry.
    pub fn sums(&self, mut count: f64) -> [f64; N] {
        let mut sums = [0.0; N];
        for bin in self.bins.values() {
            let taken = count.min(bin.count);
            sums = std::array::from_fn(|at| sums[at] + bin.sums[at] * taken / bin.count);
            count -= taken;
        }
        sums
    }
}
