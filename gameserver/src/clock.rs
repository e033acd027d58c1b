//! The server's monotonic clock.

use std::time::{Duration, Instant};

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
