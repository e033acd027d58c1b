//! From the path and the body of a request to the admin API, to the change that it asks for.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use slackline_experiments::Change;
use slackline_http::Problem;

use super::Store;

/// A JSON object whose fields are taken out one by one.
#[derive(Default)]
struct Fields {
    left: Map<String, Value>,
    known: Vec<&'static str>,
}

impl Fields {
    fn optional<T: DeserializeOwned>(&mut self, key: &'static str) -> Result<Option<T>, Problem> {
        self.known.push(key);
        let value = self.left.remove(key).unwrap_or_default();
        serde_json::from_value(value).map_err(|cause| Problem::bad_input(format!("{key}: {cause}")))
    }

    fn required<T: DeserializeOwned>(&mut self, key: &'static str) -> Result<T, Problem> {
        self.optional(key)?
            .ok_or_else(|| Problem::bad_input(format!("the body needs {key:?}")))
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
        Problem::bad_input(format!(
            "coverage is {value}; expected a share from 0 to 1, such as 0.25 or \"25%\""
        ))
    })
}

pub(super) async fn change(
    store: &Store,
    name: Option<String>,
    action: &str,
    body: &[u8],
) -> Result<Change, Problem> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let mut fields = Fields::default();
    if !body.trim_ascii().is_empty() {
        let refuse = |cause| Problem::bad_input(format!("the body is not a JSON object: {cause}"));
        fields.left = serde_json::from_slice(body).map_err(refuse)?;
    }
    let change = match (name, action) {
        (None, "kill") => Change::Kill {
            on: fields.optional("on")?.unwrap_or(true),
        },
        (None, "rollback") => store.rollback_to(fields.required("version")?).await?,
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
                None => "check, apply, kill, rollback or record",
            };
            let problem = format!("unknown action {action:?}; expected {expected}");
            return Err(Problem::not_found(problem));
        }
    };
    let is_forced = action == "promote" && fields.optional("force")? == Some(true);
    // A misspelt "cohort" would otherwise widen the change to every cohort.
    match fields.left.keys().next() {
        Some(key) => Err(Problem::bad_input(format!(
            "unknown field {key:?}; {action} takes {:?}, and actor, reason and if_version go in the query",
            fields.known
        ))),
        None if is_forced => Ok(change),
        None => Ok(store.check_promotion(&change).await.map(|()| change)?),
    }
}
