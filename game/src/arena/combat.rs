//! Shots: instant rays from the eye, stopped by walls, against upright cylinders.

use std::f64::consts::TAU;

use super::{Body, RADIUS, WALLS, Wall};
use crate::input::Input;

/// Three hits kill.
const DAMAGE: u8 = 34;
/// Six quanta of 16 ms: 625 rounds a minute.
const FIRE_WAIT_MS: u16 = 96;
const RESPAWN_WAIT_MS: u16 = 2000;
/// Millimetres from the top of the head down to the eye.
const BROW: i32 = 100;
/// Angle units, which are 65,536ths of a turn, in a radian.
const UNITS: f64 = 65_536.0 / TAU;

fn eye(body: &Body) -> f64 {
    f64::from(body.height - BROW)
}

/// Whether `input` fires a shot; if so, the weapon starts its wait.
pub(crate) fn pull_trigger(body: &mut Body, input: Input) -> bool {
    let fires = input.fire && body.health > 0 && body.fire_wait == 0;
    if fires {
        body.fire_wait = FIRE_WAIT_MS;
    }
    fires
}

/// Takes one hit off a living body, and says whether that killed it.
pub(crate) fn wound(body: &mut Body) -> bool {
    body.health = body.health.saturating_sub(DAMAGE);
    if body.health == 0 {
        body.fire_wait = RESPAWN_WAIT_MS;
    }
    body.health == 0
}

/// The yaw and pitch that point from one body's eye at another's.
pub fn aim(from: &Body, at: &Body) -> (u16, i16) {
    let yaw = f64::from(at.y - from.y).atan2(f64::from(at.x - from.x));
    let pitch = (eye(at) - eye(from)).atan2(from.distance(at));
    (
        (yaw * UNITS).round() as i32 as u16,
        (pitch * UNITS).round() as i16,
    )
}

/// Whether no wall stands between two points on the ground, given in millimetres.
pub fn can_see(from: (i32, i32), to: (i32, i32)) -> bool {
    let (from, to) = ([from.0, from.1].map(f64::from), [to.0, to.1].map(f64::from));
    !WALLS
        .iter()
        .any(|wall| crosses(wall, from, [to[0] - from[0], to[1] - from[1]]))
}

/// Whether the segment from `from` to `from + by` passes through the wall, by the slab method.
fn crosses(wall: &Wall, from: [f64; 2], by: [f64; 2]) -> bool {
    let (mut enter, mut leave) = (0.0_f64, 1.0_f64);
    for (axis, sides) in [[wall.west, wall.east], [wall.south, wall.north]]
        .iter()
        .enumerate()
    {
        // Along a parallel axis these are infinite, which keeps or empties the range as it should.
        let [a, b] = sides.map(|side| (f64::from(side) - from[axis]) / by[axis]);
        enter = enter.max(a.min(b));
        leave = leave.min(a.max(b));
    }
    enter < leave
}

/// How far over the ground the shooter's ray goes until it meets the target, if it does.
pub(crate) fn range_to(shooter: &Body, target: &Body) -> Option<f64> {
    let (north, east) = (f64::from(shooter.yaw) / UNITS).sin_cos();
    let (x, y) = (
        f64::from(target.x - shooter.x),
        f64::from(target.y - shooter.y),
    );
    let (ahead, aside) = (x * east + y * north, y * east - x * north);
    let half_chord = (f64::from(RADIUS).powi(2) - aside * aside).sqrt();
    if half_chord.is_nan() || ahead + half_chord < 0.0 {
        return None;
    }
    let (near, far) = ((ahead - half_chord).max(0.0), ahead + half_chord);
    let slope = (f64::from(shooter.pitch) / UNITS).tan();
    let (entering, leaving) = (eye(shooter) + slope * near, eye(shooter) + slope * far);
    let touches = entering.min(leaving) <= f64::from(target.height) && entering.max(leaving) >= 0.0;
    let from = [shooter.x, shooter.y].map(f64::from);
    let clear = !WALLS
        .iter()
        .any(|wall| crosses(wall, from, [east * near, north * near]));
    (touches && clear).then_some(near)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Stance;
    use crate::arena::movement::spawn;

    fn at(x: i32, y: i32) -> Body {
        Body {
            x,
            y,
            ..spawn(0, 0)
        }
    }

    fn aiming(shooter: Body, target: &Body) -> Body {
        let (yaw, pitch) = aim(&shooter, target);
        Body {
            yaw,
            pitch,
            ..shooter
        }
    }

    #[test]
    fn a_shot_meets_the_near_side_of_its_target() {
        // A 3-4-5 triangle.
        let target = at(-4000, -13_000);
        let range = range_to(&aiming(at(0, -16_000), &target), &target).unwrap();
        assert!((range - 4600.0).abs() < 1.0, "{range}");
    }

    #[test]
    fn a_shot_misses_what_is_low_aside_behind_or_covered() {
        let shooter = aiming(at(0, -16_000), &at(0, -6000));
        assert!(range_to(&shooter, &at(399, -6000)).is_some());
        for target in [
            Body {
                height: Stance::Crouch.height(),
                ..at(0, -6000)
            },
            at(401, -6000),
            at(0, -18_000),
            at(0, 6000),
        ] {
            assert_eq!(range_to(&shooter, &target), None, "{target:?}");
        }
    }

    #[test]
    fn a_wall_hides_only_what_is_behind_it() {
        assert!(!can_see((0, -2000), (0, 2000)));
        assert!(!can_see((2999, -2000), (2999, 2000)));
        assert!(can_see((3001, -2000), (3001, 2000)));
        assert!(can_see((0, -2000), (0, -600)));
    }
}
