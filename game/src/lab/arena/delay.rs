//! How long a press takes to show, and where the time goes.

use crate::harness::{Event, Harness};
use crate::{ClientId, Input, Source, Stance};
use slackline_throttle::ServerTime;

use super::{DUEL, between, own, shown};
use crate::lab::measure::{PARTS, TIMEOUT};
use crate::lab::scenario::Scenario;

/// The press is a flick of the aim to here. Unlike a tap it cannot be lost, and unlike a step it
/// is complete in one command.
const FLICK: u16 = 0x1000;

/// The times that bound the first five [`PARTS`], from the press to its arrival at the viewer.
type Timeline = [ServerTime; 6];

pub fn input(scenario: &mut Scenario, [player]: [ClientId; 1]) {
    scenario.arrange([player], &DUEL);
    let drawn = |game: &Harness| own(game, player).yaw == FLICK;
    let (total, times) = follow(scenario, player, player, drawn);
    scenario.record("total_ms", total);
    scenario.record(
        "confirmed_ms",
        times.map(|times| (times[5] - times[0]).ms()),
    );
    record_parts(scenario, times);
}

pub fn screen_to_screen(scenario: &mut Scenario, [player, opponent]: [ClientId; 2]) {
    scenario.arrange([player, opponent], &DUEL);
    let drawn = |game: &Harness| shown(game, opponent, player).is_some_and(|b| b.yaw == FLICK);
    let (total, times) = follow(scenario, player, opponent, drawn);
    let (total, times) = total.zip(times).unzip();
    scenario.record("total_ms", total);
    record_parts(scenario, times);
    let rest = |(total, times): (f64, Timeline)| total - (times[5] - times[0]).ms();
    scenario.record("interpolation_ms", total.zip(times).map(rest));
}

fn record_parts(scenario: &mut Scenario, times: Option<Timeline>) {
    for (index, part) in PARTS.into_iter().take(5).enumerate() {
        scenario.record(
            part,
            times.map(|times| (times[index + 1] - times[index]).ms()),
        );
    }
}

/// Presses, and returns the milliseconds until the press is `drawn`, and its timeline.
fn follow(
    scenario: &mut Scenario,
    player: ClientId,
    viewer: ClientId,
    drawn: impl Fn(&Harness) -> bool,
) -> (Option<f64>, Option<Timeline>) {
    let flick = Input {
        yaw: FLICK,
        ..Input::default()
    };
    let config = scenario.setup.server.clone();
    let interval = config.timing.tick * config.snapshot_ticks.into();
    let downlink = scenario.setup.link_of(viewer.0.into()).down;

    let pressed = scenario.hold(player, flick);
    let mut checked = scenario.game.log(player).commits.len();
    let (mut sent, mut run, mut seen) = (None, None, None);
    while (run.is_none() || seen.is_none())
        && let Some(event) = scenario.step(pressed + TIMEOUT)
    {
        let (game, now) = (&scenario.game, scenario.game.now());
        // A command leaves as it is made, and one made on a frame is drawn on it.
        let is_made = event == Event::Deadline(player) || own(game, player).yaw == FLICK;
        sent = sent.or(is_made.then_some(now));
        let commits = &game.log(player).commits;
        run = run.or(commits[checked..]
            .iter()
            .find(|commit| commit.input.yaw == FLICK)
            .copied());
        checked = commits.len();
        seen = seen.or(drawn(game).then_some(now));
    }

    let times = || {
        let run = run?;
        let due = config.timing.due(run.number);
        // A command that came too late is repeated in a later slot, and has not waited.
        let arrived = match run.source {
            Source::Player { arrival } => arrival,
            _ => run.at,
        };
        // The first snapshot after the command ran may be lost, or overtaken by a later one.
        let first = (run.at.get() + interval.get() - 1) / interval.get();
        let snapshots =
            (first..=first + TIMEOUT.get() / interval.get()).map(|index| interval * index);
        let received = snapshots
            .filter_map(|at| Some(ServerTime::ZERO + at + downlink.delay(at)?))
            .min()?;
        let taken = ServerTime::ZERO + interval * first;
        Some([pressed, sent?, arrived, due.max(arrived), taken, received])
    };
    (between(pressed, seen), times())
}

const STAND: (&str, Stance) = ("stand", Stance::Stand);
const CROUCH: (&str, Stance) = ("crouch", Stance::Crouch);
const PRONE: (&str, Stance) = ("prone", Stance::Prone);

pub fn stance(scenario: &mut Scenario, [player, opponent]: [ClientId; 2]) {
    scenario.arrange([player, opponent], &DUEL);
    // A sequence that has each of the six changes once.
    for pair in [STAND, CROUCH, PRONE, STAND, PRONE, CROUCH, STAND].windows(2) {
        let ((from, _), (to, stance)) = (pair[0], pair[1]);
        let yaw = own(&scenario.game, player).yaw;
        let pressed = scenario.hold(
            player,
            Input {
                stance,
                yaw,
                ..Input::default()
            },
        );
        let times = scenario.when(|game| {
            [Some(own(game, player)), shown(game, opponent, player)]
                .map(|body| body.is_some_and(|body| body.height == stance.height()))
        });
        for (viewer, time) in ["own", "opponent"].into_iter().zip(times) {
            scenario.record(
                &format!("{from}_to_{to}_{viewer}_ms"),
                between(pressed, time),
            );
        }
        scenario.wait_random_phase();
    }
}
