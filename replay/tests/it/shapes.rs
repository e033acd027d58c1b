//! Signals whose kind is known because they were made so.

use std::f64::consts::TAU;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use slackline_replay::{
    Trace,
    shape::{Shape, SignalKind},
};
use slackline_throttle::Micros;

/// A minute at 10 ms and 1% loss: 100 ms, plus normal noise, plus `signal` of the time.
fn shape(seed: u64, noise: f64, mut signal: impl FnMut(f64, &mut ChaCha8Rng) -> f64) -> Shape {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let row = |index: i64| {
        let time = Micros::millis(index * 10);
        let delay =
            100.0 + signal(time.ms(), &mut rng) + noise * rng.sample::<f64, _>(StandardNormal);
        (
            time,
            rng.random_bool(0.99)
                .then(|| Micros::from_ms(delay.max(0.0))),
        )
    };
    Shape::of(&Trace::from_rows((0..6000).map(row)).unwrap())
}

#[test]
fn signals_without_a_period_get_their_kind_and_no_period() {
    for seed in 0..8 {
        let mut walk = 0.0;
        let steps = |time: f64| {
            [(7e3, 30.0), (19e3, -45.0), (44e3, 25.0)]
                .map(|(at, by)| if time > at { by } else { 0.0 })
        };
        for (found, kind) in [
            (shape(seed, 0.0, |_, _| 0.0), SignalKind::Steady),
            (shape(seed, 0.5, |_, _| 0.0), SignalKind::Steady),
            (shape(seed, 6.0, |_, _| 0.0), SignalKind::Noisy),
            (
                shape(seed, 0.0, |_, rng| rng.random_range(0.0..30.0)),
                SignalKind::Noisy,
            ),
            (
                shape(
                    seed,
                    1.0,
                    |_, rng| if rng.random_bool(0.005) { 150.0 } else { 0.0 },
                ),
                SignalKind::Spiky,
            ),
            (
                shape(seed, 2.0, |time, _| steps(time).iter().sum()),
                SignalKind::Stepping,
            ),
            (
                shape(seed, 2.0, |time, _| if time > 30e3 { 20.0 } else { 0.0 }),
                SignalKind::Stepping,
            ),
            (shape(seed, 2.0, |time, _| time / 2e3), SignalKind::Drifting),
            (
                shape(seed, 0.0, |time, _| -time / 2e3),
                SignalKind::Drifting,
            ),
            (
                shape(seed, 1.0, |_, rng| {
                    walk += rng.random_range(-0.5..0.5);
                    walk
                }),
                SignalKind::Drifting,
            ),
        ] {
            assert_eq!((found.kind, found.period), (kind, None), "seed {seed}");
        }
    }
}

#[test]
fn sines_squares_and_spike_trains_give_their_period() {
    let waves: [fn(f64) -> f64; 3] = [
        |phase| 10.0 * (TAU * phase).sin(),
        |phase| if phase < 0.5 { 20.0 } else { 0.0 },
        |phase| if phase < 0.1 { 60.0 } else { 0.0 },
    ];
    for (which, wave) in waves.iter().enumerate() {
        for period in [100.0, 237.0, 1000.0, 2000.0, 10_000.0] {
            let found = shape(1, 3.0, |time, _| wave((time / period).fract()));
            assert_eq!(found.kind, SignalKind::Periodic, "wave {which} of {period}");
            let length = found.period.unwrap().length_ms;
            assert!(
                (length / period - 1.0).abs() < 0.02,
                "wave {which} of {period}: {length}"
            );
        }
    }
}

#[test]
fn strength_is_the_share_of_the_variance_that_repeats() {
    // A sine of amplitude 4 has variance 8, against the noise's 36.
    let found = shape(1, 6.0, |time, _| 4.0 * (TAU * time / 500.0).sin());
    assert_eq!(found.kind, SignalKind::Noisy);
    assert!(
        (found.period.unwrap().strength - 8.0 / 44.0).abs() < 0.03,
        "{found:?}"
    );
}
