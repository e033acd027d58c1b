//! One run over time: as CSV, and as a plot.

use std::{
    io::{self, Write},
    ops::Range,
};

use slackline_replay::run::{Observer, Settings, Strategy};
use slackline_throttle::{Decision, Fate, Micros, Offset};

use super::{
    compare::RunResult,
    error::LoadError,
    named::NamedTrace,
    plot::{self, Axis, Mark, Panel, colour},
    series::{Series, TimeAxis},
};

/// Writes a run as CSV, with a row for each client frame: `time_ms` and `offset_ms`, the packet's
/// `delay_ms`, the server's latest decision, and how many commands starved since the row before.
///
/// # Errors
/// If `out`, which should be buffered, fails; or as [`RunResult::of`].
pub fn write_csv(
    named: &NamedTrace,
    strategy: &Strategy,
    settings: &Settings,
    mut out: impl Write,
) -> io::Result<()> {
    let header = "time_ms,offset_ms,delay_ms,signal_ms,window_ms,target_ms,reason,starved";
    let mut rows = CsvRows {
        written: writeln!(out, "{header}"),
        out,
        decision: None,
        starved: 0,
    };
    RunResult::of(named, strategy, settings, &mut rows).map_err(io::Error::other)?;
    rows.written
}

struct CsvRows<W> {
    out: W,
    decision: Option<Decision>,
    starved: u32,
    /// The first error ends the writing.
    written: io::Result<()>,
}

impl<W: Write> Observer for CsvRows<W> {
    fn packet(&mut self, time: Micros, offset: Offset, delay: Option<Micros>) {
        let cell =
            |span: Option<Micros>| span.map_or(String::new(), |it| format!("{:.3}", it.ms()));
        let decision = self.decision.map_or(",,,".into(), |it| {
            let (signal, window, target) = (it.signal.ms(), cell(it.window), it.target.ms());
            format!("{signal:.3},{window},{target:.3},{}", it.reason.as_str())
        });
        let (time, offset, starved) = (time.ms(), offset.ms(), std::mem::take(&mut self.starved));
        let (out, delay) = (&mut self.out, cell(delay));
        if self.written.is_ok() {
            self.written = writeln!(out, "{time:.3},{offset:.3},{delay},{decision},{starved}");
        }
    }

    fn tick(&mut self, _: Micros, decision: &Decision) {
        self.decision = Some(*decision);
    }

    fn command(&mut self, _: Micros, fate: Fate) {
        self.starved += u32::from(is_starved(fate));
    }
}

fn is_starved(fate: Fate) -> bool {
    !matches!(fate, Fate::OnTime { .. })
}

/// What a throttle saw and did, in milliseconds.
#[derive(Debug)]
pub struct Timeline {
    /// Buffered minus missing input.
    pub signal: Series,
    /// The policy's window, if it has one.
    pub window: Series,
    /// The offset that the server asked for.
    pub target: Series,
    /// The client's offset.
    pub offset: Series,
    /// 1 for a starved command and 0 for any other.
    pub starved: Series,
    last_offset: Option<Offset>,
}

impl Timeline {
    /// An empty one, to be filled by hand or as a run's [`Observer`].
    pub fn new(axis: TimeAxis) -> Self {
        Self {
            signal: axis.series(),
            window: axis.series(),
            target: axis.series(),
            offset: axis.series(),
            starved: axis.series(),
            last_offset: None,
        }
    }
}

impl Observer for Timeline {
    fn packet(&mut self, _: Micros, offset: Offset, _: Option<Micros>) {
        self.last_offset = Some(offset);
    }

    fn tick(&mut self, time: Micros, decision: &Decision) {
        self.target.add(time, decision.target.ms());
        self.signal.add(time, decision.signal.ms());
        if let Some(window) = decision.window {
            self.window.add(time, window.ms());
        }
    }

    fn command(&mut self, due: Micros, fate: Fate) {
        self.starved.add(due, is_starved(fate).into());
        // On ticks and not on frames, which are further apart and would leave gaps.
        if let Some(offset) = self.last_offset {
            self.offset.add(due, offset.ms());
        }
    }
}

/// A plot of a run over `span`, or over the whole trace: delay, target and offset, the signal with
/// its starved commands, and the window.
///
/// # Errors
/// As [`RunResult::of`].
pub fn svg(
    named: &NamedTrace,
    strategy: &Strategy,
    settings: &Settings,
    span: Option<Range<Micros>>,
) -> Result<String, LoadError> {
    let span = span.unwrap_or(Micros::ZERO..named.trace.end());
    let axis = TimeAxis::new(&span, Micros::millis(1), plot::WIDTH.into());
    let mut run = Timeline::new(axis);
    RunResult::of(named, strategy, settings, &mut run)?;

    let (time, (delay, _)) = (|| Axis::seconds(&span), axis.link(&named.trace));
    let link = Panel::new(format!("{} under {strategy}", named.name), time(), "ms")
        .with("delay", colour::GREY, Mark::Trace(delay.line()))
        .with("target", colour::ORANGE, Mark::Trace(run.target.line()))
        .with("offset", colour::BLUE, Mark::Line(run.offset.line()));
    let starved = Mark::Rug(run.starved.events());
    let signal = Panel::new("Signal: buffered minus missing input", time(), "ms")
        .with("", colour::INK, Mark::Level(0.0))
        .with("signal", colour::GREEN, Mark::Trace(run.signal.line()))
        .with("starved commands", colour::RED, starved);
    let (mut panels, windows) = (vec![(link, 250), (signal, 220)], run.window.line());
    if !windows.is_empty() {
        let window = Panel::new("Window", time(), "ms");
        panels.push((window.with("", colour::PURPLE, Mark::Line(windows)), 150));
    }
    Ok(plot::stack(&panels))
}

/// The stretch of a run, `seconds` long, in which most separate runs of commands starved.
pub(super) fn roughest(
    named: &NamedTrace,
    strategy: &Strategy,
    settings: &Settings,
    seconds: usize,
) -> Result<Range<Micros>, LoadError> {
    /// Counted for each second. Counting commands would always pick one long outage.
    struct Onsets(Vec<u32>, bool);
    impl Observer for Onsets {
        fn command(&mut self, due: Micros, fate: Fate) {
            let was_starved = std::mem::replace(&mut self.1, is_starved(fate));
            if let Some(count) = self.0.get_mut((due.ms() / 1e3) as usize) {
                *count += u32::from(self.1 && !was_starved);
            }
        }
    }
    let end = named.trace.end();
    let mut onsets = Onsets(vec![0; (end.ms() / 1e3) as usize], false);
    RunResult::of(named, strategy, settings, &mut onsets)?;
    let stretches = onsets.0.windows(seconds).enumerate();
    let scored = stretches.skip((settings.warm_up.ms() / 1e3).ceil() as usize);
    let roughest = scored.max_by_key(|(_, counts)| counts.iter().sum::<u32>());
    let at = |second: usize| Micros::millis(second as i64 * 1000);
    let span = roughest.map(|(first, _)| at(first)..at(first + seconds));
    Ok(span.unwrap_or(Micros::ZERO..end))
}
