//! Both halves together, at the tick rates and quanta of other games.

use std::collections::VecDeque;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_throttle::*;

use crate::link::THROTTLING;

const DELAY: Micros = Micros::millis(40);
const JITTER: Micros = Micros::millis(6);
/// 144 frames a second.
const FRAME: Micros = Micros::new(6_944);

/// The mean buffering and the starved share in the second half of two minutes. The client starts
/// with `first_offset`, and targets take as long as commands do.
fn play(timing: Timing, policy: &str, first_offset: Offset) -> (Micros, f64) {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut clock = CommandClock::new(timing, ClientTime::ZERO, first_offset);
    let mut buffer = InputBuffer::new(timing, clock.next_command());
    let mut throttle = Throttle::new(timing, &policy.parse().unwrap());
    let mut up = VecDeque::<(ServerTime, ClientTime, Offset, Made)>::new();
    let mut down = VecDeque::<(ServerTime, Offset)>::new();
    let (mut frame, mut next_commit) = (ServerTime::ZERO, clock.next_command());
    let (mut buffering, mut due, mut starved) = (Micros::ZERO, 0, 0);

    let ticks = 120_000_000 / timing.tick.get();
    for tick in 0..ticks {
        let now = ServerTime::ZERO + timing.tick * tick;
        while frame <= now {
            while let Some((_, target)) = down.pop_front_if(|sent| sent.0 <= frame) {
                clock.steer(target);
            }
            let sent = ClientTime::new(frame.get());
            let made = clock.advance(sent);
            let arrival = frame + DELAY + Micros::new(random.random_range(0..JITTER.get()));
            up.push_back((arrival, sent, clock.offset(), made));
            frame += FRAME;
        }
        while let Some((at, sent, offset, made)) = up.pop_front_if(|packet| packet.0 <= now) {
            let made_with = vec![offset; made.len()];
            assert!(throttle.receive(at, &Packet::new(sent, offset, made.first(), &made_with)));
            for number in made {
                buffer.insert(at, number, ());
            }
        }
        while let Some(step) = buffer.poll(now) {
            match step {
                Step::Due { fate, .. } if tick >= ticks / 2 => {
                    due += 1;
                    match fate {
                        Fate::OnTime { waited } => buffering += waited,
                        _ => starved += 1,
                    }
                }
                Step::Run { number, .. }
                | Step::Repeat { number, .. }
                | Step::StandStill { number } => {
                    assert_eq!(number, next_commit);
                    assert!(timing.due(number) <= now);
                    next_commit = number + 1;
                }
                _ => {}
            }
        }
        if let Some(decision) = throttle.tick(now) {
            down.push_back((now + DELAY, decision.target));
        }
    }
    (buffering / due, starved as f64 / due as f64)
}

#[test]
fn every_policy_finds_a_steady_link_at_any_tick_and_quantum() {
    let rates = [
        (7_813, 7_813),
        (15_625, 15_625),
        (16_667, 16_667),
        (33_333, 33_333),
        (50_000, 50_000),
        (33_333, 8_333),
        (100_000, 10_000),
        (8_333, 33_333),
        (4_000, 1_000),
    ];
    let mut failures = Vec::new();
    for (tick, quantum) in rates {
        let mut timing = Timing::default();
        (timing.tick, timing.quantum) = (Micros::new(tick), Micros::new(quantum));
        for policy in THROTTLING {
            let most_starved = match *policy {
                "forecast" => 0.02,
                // These starve by design.
                _ if policy.contains("goal=") => 1.0,
                // The largest of three needs, in the shortest window, is passed one time in four.
                _ => 0.25,
            };
            for first_offset in [0.0, 400.0].map(Offset::from_ms) {
                let (buffering, starved) = play(timing, policy, first_offset);
                // The rivals hold up to two commands or ticks; nothing should hold more.
                let most = FRAME + JITTER + timing.tick.max(timing.quantum).max(DELAY / 2) * 2;
                if buffering > most || starved > most_starved {
                    failures.push(format!(
                        "{policy}, tick {tick}, quantum {quantum}, from {first_offset:?}: \
                         {buffering:?} of buffering, {starved:.3} starved"
                    ));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
