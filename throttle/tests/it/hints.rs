//! Steering by hints, against a simulated client that shares no code with the model of it.

use std::collections::VecDeque;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_throttle::{HintThrottle, Micros, ServerTime, Timing};

const TICK_MS: f64 = 20.0;
const FRAME_MS: f64 = 7.0;
const FLOOR_MS: f64 = 30.0;
const AIM_MS: f64 = 15.0;

/// The mean cost in milliseconds of a client that sends an input for this `share` of the ticks.
fn cost(policy: &str, share: f64, jitter_ms: f64) -> f64 {
    let mut timing = Timing::default();
    (timing.quantum, timing.tick) = (Micros::from_ms(TICK_MS), Micros::from_ms(TICK_MS));
    let client = "time-left:aim=15,fall=0.5".parse().unwrap();
    let mut throttle = HintThrottle::new(timing, Some(client), &policy.parse().unwrap());
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let (mut offset, mut target) = (FLOOR_MS + AIM_MS, FLOOR_MS + AIM_MS);
    let (mut hints, mut costs) = (VecDeque::<(f64, f64)>::new(), Vec::new());
    let (mut tick, mut arrival) = (3, 0.0_f64);
    for now in (0..60_000).map(|frame| f64::from(frame) * FRAME_MS) {
        while let Some((_, time_left)) = hints.pop_front_if(|hint| hint.0 <= now) {
            target = offset + AIM_MS - time_left;
        }
        let rate = if target > offset { 2.0 } else { 0.5 };
        offset += ((target - offset) * rate / 1e3).clamp(-0.1, 0.1) * FRAME_MS;
        while tick as f64 * TICK_MS <= now + offset {
            let delay = FLOOR_MS - jitter_ms * random.random::<f64>().ln();
            if random.random_bool(share) {
                arrival = arrival.max(now + delay);
                let slack = tick as f64 * TICK_MS - arrival;
                costs.push(if slack < 0.0 { 500.0 } else { slack });
                let at = ServerTime::ZERO + Micros::from_ms(arrival);
                let (_, hint) = throttle.receive(at, tick, Micros::from_ms(slack));
                let time_left = hint.map_or(slack.floor(), |hint| hint.value as f64);
                hints.push_back((arrival + FLOOR_MS, time_left));
            }
            tick += 1;
        }
    }
    costs.iter().sum::<f64>() / costs.len() as f64
}

#[test]
fn steering_gains_with_many_inputs_and_does_no_harm_with_few() {
    for share in [1.0, 0.4, 0.3, 0.22, 0.15, 0.08, 0.04] {
        let [own, steered] = ["game", "forecast"]
            .map(|policy| [0.5, 2.0, 5.0].map(|it| cost(policy, share, it)))
            .map(|costs| costs.iter().sum::<f64>());
        let limit = if share >= 0.4 { 0.95 } else { 1.05 };
        assert!(steered < limit * own, "{share}: {steered} against {own}");
    }
}
