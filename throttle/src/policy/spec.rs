//! A policy as users write it: `name` or `name:key=value,key=value`.

use std::{
    fmt,
    io::{self, Read},
    str::FromStr,
    sync::Arc,
};

use super::keys::{Range, either};
use super::{KINDS, Kind, Policy};
use crate::forecast::Model;
use crate::{Micros, Timing};

/// The longest policy text, in bytes.
const MAX_LEN: usize = 512;
/// The most that is read of a model file. A real one has a few kilobytes.
const MAX_MODEL_BYTES: u64 = 16 << 20;

/// A checked policy. It prints as it was written, less spaces and capitals, and is cheap to clone.
#[derive(Clone, Debug)]
pub struct PolicySpec {
    kind: &'static Kind,
    given: Arc<[(&'static str, String)]>,
    model: Option<Arc<Model>>,
}

/// What is wrong with a policy's text or its model, and what would be right.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PolicyError(pub(crate) String);

impl fmt::Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for PolicyError {}

impl FromStr for PolicySpec {
    type Err = PolicyError;

    fn from_str(text: &str) -> Result<Self, PolicyError> {
        if text.len() > MAX_LEN {
            return Err(PolicyError(format!(
                "a policy of {} bytes is too long; the limit is {MAX_LEN}",
                text.len()
            )));
        }
        let (name, settings) = text.split_once(':').unwrap_or((text, ""));
        let kind = find_kind(name.trim())?;
        let mut given: Vec<(&str, String)> = Vec::new();
        for setting in settings
            .split(',')
            .map(str::trim)
            .filter(|setting| !setting.is_empty())
        {
            let (key, value) = read_setting(kind, setting)?;
            if given.iter().any(|(earlier, _)| *earlier == key) {
                return Err(PolicyError(format!(
                    "{key} is given twice for {}; keep one",
                    kind.name
                )));
            }
            given.push((key, value));
        }
        let spec = Self {
            kind,
            given: given.into(),
            model: None,
        };
        spec.check_periods()?;
        Ok(spec)
    }
}

fn find_kind(name: &str) -> Result<&'static Kind, PolicyError> {
    // Reports call a rival "CS2-style", so that spelling works too.
    let lower = name.to_lowercase();
    let wanted = lower.strip_suffix("-style").unwrap_or(&lower);
    KINDS.iter().find(|kind| kind.name == wanted).ok_or_else(|| {
        PolicyError(if wanted == "hindsight" {
            "hindsight needs the whole trace, so it runs only in replay, and takes no keys".to_owned()
        } else {
            let names = either(KINDS.iter().map(|kind| kind.name));
            format!("unknown policy {name:?}; expected name or name:key=value,key=value, where the name is {names}")
        })
    })
}

fn read_setting(kind: &Kind, setting: &str) -> Result<(&'static str, String), PolicyError> {
    let policy = kind.name;
    let Some((name, value)) = setting.split_once('=') else {
        return Err(PolicyError(format!(
            "{setting:?} for {policy} is not key=value; commas separate settings, and decimals take a point"
        )));
    };
    let name = name.trim();
    let Some(key) = kind
        .keys
        .iter()
        .find(|key| key.name.eq_ignore_ascii_case(name))
    else {
        let expected = match kind.keys {
            [] => "it takes no keys".to_owned(),
            keys => format!("expected {}", either(keys.iter().map(|key| key.name))),
        };
        return Err(PolicyError(format!(
            "unknown key {name:?} for {policy}; {expected}"
        )));
    };
    let value = match key.range {
        Range::Path => value.trim().to_owned(),
        _ => value.trim().to_lowercase(),
    };
    if key.range.read(&value).is_none() {
        return Err(PolicyError(format!(
            "{} is {value:?} for {policy}; expected {}",
            key.name,
            key.range.expected()
        )));
    }
    Ok((key.name, value))
}

impl PolicySpec {
    /// The policy's name, without its keys.
    pub fn name(&self) -> &'static str {
        self.kind.name
    }

    /// The value of a key, as written or by default; `None` if the policy has no such value.
    pub fn get(&self, key: &str) -> Option<&str> {
        let given = self
            .given
            .iter()
            .find(|(name, _)| *name == key)
            .map(|(_, value)| value.as_str());
        let default = || {
            self.kind
                .keys
                .iter()
                .find(|known| known.name == key)
                .map(|known| known.default)
        };
        given.or_else(default).filter(|value| !value.is_empty())
    }

