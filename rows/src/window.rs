//! Records that sum up a few seconds of one player, and the exposure that starts them.

use std::{borrow::Cow, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{Counters, Enrollment, Subject};

/// One player over one or more intervals: a row of `player_windows`.
///
/// Player, time, server, session and sequence identify it: sent twice, it is stored once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Window {
    /// Whose window it is.
    pub subject: Arc<Subject>,
    /// Counts the session's windows from 0. The database takes a skipped number for a lost row.
    pub sequence: u32,
    /// When the window began.
    pub time_us: i64,
    /// What happened in it.
    pub counters: Counters,
    /// How many intervals it sums up. 0 counts as 1.
    #[serde(default)]
    pub intervals: u16,
    /// What the signal looked like in most of them.
    #[serde(default)]
    pub signal_kind: SignalKind,
    /// Whether the client was caught making commands too fast or misreporting its offset.
    #[serde(default)]
    pub flagged: bool,
    /// The throttle's last decision in the window.
    #[serde(default)]
    pub decision: Option<LastDecision>,
}

impl Window {
    /// A window with no decision and an unknown kind of signal.
    pub fn new(subject: Arc<Subject>, sequence: u32, time_us: i64, counters: Counters) -> Self {
        Self {
            subject,
            sequence,
            time_us,
            counters,
            intervals: 1,
            signal_kind: SignalKind::Unknown,
            flagged: false,
            decision: None,
        }
    }
}

/// What the throttle asked for, and why.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LastDecision {
    /// The offset that the server asked for.
    pub target_us: i64,
    /// The offset that the client had reported.
    pub offset_us: i64,
    /// Buffered minus missing input.
    pub signal_us: i64,
    /// How much of the past the policy looked at, if it uses a window.
    pub window_us: Option<i64>,
    /// The offset that the policy expected the link to need.
    pub need_us: Option<i64>,
    /// The chance of starving that the policy expected, 0 to 1.
    pub risk: Option<f32>,
    /// The reason, in a few words.
    pub reason: Cow<'static, str>,
}

/// The shape of a signal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SignalKind {
    /// Hardly varies.
    Steady,
    /// Varies with no pattern.
    Noisy,
    /// Repeats.
    Periodic,
    /// Has rare, short peaks.
    Spiky,
    /// Jumps between levels.
    Stepping,
    /// Rises or falls slowly.
    Drifting,
    /// Too short to tell, or a kind that this version does not know.
    #[default]
    #[serde(other)]
    Unknown,
}

impl SignalKind {
    /// The name used in JSON and SQL.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Steady => "steady",
            Self::Noisy => "noisy",
            Self::Periodic => "periodic",
            Self::Spiky => "spiky",
            Self::Stepping => "stepping",
            Self::Drifting => "drifting",
            Self::Unknown => "unknown",
        }
    }
}

/// A player's first simulated command in an arm.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exposure {
    /// Who was exposed.
    pub subject: Arc<Subject>,
    /// When.
    pub time_us: i64,
    /// To what.
    pub enrollment: Enrollment,
}

impl Exposure {
    /// The exposure of `subject` to one of its enrollments.
    pub fn new(subject: Arc<Subject>, time_us: i64, enrollment: Enrollment) -> Self {
        Self {
            subject,
            time_us,
            enrollment,
        }
    }
}

/// What another policy would have scored on a player's link, beside what the real one did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShadowScore {
    /// Whose link it was. Its `policy` is the real one.
    pub subject: Arc<Subject>,
    /// The sequence of the window that covers the same stretch.
    pub sequence: u32,
    /// When the scored stretch began.
    pub time_us: i64,
    /// The policy that ran in shadow.
    pub shadow_policy: Arc<str>,
    /// Its score. Time played, commands, extrapolated, predicted, buffering and offset movement
    /// are stored.
    pub shadow: Counters,
    /// The real policy's score over the same stretch.
    pub live: Counters,
}

impl ShadowScore {
    /// A score whose counters are still zero.
    pub fn new(
        subject: Arc<Subject>,
        sequence: u32,
        time_us: i64,
        shadow_policy: Arc<str>,
    ) -> Self {
        Self {
            subject,
            sequence,
            time_us,
            shadow_policy,
            shadow: Counters::default(),
            live: Counters::default(),
        }
    }
}
