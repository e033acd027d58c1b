//! Mahimahi link traces: each line is a millisecond at which the link could deliver a packet.

use super::{Capture, Format, Measure, capture::Builder};
use crate::{ReadError, error::quoted, text::Text, trace::MAX_LENGTH};

/// The file holds no delays, so a packet is sent this often and waits for the next delivery.
const INTERVAL_MS: u64 = 10;
/// The path's own delay, which the file does not hold either.
const BASE_MS: u64 = 20;

pub(super) fn detect(lines: &[&str]) -> bool {
    let cells = lines.iter().map(|it| it.trim()).filter(|it| !is_filler(it));
    let times: Option<Vec<u64>> = cells.map(|line| line.parse().ok()).collect();
    times.is_some_and(|times| !times.is_empty() && times.is_sorted())
}

fn is_filler(line: &str) -> bool {
    line.is_empty() || line.starts_with("```")
}

pub(super) fn read(mut text: Text) -> Result<Capture, ReadError> {
    let mut capture = Builder::default();
    let mut line = String::new();
    let (mut count, mut longest_gap) = (0, 0);
    let mut span: Option<(u64, u64)> = None;
    let mut next_packet = 0;
    while text.read_line(&mut line)? {
        let cell = line.trim();
        if is_filler(cell) {
            continue;
        }
        let is_next = |time: &u64| {
            span.is_none_or(|(_, last)| *time >= last) && *time as f64 <= MAX_LENGTH.ms()
        };
        let Some(time) = cell.parse().ok().filter(is_next) else {
            let problem = "does not belong in a mahimahi trace, whose lines are rising \
                           milliseconds from 0; if these are delays, pass --interval MS";
            let cell = quoted(cell);
            return Err(ReadError::at(text.line, format!("{cell} {problem}")));
        };
        let (first, last) = span.unwrap_or((time, time));
        span = Some((first, time));
        longest_gap = longest_gap.max(time - last);
        count += 1;
        while first + next_packet <= time {
            let delay = time - first - next_packet + BASE_MS;
            capture.push(next_packet as f64, Some(delay as f64))?;
            next_packet += INTERVAL_MS;
        }
    }
    capture.warn(format!(
        "read as a mahimahi trace, which holds delivery times and no delays: a packet sent every \
         {INTERVAL_MS} ms waits for the next delivery, plus {BASE_MS} ms. Its min and max \
         are the first and last delivery time"
    ));
    let mut capture = capture.finish(Format::Mahimahi, Measure::OneWay)?;
    let facts = &mut capture.facts;
    facts.samples = count;
    facts.longest_gap_ms = longest_gap as f64;
    facts.min_ms = span.map(|(first, _)| first as f64);
    facts.max_ms = span.map(|(_, last)| last as f64);
    Ok(capture)
}