    /// The model file that this policy names but has not been given.
    ///
    /// This crate opens no files: see [`load_model`](Self::load_model).
    /// Until then the policy decides with [`Reason::Fallback`](crate::Reason::Fallback).
    pub fn missing_model(&self) -> Option<&str> {
        self.get("model").filter(|_| self.model.is_none())
    }

    /// This policy with the model that it names, read from whatever `open` gives for its path.
    /// A policy that lacks no model comes back unchanged.
    ///
    /// # Errors
    /// If the model cannot be read, is over 16 MiB, or is not from `slackline train`.
    pub fn load_model<R: Read>(
        &self,
        open: impl FnOnce(String) -> io::Result<R>,
    ) -> Result<Self, PolicyError> {
        let Some(path) = self.missing_model() else {
            return Ok(self.clone());
        };
        let failed = |cause: &dyn fmt::Display| PolicyError(format!("model {path}: {cause}"));
        let mut bytes = Vec::new();
        open(path.to_owned())
            .and_then(|file| file.take(MAX_MODEL_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| failed(&cause))?;
        if bytes.len() as u64 > MAX_MODEL_BYTES {
            return Err(failed(
                &"the file is over 16 MiB, so it is not from `slackline train`",
            ));
        }
        self.clone()
            .with_model(&bytes)
            .map_err(|cause| failed(&cause))
    }

    /// This policy with `bytes`, as `slackline train` writes them, for its model.
    pub fn with_model(mut self, bytes: &[u8]) -> Result<Self, PolicyError> {
        if !self.kind.keys.iter().any(|key| key.name == "model") {
            return Err(PolicyError(format!(
                "{} takes no model; forecast does",
                self.kind.name
            )));
        }
        self.model = Some(Arc::new(Model::from_bytes(bytes)?));
        Ok(self)
    }

    pub(crate) fn model(&self) -> Option<Arc<Model>> {
        self.model
            .clone()
            .or_else(|| self.get("model").is_none().then(Model::shipped).flatten())
    }

    pub(crate) fn build(&self, timing: &Timing) -> Box<dyn Policy> {
        (self.kind.build)(self, timing)
    }

    pub(crate) fn number(&self, name: &str) -> f64 {
        let key = self.kind.keys.iter().find(|key| key.name == name);
        key.and_then(|key| key.range.read(self.get(name)?))
            .expect("a policy reads only its own keys, which were checked")
    }

    pub(crate) fn duration(&self, name: &str) -> Micros {
        Micros::from_ms(self.number(name))
    }

    fn check_periods(&self) -> Result<(), PolicyError> {
        if self.get("history").is_none() {
            return Ok(());
        }
        let (min, max, history) = (
            self.number("min"),
            self.number("max"),
            self.number("history"),
        );
        let name = self.kind.name;
        if min > max {
            Err(PolicyError(format!(
                "min ({min} ms) is above max ({max} ms) for {name}; lower min or raise max"
            )))
        } else if 2.0 * min > history {
            Err(PolicyError(format!(
                "history ({history} ms) cannot hold two periods of min ({min} ms) for {name}; raise history or lower min"
            )))
        } else {
            Ok(())
        }
    }
}

impl fmt::Display for PolicySpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings: Vec<_> = self
            .given
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        let colon = if settings.is_empty() { "" } else { ":" };
        f.pad(&format!("{}{colon}{}", self.kind.name, settings.join(",")))
    }
}

/// Two policies are equal when they are written alike and hold the same model.
impl PartialEq for PolicySpec {
    fn eq(&self, other: &Self) -> bool {
        self.kind.name == other.kind.name && self.given == other.given && self.model == other.model
    }
}

impl Eq for PolicySpec {}

/// Every policy with its keys and their defaults, as text for a `--help` page.
pub fn policy_help() -> String {
    let mut help = "Policies, written name or name:key=value,key=value. Durations are milliseconds, or carry a unit (4s).\n".to_owned();
    for kind in KINDS {
        help += &format!("\n  {:<11}{}\n", kind.name, kind.about);
        for key in kind.keys {
            help += &format!(
                "    {:<18}{}\n",
                format!("{}={}", key.name, key.default),
                key.about
            );
        }
    }
    help
}
