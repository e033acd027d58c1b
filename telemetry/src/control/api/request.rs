//! From a request's path and body to a change, and from an error to a response.

use axum::http::StatusCode;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use slackline_experiments::Change;
use slackline_http::Problem;

use crate::control::{Author, Error};

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Refused(_) => StatusCode::BAD_REQUEST,
            Error::Stale { .. } => StatusCode::CONFLICT,
            Error::Unreadable(_) | Error::Database(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, error.to_string())
    }
}

/// The query of any change.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AuthorQuery {
    actor: Option<String>,
    reason: Option<String>,
    if_version: Option<i64>,
}

impl AuthorQuery {
    /// The token is shared, so the name cannot be verified, and the audit trail marks it.
    pub fn author(&self) -> Author {
        let actor = match &self.actor {
            Some(name) => format!("{name} (admin API)"),
            None => "admin API".to_owned(),
        };
        Author {
            actor,
            reason: self.reason.clone().unwrap_or_default(),
            if_version: self.if_version,
        }
    }
}

/// A JSON object whose fields are taken out one by one.
struct Fields {
    left: Map<String, Value>,
    known: Vec<&'static str>,
}

impl Fields {
    fn optional<T: DeserializeOwned>(&mut self, key: &'static str) -> Result<Option<T>, Problem> {
        self.known.push(key);
        let value = self.left.remove(key).unwrap_or_default();
        serde_json::from_value(value)
            .map_err(|cause| Problem::bad_request(format!("{key}: {cause}")))
    }

    fn required<T: DeserializeOwned>(&mut self, key: &'static str) -> Result<T, Problem> {
        self.optional(key)?
            .ok_or_else(|| Problem::bad_request(format!("the body needs {key:?}")))
    }
}

/// `0.25` or `"25%"`, as in a file. The change itself checks the range.
fn share(value: &Value) -> Result<f64, Problem> {
    let written = |text: &str| {
        let text = text.trim();
        let (digits, whole) = text.strip_suffix('%').map_or((text, 1.0), |d| (d, 100.0));
        Some(digits.trim().parse::<f64>().ok()? / whole).filter(|share| share.is_finite())
    };
    let share = value.as_f64().or_else(|| written(value.as_str()?));
    share.ok_or_else(|| {
        Problem::bad_request(format!(
            "coverage is {value}; expected a share from 0 to 1, such as 0.25 or \"25%\""
        ))
    })
}

pub(super) fn change(
    experiment: Option<String>,
    action: &str,
    body: &[u8],
) -> Result<Change, Problem> {
    let left = match body
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(body)
        .trim_ascii()
    {
        [] => Map::new(),
        json => serde_json::from_slice(json).map_err(|cause| {
            Problem::bad_request(format!("the body is not a JSON object: {cause}"))
        })?,
    };
    let mut fields = Fields {
        left,
        known: Vec::new(),
    };
    let change = match (experiment, action) {
        (None, "kill") => Change::Kill {
            on: fields.optional("on")?.unwrap_or(true),
        },
        (None, "record") => Change::Record {
            player: fields.required("player")?,
            on: fields.optional("on")?.unwrap_or(true),
        },
        (Some(experiment), "ramp") => Change::Ramp {
            experiment,
            coverage: share(&fields.required("coverage")?)?,
        },
        (Some(experiment), "pause") => Change::Pause {
            experiment,
            arm: fields.optional("arm")?,
            cohort: fields.optional("cohort")?,
        },
        (Some(experiment), "resume") => Change::Resume {
            experiment,
            arm: fields.optional("arm")?,
            cohort: fields.optional("cohort")?,
        },
        (Some(experiment), "stop") => Change::Stop { experiment },
        (Some(experiment), "promote") => Change::Promote {
            experiment,
            arm: fields.required("arm")?,
            cohort: fields.optional("cohort")?,
        },
        (Some(experiment), "demote") => Change::Demote {
            experiment,
            cohort: fields.optional("cohort")?,
        },
        (experiment, _) => {
            let expected = match experiment {
                Some(_) => "ramp, pause, resume, stop, promote or demote",
                None => "check, apply, kill or record",
            };
            return Err(Problem(
                StatusCode::NOT_FOUND,
                format!("unknown action {action:?}; expected {expected}"),
            ));
        }
    };
    // A misspelt "cohort" would otherwise widen the change to every cohort.
    match fields.left.keys().next() {
        Some(key) => Err(Problem::bad_request(format!(
            "unknown field {key:?}; {action} takes {:?}, and actor, reason and if_version go in the query",
            fields.known
        ))),
        None => Ok(change),
    }
}
