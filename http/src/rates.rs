//! A rate limit for each address, in bounded memory: the generic cell rate algorithm (GCRA).

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv6Addr},
    time::{Duration, Instant},
};

/// Burst size, in seconds of the sustained rate.
const BURST: Duration = Duration::from_secs(2);
/// Addresses past this many share one allowance, until some have been quiet.
const MAX_ADDRESSES: usize = 16_384;

pub(crate) struct Rates {
    /// The time between two requests at the sustained rate.
    cost: Duration,
    /// When each address will have its whole burst again. `None` is for those that did not fit.
    refilled_at: HashMap<Option<IpAddr>, Instant>,
}

impl Rates {
    pub(crate) fn new(per_second: u32) -> Self {
        Self {
            cost: Duration::from_secs(1) / per_second.max(1),
            refilled_at: HashMap::new(),
        }
    }

    fn account(&mut self, peer: IpAddr, now: Instant) -> &mut Instant {
        // One subscriber has a whole /64.
        let peer = Some(match peer.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        });
        let fits = self.refilled_at.len() < MAX_ADDRESSES || self.refilled_at.contains_key(&peer);
        self.refilled_at.entry(peer.filter(|_| fits)).or_insert(now)
    }

    /// Charges for one request, unless the allowance is spent.
    pub(crate) fn take(&mut self, peer: IpAddr, now: Instant) -> bool {
        let cost = self.cost;
        let refilled_at = self.account(peer, now);
        let then = now.max(*refilled_at) + cost;
        let allowed = then - now <= BURST;
        if allowed {
            *refilled_at = then;
        }
        allowed
    }

    /// Undoes one [`take`](Self::take).
    pub(crate) fn give_back(&mut self, peer: IpAddr, now: Instant) {
        let cost = self.cost;
        let refilled_at = self.account(peer, now);
        *refilled_at = refilled_at.checked_sub(cost).unwrap_or(now);
    }

    pub(crate) fn sweep(&mut self, now: Instant) {
        self.refilled_at.retain(|_, refilled_at| *refilled_at > now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn served(rates: &mut Rates, peer: &str, now: Instant) -> usize {
        let peer = peer.parse().unwrap();
        (0..1000).filter(|_| rates.take(peer, now)).count()
    }

    #[test]
    fn an_address_gets_its_burst_then_its_rate_and_cannot_save_up() {
        let (mut rates, now) = (Rates::new(10), Instant::now());
        for (after_ms, expected) in [(0, 20), (500, 5), (1500, 10), (3_600_000, 20)] {
            let now = now + Duration::from_millis(after_ms);
            assert_eq!(served(&mut rates, "192.0.2.1", now), expected);
        }
    }

    #[test]
    fn twenty_thousand_servers_behind_one_proxy_poll_and_deliver() {
        let mut rates = Rates::new(crate::Limits::for_fleet().requests);
        let (proxy, start) = (IpAddr::from([192, 0, 2, 1]), Instant::now());
        for second in 0..10 {
            // The worst case: all in step, each with a poll and two batches.
            let now = start + Duration::from_secs(second);
            assert!((0..3 * 20_000).all(|_| rates.take(proxy, now)));
        }
    }

    #[test]
    fn a_subscriber_has_one_allowance_however_its_address_is_written() {
        let (mut rates, now) = (Rates::new(10), Instant::now());
        for (peer, expected) in [
            ("192.0.2.1", 20),
            ("::ffff:192.0.2.1", 0),
            ("::ffff:192.0.2.2", 20),
            ("2001:db8::1", 20),
            ("2001:db8::ffff:2", 0),
            ("2001:db8:0:1::1", 20),
        ] {
            assert_eq!(served(&mut rates, peer, now), expected, "{peer}");
        }
    }

    #[test]
    fn many_addresses_take_bounded_memory_and_are_forgotten() {
        let (mut rates, now) = (Rates::new(10), Instant::now());
        let peers = (0..3 * MAX_ADDRESSES as u32).map(|n| IpAddr::from(n.to_be_bytes()));
        let served = peers.filter(|&peer| rates.take(peer, now)).count();
        assert_eq!(served, MAX_ADDRESSES + 20);
        assert_eq!(rates.refilled_at.len(), MAX_ADDRESSES + 1);
        rates.sweep(now + BURST);
        assert!(rates.refilled_at.is_empty());
    }
}
