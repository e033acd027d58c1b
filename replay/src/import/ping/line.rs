//! What the lines of every system's `ping` have in common.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

use crate::{ReadError, import::capture::Builder, text::Text, trace::TraceError};

/// Every system's default time between requests.
pub const DEFAULT_INTERVAL_MS: f64 = 1_000.0;
pub const ASSUMED_INTERVAL: &str = "the log has no times, so requests are taken to be 1 s apart; \
                                    if they were not, pass --interval MS";
pub const INCOMPLETE: &str = "the summary counts more replies than the log has lines for, so part \
                              of the log is missing and the losses may be miscounted";

/// Calls `take` with each [`plain`] line that is not empty.
pub fn each_line(
    mut text: Text,
    mut take: impl FnMut(&str) -> Result<(), TraceError>,
) -> Result<(), ReadError> {
    let mut line = String::new();
    while text.read_line(&mut line)? {
        let line = plain(&line);
        if !line.is_empty() && !line.starts_with("```") {
            take(&line).map_err(|cause| ReadError::at(text.line, cause))?;
        }
    }
    Ok(())
}

/// A line without what a terminal, a web page or a quoting mail adds to it.
pub fn plain(line: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]|\x00").expect("a valid pattern"));
    let is_margin = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '>' | '"');
    if line.contains(['\x1b', '\0', '\u{a0}']) {
        let line = COLOUR.replace_all(line, "").replace('\u{a0}', " ");
        return line.trim_matches(is_margin).to_owned().into();
    }
    line.trim_matches(is_margin).into()
}

/// A number with a decimal point or comma.
pub fn decimal(text: &str) -> Option<f64> {
    text.replace(',', ".").parse().ok()
}

/// A round trip as a line gives it.
#[derive(Debug, Clone, Copy)]
pub struct RoundTrip {
    ms: f64,
    /// As in `time<1ms`.
    is_upper_bound: bool,
}

impl RoundTrip {
    /// The round trip that `text` ends with, such as `time=12.5 ms`, `Zeit=3,1 ms` or `время<1мс`.
    pub fn ending(text: &str) -> Option<Self> {
        let sign = text.rfind(['=', '<'])?;
        let rest = text[sign + 1..].trim();
        let (number, unit) = rest.split_at(rest.find(|c| !matches!(c, '0'..='9' | '.' | ','))?);
        let unit = unit.trim_start();
        // In an old code page the letters of a unit come out as others, but never as ASCII.
        let is_foreign = !unit.is_ascii() && unit.chars().count() <= 6 && !unit.contains(' ');
        let is_ms = is_foreign || unit.eq_ignore_ascii_case("ms") || unit == "msec";
        Some(Self {
            ms: decimal(number).filter(|_| is_ms)?,
            is_upper_bound: text[sign..].starts_with('<'),
        })
    }

    /// Milliseconds. An upper bound counts as half of it, with a warning.
    pub fn ms(self, capture: &mut Builder) -> f64 {
        let Self { ms, is_upper_bound } = self;
        if !is_upper_bound {
            return ms;
        }
        capture.warn(format!("a time under {ms} ms is read as {} ms", ms / 2.0));
        ms / 2.0
    }
}
