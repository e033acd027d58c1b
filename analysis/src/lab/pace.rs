//! A capture's frame times before and after pacing.

use std::io;

use serde::Serialize;
use slackline_throttle::{ClientTime, FramePacer, Micros};

use crate::research::compare::grouped;
use crate::research::plot::{self, Axis, Mark, Panel, colour};

/// More frames than this cannot be told apart in a plot.
const PLOTTED: usize = 1200;

#[derive(Clone, Copy, Debug)]
struct Step {
    measured: Micros,
    paced: Micros,
    /// The paced time minus the wall time.
    drift: Micros,
    refresh: Option<Micros>,
}

/// Every frame of a capture, paced.
#[derive(Clone, Debug)]
pub struct Paced {
    refresh: Option<Micros>,
    steps: Vec<Step>,
}

/// What pacing did to a capture.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// How many frames there are.
    pub frames: usize,
    /// The display's rate as stated or found; `None` if frames keep to none.
    pub refresh_hz: Option<f64>,
    /// The share of frames that were snapped to a refresh interval.
    pub snapped_share: f64,
    /// The steps as measured.
    pub before: Steps,
    /// The steps as paced.
    pub after: Steps,
    /// The share of the step error that pacing removed.
    pub error_removed_share: Option<f64>,
    /// The furthest that the paced time was from the wall clock.
    pub max_drift_ms: f64,
    /// That, in refreshes or, with none, in median frames.
    pub max_drift_frames: f64,
}

/// How even a series of steps is.
#[derive(Clone, Debug, Serialize)]
pub struct Steps {
    /// Their sum.
    pub total_ms: f64,
    /// The root mean square of their distances from a whole number of refreshes.
    pub step_error_ms: Option<f64>,
    /// The mean difference between one and the next.
    pub step_change_ms: f64,
    /// How many are nearer to two refreshes or more than to one.
    pub drops: Option<usize>,
}

fn steps(lengths: &[Micros], refresh: Option<Micros>) -> Vec<Step> {
    let (mut pacer, mut wall) = (FramePacer::new(refresh), ClientTime::ZERO);
    let mut before = pacer.frame(wall);
    let step = |&measured: &Micros| {
        wall += measured;
        let now = pacer.frame(wall);
        Step {
            measured,
            paced: now - std::mem::replace(&mut before, now),
            drift: now - wall,
            refresh: pacer.refresh(),
        }
    };
    lengths.iter().map(step).collect()
}

fn median(lengths: &[Micros]) -> Option<Micros> {
    let mut sorted = lengths.to_vec();
    sorted.sort_unstable();
    sorted.get(sorted.len() / 2).copied()
}

/// The first refresh interval that a pacer settles on for at least a tenth of the frames.
fn find_refresh(lengths: &[Micros]) -> Option<Micros> {
    // A short capture is looped, since a pacer must watch for a while.
    let looped = lengths.iter().copied().cycle().take(lengths.len().max(300));
    let steps = steps(&looped.collect::<Vec<_>>(), None);
    let snapped = (0..steps.len()).filter_map(|frame| Some((frame, steps[frame].refresh?)));
    let by_rate = grouped(snapped.map(|it| ((1000.0 / it.1.ms()).round() as i64, it)));
    let lasting = by_rate.values().filter(|all| all.len() * 10 >= steps.len());
    let first = lasting.min_by_key(|all| all[0].0)?;
    let sum = first.iter().fold(Micros::ZERO, |sum, &(_, it)| sum + it);
    Some(sum / first.len() as i64)
}

/// A common display's interval near the median frame, if a pacer that starts from it keeps it. This
/// serves a short capture, whose looping in [`find_refresh`] breaks its rhythm.
fn common_refresh(lengths: &[Micros]) -> Option<Micros> {
    let median = median(lengths).filter(|_| lengths.len() >= 64)?;
    let is_near = |a: Micros, b: Micros, share: f64| (a - b).abs() <= b.scaled(share);
    let usual = [30.0, 50.0, 60.0, 75.0, 120.0, 144.0].map(|hz| Micros::from_ms(1000.0 / hz));
    let refresh = usual.into_iter().find(|&it| is_near(median, it, 0.02))?;
    let is_kept = |step: &Step| step.refresh.is_some_and(|it| is_near(it, refresh, 0.005));
    let paced = steps(lengths, Some(refresh));
    paced.iter().all(is_kept).then_some(refresh)
}

