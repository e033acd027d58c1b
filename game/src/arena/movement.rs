//! One quantum of a player's own movement. The client predicts with the same code.

use slackline_throttle::Micros;

use super::{Body, map};
use crate::input::{Input, Stance};

/// A standing player's top speed, in millimetres a second.
pub const RUN_SPEED: i32 = 6000;
/// Millimetres a second, each second: a run starts or ends in 100 ms.
const ACCELERATION: i32 = 60_000;
const DASH_SPEED: i32 = 15_000;
const DASH_WAIT_MS: u16 = 1000;
/// Millimetres a second: from standing to prone in 200 ms.
const STANCE_SPEED: i32 = 7000;

/// How much a quantity changes in `time`, at `rate` per second.
pub(crate) fn over(rate: i32, time: Micros) -> i32 {
    (i64::from(rate) * time.get() / 1_000_000) as i32
}

/// The vector, shortened to `length` if it is longer.
fn clamp_length(x: i32, y: i32, length: i32) -> (i32, i32) {
    let (wide_x, wide_y, length) = (i64::from(x), i64::from(y), i64::from(length));
    let squared = wide_x * wide_x + wide_y * wide_y;
    if squared <= length * length {
        return (x, y);
    }
    // Rounded up, so that the result is never too long.
    let actual = (squared - 1).isqrt() + 1;
    (
        (wide_x * length / actual) as i32,
        (wide_y * length / actual) as i32,
    )
}

pub(crate) fn spawn(seat: usize, life: u8) -> Body {
    let (x, y) = map::start(seat);
    Body {
        x,
        y,
        height: Stance::Stand.height(),
        health: 100,
        life,
        ..Body::default()
    }
}

pub(crate) fn step(body: &mut Body, input: Input, quantum: Micros) {
    let elapsed_ms = ((quantum.get() + 500) / 1000) as u16;
    body.dash_wait = body.dash_wait.saturating_sub(elapsed_ms);
    body.fire_wait = body.fire_wait.saturating_sub(elapsed_ms);
    if body.health == 0 {
        (body.vx, body.vy) = (0, 0);
        return;
    }
    (body.yaw, body.pitch) = (input.yaw, input.pitch);
    let reach = over(STANCE_SPEED, quantum);
    body.height += (input.stance.height() - body.height).clamp(-reach, reach);

    let at_speed = |speed| {
        clamp_length(
            i32::from(input.x) * speed / 127,
            i32::from(input.y) * speed / 127,
            speed,
        )
    };
    if input.dash && body.dash_wait == 0 && input.stance == Stance::Stand {
        (body.vx, body.vy) = at_speed(DASH_SPEED);
        body.dash_wait = DASH_WAIT_MS;
    } else {
        let (wish_x, wish_y) = at_speed(match input.stance {
            Stance::Stand => RUN_SPEED,
            Stance::Crouch => RUN_SPEED / 2,
            Stance::Prone => RUN_SPEED / 6,
        });
        let (x, y) = clamp_length(
            wish_x - body.vx,
            wish_y - body.vy,
            over(ACCELERATION, quantum),
        );
        body.vx += x;
        body.vy += y;
    }

    let (by_x, by_y) = (over(body.vx, quantum), over(body.vy, quantum));
    let x = map::slide(body.x, by_x, body.y, true);
    let y = map::slide(body.y, by_y, x, false);
    if x != body.x + by_x {
        body.vx = 0;
    }
    if y != body.y + by_y {
        body.vy = 0;
    }
    (body.x, body.y) = (x, y);
}

/// Carries a body on at its velocity, for drawing it past the last snapshot.
pub(crate) fn coast(body: &mut Body, time: Micros) {
    body.x = map::slide(body.x, over(body.vx, time), body.y, true);
    body.y = map::slide(body.y, over(body.vy, time), body.x, false);
}

/// Where on the ground a body's head is drawn, when an animation puts it `lead` ahead of the eye
/// (or behind, below zero). It stays within the body's radius, so a shot at it is a shot at the body.
pub fn head(body: &Body, lead: Micros) -> (i32, i32) {
    let lead = lead.clamp(Micros::millis(-1000), Micros::millis(1000));
    let (x, y) = clamp_length(over(body.vx, lead), over(body.vy, lead), map::RADIUS);
    (body.x + x, body.y + y)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::arena::{HALF_SIDE, RADIUS, WALLS};

    const QUANTUM: Micros = Micros::millis(16);

    fn run(mut body: Body, input: Input, steps: usize) -> Body {
        (0..steps).for_each(|_| step(&mut body, input, QUANTUM));
        body
    }

    #[test]
    fn a_diagonal_is_no_faster_than_a_straight_run() {
        for input in [
            Input::moving(127, 0),
            Input::moving(127, -128),
            Input::moving(-128, 0),
        ] {
            let running = run(spawn(0, 0), input, 10);
            let metres_a_second = running.distance(&run(running, input, 25)) / 400.0;
            assert!(
                (5.9..=6.0).contains(&metres_a_second),
                "{input:?}: {metres_a_second}"
            );
        }
    }

    #[test]
    fn a_head_leads_or_lags_within_the_body() {
        let body = Body {
            vx: 3000,
            vy: -4000,
            ..Body::default()
        };
        assert_eq!(head(&body, Micros::millis(20)), (60, -80));
        assert_eq!(head(&body, Micros::millis(-500)), (-240, 320));
    }

    #[test]
    fn a_player_slides_along_a_wall() {
        let body = run(
            Body {
                x: -2000,
                y: -1000,
                ..spawn(0, 0)
            },
            Input::moving(127, 127),
            30,
        );
        assert_eq!((body.y, body.vy), (-500 - RADIUS, 0));
        assert!(body.x > -1000);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn nobody_enters_a_wall_or_leaves(
            seat in 0..16usize,
            quantum in 1000..=100_000i64,
            moves in prop::collection::vec(any::<(i8, i8, bool)>(), 60),
        ) {
            let mut body = spawn(seat, 0);
            for (x, y, dash) in moves {
                for _ in 0..60 {
                    step(&mut body, Input { dash, ..Input::moving(x, y) }, Micros::new(quantum));
                    prop_assert!(body.x.abs().max(body.y.abs()) <= HALF_SIDE - RADIUS);
                    prop_assert!(WALLS.iter().all(|wall| body.x <= wall.west - RADIUS
                        || body.x >= wall.east + RADIUS
                        || body.y <= wall.south - RADIUS
                        || body.y >= wall.north + RADIUS));
                }
            }
        }
    }
}
