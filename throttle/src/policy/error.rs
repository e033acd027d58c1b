//! Why a policy was refused.

use std::fmt;

use crate::{Micros, forecast::ModelError};

/// The longest policy text, in bytes.
pub(super) const MAX_LEN: usize = 512;

/// What is wrong with a policy's text or its model. It prints with what would be right.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PolicyError {
    /// The text has this many bytes, which is over 512.
    TooLong(usize),
    /// A name that no policy has, and the names that there are.
    UnknownPolicy(String, Vec<&'static str>),
    /// A name that no [`Response`](crate::Response) has, and the names that there are.
    UnknownResponse(String, Vec<&'static str>),
    /// A policy's name, and a setting of it that has no `=`.
    NotKeyValue(&'static str, String),
    /// A policy's name, a key that it does not take, and the keys that it does.
    UnknownKey(&'static str, String, Vec<&'static str>),
    /// A policy's name, and a key that was given twice.
    RepeatedKey(&'static str, &'static str),
    /// A policy's name, a key, a value out of that key's range, and the range in words.
    BadValue(&'static str, &'static str, String, String),
    /// A policy's name, its `min` period, and its `max`, which is lower.
    MinAboveMax(&'static str, Micros, Micros),
    /// A policy's name, its `min` period, and its `history`, which is under twice that.
    ShortHistory(&'static str, Micros, Micros),
    /// The model at this path cannot be loaded.
    Model(String, ModelError),
}

impl fmt::Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLong(len) => write!(f, "the policy has {len} bytes; the limit is {MAX_LEN}"),
            Self::UnknownPolicy(name, _) if name.eq_ignore_ascii_case("hindsight") => f.write_str(
                "hindsight needs the whole trace, so it runs only in replay, and takes no keys",
            ),
            Self::UnknownPolicy(name, names) => {
                let names = one_of(names);
                write!(f, "unknown policy {name:?}; expected name or ")?;
                write!(f, "name:key=value,key=value, where the name is {names}")
            }
            Self::UnknownResponse(name, names) => {
                write!(f, "unknown client {name:?}; expected {}", one_of(names))
            }
            Self::NotKeyValue(policy, setting) => {
                write!(f, "{setting:?} for {policy} is not key=value; ")?;
                write!(f, "commas separate settings, and decimals take a point")
            }
            Self::UnknownKey(policy, key, keys) => {
                write!(f, "unknown key {key:?} for {policy}; ")?;
                match keys.is_empty() {
                    true => write!(f, "it takes no keys"),
                    false => write!(f, "expected {}", one_of(keys)),
                }
            }
            Self::RepeatedKey(name, key) => write!(f, "{key} is given twice for {name}; keep one"),
            Self::BadValue(policy, key, value, range) => {
                write!(f, "{key} is {value:?} for {policy}; expected {range}")
            }
            Self::MinAboveMax(policy, min, max) => {
                write!(f, "min ({} ms) is above max ({} ms) ", min.ms(), max.ms())?;
                write!(f, "for {policy}; lower min or raise max")
            }
            Self::ShortHistory(policy, min, history) => {
                let (min, history) = (min.ms(), history.ms());
                write!(f, "history ({history} ms) cannot hold two periods of ")?;
                write!(f, "min ({min} ms) for {policy}; raise history or lower min")
            }
            Self::Model(path, cause) => write!(f, "model {path}: {cause}"),
        }
    }
}

impl std::error::Error for PolicyError {}

/// `a, b or c`.
pub(super) fn one_of(words: &[&str]) -> String {
    match words {
        [first @ .., last] if !first.is_empty() => format!("{} or {last}", first.join(", ")),
        _ => words.concat(),
    }
}
