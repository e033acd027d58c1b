//! The largest value in a sliding window, in amortised constant time.

use std::collections::VecDeque;

use crate::Micros;

/// A monotonic queue. A value that a later one has reached can never be the max again, so only
/// the others are kept. They fall with age, and a window's max is the oldest one inside it.
pub(super) struct SlidingMax {
    /// Each with the count at which it was pushed, oldest first.
    peaks: VecDeque<(u64, Micros)>,
    longest: u64,
    count: u64,
    /// The index of the last answer; the next is rarely more than one away.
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
        let is_too_old = |(at, _): &mut (u64, Micros)| self.count - *at >= self.longest;
        self.peaks.pop_front_if(is_too_old);
        while self.peaks.pop_back_if(|(_, peak)| *peak <= value).is_some() {}
        self.peaks.push_back((self.count, value));

        let inside = |index: usize| self.count - self.peaks[index].0 < window.max(1) as u64;
        let mut index = self.cursor.min(self.peaks.len() - 1);
        while index > 0 && inside(index - 1) {
            index -= 1;
        }
        while !inside(index) {
            index += 1;
        }
        self.cursor = index;
        self.peaks[index].1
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
