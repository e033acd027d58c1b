//! What one line of a log can say, whichever tool wrote it.

use crate::import::{capture::Format, irtt::Leg, requests::Fate};

/// The meaning of a line.
#[derive(Debug, Clone, PartialEq)]
pub enum Event<'a> {
    /// The command that was typed, with the time between requests if it sets one.
    Command(Option<f64>),
    /// A run begins.
    Start {
        host: &'a str,
        /// What the replies will call the host.
        address: Option<&'a str>,
        /// The number of the first request, if the tool numbers them.
        first: Option<i64>,
    },
    /// News of one request. Without a host, it is about the last that was named.
    Request {
        host: Option<&'a str>,
        number: Option<u32>,
        fate: Fate,
    },
    /// A whole run in one line: each request's round trip, or `None` for a loss.
    List(&'a str, Vec<Option<f64>>),
    /// The title of this host's summary.
    Title(&'a str),
    /// The milliseconds from the run's first request to its last, ahead of its summary.
    Duration(f64),
    /// A run's counts.
    Summary(Option<&'a str>, Summary),
    /// After a summary: several requests were under way at once.
    Pipelined,
    /// A line that the tool is known to print, and that changes nothing.
    Harmless,
}

/// What a tool says of a run when it ends.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Summary {
    pub sent: usize,
    pub received: usize,
    /// iputils' total time in milliseconds.
    pub total_ms: Option<f64>,
}

/// One tool's way of writing.
pub struct Dialect {
    pub format: Format,
    /// For the line on how the file was read.
    pub name: &'static str,
    /// Gets a line in lower case without its stamp. `None` if it is not understood.
    pub parse: for<'a> fn(&'a str, Leg) -> Option<Event<'a>>,
}
