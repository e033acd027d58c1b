//! A run east down a strip, on which obstacles appear about a second ahead.

use rand::Rng;
use slackline_throttle::Micros;

use super::{
    Circle, OBSTACLE_RADIUS, STRIP_HALF_SIZE, Vehicle, circle, control, length, share, sin_cos,
};
use crate::input::Input;

/// A car's radius, against obstacles. Cars pass through each other.
pub const RADIUS: f64 = 1.0;

pub(crate) const HALF_SIZE: [f64; 2] = STRIP_HALF_SIZE;
/// How long a person takes to react to what appears on the screen.
pub(crate) const REACTION: Micros = Micros::millis(250);
/// The minimum distance between the centres of a car and an obstacle.
const CLEARANCE: f64 = RADIUS + OBSTACLE_RADIUS;
/// How far from the middle of the strip a car's centre can be.
const EDGE: f64 = HALF_SIZE[1] - RADIUS;
/// Metres a second, each second: of the engine or the brake, and sideways at full lock.
const THRUST: f64 = 20.0;
const GRIP: f64 = 30.0;
/// Where drag equals full thrust.
const TOP_SPEED: f64 = 50.0;
/// The tightest turn, which limits a slow car.
const TURNING_RADIUS: f64 = 10.0;
/// A car cannot point further from east.
const MAX_HEADING: f64 = 1.0;
/// The share of its speed that a car keeps in a collision.
const AFTER_COLLISION: f64 = 0.5;
/// No obstacle appears before a slower car.
const RACING_SPEED: f64 = 30.0;
/// Seconds from an obstacle's appearing to the car's being level with it.
const WARNING: std::ops::Range<f64> = 0.75..1.05;
/// How far beside an obstacle's centre a swerve aims, so that it is at full lock until it is clear.
const SWERVE: f64 = 6.0;
/// Room that a swerve is given beyond touching.
const SPARE: f64 = 0.3;

pub(crate) fn spawn(seat: usize, life: u8) -> Vehicle {
    let side = if seat.is_multiple_of(2) { -1.0 } else { 1.0 };
    Vehicle {
        x: -HALF_SIZE[0] + 5.0 * (seat / 4) as f64,
        y: side * (1.5 + 3.0 * (seat / 2 % 2) as f64),
        life,
        ..Vehicle::default()
    }
}

pub(crate) fn step(mut car: Vehicle, input: Input, seconds: f64) -> Vehicle {
    (car.steering, car.power) = (input.x.max(-127), input.y.max(-127));
    if let Some(obstacle) = car.obstacle.filter(|_| car.assisted) {
        car.steering = swerve(&car, obstacle);
    }
    let drag = (car.speed / TOP_SPEED) * (car.speed / TOP_SPEED);
    let full_lock = (car.speed / TURNING_RADIUS).min(GRIP / car.speed.max(1.0));
    let before = car;
    let turn = full_lock * share(car.steering);
    car.advance(THRUST * (share(car.power) - drag), turn, [0.0; 2], seconds);
    car.heading = car.heading.clamp(-MAX_HEADING, MAX_HEADING);
    if car.y.abs() > EDGE {
        (car.y, car.heading, car.velocity[1]) = (EDGE.copysign(car.y), 0.0, 0.0);
    }

    if let Some(obstacle) = car.obstacle {
        let hit = nearest(&before, &car, obstacle) < CLEARANCE;
        if hit {
            car.collisions = car.collisions.wrapping_add(1);
            car.speed *= AFTER_COLLISION;
        }
        if hit || car.x > obstacle.x + CLEARANCE {
            (car.obstacle, car.assisted) = (None, false);
        }
    }
    if car.x >= HALF_SIZE[0] {
        car.x -= 2.0 * HALF_SIZE[0];
        car.score = car.score.wrapping_add(1);
        car.life = car.life.wrapping_add(1);
    }
    car
}

/// How near the path between two states comes, since a long command can carry a car right through.
fn nearest(from: &Vehicle, to: &Vehicle, obstacle: Circle) -> f64 {
    let (x, y) = (to.x - from.x, to.y - from.y);
    let (east, north) = (obstacle.x - from.x, obstacle.y - from.y);
    let part = ((east * x + north * y) / (x * x + y * y).max(1e-12)).clamp(0.0, 1.0);
    length(east - part * x, north - part * y)
}

/// How far north the car will be at `x` if it goes straight on.
fn path(car: &Vehicle, x: f64) -> f64 {
    let (sin, cos) = sin_cos(car.heading);
    (car.y + (x - car.x).max(0.0) * sin / cos).clamp(-EDGE, EDGE)
}

/// 1 to pass north of the obstacle and −1 south: the nearer way, if it has room.
fn side(car: &Vehicle, obstacle: Circle) -> f64 {
    let nearer = 1f64.copysign(path(car, obstacle.x) - obstacle.y);
    if nearer * obstacle.y + CLEARANCE + SPARE < EDGE {
        nearer
    } else {
        -nearer
    }
}

/// The steering that would give the car this speed to the north in `seconds`.
fn steer(car: &Vehicle, north: f64, seconds: f64) -> i8 {
    control((north - car.speed * sin_cos(car.heading).0) / (GRIP * seconds))
}

fn swerve(car: &Vehicle, obstacle: Circle) -> i8 {
    let side = side(car, obstacle);
    let to_go = (SWERVE + side * (obstacle.y - car.y)).max(0.0);
    // As fast as it can go sideways and still straighten up in time, with grip to spare.
    steer(car, side * (1.6 * GRIP * to_go).sqrt(), 0.1)
}

/// The controls of a driver who keeps to `lane`, and swerves once it has `noticed` the obstacle.
pub(crate) fn drive(car: &Vehicle, lane: f64, noticed: bool) -> Input {
    let steering = match car.obstacle {
        Some(obstacle) if noticed => swerve(car, obstacle),
        _ => steer(car, 0.4 * (lane - car.y), 0.5),
    };
    Input::moving(steering, 127)
}

/// An obstacle in the car's path, unless the car is slow or near the finish.
pub(crate) fn obstacle(car: &Vehicle, rng: &mut impl Rng) -> Option<Circle> {
    let ahead = car.speed * sin_cos(car.heading).1 * rng.random_range(WARNING);
    let x = car.x + ahead + CLEARANCE;
    let y = path(car, x) + rng.random_range(-1.0..1.0);
    (car.speed >= RACING_SPEED && x < HALF_SIZE[0] - 10.0).then_some(circle(x, y, OBSTACLE_RADIUS))
}

/// Whether a swerve that starts only after `lag` and a person's reaction comes too late.
pub(crate) fn is_too_late(car: &Vehicle, obstacle: Circle, lag: Micros) -> bool {
    let aside = side(car, obstacle) * (path(car, obstacle.x) - obstacle.y);
    let swerve = (2.0 * (CLEARANCE + SPARE - aside).max(0.0) / GRIP).sqrt();
    (lag + REACTION).ms() / 1e3 + swerve > (obstacle.x - car.x) / car.speed
}
