//! Which of a client's packets have arrived, to drop duplicates and count losses.

/// How far a packet may be overtaken and still count: 2 s at 500 frames a second.
const REORDER_LIMIT: u64 = 1024;

#[derive(Default)]
pub(super) struct Sequences {
    newest: Option<u64>,
    /// The first sequence seen. Earlier ones were never counted as lost.
    first: u64,
    /// A ring of one bit for each recent sequence.
    seen: [u64; REORDER_LIMIT as usize / 64],
    /// Packets missing since the last `take_lost`. Negative if ones already reported have arrived.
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
    /// How many packets this one accounts for: itself, and any that it skips.
    pub fn packets_up_to(&self, sequence: u64) -> i64 {
        let leap = self.newest.map_or(1, |it| sequence.saturating_sub(it));
        i64::try_from(leap.max(1)).unwrap_or(i64::MAX)
    }

    /// Marks `sequence` as seen, and says where it stands among the earlier ones.
    pub fn insert(&mut self, sequence: u64) -> Order {
        let bit_of = |sequence: u64| {
            (
                (sequence % REORDER_LIMIT / 64) as usize,
                1 << (sequence % 64),
            )
        };
        let (word, bit) = bit_of(sequence);
        let order = match self.newest {
            None => {
                self.first = sequence;
                Order::Newest
            }
            Some(newest) if sequence > newest => {
                self.lost += (sequence - newest - 1) as i64;
                for (word, bit) in (newest + 1..sequence)
                    .take(REORDER_LIMIT as usize)
                    .map(bit_of)
                {
                    self.seen[word] &= !bit;
                }
                Order::Newest
            }
            Some(newest) if newest - sequence >= REORDER_LIMIT || self.seen[word] & bit != 0 => {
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
