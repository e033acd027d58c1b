//! The server's half of a connection.

mod blame;
mod causes;
mod counts;
mod guard;
mod hitch;
mod intake;
mod meter;
mod observed;
mod recorder;
mod sequence;
mod session;
mod slots;
mod stamp_check;

pub use observed::ObservedSession;
pub use session::{PreparedPolicies, ServerSession};
