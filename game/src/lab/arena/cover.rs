//! Around the corners of the middle wall.

use crate::arena::{RUN_SPEED, can_see, head};
use crate::{Body, ClientId, Input};
use slackline_throttle::Micros;

use super::{actual, between, own, shown};
use crate::lab::scenario::{Position, Scenario};

/// North of the wall, looking at it.
const POST: Position = (0, 8000);
/// A runner keeps to this line, south of the wall.
const LANE: i32 = -1500;
/// Room to reach full speed before the edge of the wall's shadow.
const RUN_UP: i32 = 1800;

/// How far east the wall hides the lane from the post; it hides as much to the west.
fn shadow() -> i32 {
    (0..).take_while(|&x| !can_see(POST, (x, LANE))).count() as i32
}

/// Running along the lane while facing north.
fn running(east: i8) -> Input {
    Input {
        yaw: 0x4000,
        ..Input::moving(east * 127, 0)
    }
}

pub fn line_of_sight(scenario: &mut Scenario, ids @ [peeker, holder]: [ClientId; 2]) {
    let ([left, right], start) = (scenario.setup.head_lead, shadow() - RUN_UP);
    for (name, east, lead) in [("left_ms", -1, left), ("right_ms", 1, right)] {
        scenario.arrange(ids, &[(i32::from(east) * start, LANE), POST]);
        scenario.hold(peeker, running(east));
        let [sees, is_seen] = scenario.when(|game| {
            [(peeker, holder), (holder, peeker)].map(|(viewer, other)| {
                let eye = own(game, viewer);
                shown(game, viewer, other)
                    .is_some_and(|other| can_see((eye.x, eye.y), head(&other, lead)))
            })
        });
        scenario.record(name, between(sees, is_seen));
    }
}

pub fn behind_wall(scenario: &mut Scenario, ids @ [shooter, victim]: [ClientId; 2]) {
    let edge = shadow();
    let depth = move |body: Body| f64::from(edge - body.x);
    scenario.arrange(ids, &[POST, (edge + RUN_UP, LANE)]);
    // Wound the victim until one more hit kills. A shot can be lost, hence the spare tries.
    for _ in 0..6 {
        if actual(&scenario.game, victim).health > 50 {
            scenario.fire_once(shooter);
            scenario.wait_random_phase();
            scenario.drain(&[shooter]);
        }
    }

    // The shot leaves on the last frame that shows the victim.
    let (mut before, mut loaded) = (None, true);
    scenario.aim(shooter, move |now, duel, input| {
        let frame = before
            .replace(now)
            .map_or(Micros::ZERO, |before| now - before);
        let stride = f64::from(RUN_SPEED) * frame.ms().max(16.0) / 1000.0;
        input.fire = depth(duel.other) > -1.25 * stride && std::mem::take(&mut loaded);
    });
    scenario.hold(victim, running(-1));
    let (mut on_screen, mut on_server, mut covered) = (0.0, 0.0, None);
    let [died] = scenario.when(|game| {
        let body = own(game, victim);
        if body.health > 0 {
            on_screen = depth(body);
            covered = covered.or((on_screen > 0.0).then_some(game.now()));
        } else {
            on_server = depth(body);
        }
        [body.health == 0]
    });
    scenario.record("depth_mm", died.map(|_| on_screen));
    scenario.record("server_depth_mm", died.map(|_| on_server));
    scenario.record("in_cover_ms", between(covered.or(died), died));
}
