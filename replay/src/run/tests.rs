//! The model against closed forms, a plain reading of its steps, and exhaustive search.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_throttle::{Micros, Offset, Pacing, PredictWhen};

use super::*;

fn trace(seconds: i64, mut delay_ms: impl FnMut(i64) -> Option<i64>) -> Trace {
    let row = |ms| (Micros::millis(ms), delay_ms(ms).map(Micros::millis));
    Trace::from_rows((0..=seconds * 1000).step_by(10).map(row)).unwrap()
}

/// Jitter that reorders packets, with spikes and loss.
fn rough(seed: u64, seconds: i64) -> Trace {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    trace(seconds, |ms| {
        let spike = if ms % 3100 < 250 { 120 } else { 0 };
        rng.random_bool(0.95)
            .then(|| rng.random_range(20..55) + spike)
    })
}

fn score(trace: &Trace, strategy: &str, settings: &Settings) -> Score {
    run(trace, &strategy.parse().unwrap(), settings, &mut ()).unwrap()
}

#[derive(Default)]
struct Timeline(Vec<(i64, i64)>);

impl Observer for Timeline {
    fn packet(&mut self, time: Micros, offset: Offset, _: Option<Micros>) {
        self.0.push((time.get(), offset.get()));
    }
}

/// Steps 3 to 5 and 7 of the model, a command at a time.
fn cost_ms(trace: &Trace, timeline: &[(i64, i64)], settings: &Settings) -> f64 {
    let arrival = |&(time, _): &(i64, i64)| Some(time + trace.fate_at(Micros::new(time))?.get());
    let scored = settings.warm_up.get()..=(trace.end() - settings.tail).get();
    let dues = (0..=*scored.end())
        .step_by(16_000)
        .filter(|due| scored.contains(due));
    let cost = |due| {
        let carrying = timeline
            .iter()
            .skip_while(|(time, offset)| time + offset < due);
        let sent_in_time = carrying.take_while(|(time, _)| *time <= due);
        let first = sent_in_time
            .filter_map(arrival)
            .min()
            .filter(|first| *first <= due);
        first.map_or(settings.price, |first| (due - first) as f64 / 1e3)
    };
    let costs: Vec<_> = dues.map(cost).collect();
    costs.iter().sum::<f64>() / costs.len() as f64
}

#[test]
fn on_a_constant_link_an_unthrottled_command_waits_32_ms_less_half_a_frame() {
    let score = score(&trace(46, |_| Some(30)), "none", &Settings::default());
    assert_eq!(
        (score.commands, score.starved_share(), score.dilation()),
        (2500, 0.0, 0.0)
    );
    assert!(
        (score.buffering_ms() - (32.0 - 8.0)).abs() < 0.01,
        "{score:?}"
    );
}

#[test]
fn the_score_follows_from_the_timeline_and_the_trace() {
    let uneven = Frames::Lengths([16_700, 24_800, 3000, 10_700].map(Micros::new).into());
    let cases = [
        ("fixed:margin=4", Frames::Steady(60.0), Pacing::Frame),
        ("psd:goal=no-surplus", Frames::Steady(24.0), Pacing::Frame),
        ("hindsight", uneven, Pacing::Frame),
        ("forecast", Frames::Rows, Pacing::Frame),
        ("ewma", Frames::Steady(60.0), Pacing::Deadline),
    ];
    for (strategy, frames, pacing) in cases {
        let (trace, mut timeline) = (rough(1, 20), Timeline::default());
        let settings = Settings {
            frames,
            pacing,
            ..Settings::default()
        };
        let score = run(&trace, &strategy.parse().unwrap(), &settings, &mut timeline).unwrap();
        let expected = cost_ms(&trace, &timeline.0, &settings);
        assert!(
            (score.cost_ms() - expected).abs() < 1e-9,
            "{strategy}: {score:?}, {expected}"
        );
    }
}

#[test]
fn a_target_takes_the_downlink_to_reach_the_client() {
    let first_move = |downlink: Option<Trace>| {
        let settings = Settings {
            downlink: downlink.map(Into::into),
            ..Settings::default()
        };
        let mut timeline = Timeline::default();
        run(
            &trace(7, |_| Some(40)),
            &"fixed".parse().unwrap(),
            &settings,
            &mut timeline,
        )
        .unwrap();
        timeline
            .0
            .iter()
            .find(|(_, offset)| *offset != 72_000)
            .unwrap()
            .0
    };
    // The first packet arrives at 40 ms and is answered by the tick at 48.
    assert_eq!(first_move(None), 100_000);
    assert_eq!(first_move(Some(trace(1, |_| Some(200)))), 250_000);
}

