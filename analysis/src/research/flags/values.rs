//! Parsers for the values that these flags take.

use slackline_throttle::{Micros, Timing, parse_duration};

/// A share from 0 to 1, written `0.25` or `25%`.
pub fn share(text: &str) -> Result<f64, String> {
    let text = text.trim();
    let (digits, whole) = text.strip_suffix('%').map_or((text, 1.0), |d| (d, 100.0));
    let share = digits.trim().parse().map(|number: f64| number / whole);
    let share = share.ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or_else(|| "expected a share from 0 to 1, such as 0.25 or 25%".to_owned())
}

pub(super) fn slew(text: &str) -> Result<f64, &'static str> {
    let slew = share(text)
        .ok()
        .filter(|it| Timing::SLEW_RANGE.contains(it));
    slew.ok_or("expected a share from 0 to 0.5, such as 0.1 or 10%")
}

/// Milliseconds, or a number with a unit.
pub fn duration(text: &str) -> Result<Micros, &'static str> {
    parse_duration(text).ok_or("expected milliseconds, or a number with a unit, such as 4s")
}
