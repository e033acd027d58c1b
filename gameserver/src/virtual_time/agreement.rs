//! The live server's figures against a replay of what it recorded.

use std::sync::Arc;

use slackline_replay::{
    Profile, Trace, import,
    run::{Frames, Score, Settings, run},
};
use slackline_rows::{Counters, Record};
use slackline_throttle::{Micros, Pacing};

use super::Rig;
use crate::{Bot, Options};
use slackline_fleet::Player;
use slackline_replay::Link;

const LIVE: &str = "fixed:window=400,margin=8";
const SHADOWS: [&str; 3] = [LIVE, "fixed:window=1s", "forecast"];

struct Match {
    recording: Trace,
    /// The windows after the first, which a replay leaves out too.
    stored: Counters,
    shadows: [Counters; 3],
    beside_shadows: Counters,
}

fn play(bot: &Bot, seconds: i64) -> Match {
    let mut options = Options::default();
    (
        options.max_players,
        options.sampler.record_share,
        options.sampler.shadow_share,
    ) = (1, 1.0, 1.0);
    options.sampler.shadows = SHADOWS.map(|policy| policy.parse().unwrap()).into();
    let records =
        Rig::new(&options, &format!("default.policy = {LIVE:?}")).play(bot, 1_000 * seconds);

    let (mut chunks, mut stored, mut beside_shadows) =
        (Vec::new(), Counters::default(), Counters::default());
    let mut shadows = [Counters::default(); 3];
    for record in records {
        match record {
            Record::Recording(chunk) => chunks.push(chunk),
            Record::Window(row) if row.sequence > 0 => stored.merge(&row.counters),
            Record::Shadow(row) => {
                let is_it = |policy: &slackline_throttle::PolicySpec| {
                    policy.to_string() == *row.shadow_policy
                };
                let index = options.sampler.shadows.iter().position(is_it).unwrap();
                shadows[index].merge(&row.shadow);
                if index == 0 {
                    beside_shadows.merge(&row.live);
                }
            }
            _ => {}
        }
    }
    let recording = import::from_recording(&chunks)
        .unwrap()
        .into_trace()
        .unwrap();
    Match {
        recording,
        stored,
        shadows,
        beside_shadows,
    }
}

fn replay(trace: &Trace, policy: &str, frames: Frames, pacing: Pacing) -> Score {
    let mut settings = Settings::default();
    (settings.frames, settings.pacing) = (frames, pacing);
    // The rows run to the end, so the replay must too.
    settings.tail = Micros::ZERO;
    run(trace, &policy.parse().unwrap(), &settings, &mut ()).unwrap()
}

#[track_caller]
fn assert_agree(what: &str, counters: &Counters, score: Score) {
    let commands = f64::from(counters.commands);
    let buffering = (
        counters.buffering_us as f64 / 1e3 / commands,
        score.buffering_ms(),
    );
    let starved = (
        f64::from(counters.starved()) / commands,
        score.starved_share(),
    );
    assert!(
        (buffering.0 - buffering.1).abs() <= 1.0 && (starved.0 - starved.1).abs() <= 0.005,
        "{what}: buffering {buffering:?}, starved {starved:?}"
    );
}

#[test]
fn stored_and_shadow_figures_agree_with_a_replay_of_the_recording() {
    for (&profile, frame_rate) in Profile::ALL.iter().zip([30.0, 144.0, 60.0, 60.0]) {
        let bot =
            Bot::new(Player::new("p"), Link::generated(profile, 7), 7).at_frame_rate(frame_rate);
        let played = play(&bot, 120);
        let replay = |policy| replay(&played.recording, policy, Frames::Rows, Pacing::Frame);
        assert_agree(profile.name(), &played.stored, replay(LIVE));
        assert_eq!(played.beside_shadows, played.stored);
        for (policy, shadow) in SHADOWS.iter().zip(&played.shadows) {
            assert_agree(
                &format!("{policy} in shadow on {}", profile.name()),
                shadow,
                replay(policy),
            );
        }
    }
}

#[test]
fn a_bot_on_a_trace_agrees_with_a_replay_of_that_trace_under_either_pacing() {
    let trace = Arc::new(Profile::Wifi.generate(3, Micros::millis(120_000)));
    for pacing in [Pacing::Frame, Pacing::Deadline] {
        let mut player = Player::new("p");
        player.deadline_pacing = pacing == Pacing::Deadline;
        let played = play(&Bot::new(player, Link::playing(trace.clone()), 3), 120);
        let replayed = replay(&trace, LIVE, Frames::Steady(60.0), pacing);
        assert_agree(&format!("{pacing:?}"), &played.stored, replayed);
        assert_agree(
            &format!("{pacing:?} in shadow"),
            &played.shadows[0],
            replayed,
        );
    }
}

/// To the server, a clock that runs slow is a delay that grows without end.
#[test]
fn shadows_follow_a_clock_that_drifts_past_the_replay_models_bounds() {
    let row = |time: i64| {
        (
            Micros::millis(time),
            Some(Micros::millis(20) + Micros::new(3 * time)),
        )
    };
    let trace = Trace::from_rows((0..=310_000).step_by(100).map(row)).unwrap();
    let played = play(
        &Bot::new(Player::new("p"), Link::playing(Arc::new(trace)), 1),
        300,
    );
    assert!(
        played.shadows[0].commands > 12_000,
        "{}",
        played.shadows[0].commands
    );
    assert_eq!(played.shadows[0].starved(), 0);
}

#[test]
fn a_loss_at_the_end_of_the_first_row_costs_the_shadows_no_row() {
    let row = |time: i64| {
        let delay = (!(4_300..4_350).contains(&time)).then_some(Micros::millis(20));
        (Micros::millis(time), delay)
    };
    let trace = Trace::from_rows((0..=30_000).step_by(10).map(row)).unwrap();
    let bot = Bot::new(Player::new("p"), Link::playing(Arc::new(trace)), 1);
    let played = play(&bot, 16);
    assert_eq!(played.beside_shadows, played.stored);
}