impl Paced {
    /// Paces frames as a game would that knows its display's `refresh` interval. A capture does
    /// not hold that, so without it a first pass looks for it.
    pub fn new(lengths: &[Micros], refresh: Option<Micros>) -> Self {
        let refresh = refresh
            .or_else(|| find_refresh(lengths))
            .or_else(|| common_refresh(lengths));
        Self {
            refresh,
            steps: steps(lengths, refresh),
        }
    }

    /// Before and after, in figures.
    pub fn summary(&self) -> Summary {
        let (before, after) = (self.series(|it| it.measured), self.series(|it| it.paced));
        let snapped = self.steps.iter().filter(|step| step.refresh.is_some());
        let drifts = self.steps.iter().map(|step| step.drift.abs());
        let drift = drifts.max().unwrap_or_default().ms();
        let lengths: Vec<_> = self.steps.iter().map(|step| step.measured).collect();
        let frame = self.refresh.or_else(|| median(&lengths));
        let error = before.step_error_ms.filter(|&error| error > 0.001);
        let errors = error.zip(after.step_error_ms);
        Summary {
            frames: self.steps.len(),
            refresh_hz: self.refresh.map(|it| (1e5 / it.ms()).round() / 100.0),
            snapped_share: snapped.count() as f64 / self.steps.len().max(1) as f64,
            error_removed_share: errors.map(|(before, after)| 1.0 - after / before),
            before,
            after,
            max_drift_ms: drift,
            max_drift_frames: frame.map_or(0.0, |frame| drift / frame.ms()),
        }
    }

    fn series(&self, length: fn(&Step) -> Micros) -> Steps {
        let count = self.steps.len().max(1) as f64;
        // Each step's whole number of refreshes, and its distance from that.
        let placed = self.refresh.map(|usual| {
            self.steps.iter().map(move |step| {
                let (length, refresh) = (length(step).ms(), step.refresh.unwrap_or(usual).ms());
                let refreshes = (length / refresh).round().max(1.0);
                (refreshes, length - refreshes * refresh)
            })
        });
        let change = |two: &[Step]| (length(&two[1]) - length(&two[0])).abs().ms();
        let changes = self.steps.windows(2).map(change).fold(0.0, |a, b| a + b);
        let total_us: i64 = self.steps.iter().map(|step| length(step).get()).sum();
        Steps {
            total_ms: Micros::new(total_us).ms(),
            step_error_ms: (placed.clone())
                .map(|all| (all.map(|(_, error)| error * error).sum::<f64>() / count).sqrt()),
            step_change_ms: changes / (count - 1.0).max(1.0),
            drops: placed.map(|all| all.filter(|&(refreshes, _)| refreshes > 1.0).count()),
        }
    }

    /// Writes a row for each frame.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn write_csv(&self, out: &mut impl io::Write) -> io::Result<()> {
        writeln!(out, "measured_ms,paced_ms,drift_ms,refresh_ms")?;
        self.steps.iter().try_for_each(|step| {
            let [measured, paced, drift] = [step.measured, step.paced, step.drift].map(Micros::ms);
            let refresh = step.refresh.map_or(String::new(), |it| it.ms().to_string());
            writeln!(out, "{measured},{paced},{drift},{refresh}")
        })
    }

    /// The first 1,200 frames as SVG.
    pub fn plot(&self, name: &str) -> String {
        let steps = &self.steps[..self.steps.len().min(PLOTTED)];
        let line = |of: fn(&Step) -> Micros| -> Vec<_> {
            let values = steps.iter().map(|step| of(step).ms());
            (0..).map(f64::from).zip(values).collect()
        };
        let frames = || Axis::linear("frame", 0.0..steps.len() as f64);
        let (measured, paced) = (line(|it| it.measured), line(|it| it.paced));
        let lengths = Panel::new(format!("Steps of {name}"), frames(), "ms")
            .with("measured", colour::GREY, Mark::Trace(measured))
            .with("paced", colour::BLUE, Mark::Line(paced));
        let drift = Panel::new("Paced time less wall time", frames(), "ms");
        let drift = drift.with("", colour::ORANGE, Mark::Trace(line(|it| it.drift)));
        plot::stack(&[(lengths, 380), (drift, 240)])
    }
}
