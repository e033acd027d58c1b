//! How a server and its pipeline are doing.

use serde::{Deserialize, Serialize};

/// Where rows are. `produced` is always the sum of the other three.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    /// Offered since the process started, or found in the spool when it did.
    pub produced: u64,
    /// In the database.
    pub stored: u64,
    /// In the queue or the spool.
    pub waiting: u64,
    /// Lost to a full queue or disk, or set aside as unusable.
    pub dropped: u64,
}

/// One server over a few seconds. Server and time identify it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerHealth {
    /// The game server's name.
    pub server: String,
    /// When the interval ended.
    pub time_us: i64,
    /// The interval's length.
    pub interval_us: u64,
    /// Whether the players are bots or a simulation.
    pub simulated: bool,
    /// Players connected at its end.
    pub players: u32,
    /// Matches running at its end.
    pub matches: u32,
    /// Ticks run in it.
    pub ticks: u32,
    /// Ticks late enough to count as a hitch.
    pub hitches: u32,
    /// The median of how late a tick began.
    pub lateness_p50_us: u32,
    /// The 99th percentile of the same.
    pub lateness_p99_us: u32,
    /// The worst.
    pub lateness_max_us: u32,
    /// Window rows since the process started. The pipeline fills this in.
    pub rows: Counts,
    /// When the process started, which tells its reports from those of a later one of that name.
    pub started_us: Option<i64>,
    /// Whether the server is stopping, and has handed over all its rows.
    pub last: bool,
    /// Play in rows that are still open, summed over the players. A kill now would lose it.
    pub held_us: u64,
}
