//! Dates the times of a server's monotonic clock.

use slackline_throttle::ServerTime;

/// A smaller step of the system clock is ignored, so that each row starts where the last one ended.
const MIN_STEP_US: i64 = 1_000_000;

/// Turns server times into Unix microseconds.
#[derive(Clone, Copy, Debug)]
pub struct Calendar {
    /// The Unix time at which the server's clock read zero.
    origin_us: i64,
}

impl Calendar {
    /// For a server clock that reads `now` at `unix_us`, in microseconds since 1970.
    pub fn new(now: ServerTime, unix_us: i64) -> Self {
        Self {
            origin_us: unix_us - now.get(),
        }
    }

    /// Adopts `fresh` if the system clock has stepped, or the machine has slept.
    pub fn follow(&mut self, fresh: Self) {
        if (fresh.origin_us - self.origin_us).abs() > MIN_STEP_US {
            *self = fresh;
        }
    }

    /// `time` in microseconds since 1970.
    pub fn unix_us(self, time: ServerTime) -> i64 {
        self.origin_us + time.get()
    }
}