#[test]
fn hindsight_takes_an_allowed_path_that_no_path_on_a_grid_beats() {
    let mut settings = Settings {
        warm_up: Micros::millis(30),
        tail: Micros::ZERO,
        ..Settings::default()
    };
    (settings.frames, settings.timing.slew) = (Frames::Steady(50.0), 0.4);
    for seed in 0..12 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let row = |frame: i64| {
            (
                Micros::millis(frame * 20),
                Some(Micros::millis(rng.random_range(0..60))),
            )
        };
        let trace = Trace::from_rows((0..8).map(row)).unwrap();
        let path_cost = |mut moves: i64| {
            let mut timeline = vec![(0, trace.floor().get() + 32_000)];
            for frame in 1..8 {
                timeline.push((
                    frame * 20_000,
                    timeline[frame as usize - 1].1 + (moves % 3 - 1) * 8000,
                ));
                moves /= 3;
            }
            let is_allowed = timeline.iter().all(|(_, offset)| *offset >= 0);
            is_allowed.then(|| cost_ms(&trace, &timeline, &settings))
        };
        let cheapest = (0..3i64.pow(7))
            .filter_map(path_cost)
            .fold(f64::INFINITY, f64::min);
        let mut path = Timeline::default();
        let found = run(&trace, &Strategy::Hindsight, &settings, &mut path).unwrap();
        let found = found.cost_ms();
        assert!(found <= cheapest + 1e-9, "seed {seed}: {found}, {cheapest}");
        assert!((found - cost_ms(&trace, &path.0, &settings)).abs() < 1e-9);
        assert_eq!(path.0[0], (0, trace.floor().get() + 32_000));
        // The offset is rounded to microseconds.
        assert!(
            path.0
                .windows(2)
                .all(|it| (it[1].1 - it[0].1).abs() <= 8001)
        );
    }
}

fn pick<T: Clone>(rng: &mut ChaCha8Rng, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())].clone()
}

/// A short link of any kind from constant to wild, and settings of every sort.
fn any_case(seed: u64) -> (Trace, Settings) {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let (base, jitter) = (pick(rng, &[0, 12, 30, 600]), pick(rng, &[0, 0, 2, 40]));
    let (spike, loss) = (pick(rng, &[0, 0, 70, 700]), pick(rng, &[0.0, 0.0, 0.1]));
    let link = trace(3, |ms| {
        let delay = base + rng.random_range(0..=jitter) + spike * i64::from(ms % 1300 > 1100);
        (!rng.random_bool(loss)).then_some(delay)
    });
    let uneven = Frames::Lengths([16_700, 24_800, 3000, 10_700].map(Micros::new).into());
    let steady = Frames::Steady(pick(rng, &[24.0, 59.99, 60.0, 62.5, 144.0, 500.0]));
    let price = pick(rng, &[5.0, 100.0, 500.0, 2500.0]);
    let mut settings = Settings {
        price,
        extrapolation_price: pick(rng, &[None, Some(0.0), Some(price / 20.0)]),
        frames: pick(rng, &[steady.clone(), steady, uneven, Frames::Rows]),
        pacing: pick(rng, &[Pacing::Frame, Pacing::Frame, Pacing::Deadline]),
        start: Micros::millis(pick(rng, &[-20, 5, 32])),
        warm_up: Micros::millis(pick(rng, &[0, 1000])),
        tail: Micros::millis(pick(rng, &[0, 300])),
        ..Settings::default()
    };
    let timing = &mut settings.timing;
    timing.quantum = Micros::new(pick(rng, &[7813, 16_000, 16_667, 50_000]));
    timing.tick = pick(
        rng,
        &[timing.quantum, timing.quantum * 2, Micros::millis(10)],
    );
    timing.slew = pick(rng, &[0.001, 0.01, 0.1, 0.1, 0.5]);
    timing.extrapolate = pick(rng, &[0, 1, 3, 3]);
    timing.predict_when = pick(
        rng,
        &[PredictWhen::Auto, PredictWhen::Run, PredictWhen::Late],
    );
    (link, settings)
}

#[test]
fn no_policy_beats_hindsight_on_any_link_under_any_settings() {
    let policies = [
        "none",
        "forecast",
        "ddnet",
        "fixed",
        "fixed:window=16,margin=1",
        "fixed:goal=no-surplus",
        "fixed:goal=no-prediction",
        "constant:margin=0",
        "constant:margin=-8",
    ];
    for seed in 0..150 {
        let (link, settings) = any_case(seed);
        let bound = score(&link, "hindsight", &settings);
        for policy in policies {
            let score = score(&link, policy, &settings);
            assert_eq!(score.commands, bound.commands, "seed {seed}");
            assert!(
                bound.cost_ms() <= score.cost_ms() + 1e-9,
                "seed {seed}, {policy}: {score:?}, {bound:?}, {settings:?}"
            );
        }
    }
}

#[test]
fn a_clock_that_cannot_slew_scores_the_same_in_hindsight_as_on_the_server() {
    for seed in 0..150 {
        let (link, mut settings) = any_case(seed);
        (settings.timing.slew, settings.pacing) = (0.0, Pacing::Frame);
        settings.timing.predict_when = settings.predict_when(&Strategy::Hindsight);
        let [bound, played] = ["hindsight", "none"].map(|it| score(&link, it, &settings));
        assert_eq!(bound, played, "seed {seed}: {settings:?}");
    }
}

