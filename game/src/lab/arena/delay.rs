//! How long a press takes to show, and where the time goes.

use crate::harness::{Event, Harness};
use crate::{ClientId, Input, Source, Stance};
use slackline_throttle::{Micros, ServerTime};

use super::{DUEL, PATIENCE, between, own, shown};
use crate::lab::{LabError, stage::Stage};

/// The press is a flick of the aim to here. Unlike a tap it cannot be lost, and unlike a step it
/// is complete in one command.
const FLICK: u16 = 0x1000;

/// A press on its way to a screen: the moments between the parts of [`PARTS`].
type Way = [ServerTime; 6];

const PARTS: [&str; 5] = [
    "frame_ms",
    "uplink_ms",
    "buffer_ms",
    "tick_ms",
    "downlink_ms",
];

pub fn input(stage: &mut Stage) -> Result<(), LabError> {
    let [player] = stage.cast(["player"])?;
    for repeat in 0..stage.setup.repeats {
        stage.begin(repeat);
        stage.arrange([player], &DUEL);
        let drawn = |game: &Harness| own(game, player).yaw == FLICK;
        let (total, way) = follow(stage, player, player, drawn);
        stage.record("total_ms", total);
        stage.record("confirmed_ms", way.map(|way| (way[5] - way[0]).ms()));
        record_parts(stage, way);
    }
    Ok(())
}

pub fn screen_to_screen(stage: &mut Stage) -> Result<(), LabError> {
    let [player, opponent] = stage.cast(["player", "opponent"])?;
    for repeat in 0..stage.setup.repeats {
        stage.begin(repeat);
        stage.arrange([player, opponent], &DUEL);
        let drawn = |game: &Harness| shown(game, opponent, player).is_some_and(|b| b.yaw == FLICK);
        let (total, way) = follow(stage, player, opponent, drawn);
        let (total, way) = total.zip(way).unzip();
        stage.record("total_ms", total);
        record_parts(stage, way);
        let rest = |(total, way): (f64, Way)| total - (way[5] - way[0]).ms();
        stage.record("interpolation_ms", total.zip(way).map(rest));
    }
    Ok(())
}

fn record_parts(stage: &mut Stage, way: Option<Way>) {
    for (index, part) in PARTS.into_iter().enumerate() {
        stage.record(part, way.map(|way| (way[index + 1] - way[index]).ms()));
    }
}

/// Presses, and gives the milliseconds until it is `drawn`, and its way to the viewer's machine.
fn follow(
    stage: &mut Stage,
    player: ClientId,
    viewer: ClientId,
    drawn: impl Fn(&Harness) -> bool,
) -> (Option<f64>, Option<Way>) {
    let mut flick = Input::default();
    flick.yaw = FLICK;
    let config = &stage.setup.server;
    let interval = config.timing.tick * config.snapshot_ticks.into();
    let downlink = stage.setup.delays(viewer.0.into(), false);

    let (pressed, mut checked) = (
        stage.hold(player, flick),
        stage.game.log(player).commits.len(),
    );
    let (mut sent, mut run, mut seen) = (None, None, None);
    while (run.is_none() || seen.is_none())
        && let Some(event) = stage.step(pressed + PATIENCE)
    {
        let (game, now) = (&stage.game, stage.game.now());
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

    let way = || {
        let run = run?;
        let due = config.timing.due(run.number);
        // A command that came too late is repeated in a later slot, and has not waited.
        let arrived = match run.source {
            Source::Player { arrival } => arrival,
            _ => run.at,
        };
        let first = (run.at.get() + interval.get() - 1) / interval.get();
        let snapshots = (first..=first + PATIENCE.get() / interval.get())
            .map(|index| ServerTime::ZERO + interval * index);
        let received = snapshots
            .filter_map(|at| Some(at + downlink(at)?.max(Micros::ZERO)))
            .min()?;
        let taken = ServerTime::ZERO + interval * first;
        Some([pressed, sent?, arrived, due.max(arrived), taken, received])
    };
    (between(pressed, seen), way())
}

pub fn stance(stage: &mut Stage) -> Result<(), LabError> {
    const STAND: (&str, Stance) = ("stand", Stance::Stand);
    const CROUCH: (&str, Stance) = ("crouch", Stance::Crouch);
    const PRONE: (&str, Stance) = ("prone", Stance::Prone);
    let [player, opponent] = stage.cast(["player", "opponent"])?;
    for repeat in 0..stage.setup.repeats {
        stage.begin(repeat);
        stage.arrange([player, opponent], &DUEL);
        // A round that takes each of the six changes once.
        for pair in [STAND, CROUCH, PRONE, STAND, PRONE, CROUCH, STAND].windows(2) {
            let ((from, _), (to, stance)) = (pair[0], pair[1]);
            let mut input = Input::default();
            (input.stance, input.yaw) = (stance, own(&stage.game, player).yaw);
            let pressed = stage.hold(player, input);
            let times = stage.when(|game| {
                [Some(own(game, player)), shown(game, opponent, player)]
                    .map(|body| body.is_some_and(|body| body.height == stance.height()))
            });
            for (viewer, time) in ["own", "opponent"].into_iter().zip(times) {
                stage.record(
                    &format!("{from}_to_{to}_{viewer}_ms"),
                    between(pressed, time),
                );
            }
            stage.dither();
        }
    }
    Ok(())
}
