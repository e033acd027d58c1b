//! What a tick gives the game for one player.

use std::ffi::c_void;

use crate::SlacklineUpdate;

/// Where a step's input comes from.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlacklineSource {
    /// The player's own command for this slot.
    Player = 0,
    /// The command is missing: repeat this earlier one, less whatever must happen only once.
    Repeated = 1,
    /// The last command is too old to repeat, or there is none yet: simulate no input.
    Still = 2,
}

/// One quantum of a player, to simulate for good.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct SlacklineStep {
    /// The slot. Each comes once and in order, and never before it is due.
    pub number: i64,
    /// The number of the command to run in it.
    pub command_number: i64,
    /// That command, aligned as an array of them is. Null when standing still, or if
    /// `command_bytes` is 0.
    pub command: *const c_void,
    /// Where it comes from.
    pub source: SlacklineSource,
    /// Unused.
    pub reserved: u32,
}

// SAFETY: its pointer leads into the store of the player that holds it, and moves with that.
unsafe impl Send for SlacklineStep {}

/// What a tick gave one player.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct SlacklineTick {
    /// To send to the client, if `has_update` is 1.
    pub update: SlacklineUpdate,
    /// Buffered minus missing input, for a net graph; 0 before the first command.
    pub signal_us: i64,
    /// What to simulate, in order. Valid, with its commands, until the next call on this player.
    pub steps: *const SlacklineStep,
    /// How many steps.
    pub step_count: u32,
    /// Slots that are due and still waited for: how many quanta to extrapolate the player for others.
    pub pending: u32,
    /// 1 if there is an update to send.
    pub has_update: u32,
    /// 1 if the player's assignment changed at the start of this tick.
    pub reassigned: u32,
}
