//! Why a session dropped a packet.

use crate::codec::DecodeError;

/// Why a session dropped a packet. The session itself carries on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Rejected {
    /// It could not be decoded.
    #[error(transparent)]
    Malformed(#[from] DecodeError),
    /// The client is over its rate limit.
    #[error("the client sends more than 2,000 packets a second")]
    TooMany,
    /// It holds a command that is due further ahead than [`Timing::max_lead`](crate::Timing::max_lead).
    #[error("the packet holds a command that is due too far ahead")]
    TooEarly,
    /// It holds commands from a client that has not synced its clock with this session.
    #[error(
        "commands came before a probe of their epoch; pass on the client's probes too, and give \
         each connection a new client"
    )]
    NotSynced,
    /// The client's or the server's clock does not count microseconds.
    #[error(
        "one side's clock runs about 1,000 times as fast as the other's; give both in \
         microseconds, not milliseconds"
    )]
    ClockUnit,
}

impl Rejected {
    /// A name for logs and metric labels, from a closed set.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Malformed(DecodeError::Version(_)) => "version",
            Self::Malformed(_) => "malformed",
            Self::TooMany => "too_many",
            Self::TooEarly => "too_early",
            Self::NotSynced => "not_synced",
            Self::ClockUnit => "clock_unit",
        }
    }
}
