//! `ping` on Linux, BusyBox, macOS and the BSDs, where every line has a sequence number.

use super::{ASSUMED_INTERVAL, DEFAULT_INTERVAL_MS, INCOMPLETE, RoundTrip, numbers};
use crate::{
    ReadError,
    import::{capture::Builder, numbered::Run, stamp::Stamps},
};

pub(super) fn recognises(line: &str) -> bool {
    let is_reply = |(_, rest)| round_trip(rest).is_some();
    sequence(line).is_some_and(is_reply)
        || (line.contains("icmp_seq") && sequence(line).is_some())
        || line.contains(" packets transmitted, ")
}

/// The number after `icmp_seq=`, `icmp_req=`, `seq=` or `icmp_seq `, and the rest of the line.
fn sequence(line: &str) -> Option<(i64, &str)> {
    let (_, rest) = ["seq=", "_req=", "_seq "]
        .iter()
        .find_map(|key| line.split_once(key))?;
    let (digits, rest) = rest.split_at(
        rest.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(rest.len()),
    );
    Some((digits.parse().ok()?, rest))
}

fn round_trip(rest: &str) -> Option<RoundTrip> {
    // Remarks such as "(DUP!)" and "(same route)" follow the time.
    RoundTrip::ending(rest.split('(').next()?)
}

pub(super) struct Log<'a> {
    capture: &'a mut Builder,
    run: Run,
    /// From `--interval`.
    stated_ms: Option<f64>,
    /// From the summary's total time, or from the command if it was copied with its output.
    found_ms: Option<f64>,
    /// Whether the summary's title has been seen and its counts are next.
    in_summary: bool,
    stamps: Stamps,
}

impl<'a> Log<'a> {
    pub(super) fn new(capture: &'a mut Builder, stated_ms: Option<f64>) -> Self {
        let (run, stamps) = (Run::new(capture, None), Stamps::default());
        Self {
            capture,
            run,
            stated_ms,
            found_ms: None,
            in_summary: false,
            stamps,
        }
    }

    /// The time before a reply: `[1594976827.240914]` from `-D`, or a date or a clock time.
    /// One in whole seconds says less than the sequence number does.
    fn received_ms(&mut self, line: &str) -> Option<f64> {
        let stamp = match line.strip_prefix('[') {
            Some(rest) => rest.split_once(']')?.0,
            None => line.split_once(" bytes")?.0.rsplit_once(' ')?.0,
        };
        let stamp = stamp.trim_end_matches([':', '-', ' ']);
        if self.stated_ms.is_some() || !stamp.contains(['.', ',']) {
            None
        } else if stamp.contains(':') {
            self.stamps.read(stamp)
        } else {
            let seconds = stamp
                .parse()
                .or_else(|_| stamp.replace(',', ".").parse::<f64>());
            Some(seconds.ok()? * 1e3)
        }
    }

    /// `20 packets transmitted, 19 received, 5% packet loss, time 19074ms`
    fn summary(&mut self, line: &str) -> Result<(), ReadError> {
        let [sent, received, ..] = numbers(line).collect::<Vec<_>>()[..] else {
            return Ok(());
        };
        if received > self.run.replies {
            self.capture.warn(INCOMPLETE);
        } else {
            self.run.grow(self.capture, sent)?;
        }
        let (_, last) = line.rsplit_once(['%', '％']).unwrap_or_default();
        if let Some(total_ms) = numbers(last).next().filter(|total| *total > 0 && sent > 1) {
            self.found_ms = Some(total_ms as f64 / (sent - 1) as f64);
        }
        self.begin(None);
        Ok(())
    }

    /// Closes the run so far, if it has rows, and opens the next.
    fn begin(&mut self, first: Option<i64>) {
        if self.run.len(self.capture) > 0 {
            let interval = self.stated_ms.or(self.found_ms.take());
            let was_timed = self
                .run
                .close(self.capture, interval.unwrap_or(DEFAULT_INTERVAL_MS));
            if !was_timed && interval.is_none() {
                self.capture.warn(ASSUMED_INTERVAL);
            }
        }
        self.run = Run::new(self.capture, first);
    }
}

impl super::Log for Log<'_> {
    fn line(&mut self, line: &str) -> Result<(), ReadError> {
        if let Some((number, rest)) = sequence(line) {
            let rtt = round_trip(rest).map(|rtt| rtt.ms(self.capture));
            if rtt.is_none() && rest.contains("time=") {
                self.capture
                    .warn("a reply whose time is damaged or cut off is read as lost");
            }
            let reply = rtt.map(|rtt| (self.received_ms(line), rtt));
            self.run.note(self.capture, Some(number), reply)?;
        } else if line.starts_with("PING ") || line.starts_with("PING6(") {
            let counts_from_zero = line.contains("): ") || line.starts_with("PING6(");
            self.begin(Some(i64::from(!counts_from_zero)));
        } else if line.ends_with("---") {
            self.in_summary = true;
        } else if std::mem::take(&mut self.in_summary) && line.contains('%') {
            self.summary(line)?;
        } else if let Some((_, command)) = line.split_once("ping ")
            && let Some((_, rest)) = command.split_once("-i")
        {
            let seconds = rest
                .split_whitespace()
                .next()
                .and_then(|word| word.parse::<f64>().ok());
            self.found_ms = seconds
                .filter(|s| (1e-4..3.6e3).contains(s))
                .map(|s| s * 1e3);
        }
        Ok(())
    }

    fn end(&mut self) -> Result<(), ReadError> {
        self.begin(None);
        Ok(())
    }
}
