//! The largest value in a sliding window, in amortised constant time.

use std::collections::VecDeque;

use crate::Micros;

/// The values that no later one has matched, oldest and largest first.
pub(super) struct SlidingMax {
    peaks: VecDeque<(u64, Micros)>,
    longest: u64,
    count: u64,
    /// Where the last answer stood; the next is rarely more than a place away.
    cursor: usize,
}

impl SlidingMax {
    /// For windows of up to `longest` values.
    pub fn new(longest: usize) -> Self {
        Self {
            peaks: VecDeque::with_capacity(longest),
            longest: longest as u64,
            count: 0,
            cursor: 0,
        }
    }

    /// Adds `value` and returns the largest of the last `window` values, at least this one.
    pub fn push(&mut self, value: Micros, window: usize) -> Micros {
        self.count += 1;
        if self
            .peaks
            .front()
            .is_some_and(|&(at, _)| self.count - at >= self.longest)
        {
            self.peaks.pop_front();
        }
        while self.peaks.back().is_some_and(|&(_, peak)| peak <= value) {
            self.peaks.pop_back();
        }
        self.peaks.push_back((self.count, value));

        let inside = |place: usize| self.count - self.peaks[place].0 < window.max(1) as u64;
        let mut place = self.cursor.min(self.peaks.len() - 1);
        while place > 0 && inside(place - 1) {
            place -= 1;
        }
        while !inside(place) {
            place += 1;
        }
        self.cursor = place;
        self.peaks[place].1
    }

    pub fn clear(&mut self) {
        self.peaks.clear();
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn agrees_with_a_scan_while_the_window_changes_and_never_grows() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let mut max = SlidingMax::new(40);
        let capacity = max.peaks.capacity();
        let mut values = Vec::new();
        for step in 0..5000 {
            // Long falling stretches fill the queue.
            let value = if step % 500 < 100 {
                -step
            } else {
                rng.random_range(-50..50)
            };
            values.push(Micros::new(value));
            let window = rng.random_range(1..=40);
            let scanned = values.iter().rev().take(window).max();
            assert_eq!(Some(&max.push(Micros::new(value), window)), scanned);
        }
        assert_eq!(max.peaks.capacity(), capacity);
    }
}
