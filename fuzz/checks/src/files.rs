//! Every importer, recordings and frame times.

use std::io::{self, Read};

use slackline_replay::import::{self, Capture, Measure, Options};
use slackline_replay::table::Unit;
use slackline_replay::trace::{MAX_DELAY, MAX_LENGTH};
use slackline_throttle::Micros;

/// Gives a few bytes at a time, as a pipe may.
pub struct Trickle<'a>(pub &'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0.by_ref().take(7).read(out)
    }
}

/// What is accepted is a sound trace, however it arrives, and is the same after `--write-trace`.
pub fn capture(bytes: &[u8]) -> bool {
    let options = Options {
        max_bytes: 1 << 20,
        ..Options::default()
    };
    let read = import::read_all(bytes, &options).ok();
    assert!(read == import::read_all(Trickle(bytes), &options).ok());
    let frames = import::read_frames(bytes, &options).ok();
    if let Some(frames) = &frames {
        assert!(frames.lengths.iter().min() > Some(&Micros::ZERO));
    }
    let understood = read.is_some() || frames.is_some();
    read.into_iter().flatten().for_each(check);

    // With the flags that settle what a file leaves open.
    let options = Options {
        measure: Some(Measure::OneWay),
        time_unit: Some(Unit::Seconds),
        delay_unit: Some(Unit::Milliseconds),
        interval_ms: bytes.len().is_multiple_of(2).then_some(10.0),
        ..options
    };
    let told = import::read_all(bytes, &options);
    told.into_iter().flatten().for_each(check);
    understood
}

pub fn check(capture: Capture) {
    let facts = capture.facts.clone();
    let spans = [facts.duration_ms, facts.interval_ms, facts.longest_gap_ms];
    let is_sound = |ms| (0.0..f64::INFINITY).contains(ms);
    assert!(spans.iter().all(is_sound), "{facts:?}");
    assert!(facts.min_ms <= facts.max_ms, "{facts:?}");
    let Ok(trace) = capture.into_trace() else {
        return;
    };
    assert!(trace.row(0).0 == Micros::ZERO && trace.end() <= MAX_LENGTH);
    assert!(trace.rows().is_sorted_by_key(|(time, _)| time));
    let mut delays = trace.rows().filter_map(|(_, delay)| delay);
    assert!(trace.floor() >= Micros::ZERO);
    assert!(delays.all(|delay| (trace.floor()..=MAX_DELAY).contains(&delay)));
    // A few bytes can stand for millions of lost packets.
    if trace.len() <= 1000 && trace.end() > Micros::ZERO {
        let mut csv = Vec::new();
        trace.write_csv(&mut csv).unwrap();
        let again = import::read(&csv[..], &Options::default()).unwrap();
        assert_eq!(again.into_trace().unwrap(), trace);
    }
}
