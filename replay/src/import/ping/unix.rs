//! `ping` on Linux, BusyBox, macOS and the BSDs, where every line has a sequence number.

use super::line::{
    ASSUMED_INTERVAL, DEFAULT_INTERVAL_MS, INCOMPLETE, RoundTrip, decimal, each_line,
};
use crate::{
    ReadError,
    import::{capture::Builder, sequence::Requests},
    table::Timestamps,
    text::Text,
    trace::TraceError,
};

pub(super) fn read(text: Text, stated_ms: Option<f64>) -> Result<Builder, ReadError> {
    let mut log = Log {
        stated_ms,
        ..Log::default()
    };
    each_line(text, |line| log.line(line))?;
    log.end_run();
    Ok(log.requests.capture)
}

pub(super) fn recognises(line: &str) -> bool {
    let is_reply = |(_, rest)| round_trip(rest).is_some();
    sequence(line).is_some_and(is_reply)
        || (line.contains("icmp_seq") && sequence(line).is_some())
        || line.contains(" packets transmitted, ")
}

/// The number after `icmp_seq=`, `icmp_req=`, `seq=` or `icmp_seq `, and the rest of the line.
fn sequence(line: &str) -> Option<(i64, &str)> {
    let keys = ["seq=", "_req=", "_seq "];
    let (_, number) = keys.iter().find_map(|key| line.split_once(key))?;
    let rest = number.trim_start_matches(|c: char| c.is_ascii_digit());
    Some((number.strip_suffix(rest)?.parse().ok()?, rest))
}

fn round_trip(rest: &str) -> Option<RoundTrip> {
    // Remarks such as "(DUP!)" and "(same route)" follow the time.
    RoundTrip::ending(rest.split('(').next()?)
}

/// The whole numbers in `text`.
fn numbers(text: &str) -> impl Iterator<Item = usize> {
    text.split(|c: char| !c.is_ascii_digit())
        .flat_map(str::parse)
}

#[derive(Default)]
struct Log {
    requests: Requests,
    /// The time between requests, from `--interval`.
    stated_ms: Option<f64>,
    /// The same, from the summary's total time, or from the command if it was copied with its output.
    found_ms: Option<f64>,
    /// Whether the summary's title has been seen and its counts are next.
    in_summary: bool,
    stamps: Timestamps,
}

impl Log {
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
            Some(decimal(stamp)? * 1e3)
        }
    }

    /// `20 packets transmitted, 19 received, 5% packet loss, time 19074ms`
    fn summary(&mut self, line: &str) -> Result<(), TraceError> {
        let [sent, received, ..] = numbers(line).collect::<Vec<_>>()[..] else {
            return Ok(());
        };
        if received > self.requests.replies {
            self.requests.capture.warn(INCOMPLETE);
        } else {
            self.requests.grow(sent)?;
        }
        let (_, last) = line.rsplit_once(['%', '％']).unwrap_or_default();
        if let Some(total_ms) = numbers(last).next().filter(|total| *total > 0 && sent > 1) {
            self.found_ms = Some(total_ms as f64 / (sent - 1) as f64);
        }
        self.end_run();
        Ok(())
    }

    fn end_run(&mut self) {
        if self.requests.sent() > 0 {
            let interval = self.stated_ms.or(self.found_ms.take());
            let was_timed = self
                .requests
                .end_run(interval.unwrap_or(DEFAULT_INTERVAL_MS));
            if !was_timed && interval.is_none() {
                self.requests.capture.warn(ASSUMED_INTERVAL);
            }
        }
        self.requests.first = None;
    }

    fn line(&mut self, line: &str) -> Result<(), TraceError> {
        if let Some((number, rest)) = sequence(line) {
            let capture = &mut self.requests.capture;
            let rtt_ms = round_trip(rest).map(|rtt| rtt.ms(capture));
            if rtt_ms.is_none() && rest.contains("time=") {
                capture.warn("a reply whose time is damaged or cut off is read as lost");
            }
            let received_ms = rtt_ms.and_then(|_| self.received_ms(line));
            self.requests.add(Some(number), rtt_ms, received_ms)?;
        } else if line.starts_with("PING ") || line.starts_with("PING6(") {
            let counts_from_zero = line.contains("): ") || line.starts_with("PING6(");
            self.end_run();
            self.requests.first = Some(i64::from(!counts_from_zero));
        } else if line.ends_with("---") {
            self.in_summary = true;
        } else if std::mem::take(&mut self.in_summary) && line.contains('%') {
            self.summary(line)?;
        } else if let Some((_, command)) = line.split_once("ping ")
            && let Some((_, rest)) = command.split_once("-i")
        {
            let seconds = rest.split_whitespace().next().and_then(decimal);
            let seconds = seconds.filter(|seconds| (1e-4..3.6e3).contains(seconds));
            self.found_ms = seconds.map(|seconds| seconds * 1e3);
        }
        Ok(())
    }
}
