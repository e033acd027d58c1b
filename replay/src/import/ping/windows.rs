//! `ping` on Windows, which prints one line for each request and no sequence numbers.

use std::{net::IpAddr, sync::LazyLock};

use regex::Regex;

use super::line::{ASSUMED_INTERVAL, DEFAULT_INTERVAL_MS, INCOMPLETE, RoundTrip, each_line};
use crate::{
    ReadError,
    import::{capture::Builder, sequence::Requests},
    text::Text,
    trace::TraceError,
};

/// Any line between two replies is a loss. These words tell a loss from a title or a prompt
/// before the first reply and after the last, where the summary does not settle it.
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    let words = "(?i)timed out|unreachable|failure|failed|expired|berschreitung|nicht erreichbar|\
                 attente|impossible de|agotado|inaccesible|esgotado|scaduta|time-out|limit czasu|\
                 превышен|недоступ|タイムアウト|到達できません|超时|逾時|만료";
    Regex::new(words).expect("a valid pattern")
});

/// `Packets: Sent = 4, Received = 4, Lost = 0`
static COUNTS: LazyLock<Regex> = LazyLock::new(|| {
    let count = r"\s*=\s*([0-9]+)";
    let pattern = format!(r"^[^=0-9]*[:：][^=0-9]*{count}[^=0-9]+{count}[^=0-9]+{count}[^=]*$");
    Regex::new(&pattern).expect("a valid pattern")
});

pub(super) fn read(text: Text, stated_ms: Option<f64>) -> Result<Builder, ReadError> {
    let interval_ms = stated_ms.unwrap_or(DEFAULT_INTERVAL_MS);
    let mut log = Log::default();
    each_line(text, |line| log.line(line, interval_ms))?;
    log.lose(log.failures)?;
    log.requests.end_run(interval_ms);
    if stated_ms.is_none() {
        log.requests.capture.warn(ASSUMED_INTERVAL);
    }
    Ok(log.requests.capture)
}

pub(super) fn recognises(line: &str) -> bool {
    reply(line).is_some() || line == "Request timed out." || COUNTS.is_match(line)
}

fn reply(line: &str) -> Option<RoundTrip> {
    let (before, ttl) = line.rsplit_once("TTL=").unzip();
    RoundTrip::ending(before.unwrap_or(line)).filter(|_| ttl.is_some() || has_address(line))
}

fn has_address(line: &str) -> bool {
    let is_address = |word: &str| word.parse::<IpAddr>().is_ok();
    let mut words = line.split(|c: char| !(c.is_ascii_hexdigit() || c == '.' || c == ':'));
    words.any(|word| is_address(word) || word.strip_suffix(':').is_some_and(is_address))
}

#[derive(Default)]
struct Log {
    requests: Requests,
    /// Lines before the run's first reply that may be losses in a language not listed here.
    earlier: usize,
    /// Lines since the last reply, and how many of them are known to be failures.
    others: usize,
    failures: usize,
    /// The last line that proved to be a loss, in whatever language.
    learned: String,
    last_other: String,
}

impl Log {
    fn lose(&mut self, count: usize) -> Result<(), TraceError> {
        (self.others, self.failures) = (0, 0);
        self.requests.grow(self.requests.sent() + count)
    }

    /// How many losses are still to be added, given the summary's count of requests.
    fn missing(&self, sent: usize) -> Option<usize> {
        // Ctrl-Break prints a summary too, and then the counts go on from the runs before.
        let seen = [self.requests.sent(), self.requests.capture.rows.len()];
        let mut missing = seen.into_iter().filter_map(|seen| sent.checked_sub(seen));
        missing.find(|&missing| missing <= self.others + self.earlier)
    }

    fn line(&mut self, line: &str, interval_ms: f64) -> Result<(), TraceError> {
        if let Some(rtt) = reply(line) {
            if self.requests.replies == 0 {
                self.earlier = self.others - self.failures;
                self.lose(self.failures)?;
            } else if self.others > 0 {
                self.learned = std::mem::take(&mut self.last_other);
                self.lose(self.others)?;
            }
            let rtt_ms = rtt.ms(&mut self.requests.capture);
            self.requests.add(None, Some(rtt_ms), None)?;
        } else if let Some(sent) = COUNTS.captures(line).and_then(|it| it[1].parse().ok()) {
            let missing = self.missing(sent);
            if missing.is_none() {
                self.requests.capture.warn(INCOMPLETE);
            }
            self.lose(missing.unwrap_or(self.failures))?;
            self.requests.end_run(interval_ms);
            self.earlier = 0;
        } else if !line.starts_with('#') {
            self.others += 1;
            self.failures += usize::from(line == self.learned || FAILURE.is_match(line));
            self.last_other = line.into();
        }
        Ok(())
    }
}
