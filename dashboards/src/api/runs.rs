//! Policies on one link, run as `slackline replay` runs them. Both the Replay and the Player page
//! draw the result.

use std::cmp::Reverse;

use serde_json::{Value, json};
use slackline_analysis::research::{
    compare::{RunResult, frontier, measure_from_hindsight},
    load::{LoadError, NamedTrace},
    timeline::Timeline,
};
use slackline_http::Problem;
use slackline_replay::{
    import::Options,
    run::{Settings, Strategy},
};
use slackline_throttle::Micros;

use super::{
    flags::Flags,
    timeline::{self, Zoom},
};
use crate::query::Params;

/// As many as there are colours.
const MAX_POLICIES: usize = 8;
const MAX_LENGTH: Micros = Micros::millis(3_600_000);
/// Bounds the work at short ticks. An hour at 128 Hz fits.
const MAX_TICKS: i64 = 500_000;
/// How many of a file's links are offered to choose from.
const MAX_LINKS_LISTED: usize = 200;

/// The fixed windows and margins, in milliseconds, whose best make up the frontier.
const WINDOWS: [u32; 7] = [48, 100, 200, 400, 1000, 2000, 4000];
const MARGINS: [u32; 4] = [0, 6, 12, 24];

/// A policy or hindsight. A request must not make the server open its own files, so no model.
pub(super) fn strategy(text: &str) -> Result<Strategy, LoadError> {
    let no_model = "a page cannot load a model file; use `slackline replay` for that";
    match text.parse::<Strategy>() {
        Err(cause) => Err(LoadError::Policy(text.into(), cause)),
        Ok(Strategy::Policy(it)) if it.get("model").is_some() => {
            Err(LoadError::new(text, no_model))
        }
        Ok(strategy) => Ok(strategy),
    }
}

/// What to replay a link under.
pub(super) struct Job {
    flags: Flags,
    settings: Settings,
    strategies: Vec<Strategy>,
    /// Those of the strategies that ran while the link was recorded.
    recorded: Vec<Strategy>,
    /// Whether to add the policy that a recording began under.
    as_recorded: bool,
    /// Which of several links to replay, by name.
    trace: Option<String>,
    zoom: Zoom,
    pub warnings: Vec<String>,
}

impl Job {
    pub fn read(params: &Params) -> Result<Self, Problem> {
        let strategies: Result<Vec<_>, _> = params.all("policy").map(strategy).collect();
        let strategies = strategies.map_err(Problem::bad_input)?;
        let count = strategies.len();
        if !(1..=MAX_POLICIES).contains(&count) {
            let problem = format!("{count} policies are picked; pick 1 to {MAX_POLICIES}");
            return Err(Problem::bad_input(problem));
        }
        let flags = Flags::read(params)?;
        Ok(Self {
            settings: flags.model.settings(),
            flags,
            strategies,
            recorded: Vec::new(),
            as_recorded: params.text("as-recorded").is_some(),
            trace: params.text("trace"),
            zoom: Zoom::read(params)?,
            warnings: Vec::new(),
        })
    }

    /// How to read a capture.
    pub fn options(&self) -> Options {
        self.flags.model.options(&self.flags.reading)
    }

    /// Also plays a policy that ran live, as `--as-recorded` does, or warns that it cannot.
    pub fn add_recorded(&mut self, policy: &str) {
        let why_not = match strategy(policy) {
            Ok(Strategy::Policy(it)) if it.is_game() && self.settings.client.is_none() => {
                "it is the game's own controller, so it needs --client".to_owned()
            }
            Ok(Strategy::Policy(it)) => {
                let live = Strategy::from(self.settings.as_live(it));
                if !self.strategies.contains(&live) && self.strategies.len() < MAX_POLICIES {
                    self.strategies.push(live.clone());
                }
                if self.strategies.contains(&live) {
                    return self.recorded.push(live);
                }
                format!("a page replays at most {MAX_POLICIES} policies")
            }
            Ok(_) => format!("{policy:?} cannot run live"),
            Err(cause) => cause.to_string(),
        };
        let warning = format!("a policy that was recorded is left out: {why_not}");
        self.warnings.push(warning);
    }

