//! The Replay page: policies on an uploaded capture or a generated link.

use std::{str::FromStr, time::Duration};

use axum::{
    Json,
    body::{self, Body},
    extract::State,
    http::StatusCode,
};
use serde_json::{Value, json};
use slackline_analysis::research::load;
use slackline_replay::{
    Profile, Trace,
    import::{Capture, Options},
    run::{Observer, Score, Settings, Strategy, run},
};
use slackline_throttle::{Micros, policy_help};

use super::{
    Answer, Api,
    timeline::{Axis, Timeline, Zoom},
};
use crate::{error::Problem, query::Params};

const LARGEST_UPLOAD: usize = 64 << 20;
const LARGEST_UNPACKED: u64 = 256 << 20;
const SLOWEST_UPLOAD: Duration = Duration::from_secs(120);
/// As many as there are colours.
const MOST_POLICIES: usize = 8;
const LONGEST_TRACE: Micros = Micros::millis(3_600_000);
const GENERATED_LENGTH: Micros = Micros::millis(60_000);
pub(super) const TICK_US: i64 = 16_000;

/// The fixed windows and margins, in milliseconds, whose best make up the frontier.
const WINDOWS: [u32; 7] = [48, 100, 200, 400, 1000, 2000, 4000];
const MARGINS: [u32; 4] = [0, 6, 12, 24];

/// What to replay a link under.
pub(super) struct Job {
    strategies: Vec<Strategy>,
    pub settings: Settings,
    zoom: Zoom,
}

impl Job {
    pub fn read(params: &Params) -> Result<Self, Problem> {
        let strategies = params
            .all("policy")
            .map(str::parse)
            .collect::<Result<Vec<Strategy>, _>>();
        let strategies = strategies.map_err(Problem::bad_input)?;
        if !(1..=MOST_POLICIES).contains(&strategies.len()) {
            let count = strategies.len();
            return Err(Problem::bad_input(format!(
                "{count} policies are picked; pick 1 to {MOST_POLICIES}"
            )));
        }
        // A request must not make the server open its own files.
        if strategies
            .iter()
            .any(|s| matches!(s, Strategy::Policy(policy) if policy.missing_model().is_some()))
        {
            return Err(Problem::bad_input(
                "a page cannot load a model file; use `slackline replay` for that",
            ));
        }
        let mut settings = Settings::default();
        settings.price = params
            .read("price", "a number", |text| text.parse().ok())?
            .unwrap_or(settings.price);
        Ok(Self {
            strategies,
            settings,
            zoom: Zoom::read(params)?,
        })
    }

    pub fn on_capture(&self, mut capture: Capture) -> Result<Value, Problem> {
        let (facts, mut warnings) = (json!(capture.facts), std::mem::take(&mut capture.warnings));
        let simulated = capture
            .subject
            .as_ref()
            .is_some_and(|subject| subject.simulated);
        let mut trace = capture.into_trace().map_err(Problem::bad_input)?;
        if trace.end() > LONGEST_TRACE {
            trace = trace
                .cut(Micros::ZERO, LONGEST_TRACE)
                .map_err(Problem::bad_input)?;
            warnings.push(
                "only the first hour is replayed here; `slackline replay` takes all of it".into(),
            );
        }
        let mut answer = self.on_trace(&trace)?;
        answer["facts"] = facts;
        answer["warnings"] = json!(warnings);
        answer["simulated"] = json!(simulated);
        Ok(answer)
    }

    fn on_trace(&self, trace: &Trace) -> Result<Value, Problem> {
        let axis = Axis::new(trace.end().get(), TICK_US, self.zoom);
        let runs = self.strategies.iter().map(|strategy| {
            let mut timeline = Timeline::new(axis);
            let mut row = figures(strategy, &self.score(trace, strategy, &mut timeline)?);
            row["timeline"] = json!(timeline);
            Ok(row)
        });
        let runs = runs.collect::<Result<Vec<_>, Problem>>()?;
        let (delay_ms, lost) = axis.link(trace);
        Ok(json!({
            "length_s": trace.end().ms() / 1e3, "floor_ms": trace.floor().ms(), "price": self.settings.price,
            "axis": axis, "delay_ms": delay_ms, "lost": lost, "runs": runs, "frontier": self.frontier(trace)?,
            "warnings": [], "simulated": true,
        }))
    }

