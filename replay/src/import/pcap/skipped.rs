//! The packets that are left out, counted by reason.

use std::{cmp::Reverse, mem::discriminant};

use crate::ReadError;

/// Why a packet, or a whole flow, is left out.
#[derive(Debug, thiserror::Error)]
pub(super) enum Skip {
    #[error("not UDP")]
    NotUdp,
    #[error("link type {0} is not read; capture on Ethernet, loopback or `any`")]
    LinkType(i32),
    #[error("the headers are damaged or cut off; capture with `-s 128` or more")]
    BadHeaders,
    #[error("fragments after the first")]
    LaterFragment,
    #[error("stored without a usable time")]
    Untimed,
    #[error("not picked by --only")]
    NotPicked,
    #[error("seen again on another interface")]
    SeenTwice,
    #[error("RTCP, STUN, DTLS or the like beside RTP")]
    BesideRtp,
    #[error("the capture cut them off before the field; capture with a larger `-s`")]
    FieldCutOff,
    #[error("too short to hold the field")]
    NoField,
    #[error("other messages, whose field does not fit that of the packets around them")]
    Stray,
    #[error("too few or too rare to be a stream")]
    Background,
    #[error("captured at the sender, before the network could delay them; capture at the receiver")]
    AtSender,
    #[error(
        "the arrivals follow no steady beat, so a late packet cannot be told from one that was \
         sent late. If the packets hold a tick or a send time, pass --time-field, and for a \
         sequence number --sequence-field; or else have \
         the server log player,sequence,send_ms,arrival_ms"
    )]
    Irregular,
    #[error(
        "--sequence-field does not count the packets one by one: it reads {0}, …; check its \
         offset, width and byte order"
    )]
    NoSequence(String),
    #[error(
        "--time-field does not rise steadily with time: it reads {0}, …; check its offset, type \
         and byte order"
    )]
    NoClock(String),
    #[error(
        "--time-field rises by {found:.1} a second, and its unit says {stated:.1}; check its \
         unit and byte order"
    )]
    WrongUnit { found: f64, stated: f64 },
    #[error("the sequence runs on while no time passes, so one of the two is damaged")]
    Timeless,
    #[error(transparent)]
    Unreadable(#[from] ReadError),
}

/// The packets that are left out for one kind of reason.
struct Count {
    /// That of the largest flow.
    reason: Skip,
    packets: u64,
    flows: u64,
    /// The packets and the name of the largest flow.
    largest: (u64, String),
}

#[derive(Default)]
pub(super) struct Skipped(Vec<Count>);

impl Skipped {
    pub fn add(&mut self, reason: Skip, packets: u64) {
        if packets > 0 {
            self.add_flow(reason, packets, String::new());
        }
    }

    pub fn add_flow(&mut self, reason: Skip, packets: u64, name: String) {
        let flows = u64::from(!name.is_empty());
        let largest = (packets, name);
        let is_alike = |count: &&mut Count| discriminant(&count.reason) == discriminant(&reason);
        let Some(count) = self.0.iter_mut().find(is_alike) else {
            return self.0.push(Count {
                reason,
                packets,
                flows,
                largest,
            });
        };
        count.packets += packets;
        count.flows += flows;
        if packets > count.largest.0 {
            (count.reason, count.largest) = (reason, largest);
        }
    }

    /// A sentence for each reason, the commonest first.
    pub fn describe(mut self, total: u64) -> Vec<String> {
        self.0.sort_by_key(|count| Reverse(count.packets));
        let describe = |count: Count| {
            let flows = match (count.flows, count.largest.1) {
                (0, _) => String::new(),
                (1, name) => format!(", in {name}"),
                (flows, name) => format!(", in {flows} flows such as {name}"),
            };
            let (packets, reason) = (count.packets, count.reason);
            format!("{packets} of {total} packets are left out{flows}: {reason}")
        };
        self.0.into_iter().map(describe).collect()
    }
}
