//! What a capture holds, what kind of signal it gives, and what the estimators make of it.

mod svg;

use rayon::prelude::*;
use serde::Serialize;
use slackline_replay::{
    Trace,
    import::{Capture, Facts},
    run::{Observer, RunError, Settings, run},
    shape::{Period, Shape, SignalKind},
};
use slackline_throttle::{Decision, Micros, Reason};

use super::{
    error::LoadError,
    named::{NamedTrace, name_of},
};

/// The estimators are run over at most this much of a capture.
const ESTIMATED_SPAN: Micros = Micros::millis(3_600_000);
const ESTIMATORS: [&str; 3] = ["crossings", "acf", "psd"];

/// One capture, described.
#[derive(Debug, Clone, Serialize)]
pub struct Inspection {
    /// The file's name, with `#` and the link's if it names one; or the recording's.
    pub file: String,
    /// The player, host or flow, if the file names one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    /// How the file was read: format, columns, units and interval.
    pub read_as: String,
    /// Counts and extremes of the values as they stand in the file.
    #[serde(flatten)]
    pub facts: Facts,
    /// The median of the delivered packets' delays, as they stand in the file.
    pub p50_ms: Option<f64>,
    /// Their 90th percentile.
    pub p90_ms: Option<f64>,
    /// Their 95th percentile.
    pub p95_ms: Option<f64>,
    /// Their 99th percentile.
    pub p99_ms: Option<f64>,
    /// Their 99.9th percentile.
    pub p999_ms: Option<f64>,
    /// The kind of signal.
    pub kind: SignalKind,
    /// A period of the link that chance does not explain.
    pub period: Option<Period>,
    /// What each window estimator found; empty if the capture is too short to replay.
    pub estimators: Vec<Estimate>,
    /// What was assumed in reading the file.
    pub warnings: Vec<String>,
    #[serde(skip)]
    named: Option<NamedTrace>,
}

/// What one estimator found at its default settings, as shares of the scored ticks.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Estimate {
    /// The policy's name.
    pub estimator: &'static str,
    /// It found a period of the link.
    pub link_share: f64,
    /// It found the beat between frames and the quantum.
    pub frame_beat_share: f64,
    /// The median window while it found either.
    pub window_ms: Option<f64>,
}

impl Inspection {
    /// Describes a capture from the file `file_name`. `settings` give the client's frames.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn of(file_name: &str, capture: Capture, settings: &Settings) -> Result<Self, LoadError> {
        let mut one = Self::without_estimates(file_name, capture)?;
        if let Some(named) = &one.named {
            let refused = |cause| LoadError::Run(one.file.clone(), cause);
            one.estimators = estimates(named, one.period, settings).map_err(refused)?;
        }
        Ok(one)
    }

    /// As [`of`](Self::of), without the replays that find what the estimators pick, which take
    /// most of the time.
    ///
    /// # Errors
    /// If the capture's rows make no trace.
    pub fn without_estimates(file_name: &str, capture: Capture) -> Result<Self, LoadError> {
        let percentiles = capture.percentiles([0.5, 0.9, 0.95, 0.99, 0.999]);
        let [p50_ms, p90_ms, p95_ms, p99_ms, p999_ms] =
            percentiles.map_or([None; 5], |all| all.map(Some));
        let (facts, warnings) = (capture.facts.clone(), capture.warnings.clone());
        let file = name_of(file_name, &capture);
        let (link, read_as) = (capture.link.clone(), capture.reading());
        let named = percentiles.map(|_| NamedTrace::new(file_name, capture));
        let named = named.transpose()?;
        let shape = named.as_ref().map(|named| Shape::of(&named.trace));
        let period = shape.and_then(|shape| shape.period);
        Ok(Self {
            estimators: Vec::new(),
            file,
            link,
            read_as,
            facts,
            p50_ms,
            p90_ms,
            p95_ms,
            p99_ms,
            p999_ms,
            kind: shape.map_or(SignalKind::Unknown, |shape| shape.kind),
            period,
            warnings,
            named,
        })
    }

    /// The capture as a trace, unless every packet was lost.
    pub fn trace(&self) -> Option<&Trace> {
        self.named.as_ref().map(|named| &named.trace)
    }
}

/// Plays the first [`ESTIMATED_SPAN`] of `trace` under one of the throttle's own policies.
fn play(
    trace: &Trace,
    policy: &str,
    settings: &Settings,
    observer: &mut impl Observer,
) -> Result<(), RunError> {
    let start = (trace.end() > ESTIMATED_SPAN).then(|| trace.cut(Micros::ZERO, ESTIMATED_SPAN));
    let trace = start.iter().flatten().next().unwrap_or(trace);
    let policy = policy.parse().expect("the policy is built in");
    run(trace, &policy, settings, observer).map(drop)
}

fn estimates(
    named: &NamedTrace,
    period: Option<Period>,
    settings: &Settings,
) -> Result<Vec<Estimate>, RunError> {
    let settings = named.settings(settings);
    let estimate = |estimator: &&'static str| {
        let mut found = FoundPeriods {
            from: settings.warm_up,
            period,
            ..FoundPeriods::default()
        };
        play(&named.trace, estimator, &settings, &mut found)?;
        found.windows.sort_unstable();
        let median = found.windows.get(found.windows.len() / 2);
        let share = |count: usize| count as f64 / found.ticks.max(1) as f64;
        Ok(Estimate {
            estimator,
            link_share: share(found.windows.len() - found.beats),
            frame_beat_share: share(found.beats),
            window_ms: median.map(|window| window.ms()),
        })
    };
    match ESTIMATORS.par_iter().map(estimate).collect() {
        Err(RunError::TooShort { .. } | RunError::NothingScored) => Ok(Vec::new()),
        other => other,
    }
}

/// The windows of the ticks from `from` on in which a period was found.
#[derive(Default)]
struct FoundPeriods {
    from: Micros,
    /// The link's own. The throttle takes a faint period for the frame beat, whatever its length.
    period: Option<Period>,
    ticks: usize,
    beats: usize,
    windows: Vec<Micros>,
}

impl Observer for FoundPeriods {
    fn tick(&mut self, time: Micros, decision: &Decision) {
        if time < self.from {
            return;
        }
        self.ticks += 1;
        if let (Reason::Period | Reason::FrameBeat, Some(window)) =
            (decision.reason, decision.window)
        {
            let is_near = |period: Period| (window.ms() / period.length_ms - 1.0).abs() < 0.05;
            let is_of_link = decision.reason == Reason::Period || self.period.is_some_and(is_near);
            self.beats += usize::from(!is_of_link);
            self.windows.push(window);
        }
    }
}
