//! The output of `ping`, in any language: lines are known by their shape, not their words.

mod line;
mod unix;
mod windows;

use super::{Capture, Format, Measure, Options, capture::Builder};
use crate::{ReadError, text::Text};

/// Reads one system's log, given the `--interval` if there is one.
type Dialect = fn(Text, Option<f64>) -> Result<Builder, ReadError>;

pub(super) fn detect(lines: &[&str]) -> Option<Dialect> {
    let any = |fits: fn(&str) -> bool| lines.iter().any(|text| fits(&line::plain(text)));
    if any(unix::recognises) {
        Some(unix::read)
    } else {
        any(windows::recognises).then_some(windows::read)
    }
}

pub(super) fn read(text: Text, dialect: Dialect, options: &Options) -> Result<Capture, ReadError> {
    let mut capture = dialect(text, options.interval_ms)?;
    if capture.rows.is_empty() {
        let message = "this ping log has no line for any request; record one without -q or -f";
        return Err(ReadError::new(message));
    }
    if let count @ 1.. = capture.duplicates {
        let warning = format!("{count} duplicate replies are left out; only the first counts");
        capture.warn(warning);
    }
    capture.finish(Format::Ping, options.measure.unwrap_or(Measure::RoundTrip))
}
