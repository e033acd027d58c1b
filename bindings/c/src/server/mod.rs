//! The server's half, which the client library leaves out.

mod assignment;
mod clock_check;
mod connection;
mod handle;
mod observed;
mod options;
mod outcome;
mod player;
mod store;
mod tick;
mod warnings;

pub use assignment::{SlacklineAssignment, SlacklineEnrollment};
pub use handle::*;
pub use observed::*;
pub use options::*;
pub use outcome::*;
pub use player::*;
pub use tick::*;
pub use warnings::*;

/// What the header promises of threads.
const _: () = {
    const fn may_move<T: Send>() {}
    const fn may_be_shared<T: Send + Sync>() {}
    may_move::<crate::SlacklineClient>();
    may_move::<SlacklineObserved>();
    may_move::<SlacklinePlayer>();
    may_be_shared::<SlacklineServer>();
};
