//! The Replay page: policies on an uploaded capture or a generated link.

use std::{fmt::Display, str::FromStr, time::Duration};

use axum::{
    Json,
    body::{self, Body},
    extract::State,
    http::StatusCode,
};
use serde_json::{Value, json};
use slackline_analysis::research::{
    compare::{Figures, frontier},
    load,
    timeline::Timeline,
};
use slackline_http::Problem;
use slackline_replay::{
    Profile, Trace,
    import::{Capture, Options},
    run::{Score, Settings, Strategy, run},
};
use slackline_throttle::{Micros, policy_help};

use super::{
    state::{Answer, Api},
    timeline::{self, Zoom},
};
use crate::query::Params;

const MAX_UPLOAD: usize = 64 << 20;
const MAX_UNPACKED: u64 = 256 << 20;
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(120);
/// As many as there are colours.
const MAX_POLICIES: usize = 8;
const MAX_LENGTH: Micros = Micros::millis(3_600_000);
const GENERATED_LENGTH: Micros = Micros::millis(60_000);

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
        let strategies: Result<Vec<Strategy>, _> = params.all("policy").map(str::parse).collect();
        let strategies = strategies.map_err(Problem::bad_input)?;
        let count = strategies.len();
        if !(1..=MAX_POLICIES).contains(&count) {
            let problem = format!("{count} policies are picked; pick 1 to {MAX_POLICIES}");
            return Err(Problem::bad_input(problem));
        }
        // A request must not make the server open its own files.
        let names_a_file = |it: &_| matches!(it, Strategy::Policy(it) if it.get("model").is_some());
        if strategies.iter().any(names_a_file) {
            let problem = "a page cannot load a model file; use `slackline replay` for that";
            return Err(Problem::bad_input(problem));
        }
        let defaults = Settings::default();
        let number = |key| params.read(key, "a number", |text| text.parse().ok());
        Ok(Self {
            strategies,
            settings: Settings {
                price: number("price")?.unwrap_or(defaults.price),
                extrapolation_price: number("extrapolation-price")?,
                ..defaults
            },
            zoom: Zoom::read(params)?,
        })
    }

    pub fn on_capture(&self, mut capture: Capture) -> Result<Value, Problem> {
        let (facts, mut warnings) = (json!(capture.facts), std::mem::take(&mut capture.warnings));
        let simulated = capture.subject.as_ref().is_some_and(|it| it.simulated);
        let mut trace = capture.into_trace();
        if let Some(whole) = trace.as_ref().ok().filter(|it| it.end() > MAX_LENGTH) {
            trace = whole.cut(Micros::ZERO, MAX_LENGTH);
            let warning =
                "only the first hour is replayed here; `slackline replay` takes all of it";
            warnings.push(warning.into());
        }
        let trace = trace.map_err(Problem::bad_input)?;
        warnings.extend(self.settings.ceiling_warning(&trace));
        let mut response = self.on_trace(&trace)?;
        response["facts"] = facts;
        response["warnings"] = json!(warnings);
        response["simulated"] = json!(simulated);
        Ok(response)
    }

    fn on_trace(&self, trace: &Trace) -> Result<Value, Problem> {
        let axis = self.zoom.axis(trace.end(), self.settings.timing.tick);
        let runs = self.strategies.iter().map(|strategy| {
            let mut series = Timeline::new(axis);
            let score = run(trace, strategy, &self.settings, &mut series);
            let mut row = figures(strategy, score.map_err(Problem::bad_input)?);
            row["timeline"] = timeline::to_json(&series);
            Ok(row)
        });
        let runs = runs.collect::<Result<Vec<_>, Problem>>()?;
        let (delays, lost) = axis.link(trace);
        Ok(json!({
            "length_s": trace.end().ms() / 1e3, "floor_ms": trace.floor().ms(),
            "price": self.settings.price, "extrapolation_price": self.settings.prices()[0],
            "axis": axis, "delay_ms": delays.values(|bin| bin.max), "lost": lost.values(|bin| bin.sum),
            "runs": runs, "frontier": self.frontier(trace)?, "warnings": [], "simulated": true,
        }))
    }

    /// The fixed windows that no other beats on both buffering and starvation.
    fn frontier(&self, trace: &Trace) -> Result<Vec<Value>, Problem> {
        let mut all = Vec::new();
        for window in WINDOWS {
            for margin in MARGINS {
                let policy = format!("fixed:window={window},margin={margin}");
                let strategy = policy.parse().map_err(Problem::failed)?;
                let score = run(trace, &strategy, &self.settings, &mut ());
                all.push((score.map_err(Problem::bad_input)?, strategy));
            }
        }
        let best = frontier(all, |(score, _)| (*score).into());
        Ok(best.iter().map(|(score, it)| figures(it, *score)).collect())
    }
}

fn figures(strategy: &Strategy, score: Score) -> Value {
    let mut row = json!(Figures::from(score));
    row["policy"] = json!(strategy.to_string());
    row["commands"] = json!(score.commands);
    row
}

/// The value of `key`, refused in the words of its own parser.
fn parsed<T: FromStr<Err: Display>>(params: &Params, key: &str) -> Result<Option<T>, Problem> {
    let value = params.text(key).map(|text| text.parse()).transpose();
    value.map_err(|cause| Problem::bad_input(format!("{key}: {cause}")))
}

/// Each has the name of its flag on `slackline replay`, which is how the readers' errors ask for it.
fn import_options(params: &Params) -> Result<Options, Problem> {
    Ok(Options {
        measure: parsed(params, "measure")?,
        time_column: params.text("time-column"),
        delay_column: params.text("delay-column"),
        time_unit: parsed(params, "time-unit")?,
        delay_unit: parsed(params, "delay-unit")?,
        interval_ms: parsed(params, "interval")?,
        decimal: parsed(params, "decimal")?,
        max_bytes: MAX_UNPACKED,
        ..Options::default()
    })
}

async fn upload(body: Body) -> Result<body::Bytes, Problem> {
    let too_slow = |_| {
        let message = "the upload took over two minutes; gzip the capture";
        Problem::new(StatusCode::REQUEST_TIMEOUT, message)
    };
    let too_large = |_| {
        let message = format!(
            "the capture is over {} MiB, or its upload broke off; gzip it, or use `slackline replay`",
            MAX_UPLOAD >> 20
        );
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    let bytes = tokio::time::timeout(UPLOAD_TIMEOUT, body::to_bytes(body, MAX_UPLOAD)).await;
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
        let mut capture = captures.remove(sessions - 1);
        if sessions > 1 {
            let warning = format!("the file holds {sessions} sessions; this is the longest");
            capture.warnings.push(warning);
        }
        job.on_capture(capture)
    })
    .await
}

pub(super) async fn choices() -> Json<Value> {
    let links: Vec<_> = Profile::ALL.iter().map(|profile| profile.name()).collect();
    Json(json!({ "help": policy_help(), "links": links, "largest_upload": MAX_UPLOAD }))
}
