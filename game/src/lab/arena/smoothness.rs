//! A player runs in a circle at an even speed, and an observer on a perfect link watches.

use std::f64::consts::TAU;

use crate::arena::RUN_SPEED;
use crate::harness::Event;
use crate::{ClientId, Input};
use slackline_throttle::{ClientTime, FramePacer, Micros};

use super::{DUEL, actual, shown};
use crate::lab::{LabError, scenario::Scenario};

/// One lap, which is what a repeat watches. A straight run would flatter prediction.
const LAP: Micros = Micros::millis(2000);
/// Below this share of the true speed, a frame is part of a stall.
const STALL: f64 = 0.25;
/// Above this share, a frame is part of a jump.
const JUMP: f64 = 2.0;

pub fn run(scenario: &mut Scenario) -> Result<(), LabError> {
    scenario.setup.opponent_ping.get_or_insert(Micros::ZERO);
    let refresh = scenario.setup.frames.as_deref().and_then(refresh);
    scenario.run(["runner", "observer"], |scenario, [runner, observer]| {
        scenario.arrange([runner, observer], &[(0, -9000), DUEL[0]]);
        let (start, from) = (scenario.elapsed(), actual(&scenario.game, runner));
        scenario.control(runner, move |now, _| {
            let turns = (now - start).ms() / LAP.ms();
            let (north, east) = (TAU * turns).sin_cos();
            Input {
                yaw: (turns.fract() * 65_536.0) as u16,
                ..Input::moving((127.0 * east).round() as i8, (127.0 * north).round() as i8)
            }
        });
        // A metre on, the runner is at full speed.
        let [moving] = scenario.when(|game| {
            [shown(game, observer, runner).is_some_and(|body| body.distance(&from) > 1000.0)]
        });
        let speeds = moving.map(|_| speeds(scenario, observer, runner, refresh));
        let speeds = speeds.as_deref().filter(|speeds| !speeds.is_empty());
        let stalls = speeds.map(|all| rate(all, |speed| speed < STALL));
        scenario.record("stalls_per_s", stalls);
        let jumps = speeds.map(|all| rate(all, |speed| speed > JUMP));
        scenario.record("jumps_per_s", jumps);
        let error =
            |all: &[f64]| all.iter().map(|x| (x - 1.0).abs()).sum::<f64>() / all.len() as f64;
        scenario.record("speed_error_share", speeds.map(error));
    })
}

/// The interval of the display that these frames were shown on, if it has a fixed one.
fn refresh(frames: &[Micros]) -> Option<Micros> {
    let (mut pacer, mut now) = (FramePacer::new(None), ClientTime::ZERO);
    for &frame in frames.iter().cycle().take(600) {
        now += frame;
        pacer.frame(now);
    }
    pacer.refresh()
}

/// The runner's speed on each of the observer's frames for a lap, as a share of its true speed.
fn speeds(
    scenario: &mut Scenario,
    observer: ClientId,
    runner: ClientId,
    refresh: Option<Micros>,
) -> Vec<f64> {
    let (until, mut speeds) = (scenario.game.now() + LAP, Vec::new());
    let mut before = None;
    while let Some(event) = scenario.step(until) {
        if event == Event::Frame(observer)
            && let Some(body) = shown(&scenario.game, observer, runner)
            && let Some((then, was)) = before.replace((scenario.game.now(), body))
        {
            // A fixed display shows frames whole refreshes apart, however their starts jitter.
            let span = (scenario.game.now() - then).ms();
            let whole =
                |refresh: Micros| refresh.ms() * (span / refresh.ms() + 0.3).floor().max(1.0);
            let expected = f64::from(RUN_SPEED) * refresh.map_or(span, whole) / 1000.0;
            speeds.push(body.distance(&was) / expected);
        }
    }
    speeds
}

/// How many unbroken runs of matching frames there are in a second.
fn rate(speeds: &[f64], matches: impl Fn(f64) -> bool) -> f64 {
    let runs = speeds.chunk_by(|&a, &b| matches(a) == matches(b));
    runs.filter(|run| matches(run[0])).count() as f64 * 1000.0 / LAP.ms()
}
