//! What a server and a player are set up with.

use std::ffi::c_char;

use crate::{SlacklineTiming, arguments::Growing};

/// A server's settings. Zero it, set `size`, and then what you need: 0 and null mean the default.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct SlacklineServerOptions {
    /// `sizeof(SlacklineServerOptions)`.
    pub size: u32,
    /// The size of one of your commands, up to 4,096 bytes. With 0 you keep them yourself.
    pub command_bytes: u32,
    /// Required: the server's name, unique in the fleet, up to 256 bytes.
    pub name: *const c_char,
    /// The default is that of `slackline_timing_default`.
    pub timing: *const SlacklineTiming,
    /// The policy where the experiments name none: `forecast`.
    pub default_policy: *const c_char,
    /// The address of `slackline ingest`. Without it no rows are kept. Several addresses of one
    /// service may be separated by commas. `http://` to another host is refused unless the variable
    /// `SLACKLINE_ALLOW_CLEARTEXT` is 1.
    pub ingest_url: *const c_char,
    /// Required with `ingest_url`: its token.
    pub ingest_token: *const c_char,
    /// Certificates (PEM text) to trust for it, in place of the public ones.
    pub ingest_ca: *const c_char,
    /// Required with `ingest_url`: a folder for the spool and the last good experiments. Servers
    /// with the same `ingest_url` may share it.
    pub data_folder: *const c_char,
    /// The text of an experiment file, to follow in place of the ingest service's experiments.
    pub experiments: *const c_char,
    /// The time that every row covers, from 100 ms to an hour. By default a calm minute, or a bad 5 s.
    pub row_us: i64,
    /// A tick later than this is blamed on the server: 8 ms, from 1 ms to 1 s.
    pub hitch_us: i64,
    /// The most that waits on disk; past it rows are dropped and counted: 1 GiB, from 1 KiB.
    pub spool_bytes: u64,
    /// The share of connections that are recorded packet by packet, from 0 to 1.
    pub record_share: f64,
    /// Ids of players who are always recorded.
    pub record_players: *const *const c_char,
    /// How many; at most 10,000.
    pub record_player_count: u32,
    /// How many `shadows`; at most 8.
    pub shadow_count: u32,
    /// Policies to score in shadow, on the links of a share of the players.
    pub shadows: *const *const c_char,
    /// That share, up to 1: 0.1.
    pub shadow_share: f64,
    /// A folder that gets each recording as a file that `slackline replay` reads. Recordings go to
    /// the ingest service too.
    pub record_folder: *const c_char,
    /// Writing to that folder stops when its recordings take this much: 1 GiB.
    pub record_bytes: u64,
    /// If clients run the world clock, the ticks from one snapshot to the next, up to 60. With 0
    /// they do not, and nobody is enrolled in an experiment that sets `world_policy`.
    pub snapshot_ticks: u32,
    /// Unused.
    pub reserved: u32,
}

impl Growing for SlacklineServerOptions {
    const FIRST_SIZE: usize = std::mem::offset_of!(Self, record_share);
}

impl Growing for SlacklinePlayerInfo {}

/// An arm that a system of your own chose, for an experiment with `assigned_by = "outside"`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct SlacklineOutsideArm {
    /// The experiment's name.
    pub experiment: *const c_char,
    /// The arm's name.
    pub arm: *const c_char,
}

/// Who a player is. Zero it and set `size`. Texts have up to 256 bytes, and a null attribute is
/// `unknown`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct SlacklinePlayerInfo {
    /// `sizeof(SlacklinePlayerInfo)`.
    pub size: u32,
    /// 1 for a bot, whose rows are then marked as simulated.
    pub simulated: u32,
    /// Required: the id that assignment hashes. The database gets only its pseudonym.
    pub id: *const c_char,
    /// The match, unique across the fleet, for experiments that are assigned by match.
    pub match_id: *const c_char,
    /// For example `console` or `pc`.
    pub platform: *const c_char,
    /// For example `eu`.
    pub region: *const c_char,
    /// For example `wired` or `wifi`.
    pub connection: *const c_char,
    /// The client's version.
    pub build: *const c_char,
    /// Arms chosen outside.
    pub outside_arms: *const SlacklineOutsideArm,
    /// How many; at most 64.
    pub outside_arm_count: u32,
    /// 1 if the client wants deadline pacing. An arm that sets the pacing wins.
    pub deadline_pacing: u32,
}
