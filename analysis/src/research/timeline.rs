//! One run over time: as CSV, and as a picture.

use std::{
    io::{self, Write},
    ops::Range,
};

use slackline_replay::run::{Observer, Settings, Strategy};
use slackline_throttle::{Decision, Fate, Micros, Offset};

use super::{
    compare::Outcome,
    load::{LoadError, NamedTrace},
    plot::{self, Axis, Band, Mark, Panel, colour},
};

/// Writes a row for each client frame as a run goes: `time_ms` and `offset_ms`, the packet's
/// `delay_ms`, the server's latest decision, and how many commands starved since the row before.
#[derive(Debug)]
pub struct CsvTimeline<W> {
    out: W,
    decision: Option<Decision>,
    starved: u32,
    written: io::Result<()>,
}

impl<W: Write> CsvTimeline<W> {
    /// Writes the header. `out` should be buffered.
    pub fn new(mut out: W) -> Self {
        let header = "time_ms,offset_ms,delay_ms,signal_ms,window_ms,target_ms,reason,starved";
        Self {
            written: writeln!(out, "{header}"),
            out,
            decision: None,
            starved: 0,
        }
    }

    /// Flushes, and gives the first error that writing met.
    pub fn finish(mut self) -> io::Result<()> {
        self.written.and_then(|()| self.out.flush())
    }

    fn row(&mut self, time: Micros, offset: Offset, delay: Option<Micros>) -> io::Result<()> {
        let decision = self.decision;
        write!(self.out, "{:.3},{:.3},", time.ms(), offset.ms())?;
        for cell in [
            delay.map(Micros::ms),
            decision.map(|decision| decision.signal.ms()),
            decision
                .and_then(|decision| decision.window)
                .map(Micros::ms),
            decision.map(|decision| decision.target.ms()),
        ] {
            match cell {
                Some(ms) => write!(self.out, "{ms:.3},")?,
                None => write!(self.out, ",")?,
            }
        }
        let reason = decision.map_or("", |decision| decision.reason.as_str());
        writeln!(self.out, "{reason},{}", std::mem::take(&mut self.starved))
    }
}

impl<W: Write> Observer for CsvTimeline<W> {
    fn packet(&mut self, time: Micros, offset: Offset, delay: Option<Micros>) {
        if self.written.is_ok() {
            self.written = self.row(time, offset, delay);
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

/// An SVG picture of a run over `span`, or over the whole trace: delay, target and offset, the
/// signal with its starved commands, and the window.
pub fn picture(
    named: &NamedTrace,
    strategy: &Strategy,
    settings: &Settings,
    span: Option<Range<Micros>>,
) -> Result<String, LoadError> {
    let span = span.unwrap_or(Micros::ZERO..named.trace.end());
    let mut seen = Seen::new(&span);
    Outcome::of(named, strategy, settings, &mut seen)?;

    let time = || Axis::seconds(&span);
    let title = format!("{} under {strategy}", named.name);
    let link = Panel::new(title, time(), "ms")
        .with("delay", colour::GREY, Mark::Trace(seen.delay.points()))
        .with("target", colour::ORANGE, Mark::Trace(seen.target.points()))
        .with("offset", colour::BLUE, Mark::Line(seen.offset.points()));
    let title = "Signal: buffered minus missing input";
    let signal = Panel::new(title, time(), "ms")
        .with("", colour::INK, Mark::Level(0.0))
        .with("signal", colour::GREEN, Mark::Trace(seen.signal.points()))
        .with(
            "starved commands",
            colour::RED,
            Mark::Rug(seen.starved.times()),
        );
    let mut panels = vec![(link, 250), (signal, 220)];
    let windows = seen.window.points();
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
    Outcome::of(named, strategy, settings, &mut onsets)?;
    let stretches = onsets.0.windows(seconds).enumerate();
    let scored = stretches.skip((settings.warm_up.ms() / 1e3).ceil() as usize);
    let roughest = scored.max_by_key(|(_, counts)| counts.iter().sum::<u32>());
    let at = |second: usize| Micros::millis(second as i64 * 1000);
    Ok(roughest.map_or(Micros::ZERO..end, |(first, _)| {
        at(first)..at(first + seconds)
    }))
}

struct Seen {
    delay: Band,
    offset: Band,
    target: Band,
    signal: Band,
    window: Band,
    starved: Band,
}

impl Seen {
    fn new(span: &Range<Micros>) -> Self {
        let [delay, offset, target, signal, window, starved] = [(); 6].map(|()| Band::new(span));
        Self {
            delay,
            offset,
            target,
            signal,
            window,
            starved,
        }
    }
}

impl Observer for Seen {
    fn packet(&mut self, time: Micros, offset: Offset, delay: Option<Micros>) {
        self.offset.add(time, offset.ms());
        if let Some(delay) = delay {
            self.delay.add(time, delay.ms());
        }
    }

    fn tick(&mut self, time: Micros, decision: &Decision) {
        self.target.add(time, decision.target.ms());
        self.signal.add(time, decision.signal.ms());
        if let Some(window) = decision.window {
            self.window.add(time, window.ms());
        }
    }

    fn command(&mut self, due: Micros, fate: Fate) {
        if is_starved(fate) {
            self.starved.add(due, 0.0);
        }
    }
}
