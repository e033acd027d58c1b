//! `ping` on Windows, which prints one line for each request and no sequence numbers.

use std::{net::IpAddr, sync::LazyLock};

use regex::Regex;

use super::{ASSUMED_INTERVAL, DEFAULT_INTERVAL_MS, INCOMPLETE, RoundTrip};
use crate::{
    ReadError,
    import::{capture::Builder, numbered::Run},
};

/// Any line between two replies is a loss. These words tell a loss from a title or a prompt
/// before the first reply and after the last, where the summary does not settle it.
const FAILURES: &[&str] = &[
    "timed out",
    "unreachable",
    "failure",
    "failed",
    "expired",
    "berschreitung",
    "nicht erreichbar",
    "attente",
    "impossible de",
    "agotado",
    "inaccesible",
    "esgotado",
    "scaduta",
    "time-out",
    "limit czasu",
    "превышен",
    "недоступ",
    "タイムアウト",
    "到達できません",
    "超时",
    "逾時",
    "만료",
];

/// `Packets: Sent = 4, Received = 4, Lost = 0`
static COUNTS: LazyLock<Regex> = LazyLock::new(|| {
    let count = r"\s*=\s*([0-9]+)";
    let pattern = format!(r"^[^=0-9]*[:：][^=0-9]*{count}[^=0-9]+{count}[^=0-9]+{count}[^=]*$");
    Regex::new(&pattern).expect("a valid pattern")
});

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

pub(super) struct Log<'a> {
    capture: &'a mut Builder,
    run: Run,
    interval_ms: Option<f64>,
    /// Lines before the run's first reply that may be losses in a language not listed here.
    earlier: usize,
    /// Lines since the last reply, and how many of them are known to be failures.
    others: usize,
    failures: usize,
    /// The last line that proved to be a loss, in whatever language.
    learned: String,
    last_other: String,
}

impl<'a> Log<'a> {
    pub(super) fn new(capture: &'a mut Builder, interval_ms: Option<f64>) -> Self {
        let run = Run::new(capture, None);
        let (learned, last_other) = Default::default();
        Self {
            capture,
            run,
            interval_ms,
            earlier: 0,
            others: 0,
            failures: 0,
            learned,
            last_other,
        }
    }

    fn lose(&mut self, count: usize) -> Result<(), ReadError> {
        (self.others, self.failures) = (0, 0);
        Ok(self
            .run
            .grow(self.capture, self.run.len(self.capture) + count)?)
    }

    fn summary(&mut self, sent: usize) -> Result<(), ReadError> {
        let seen = self.run.len(self.capture);
        let could_be = |sent: usize| sent >= seen && sent - seen <= self.others + self.earlier;
        // Ctrl-Break prints a summary too, and then the counts go on.
        let total = self.capture.rows.len();
        let since = sent
            .checked_sub(total - seen)
            .filter(|since| could_be(*since));
        let missing = match Some(sent).filter(|sent| could_be(*sent)).or(since) {
            Some(sent) => sent - seen,
            None => {
                self.capture.warn(INCOMPLETE);
                self.failures
            }
        };
        self.lose(missing)?;
        self.close();
        Ok(())
    }

    fn close(&mut self) {
        self.run.close(
            self.capture,
            self.interval_ms.unwrap_or(DEFAULT_INTERVAL_MS),
        );
        (self.run, self.earlier) = (Run::new(self.capture, None), 0);
    }
}

impl super::Log for Log<'_> {
    fn line(&mut self, line: &str) -> Result<(), ReadError> {
        if let Some(rtt) = reply(line) {
            if self.run.replies == 0 {
                self.earlier = self.others - self.failures;
                self.lose(self.failures)?;
            } else if self.others > 0 {
                self.learned = std::mem::take(&mut self.last_other);
                self.lose(self.others)?;
            }
            let rtt = rtt.ms(self.capture);
            self.run.note(self.capture, None, Some((None, rtt)))?;
        } else if let Some(sent) = COUNTS
            .captures(line)
            .and_then(|found| found[1].parse().ok())
        {
            self.summary(sent)?;
        } else if !line.starts_with('#') {
            let lower = line.to_lowercase();
            let is_failure = line == self.learned || FAILURES.iter().any(|w| lower.contains(w));
            self.others += 1;
            self.failures += usize::from(is_failure);
            self.last_other = line.into();
        }
        Ok(())
    }

    fn end(&mut self) -> Result<(), ReadError> {
        self.lose(self.failures)?;
        self.close();
        if self.interval_ms.is_none() {
            self.capture.warn(ASSUMED_INTERVAL);
        }
        Ok(())
    }
}
