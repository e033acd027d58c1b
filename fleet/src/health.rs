//! Sums up the server's ticks every few seconds.

use std::time::Duration;

use slackline_rows::ServerHealth;
use slackline_throttle::{Micros, ServerTime};

const INTERVAL: Micros = Micros::millis(5_000);

/// The ticks of one interval, on a clock that starts with the server.
#[derive(Debug, Default)]
pub struct Health {
    since: ServerTime,
    last_tick: ServerTime,
    /// Of each tick since then, in microseconds.
    lateness: Vec<u32>,
    hitches: u32,
    matches: u32,
}

impl Health {
    /// Counts a tick, and says whether the interval is over.
    pub fn count(&mut self, at: ServerTime, lateness: Duration, hitch: bool, matches: u32) -> bool {
        self.lateness
            .push(u32::try_from(lateness.as_micros()).unwrap_or(u32::MAX));
        self.hitches += u32::from(hitch);
        self.matches = matches;
        self.last_tick = at;
        at - self.since >= INTERVAL
    }

    /// Ends the interval, and gives its end and its figures if it had a tick.
    pub fn close(&mut self) -> Option<(ServerTime, ServerHealth)> {
        self.lateness.sort_unstable();
        let ticks = self.lateness.len();
        let mut row = ServerHealth::default();
        row.lateness_max_us = *self.lateness.last()?;
        let percentile = |percent: usize| self.lateness[(ticks * percent).div_ceil(100) - 1];
        row.lateness_p50_us = percentile(50);
        row.lateness_p99_us = percentile(99);
        row.interval_us = (self.last_tick - self.since).get() as u64;
        row.ticks = ticks as u32;
        row.hitches = std::mem::take(&mut self.hitches);
        row.matches = self.matches;
        self.lateness.clear();
        self.since = self.last_tick;
        Some((self.last_tick, row))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_nearest_ranks_of_one_interval() {
        let mut health = Health::default();
        for tick in 1..=200 {
            let lateness = Duration::from_micros(201 - tick as u64);
            let over = health.count(ServerTime::new(25_000 * tick), lateness, tick == 1, 3);
            assert_eq!(over, tick == 200);
        }
        let (_, row) = health.close().unwrap();
        assert_eq!(
            (
                row.lateness_p50_us,
                row.lateness_p99_us,
                row.lateness_max_us
            ),
            (100, 198, 200)
        );
        assert_eq!(
            (row.ticks, row.hitches, row.interval_us),
            (200, 1, 5_000_000)
        );
        assert!(health.close().is_none());
    }
}
