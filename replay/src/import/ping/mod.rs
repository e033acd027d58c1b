//! The output of `ping`, in any language: lines are known by their shape, not their words.

mod unix;
mod windows;

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

use super::{Capture, Format, Measure, Options, capture::Builder};
use crate::{ReadError, text::Text};

/// Every system's default time between requests.
const DEFAULT_INTERVAL_MS: f64 = 1_000.0;
const ASSUMED_INTERVAL: &str = "the log has no times, so requests are taken to be 1 s apart; \
                                if they were not, pass --interval MS";
const INCOMPLETE: &str = "the summary counts more replies than the log has lines for, so part of \
                          the log is missing and the losses may be miscounted";

#[derive(Debug, Clone, Copy)]
pub(super) enum Dialect {
    Unix,
    Windows,
}

pub(super) fn detect(lines: &[String]) -> Option<Dialect> {
    let any = |fits: fn(&str) -> bool| lines.iter().any(|line| fits(&plain(line)));
    if any(unix::recognises) {
        Some(Dialect::Unix)
    } else {
        any(windows::recognises).then_some(Dialect::Windows)
    }
}

pub(super) fn read(text: Text, dialect: Dialect, options: &Options) -> Result<Capture, ReadError> {
    let mut capture = Builder::default();
    match dialect {
        Dialect::Unix => each_line(text, unix::Log::new(&mut capture, options.interval_ms))?,
        Dialect::Windows => each_line(text, windows::Log::new(&mut capture, options.interval_ms))?,
    }
    if capture.rows.is_empty() {
        let message = "this ping log has no line for any request; record one without -q or -f";
        return Err(ReadError::new(message));
    }
    if capture.duplicates > 0 {
        let count = capture.duplicates;
        capture.warn(format!(
            "{count} duplicate replies are left out; only the first counts"
        ));
    }
    capture.finish(Format::Ping, options.measure.unwrap_or(Measure::RoundTrip))
}

/// One system's log, fed a line at a time.
trait Log {
    fn line(&mut self, line: &str) -> Result<(), ReadError>;
    fn end(&mut self) -> Result<(), ReadError>;
}

fn each_line(mut text: Text, mut log: impl Log) -> Result<(), ReadError> {
    let mut line = String::new();
    while text.read_line(&mut line)? {
        let line = plain(&line);
        if !line.is_empty() && !line.starts_with("```") {
            log.line(&line)
                .map_err(|cause| ReadError::at(text.line(), cause.to_string()))?;
        }
    }
    log.end()
}

/// A line without what a terminal, a web page or a quoting mail adds to it.
fn plain(line: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]|\x00").expect("a valid pattern"));
    let is_margin = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '>' | '"');
    if line.contains(['\x1b', '\0', '\u{a0}']) {
        let line = COLOUR.replace_all(line, "").replace('\u{a0}', " ");
        return line.trim_matches(is_margin).to_owned().into();
    }
    line.trim_matches(is_margin).into()
}

/// A round trip as a line gives it.
#[derive(Debug, Clone, Copy)]
enum RoundTrip {
    Exactly(f64),
    /// `time<1ms`
    Under(f64),
}

impl RoundTrip {
    /// The round trip that `text` ends with, such as `time=12.5 ms`, `Zeit=3,1 ms` or `время<1мс`.
    fn ending(text: &str) -> Option<Self> {
        let sign = text.rfind(['=', '<'])?;
        let rest = text[sign + 1..].trim();
        let (number, unit) = rest.split_at(rest.find(|c| !matches!(c, '0'..='9' | '.' | ','))?);
        let unit = unit.trim_start();
        // In an old code page the letters of a unit come out as others, but never as ASCII.
        let is_foreign = !unit.is_ascii() && unit.chars().count() <= 6 && !unit.contains(' ');
        if !(is_foreign || unit.eq_ignore_ascii_case("ms") || unit == "msec") {
            return None;
        }
        let ms = number
            .parse()
            .or_else(|_| number.replace(',', ".").parse())
            .ok()?;
        Some(if text[sign..].starts_with('<') {
            Self::Under(ms)
        } else {
            Self::Exactly(ms)
        })
    }

    fn ms(self, capture: &mut Builder) -> f64 {
        match self {
            Self::Exactly(ms) => ms,
            Self::Under(ms) => {
                capture.warn(format!("a time under {ms} ms is read as {} ms", ms / 2.0));
                ms / 2.0
            }
        }
    }
}

/// The whole numbers in `text`.
fn numbers(text: &str) -> impl Iterator<Item = usize> {
    text.split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok())
}
