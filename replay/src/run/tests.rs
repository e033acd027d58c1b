//! The model against closed forms, a plain reading of its steps, and exhaustive search.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_throttle::{Micros, Offset, Pacing};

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
fn hindsight_finds_the_cheapest_of_all_paths() {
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
        let found = score(&trace, "hindsight", &settings).cost_ms();
        assert!(
            (found - cheapest).abs() < 1e-9,
            "seed {seed}: {found}, {cheapest}"
        );
    }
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
    let no_frames = Settings {
        frames: Frames::Lengths([].into()),
        ..default()
    };
    assert!(refusal(&link, "none", no_frames).contains("frame times"));
    let day = Trace::from_rows([0, 86_400_000].map(|ms| (Micros::millis(ms), Some(Micros::ZERO))));
    assert!(refusal(&day.unwrap(), "hindsight", default()).contains("2 hours"));
}
