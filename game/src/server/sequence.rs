//! Which of a client's packets have come.

/// How far a packet may be overtaken and still count: 2 s at 500 frames a second.
const SPAN: u64 = 1024;

#[derive(Default)]
pub(super) struct Sequences {
    newest: Option<u64>,
    /// The first one seen; none before it was counted as lost.
    first: u64,
    seen: [u64; SPAN as usize / 64],
    /// Gaps, less the packets that later filled one; below zero once those were reported as lost.
    lost: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    Newest,
    Overtaken,
    /// Seen before, or too old to tell.
    Duplicate,
}

impl Sequences {
    /// How many packets the client must have sent for this one to come; at least itself.
    pub fn advance(&self, sequence: u64) -> i64 {
        self.newest
            .map_or(1, |newest| sequence.saturating_sub(newest).max(1) as i64)
    }

    pub fn note(&mut self, sequence: u64) -> Order {
        let place = |sequence: u64| ((sequence % SPAN / 64) as usize, 1 << (sequence % 64));
        let (word, bit) = place(sequence);
        let order = match self.newest {
            None => {
                self.first = sequence;
                Order::Newest
            }
            Some(newest) if sequence > newest => {
                self.lost += (sequence - newest - 1) as i64;
                for (word, bit) in (newest + 1..sequence).take(SPAN as usize).map(place) {
                    self.seen[word] &= !bit;
                }
                Order::Newest
            }
            Some(newest) if newest - sequence >= SPAN || self.seen[word] & bit != 0 => {
                return Order::Duplicate;
            }
            Some(_) => {
                self.lost -= i64::from(sequence > self.first);
                Order::Overtaken
            }
        };
        self.seen[word] |= bit;
        self.newest = self.newest.max(Some(sequence));
        order
    }

    /// Packets lost since the last call.
    pub fn take_lost(&mut self) -> u32 {
        let lost = self.lost.clamp(0, u32::MAX.into());
        self.lost -= lost;
        lost as u32
    }
}