    fn score(
        &self,
        trace: &Trace,
        strategy: &Strategy,
        observer: &mut impl Observer,
    ) -> Result<Score, Problem> {
        run(trace, strategy, &self.settings, observer).map_err(Problem::bad_input)
    }

    /// The fixed windows that no other beats on both buffering and starvation.
    fn frontier(&self, trace: &Trace) -> Result<Vec<Value>, Problem> {
        let mut all = Vec::new();
        for (window, margin) in WINDOWS
            .into_iter()
            .flat_map(|window| MARGINS.map(|margin| (window, margin)))
        {
            let strategy = format!("fixed:window={window},margin={margin}")
                .parse()
                .map_err(Problem::failed)?;
            all.push((self.score(trace, &strategy, &mut ())?, strategy));
        }
        all.sort_by(|(a, _), (b, _)| a.buffering_ms().total_cmp(&b.buffering_ms()));
        let mut least = f64::INFINITY;
        all.retain(|(score, _)| {
            let better = score.starved_share() < least;
            least = least.min(score.starved_share());
            better
        });
        Ok(all
            .iter()
            .map(|(score, strategy)| figures(strategy, score))
            .collect())
    }
}

fn figures(strategy: &Strategy, score: &Score) -> Value {
    json!({
        "policy": strategy.to_string(), "commands": score.commands, "starved_share": score.starved_share(),
        "extrapolated_share": score.extrapolated_share(), "predicted_share": score.predicted_share(),
        "buffering_ms": score.buffering_ms(), "cost_ms": score.cost_ms(), "dilation": score.dilation(),
    })
}

/// The value of `key`, refused in the words of its own parser.
fn parsed<T: FromStr<Err: std::fmt::Display>>(
    params: &Params,
    key: &str,
) -> Result<Option<T>, Problem> {
    let value = params.text(key).map(|text| text.parse()).transpose();
    value.map_err(|cause| Problem::bad_input(format!("{key}: {cause}")))
}

/// Each has the name of its flag on `slackline replay`, which is how the readers' errors ask for it.
fn import_options(params: &Params) -> Result<Options, Problem> {
    let mut options = Options::default();
    options.measure = parsed(params, "measure")?;
    options.time_column = params.text("time-column");
    options.delay_column = params.text("delay-column");
    options.time_unit = parsed(params, "time-unit")?;
    options.delay_unit = parsed(params, "delay-unit")?;
    options.interval_ms = parsed(params, "interval")?;
    options.decimal = parsed(params, "decimal")?;
    options.max_bytes = LARGEST_UNPACKED;
    Ok(options)
}

async fn upload(body: Body) -> Result<body::Bytes, Problem> {
    let too_slow = |_| {
        Problem::new(
            StatusCode::REQUEST_TIMEOUT,
            "the upload took over two minutes; gzip the capture",
        )
    };
    let too_large = |_| {
        let message = format!(
            "the capture is over {} MiB, or its upload broke off; gzip it, or use `slackline replay`",
            LARGEST_UPLOAD >> 20
        );
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    let bytes = tokio::time::timeout(SLOWEST_UPLOAD, body::to_bytes(body, LARGEST_UPLOAD)).await;
    bytes.map_err(too_slow)?.map_err(too_large)
}

pub(super) async fn replay(State(api): State<Api>, params: Params, body: Body) -> Answer {
    let turn = api.turn()?;
    // Before any refusal, which a browser that is still sending would not get to read.
    let bytes = upload(body).await?;
    let (job, options) = (Job::read(&params)?, import_options(&params)?);
    let link: Option<Profile> = parsed(&params, "link")?;
    turn.run(move || {
        if let Some(profile) = link {
            return job.on_trace(&profile.generate(1, GENERATED_LENGTH));
        }
        let mut captures = load::captures(&bytes[..], &options).map_err(Problem::bad_input)?;
        let sessions = captures.len();
        captures.sort_by(|a, b| a.facts.duration_ms.total_cmp(&b.facts.duration_ms));
        let mut capture = captures
            .pop()
            .ok_or_else(|| Problem::bad_input("the file holds no capture"))?;
        if sessions > 1 {
            capture.warnings.push(format!(
                "the file holds {sessions} sessions; this is the longest"
            ));
        }
        job.on_capture(capture)
    })
    .await
}

pub(super) async fn choices() -> Json<Value> {
    let links: Vec<_> = Profile::ALL.iter().map(|profile| profile.name()).collect();
    Json(json!({ "help": policy_help(), "links": links, "largest_upload": LARGEST_UPLOAD }))
}
