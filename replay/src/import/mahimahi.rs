//! Mahimahi link traces: each line is a millisecond at which the link could deliver a packet.

use super::{
    capture::{Builder, Capture, Format},
    options::Measure,
};
use crate::{
    ReadError,
    error::quoted,
    text::Text,
    trace::{MAX_LENGTH, TraceError},
};

/// The file holds no delays, so a packet is sent this often and waits for the next delivery.
const INTERVAL_MS: u64 = 10;
/// The path's own delay, which the file does not hold either.
const BASE_MS: u64 = 20;
/// Mahimahi plays a trace in a loop. One that is shorter than this is repeated for [`REPEATED_MS`],
/// since little of it would be left after a replay's warm-up.
const SHORT_MS: u64 = 10_000;
const REPEATED_MS: u64 = 60_000;

pub(super) fn detect(lines: &[&str]) -> bool {
    let cells = lines.iter().map(|it| it.trim()).filter(|it| !is_filler(it));
    let times: Option<Vec<u64>> = cells.map(|line| line.parse().ok()).collect();
    times.is_some_and(|times| !times.is_empty() && times.is_sorted())
}

fn is_filler(line: &str) -> bool {
    line.is_empty() || line.starts_with("```") || line.starts_with('#')
}

pub(super) fn read(mut text: Text) -> Result<Capture, ReadError> {
    let mut capture = Builder::default();
    let mut line = String::new();
    let (mut count, mut longest_gap) = (0, 0);
    let mut span: Option<(u64, u64)> = None;
    // The distinct times of a trace that is short so far.
    let mut start = Vec::new();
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
        if time < SHORT_MS && start.last() != Some(&time) {
            start.push(time);
        }
        deliver(&mut capture, time - first)?;
    }
    let mut read_as = String::from("delivery times in ms");
    if let Some((first, period @ 1..SHORT_MS)) = span {
        for round in 1..REPEATED_MS.div_ceil(period) {
            for time in &start {
                deliver(&mut capture, round * period + time - first)?;
            }
        }
        read_as += &format!(", repeated every {period} ms for a minute, as mahimahi repeats them");
    }
    capture.warn(format!(
        "read as a mahimahi trace, which holds delivery times and no delays: a packet sent every \
         {INTERVAL_MS} ms waits for the next delivery, plus {BASE_MS} ms. Its min and max \
         are the first and last delivery time"
    ));
    let mut capture = capture.finish(Format::Mahimahi, Measure::OneWay)?;
    capture.read_as = read_as;
    let facts = &mut capture.facts;
    facts.samples = count;
    facts.longest_gap_ms = longest_gap as f64;
    facts.min_ms = span.map(|(first, _)| first as f64);
    facts.max_ms = span.map(|(_, last)| last as f64);
    Ok(capture)
}

/// Delivers every packet that has been sent by `time`.
fn deliver(capture: &mut Builder, time: u64) -> Result<(), TraceError> {
    let next = capture.rows.len() as u64 * INTERVAL_MS;
    let mut waiting = (next..=time).step_by(INTERVAL_MS as usize);
    waiting.try_for_each(|sent| capture.push(sent as f64, Some((time - sent + BASE_MS) as f64)))
}
