//! The one type that the pipeline carries, and where a server hands it over.

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::{Exposure, Outcome, Recording, ServerHealth, ShadowScore, Subject, Window};

/// Anything that a server reports. In JSON, an object with one key: `{"window": {…}}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(
    clippy::large_enum_variant,
    reason = "a box would allocate on the tick"
)]
pub enum Record {
    /// One player over a few seconds.
    Window(Window),
    /// A player's first command in an arm.
    Exposure(Exposure),
    /// A shadow policy's score.
    Shadow(ShadowScore),
    /// A chunk of a recording.
    Recording(Recording),
    /// A server's own health.
    Health(ServerHealth),
    /// A value of the studio's own.
    Outcome(Outcome),
}

impl Record {
    /// The record's time; 0 for an outcome that has none.
    pub fn time_us(&self) -> i64 {
        match self {
            Self::Window(record) => record.time_us,
            Self::Exposure(record) => record.time_us,
            Self::Shadow(record) => record.time_us,
            Self::Recording(record) => record.time_us,
            Self::Health(record) => record.time_us,
            Self::Outcome(record) => record.time_us.unwrap_or(0),
        }
    }

    /// The real id of the player that it is about, if any.
    pub fn player(&self) -> Option<&str> {
        match self {
            Self::Outcome(record) => Some(record.player.as_str()).filter(|id| !id.is_empty()),
            _ => self.subject().map(|subject| subject.player.as_str()),
        }
    }

    /// The connection that it is about, if any.
    pub fn subject(&self) -> Option<&Subject> {
        match self {
            Self::Window(record) => Some(&record.subject),
            Self::Exposure(record) => Some(&record.subject),
            Self::Shadow(record) => Some(&record.subject),
            Self::Recording(record) => Some(&record.subject),
            Self::Health(_) | Self::Outcome(_) => None,
        }
    }

    /// The same, to change or replace.
    pub fn subject_mut(&mut self) -> Option<&mut Arc<Subject>> {
        match self {
            Self::Window(record) => Some(&mut record.subject),
            Self::Exposure(record) => Some(&mut record.subject),
            Self::Shadow(record) => Some(&mut record.subject),
            Self::Recording(record) => Some(&mut record.subject),
            Self::Health(_) | Self::Outcome(_) => None,
        }
    }
}

macro_rules! into_record {
    ($($kind:ty => $variant:ident),*) => {$(
        impl From<$kind> for Record {
            fn from(record: $kind) -> Self {
                Self::$variant(record)
            }
        }
    )*};
}
into_record!(
    Window => Window, Exposure => Exposure, ShadowScore => Shadow, Recording => Recording,
    ServerHealth => Health, Outcome => Outcome
);

/// Takes records from the tick.
pub trait Sink: Send + Sync {
    /// Takes `record` without waiting. Returns `false` if there was no room and it was dropped.
    fn offer(&self, record: Record) -> bool;
}

/// Keeps every record in memory, for tests and short simulations.
impl Sink for Mutex<Vec<Record>> {
    fn offer(&self, record: Record) -> bool {
        self.lock().map(|mut records| records.push(record)).is_ok()
    }
}
