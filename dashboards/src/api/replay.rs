//! The Replay page: policies on an uploaded capture or a generated link.

use std::time::Duration;

use axum::{
    Json,
    body::{self, Body},
    extract::State,
    http::StatusCode,
};
use serde_json::{Value, json};
use slackline_analysis::research::load::{self, LoadError, NamedTrace};
use slackline_http::Problem;
use slackline_replay::{Profile, import::Options};
use slackline_throttle::{policy_help, response_help};

use super::{
    flags::Flags,
    runs::{Job, strategy},
    state::{Answer, Api},
};
use crate::query::Params;

const MAX_UPLOAD: usize = 64 << 20;
const MAX_UNPACKED: u64 = 256 << 20;
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(120);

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

fn traces_in(file: &str, bytes: &[u8], options: Options) -> Result<Vec<NamedTrace>, LoadError> {
    let options = Options {
        max_bytes: MAX_UNPACKED,
        ..options
    };
    let captures = load::captures(bytes, &options);
    NamedTrace::all(
        file,
        captures.map_err(|it| LoadError::Read(file.into(), it))?,
    )
}

pub(super) async fn replay(State(api): State<Api>, params: Params, body: Body) -> Answer {
    let turn = api.turn()?;
    // Before any refusal, which a browser that is still sending would not get to read.
    let bytes = upload(body).await?;
    let job = Job::read(&params)?;
    let link = params.text("link").map(|name| name.parse::<Profile>());
    let link = link.transpose().map_err(Problem::bad_input)?;
    let file = params.text("file").unwrap_or_else(|| "capture".into());
    turn.run(move || match link {
        Some(profile) => job.run(vec![NamedTrace::generated(profile)]),
        None => {
            let traces = traces_in(&file, &bytes, job.options());
            job.run(traces.map_err(Problem::bad_input)?)
        }
    })
    .await
}

/// What the form offers, and which of the request's policies are refused.
pub(super) async fn choices(params: Params) -> Json<Value> {
    let links: Vec<_> = Profile::ALL.iter().map(|profile| profile.name()).collect();
    let refusal = |policy: &str| {
        let problem = strategy(policy).err()?.to_string();
        Some(json!({ "policy": policy, "problem": problem }))
    };
    Json(json!({
        "help": policy_help() + "\n" + &response_help(), "flags": Flags::described(),
        "links": links, "largest_upload": MAX_UPLOAD,
        "refused": Vec::from_iter(params.all("policy").filter_map(refusal)),
    }))
}
