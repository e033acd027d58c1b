//! The frame pacer, against generated displays whose true refreshes are known.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_throttle::{ClientTime, FramePacer, Micros};

const SIXTY: f64 = 1000.0 / 60.0;

/// The paced steps for frames that are shown for `shown` ms and start `late(frame)` ms late.
fn paced(refresh: Option<f64>, shown: &[f64], mut late: impl FnMut(usize) -> f64) -> Vec<[f64; 2]> {
    let mut pacer = FramePacer::new(refresh.map(Micros::from_ms));
    let (mut display, mut before) = (0.0, [pacer.frame(ClientTime::ZERO); 2]);
    let step = |(frame, length): (usize, &f64)| {
        display += length;
        let wall = ClientTime::from_ms(display + late(frame));
        let times = [wall, pacer.frame(wall)];
        let frame = pacer.refresh().map_or(SIXTY, Micros::ms).max(SIXTY);
        assert!((times[1] - wall).ms().abs() < frame, "{times:?}");
        let steps = [0, 1].map(|clock| (times[clock] - before[clock]).ms());
        before = times;
        steps
    };
    shown.iter().enumerate().map(step).collect()
}

/// Measures 16.7, 24.8, 10.7 and 14.6 ms at 60 Hz.
fn heartbeat(frame: usize) -> f64 {
    [0.0, 8.1, 2.1, 0.0][frame % 4]
}

/// The share of the root-mean-square step error that pacing removed.
fn removed(steps: &[[f64; 2]], shown: &[f64]) -> f64 {
    let squares = |clock: usize| -> f64 {
        let errors = steps
            .iter()
            .zip(shown)
            .map(|(step, shown)| step[clock] - shown);
        errors.map(|error| error * error).sum()
    };
    1.0 - (squares(1) / squares(0)).sqrt()
}

#[test]
fn a_heartbeat_is_removed_and_real_drops_are_kept() {
    let mut shown = [SIXTY; 3600];
    for frame in (150..3600).step_by(101) {
        shown[frame] *= 2.0 + (frame % 3) as f64;
    }
    for (refresh, from) in [(Some(SIXTY), 0), (None, 120)] {
        let steps = paced(refresh, &shown, heartbeat);
        let share = removed(&steps[from..], &shown[from..]);
        println!("{refresh:?}: {share:.4} of the error removed");
        assert!(share > 0.95);
        for (frame, [_, step]) in steps.iter().enumerate().skip(from) {
            assert!((step - shown[frame]).abs() < 0.3, "{frame}: {step}");
        }
    }
}

#[test]
fn random_jitter_is_removed_on_a_display_that_misses_its_stated_rate() {
    for seed in 0..10 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let drop = |_| if rng.random_bool(0.02) { 2.0 } else { 1.0 };
        let shown: Vec<f64> = (0..6000).map(drop).map(|n| n * 1000.0 / 59.94).collect();
        let steps = paced(Some(SIXTY), &shown, |_| rng.random_range(0.0..7.0));
        assert!(removed(&steps, &shown) > 0.95, "seed {seed}");
    }
}

#[test]
fn a_strong_heartbeat_is_removed_at_any_rate() {
    // This measures 16.7, 24.8 and 10.7 ms over and over.
    let shown = [17.4; 600];
    let steps = paced(None, &shown, |frame| [-0.7, 6.7, 0.0][frame % 3]);
    assert!(removed(&steps[120..], &shown[120..]) > 0.95);
}

#[test]
fn regular_drops_are_not_taken_for_a_lower_rate() {
    let shown = [SIXTY, SIXTY, SIXTY, SIXTY, 2.0 * SIXTY].repeat(200);
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let steps = paced(None, &shown, |_| rng.random_range(0.0..2.0));
    assert!(removed(&steps[120..], &shown[120..]) > 0.9);
}

#[test]
fn a_change_of_rate_is_followed() {
    for rate in [30.0, 50.0, 75.0, 120.0, 144.0, 240.0] {
        let shown = [[SIXTY; 500], [1000.0 / rate; 500], [SIXTY; 500]].concat();
        let late = |frame| heartbeat(frame) * shown[frame].min(SIXTY) / SIXTY;
        let steps = paced(Some(SIXTY), &shown, late);
        for settled in [700..1000, 1200..1500] {
            let share = removed(&steps[settled.clone()], &shown[settled.clone()]);
            assert!(share > 0.9, "{rate} Hz, frames {settled:?}: {share}");
        }
    }
}

#[test]
fn variable_refresh_is_left_alone() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for (mean, swing, noise) in [(SIXTY, 0.0, 1.0), (SIXTY, 0.0, 6.0), (12.0, 4.0, 0.2)] {
        let length = |frame| mean + swing * (f64::from(frame) / 80.0).sin();
        let noisy = |frame| length(frame) + rng.random_range(-noise..noise);
        let shown: Vec<f64> = (0..5000).map(noisy).collect();
        for (refresh, from) in [(None, 0), (Some(SIXTY), 200)] {
            let steps = paced(refresh, &shown, |_| 0.0);
            let changed = steps[from..].iter().filter(|[wall, paced]| wall != paced);
            assert_eq!(changed.count(), 0, "{mean} ± {noise} ms, {refresh:?}");
        }
    }
}

#[test]
fn a_clock_that_stops_leaps_or_goes_back_is_followed() {
    let mut pacer = FramePacer::new(Some(Micros::from_ms(SIXTY)));
    for wall in [0, 16_000, 16_000, 16_001, 1 << 50, -5, 17_000, i64::MAX / 4] {
        let paced = pacer.frame(ClientTime::new(wall));
        assert!((paced.get() - wall).abs() < 16_667, "{wall}: {paced:?}");
    }
}
