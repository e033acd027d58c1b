//! The byte limit, and packets that are damaged.

use rand::{Rng, SeedableRng};
use slackline_session::codec::{MAX_PACKET, NoRoom};
use slackline_session::*;

use crate::pair::{Numbered, Pair, policy};

#[test]
fn packets_keep_to_the_limit_through_an_outage_and_play_resumes() {
    for (max_bytes, limit) in [(64, 64), (508, 508), (9_000, MAX_PACKET)] {
        let mut pair = Pair::new(&Config::default(), &policy("fixed:margin=4"));
        pair.max_bytes = max_bytes;
        pair.run(2_000);
        pair.loss = 1.0;
        let largest = pair.run(6_000).largest_packet;
        assert!((limit - 8..=limit).contains(&largest), "{largest}");
        pair.loss = 0.0;
        let log = pair.run(3_000);
        assert_eq!(log.server_rejected, []);
        let [(slot, Step::Received { command, .. })] = log.steps.last().unwrap()[..] else {
            panic!("play did not resume");
        };
        assert_eq!(command, Numbered(slot.get() as i32));
    }
}

#[test]
fn a_limit_too_small_for_one_command_is_an_error() {
    let mut pair = Pair::new(&Config::default(), &policy("fixed"));
    pair.run(1_000);
    pair.client
        .advance(pair.client_now() + Micros::millis(16), |_| Numbered(0));
    let refusal = pair.client.poll_transmit(12).unwrap_err();
    assert!(matches!(
        refusal,
        NoRoom {
            needed: 13..,
            limit: 12
        }
    ));
}

#[test]
fn damaged_packets_are_taken_or_refused_and_never_panic() {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(3);
    let mut results = [0; 2];
    for _ in 0..100 {
        let mut pair = Pair::new(&Config::default(), &policy("fixed"));
        pair.run(300);
        for _ in 0..20 {
            pair.run(16);
            pair.client
                .advance(pair.client_now() + Micros::millis(1), |_| Numbered(0));
            let Some(bytes) = pair.client.poll_transmit(1200).unwrap() else {
                continue;
            };
            let mut bytes = bytes.to_vec();
            let at = rng.random_range(0..bytes.len());
            bytes[at] = rng.random();
            let result = pair.server.handle_datagram(pair.now(), &bytes);
            results[usize::from(result.is_ok())] += 1;
        }
    }
    assert!(results.iter().all(|&count| count > 100), "{results:?}");
}

/// A game with its own serialisation can pass on numbers that the codec would have refused.
#[test]
fn a_sequence_that_leaps_past_the_signed_range_is_over_the_rate_limit() {
    let mut pair = Pair::new(&Config::default(), &policy("fixed"));
    pair.run(1_000);
    let header = Header {
        epoch: 1,
        sequence: u64::MAX,
        ..Header::default()
    };
    let packet = InputPacket::Commands(header, &[]);
    let result = pair.server.handle_packet(pair.now(), &packet);
    assert_eq!(result, Err(Rejected::TooMany));
    assert_eq!(pair.run(6_000).total().packets_lost, 0);
}
