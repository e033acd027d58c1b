//! Around the corners of the middle wall.

use crate::arena::{RUN_SPEED, can_see, head};
use crate::{Body, Input};
use slackline_throttle::Micros;

use super::{Spot, actual, aiming, between, own, shown};
use crate::lab::{LabError, stage::Stage};

/// North of the wall, looking at it.
const POST: Spot = (0, 8000);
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
    let mut input = Input::moving(east * 127, 0);
    input.yaw = 0x4000;
    input
}

pub fn line_of_sight(stage: &mut Stage) -> Result<(), LabError> {
    let ids @ [peeker, holder] = stage.cast(["peeker", "holder"])?;
    let ([left, right], start) = (stage.setup.head_lead, shadow() - RUN_UP);
    for repeat in 0..stage.setup.repeats {
        stage.begin(repeat);
        for (name, east, lead) in [("left_ms", -1, left), ("right_ms", 1, right)] {
            stage.arrange(ids, &[(i32::from(east) * start, LANE), POST]);
            stage.hold(peeker, running(east));
            let [sees, is_seen] = stage.when(|game| {
                [(peeker, holder), (holder, peeker)].map(|(viewer, other)| {
                    let eye = own(game, viewer);
                    shown(game, viewer, other)
                        .is_some_and(|other| can_see((eye.x, eye.y), head(&other, lead)))
                })
            });
            stage.record(name, between(sees, is_seen));
        }
    }
    Ok(())
}

pub fn behind_wall(stage: &mut Stage) -> Result<(), LabError> {
    let ids @ [shooter, victim] = stage.cast(["shooter", "victim"])?;
    let (edge, seat) = (shadow(), stage.seat(victim));
    let depth = move |body: Body| f64::from(edge - body.x);
    for repeat in 0..stage.setup.repeats {
        stage.begin(repeat);
        stage.arrange(ids, &[POST, (edge + RUN_UP, LANE)]);
        // Leave one hit to go. A shot can be lost, so there are spares.
        for _ in 0..6 {
            if actual(&stage.game, victim).health > 50 {
                stage.fire_once(shooter, victim);
                stage.dither();
                stage.drain(&[shooter]);
            }
        }

        // The shot leaves on the last frame that shows the victim.
        let (mut before, mut loaded) = (None, true);
        stage.direct(shooter, move |now, view| {
            let frame = before
                .replace(now)
                .map_or(Micros::ZERO, |before| now - before);
            let stride = f64::from(RUN_SPEED) * frame.ms().max(16.0) / 1000.0;
            let is_last = view.others[seat].is_some_and(|body| depth(body) > -1.25 * stride);
            aiming(view, seat, is_last && std::mem::take(&mut loaded))
        });
        stage.hold(victim, running(-1));
        let (mut on_screen, mut on_server, mut covered) = (0.0, 0.0, None);
        let [died] = stage.when(|game| {
            let body = own(game, victim);
            if body.health > 0 {
                on_screen = depth(body);
                covered = covered.or((on_screen > 0.0).then_some(game.now()));
            } else {
                on_server = depth(body);
            }
            [body.health == 0]
        });
        stage.record("depth_mm", died.map(|_| on_screen));
        stage.record("server_depth_mm", died.map(|_| on_server));
        stage.record("in_cover_ms", between(covered.or(died), died));
    }
    Ok(())
}
