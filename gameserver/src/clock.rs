//! The server's monotonic clock, and its place in calendar time.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use slackline_throttle::ServerTime;

/// Microseconds since the server started. Every thread reads the same one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    origin: Instant,
}

impl Clock {
    pub(crate) fn start() -> Self {
        Self {
            origin: Instant::now(),
        }
    }

    pub(crate) fn micros(self) -> i64 {
        self.origin.elapsed().as_micros() as i64
    }

    pub(crate) fn now(self) -> ServerTime {
        ServerTime::new(self.micros())
    }

    /// How long it is until `micros`; zero once that has passed.
    pub(crate) fn until(self, micros: i64) -> Duration {
        Duration::from_micros((micros - self.micros()).max(0) as u64)
    }
}

/// Turns server times into Unix microseconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Calendar {
    clock: Clock,
    origin_unix: i64,
}

impl Calendar {
    /// Smaller differences are ignored, so that one window ends exactly where the next starts.
    const STEP_MICROS: i64 = 1_000_000;

    pub(crate) fn new(clock: Clock) -> Self {
        Self {
            clock,
            origin_unix: unix_micros() - clock.micros(),
        }
    }

    /// Follows a step of the system's clock, or a machine that slept.
    pub(crate) fn follow(&mut self) {
        let fresh = Self::new(self.clock);
        if (fresh.origin_unix - self.origin_unix).abs() > Self::STEP_MICROS {
            *self = fresh;
        }
    }

    pub(crate) fn unix(self, time: ServerTime) -> i64 {
        self.origin_unix + time.get()
    }
}

pub(crate) fn unix_micros() -> i64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_micros() as i64)
}