    /// Replays the trace that the request names, or else the longest.
    pub fn run(mut self, mut traces: Vec<NamedTrace>) -> Result<Value, Problem> {
        let warnings = self.flags.model.prepare(&mut traces, &self.settings);
        self.warnings.extend(warnings);
        traces.sort_by_key(|named| Reverse(named.trace.end()));
        let names = Vec::from_iter(traces.iter().take(MAX_LINKS_LISTED).map(|it| &it.name));
        let is_wanted = |it: &&NamedTrace| self.trace.iter().all(|name| *name == it.name);
        let Some(whole) = traces.iter().find(is_wanted) else {
            let name = self.trace.unwrap_or_default();
            return Err(Problem::not_found(format!("no such link: {name:?}")));
        };
        if let Some(subject) = whole.subject.as_ref().filter(|_| self.as_recorded) {
            self.add_recorded(&subject.policy);
        }
        let timing = whole.settings(&self.settings).timing;
        let step = timing.tick.min(timing.quantum).max(Micros::millis(1));
        let length = MAX_LENGTH.min(step * MAX_TICKS);
        let minutes = length.get() / 60_000_000;
        let is_long = whole.trace.end() > length;
        let start = is_long.then(|| whole.cut(Micros::ZERO, length, whole.name.clone()));
        let is_empty = || format!("no packet arrived in the first {minutes} minutes");
        let start = start.map(|it| it.ok_or_else(is_empty)).transpose();
        let start = start.map_err(Problem::bad_input)?;
        if is_long {
            self.warnings.push(format!(
                "only the first {minutes} minutes are replayed here; `slackline replay` takes all"
            ));
        }
        let answer = self.on_trace(start.as_ref().unwrap_or(whole));
        let mut answer = answer.map_err(Problem::bad_input)?;
        answer["traces"] = json!({ "count": traces.len(), "longest": names });
        Ok(answer)
    }

    fn on_trace(&self, named: &NamedTrace) -> Result<Value, LoadError> {
        // First, since a run refuses the settings that the axis could not be built from.
        let frontier = self.frontier(named)?;
        let (trace, settings) = (&named.trace, named.settings(&self.settings));
        let axis = self.zoom.axis(trace.end(), settings.timing.tick);
        let (mut results, mut timelines) = (Vec::new(), Vec::new());
        for strategy in &self.strategies {
            let mut series = Timeline::new(axis);
            results.push(RunResult::of(named, strategy, &self.settings, &mut series)?);
            timelines.push(timeline::to_json(&series));
        }
        measure_from_hindsight(&mut results, &self.strategies);
        let mut runs = json!(results);
        for (index, timeline) in timelines.into_iter().enumerate() {
            runs[index]["timeline"] = timeline;
            runs[index]["was_recorded"] = json!(self.recorded.contains(&self.strategies[index]));
        }
        let (delays, _) = axis.link(trace);
        let lost = trace.rows().filter(|(_, delay)| delay.is_none()).count();
        Ok(json!({
            "trace": named.name, "read_as": named.read_as, "packets": trace.len(), "lost": lost,
            "recorded_policy": named.subject.as_ref().map(|it| &it.policy),
            "simulated": named.subject.as_ref().is_some_and(|it| it.simulated),
            "length_s": trace.end().ms() / 1e3,
            "floor_ms": settings.floor.unwrap_or(trace.floor()).ms(),
            "warm_up_s": settings.warm_up.ms() / 1e3, "tail_s": settings.tail.ms() / 1e3,
            "price": settings.price, "extrapolation_price": settings.prices()[0],
            "axis": axis, "delay_ms": delays.values(|bin| bin.max),
            "runs": runs, "frontier": frontier, "warnings": self.warnings,
        }))
    }

    /// The fixed windows that no other beats on both buffering and starvation.
    fn frontier(&self, named: &NamedTrace) -> Result<Vec<RunResult>, LoadError> {
        let mut all = Vec::new();
        for window in WINDOWS {
            for margin in MARGINS {
                let fixed = strategy(&format!("fixed:window={window},margin={margin}"))?;
                all.push(RunResult::of(named, &fixed, &self.settings, &mut ())?);
            }
        }
        Ok(frontier(all, |result| result.figures))
    }
}
