//! The flags of `slackline replay`. The dashboard parses its parameters as the same flags, so a
//! setting has one name, one default and one meaning.
//!
//! Flags that name a file are not here, since a request must not make a server open one.

mod model;
mod reading;
mod timing;
mod values;

pub use model::ModelFlags;
pub use reading::ReadingFlags;
pub use timing::TimingFlags;
pub use values::{duration, share};
