//! Reads the system's date.

use std::time::UNIX_EPOCH;

use slackline_reporter::Calendar;
use slackline_throttle::ServerTime;

/// The calendar of a server clock that reads `now` at this moment.
pub fn calendar_at(now: ServerTime) -> Calendar {
    Calendar::new(now, unix_us())
}

/// Microseconds since 1970.
pub(crate) fn unix_us() -> i64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64
}