#[test]
fn on_a_constant_link_hindsight_waits_only_for_what_frames_force() {
    let link = trace(8, |_| Some(30));
    for (rate, pacing, slew, wait_ms) in [
        // Every due time lies 30 ms after a frame.
        (500.0, Pacing::Frame, 0.1, 0.0),
        (500.0, Pacing::Frame, 0.01, 0.0),
        // The last frame that is in time is always 2 ms early.
        (125.0, Pacing::Frame, 0.1, 2.0),
        (60.0, Pacing::Deadline, 0.1, 0.0),
    ] {
        let mut settings = Settings {
            frames: Frames::Steady(rate),
            pacing,
            ..Settings::default()
        };
        settings.timing.slew = slew;
        let bound = score(&link, "hindsight", &settings);
        assert!((bound.cost_ms() - wait_ms).abs() < 0.01, "{bound:?}");
    }
}

#[test]
fn each_starved_command_costs_its_own_price() {
    let settings = Settings {
        extrapolation_price: Some(20.0),
        ..Settings::default()
    };
    let score = score(&rough(2, 20), "fixed:window=96", &settings);
    assert!(score.extrapolated > 0 && score.predicted > 0);
    let total = score.buffered.ms() + (20 * score.extrapolated + 500 * score.predicted) as f64;
    assert!((score.cost_ms() - total / score.commands as f64).abs() < 1e-9);
}

#[test]
fn forecast_follows_the_price_that_scores_it_unless_it_has_its_own() {
    let settings = Settings {
        price: 100.0,
        ..Settings::default()
    };
    let score = |policy: &str| score(&rough(3, 12), policy, &settings);
    assert_eq!(score("forecast"), score("forecast:price=100"));
    assert_ne!(score("forecast"), score("forecast:price=500"));
    let live = settings.as_live("forecast".parse().unwrap());
    assert_eq!(score(&live.to_string()), score("forecast:price=500"));
}

#[test]
fn a_reversal_is_a_move_against_the_last_one_however_long_ago() {
    let mut score = Score::default();
    for (second, offset) in (0..).zip([5, 6, 7, 7, 7, 4, 4, 3, 9]) {
        score.count_move(Micros::millis(1000 * second), Offset::new(offset), true);
    }
    assert_eq!((score.reversals, score.reversals_per_second()), (2, 0.25));
}

#[test]
fn a_lasting_delay_above_the_ceiling_brings_a_warning_and_an_outage_none() {
    let warning = |high_ms: std::ops::Range<i64>| {
        let link = trace(40, |ms| Some(if high_ms.contains(&ms) { 800 } else { 30 }));
        Settings::default().ceiling_warning(&link)
    };
    assert_eq!(warning(20_000..23_000), None);
    let text = warning(20_000..40_000).unwrap();
    assert!(text.contains("from 20 s on") && text.contains("--headroom 1270"));
}

#[test]
fn deadline_pacing_gains_half_a_frame_only_if_input_is_read_at_the_deadline() {
    let link = trace(30, |_| Some(30));
    let paced = |pacing| {
        score(
            &link,
            "fixed:margin=1",
            &Settings {
                pacing,
                ..Settings::default()
            },
        )
    };
    let (frame, deadline) = (paced(Pacing::Frame), paced(Pacing::Deadline));
    assert_eq!(deadline.starved_share(), 0.0);
    // The delay, the margin, and half the time between samples.
    assert!((deadline.input_ms() - 39.0).abs() < 0.1, "{deadline:?}");
    assert!(
        (frame.input_ms() - deadline.input_ms() - 8.3).abs() < 0.7,
        "{frame:?}"
    );
    assert!((frame.frame_input_ms() - deadline.frame_input_ms()).abs() < 0.7);
}

#[test]
fn bad_runs_are_refused_with_the_reason() {
    let refusal = |trace: &Trace, strategy: &str, settings: Settings| {
        run(trace, &strategy.parse().unwrap(), &settings, &mut ())
            .unwrap_err()
            .to_string()
    };
    let (link, default) = (trace(10, |_| Some(5)), Settings::default);
    assert!(refusal(&trace(6, |_| Some(5)), "none", default()).contains("too short"));
    assert!(refusal(&link, "forecast:model=x", default()).contains("not been loaded"));
    assert!(
        refusal(
            &link,
            "none",
            Settings {
                price: f64::NAN,
                ..default()
            }
        )
        .contains("price")
    );
    let dear = Settings {
        extrapolation_price: Some(501.0),
        ..default()
    };
    assert!(refusal(&link, "none", dear).contains("extrapolation price is 501; expected 0 to 500"));
    let no_frames = Settings {
        frames: Frames::Lengths([].into()),
        ..default()
    };
    assert!(refusal(&link, "none", no_frames).contains("frame times"));
    let day = Trace::from_rows([0, 86_400_000].map(|ms| (Micros::millis(ms), Some(Micros::ZERO))));
    assert!(refusal(&day.unwrap(), "hindsight", default()).contains("2 hours"));
}
