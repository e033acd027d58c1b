//! Packets in flight.

use std::{cmp::Ordering, collections::BinaryHeap};

use slackline_throttle::Micros;

/// Holds each packet until its arrival time.
///
/// Packets come out by arrival, so a fast one overtakes a slow one. Those that arrive together come
/// out in the order of sending. `Time` is whichever clock the caller keeps.
///
/// ```
/// use slackline_replay::DelayLine;
/// use slackline_throttle::Micros;
///
/// let mut line = DelayLine::new(1024);
/// line.send(Micros::millis(50), "slow");
/// line.send(Micros::millis(20), "fast");
/// assert_eq!(line.receive(Micros::millis(30)), Some((Micros::millis(20), "fast")));
/// assert_eq!(line.receive(Micros::millis(30)), None);
/// ```
#[derive(Clone, Debug)]
pub struct DelayLine<T, Time = Micros> {
    packets: BinaryHeap<InFlight<T, Time>>,
    sent: u64,
    limit: usize,
}

impl<T, Time: Copy + Ord> DelayLine<T, Time> {
    /// An empty line that holds at most `limit` packets.
    pub fn new(limit: usize) -> Self {
        Self {
            packets: BinaryHeap::new(),
            sent: 0,
            limit,
        }
    }

    /// Adds a packet that will arrive at `arrival`. A full line drops it, as a full router does.
    pub fn send(&mut self, arrival: Time, packet: T) {
        if self.packets.len() < self.limit {
            self.sent += 1;
            let key = (arrival, self.sent);
            self.packets.push(InFlight { key, packet });
        }
    }

    /// When the next packet arrives.
    pub fn next_arrival(&self) -> Option<Time> {
        self.packets.peek().map(|first| first.key.0)
    }

    /// Takes the next packet that has arrived by `now`, with its arrival time.
    pub fn receive(&mut self, now: Time) -> Option<(Time, T)> {
        let arrival = self.next_arrival().filter(|&arrival| arrival <= now)?;
        // Gives back the memory of a burst that has passed. An ordinary link never needs this much.
        if self.packets.capacity() > (4 * self.packets.len()).max(256) {
            self.packets.shrink_to(self.packets.capacity() / 2);
        }
        Some((arrival, self.packets.pop()?.packet))
    }
}

/// Ordered by its key alone, and in reverse, since the heap pops its greatest entry.
#[derive(Clone, Debug)]
struct InFlight<T, Time> {
    /// The arrival time, then the place in the order of sending.
    key: (Time, u64),
    packet: T,
}

impl<T, Time: Ord> Ord for InFlight<T, Time> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.key.cmp(&self.key)
    }
}

impl<T, Time: Ord> PartialOrd for InFlight<T, Time> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T, Time: Ord> PartialEq for InFlight<T, Time> {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl<T, Time: Ord> Eq for InFlight<T, Time> {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packets_overtake_keep_their_order_in_a_tie_and_are_dropped_past_the_limit() {
        let mut line = DelayLine::new(4);
        for (arrival, packet) in [(50, 'a'), (25, 'z'), (25, 'y'), (25, 'x'), (1, 'b')] {
            line.send(arrival, packet);
        }
        assert_eq!((line.next_arrival(), line.receive(24)), (Some(25), None));
        let arrived: Vec<_> = std::iter::from_fn(|| line.receive(50)).collect();
        assert_eq!(arrived, [(25, 'z'), (25, 'y'), (25, 'x'), (50, 'a')]);
    }
}
