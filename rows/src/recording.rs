//! A player's link packet by packet, and the throttle tick by tick.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Subject;

/// A few seconds of a recorded session. A session's chunks, by sequence, make up its recording.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recording {
    /// Who was recorded. Read from the database, its `player` is the pseudonym.
    pub subject: Arc<Subject>,
    /// Counts the session's chunks.
    pub sequence: u32,
    /// When the chunk began.
    pub time_us: i64,
    /// The server's clock at `time_us`, which dates the arrivals and ticks.
    #[serde(default)]
    pub server_time_us: i64,
    /// The least round trip of the session so far, from which a replay takes its floor.
    #[serde(default)]
    pub round_trip_us: Option<i64>,
    /// The client's packets in the order it sent them, lost ones included.
    #[serde(default)]
    pub packets: Vec<RecordedPacket>,
    /// The server's ticks.
    #[serde(default)]
    pub ticks: Vec<RecordedTick>,
}

impl Recording {
    /// The most packets, and the most ticks, in one chunk: a minute at 500 frames a second.
    pub const MAX_ENTRIES: usize = 32_768;

    /// An empty chunk.
    pub fn new(subject: Arc<Subject>, sequence: u32, time_us: i64) -> Self {
        Self {
            subject,
            sequence,
            time_us,
            ..Self::default()
        }
    }
}

/// One packet from the client.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordedPacket {
    /// The client's count of its packets.
    pub sequence: u64,
    /// When it left, on the client's clock. For a lost packet, an estimate.
    pub sent_us: i64,
    /// When it arrived, on the server's clock; `None` if it was lost.
    pub arrival_us: Option<i64>,
    /// The offset that it reported. It includes the difference between the two clocks.
    pub offset_us: i64,
    /// Changes each time the client sets its clock in one step.
    pub epoch: u32,
}

impl RecordedPacket {
    /// A packet of epoch 0.
    pub fn new(sequence: u64, sent_us: i64, arrival_us: Option<i64>, offset_us: i64) -> Self {
        Self {
            sequence,
            sent_us,
            arrival_us,
            offset_us,
            epoch: 0,
        }
    }
}

/// One tick of the server for this player.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordedTick {
    /// The tick's time on the server's clock.
    pub server_time_us: i64,
    /// Buffered minus missing input.
    pub signal_us: i64,
    /// How much of the past the policy looked at, if it uses a window.
    pub window_us: Option<i64>,
    /// The offset that the server asked for.
    pub target_us: i64,
    /// The offset that the client had reported.
    pub offset_us: i64,
    /// Whether the command due on this tick was starved.
    pub starved: bool,
}
