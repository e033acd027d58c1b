//! What must hold of each parser, whatever bytes it is given.
//!
//! Each function is the body of one fuzz target. It panics on a finding, and otherwise says whether
//! the bytes were understood, which every seed must be.

#![allow(
    dead_code,
    unused_imports,
    reason = "only parts of the borrowed files are used"
)]

mod files;
mod packets;
mod play;
mod records;
mod texts;

pub use files::capture;
pub use packets::pcap;
pub use play::{client, server};
pub use records::rows;
pub use texts::{experiment, policy, token};

// Private parsers, compiled from their own files. So they need not be public, and no database or
// HTTP server is built for them.
#[path = "../../../telemetry/src/writer/body.rs"]
mod body;
#[path = "../../../game/src/wire/command.rs"]
mod command;
#[path = "../../../telemetry/src/writer/keys.rs"]
mod keys;
#[path = "../../../telemetry/src/ingest/lines.rs"]
mod lines;
#[path = "../../../gameserver/src/user_data.rs"]
mod user_data;

// What those files use.
#[path = "../../../game/src/arena/mod.rs"]
mod arena;
#[path = "../../../game/src/input.rs"]
mod input;
#[path = "../../../game/src/mode.rs"]
mod mode;
#[path = "../../../game/src/snapshot.rs"]
mod snapshot;
#[path = "../../../game/src/vehicles/mod.rs"]
mod vehicles;
use slackline_fleet::spool;

use self::{input::Input, mode::Mode};

// The game's rules and its list of policies, as its own tests have them.
#[path = "../../../game/tests/it/codec.rs"]
mod codec;
#[path = "../../../game/tests/it/stage.rs"]
mod stage;
