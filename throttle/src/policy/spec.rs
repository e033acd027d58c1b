//! A policy as users write it: `name` or `name:key=value,key=value`.

use std::io::{self, Read};
use std::{fmt, str::FromStr, sync::Arc};

use super::constant::GAME;
use super::error::{MAX_LEN, PolicyError};
use super::interface::{Kind, Policy};
use super::keys::{Params, Range};
use super::kinds::KINDS;
use crate::Timing;
use crate::forecast::{Model, ModelError};

/// A checked policy. It prints as it was written, less spaces and capitals, and is cheap to clone.
///
/// ```
/// let policy: slackline_throttle::PolicySpec = "Fixed: window=4s".parse()?;
/// assert_eq!(policy.to_string(), "fixed:window=4s");
/// assert_eq!(policy.get("goal"), Some("no-deficit"));
/// # Ok::<(), slackline_throttle::PolicyError>(())
/// ```
#[derive(Clone, Debug)]
pub struct PolicySpec {
    kind: &'static Kind,
    params: Params,
    model_file: Option<Arc<[u8]>>,
}

impl FromStr for PolicySpec {
    type Err = PolicyError;

    fn from_str(text: &str) -> Result<Self, PolicyError> {
        if text.len() > MAX_LEN {
            return Err(PolicyError::TooLong(text.len()));
        }
        let (name, settings) = text.split_once(':').unwrap_or((text, ""));
        // Reports call a rival "CS2-style", so that spelling works too.
        let lower = name.trim().to_lowercase();
        let wanted = lower.strip_suffix("-style").unwrap_or(&lower);
        let kinds = || KINDS.iter().chain([&GAME]);
        let Some(kind) = kinds().find(|kind| kind.name == wanted) else {
            let names = kinds().map(|kind| kind.name).collect();
            return Err(PolicyError::UnknownPolicy(name.trim().into(), names));
        };
        let params = Params::parse(kind.name, kind.keys, settings)?;
        if params.key("history").is_some() {
            let [min, max, history] = ["min", "max", "history"].map(|key| params.duration(key));
            if min > max {
                return Err(PolicyError::MinAboveMax(kind.name, min, max));
            } else if min * 2 > history {
                return Err(PolicyError::ShortHistory(kind.name, min, history));
            }
        }
        Ok(Self {
            kind,
            params,
            model_file: None,
        })
    }
}

impl PolicySpec {
    /// The policy `game`: the game's own controller steers, and Slackline only measures.
    pub fn game() -> Self {
        GAME.name.parse().expect("this policy is well formed")
    }

    /// Whether this is [`game`](Self::game). Only a client that obeys hints has such a controller.
    pub fn is_game(&self) -> bool {
        self.name() == GAME.name
    }

    /// The policy's name, without its keys.
    pub fn name(&self) -> &'static str {
        self.kind.name
    }

    /// The value of a key, as written or by default; `None` if the policy has no such value.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.params.text(key)
    }

    /// As [`get`](Self::get), for a number or a duration in milliseconds.
    pub fn number(&self, key: &str) -> Option<f64> {
        self.params.optional(key)
    }

    /// This policy with `key` set to the allowed number that is nearest to `value`. It comes back
    /// unchanged if it states that key already, or has no such number.
    #[must_use]
    pub fn with_default(mut self, key: &str, value: f64) -> Self {
        let is_stated = self.params.given.iter().any(|(given, _)| *given == key);
        if let Some(key) = self.params.key(key).filter(|_| !is_stated)
            && let Range::Number(min, max) = key.range
        {
            let setting = (key.name, value.max(min).min(max).to_string());
            self.params.given = self.params.given.iter().cloned().chain([setting]).collect();
        }
        self
    }

    /// The model file that this policy names but has not been given.
    ///
    /// This crate opens no files: see [`load_model`](Self::load_model).
    /// Until then the policy decides with [`Reason::Fallback`](crate::Reason::Fallback).
    pub fn missing_model(&self) -> Option<&str> {
        self.get("model").filter(|_| self.params.model.is_none())
    }

    /// This policy with the model that it names, read from whatever `open` gives for its path:
    /// `policy.load_model(File::open)`. A policy that lacks no model comes back unchanged.
    ///
    /// # Errors
    /// If the model cannot be read, or is not from `slackline train`.
    pub fn load_model<R: Read>(
        &self,
        open: impl FnOnce(String) -> io::Result<R>,
    ) -> Result<Self, PolicyError> {
        let Some(path) = self.missing_model() else {
            return Ok(self.clone());
        };
        let (mut bytes, limit) = (Vec::new(), Model::MAX_BYTES);
        let read = open(path.into()).and_then(|file| file.take(limit).read_to_end(&mut bytes));
        read.map_err(|cause| ModelError::Unreadable(cause.to_string()))
            .and_then(|_| self.clone().with_model(&bytes))
            .map_err(|cause| PolicyError::Model(path.into(), cause))
    }

    /// This policy with `bytes`, as `slackline train` writes them, for its model.
    ///
    /// # Errors
    /// If the policy is not `forecast`, or the bytes are no model that this release reads.
    pub fn with_model(mut self, bytes: &[u8]) -> Result<Self, ModelError> {
        self.params.key("model").ok_or(ModelError::NotForecast)?;
        self.params.model = Some(Arc::new(Model::from_bytes(bytes)?));
        self.model_file = Some(bytes.into());
        Ok(self)
    }

    /// The bytes of the model that this policy was given.
    pub fn model_file(&self) -> Option<&[u8]> {
        self.model_file.as_deref()
    }

    /// This policy with `name` as the value of its `model` key, if it has one. The model stays.
    pub fn rename_model(mut self, name: &str) -> Self {
        for (key, value) in Arc::make_mut(&mut self.params.given) {
            if *key == "model" {
                *value = name.to_owned();
            }
        }
        self
    }

    pub(crate) fn build(&self, timing: &Timing) -> Box<dyn Policy> {
        (self.kind.build)(&self.params, timing)
    }
}

impl fmt::Display for PolicySpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let given = self.params.given.iter();
        let settings = Vec::from_iter(given.map(|(key, value)| format!("{key}={value}")));
        let colon = if settings.is_empty() { "" } else { ":" };
        f.pad(&format!("{}{colon}{}", self.kind.name, settings.join(",")))
    }
}

/// Two policies are equal when they are written alike and hold the same model.
impl PartialEq for PolicySpec {
    fn eq(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.params, &other.params);
        self.name() == other.name() && ours.given == theirs.given && ours.model == theirs.model
    }
}

impl Eq for PolicySpec {}
