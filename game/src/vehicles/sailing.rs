//! A race from buoy to buoy, past islands, against a boat that the server sails.

use std::f64::consts::PI;

use super::{Circle, Vehicle, Weather, circle, control, length, share, sin_cos, wrapped};
use crate::arena::MAX_SEATS;
use crate::input::Input;

/// A boat's radius, against islands. Boats pass through each other.
pub const RADIUS: f64 = 1.5;
/// What a boat cannot sail through.
pub const ISLANDS: &[Circle] = &[
    circle(-30.0, 4.0, 10.0),
    circle(25.0, -9.0, 12.0),
    circle(5.0, 42.0, 14.0),
];
/// Raced to in turn. A boat reaches one when its centre is inside.
pub const BUOYS: &[Circle] = &[circle(80.0, 0.0, 6.0), circle(-80.0, 0.0, 6.0)];
/// The seat of the server's own boat, which no player takes.
pub const RIVAL_SEAT: usize = MAX_SEATS - 1;

pub(crate) const HALF_SIZE: [f64; 2] = [120.0, 70.0];
const SAIL_COEFFICIENT: f64 = 1.2;
/// Kilograms a cubic metre.
const AIR_DENSITY: f64 = 1.225;
/// Square metres.
const SAIL_AREA: f64 = 1.0;
/// Kilograms.
const MASS: f64 = 20.0;
/// Radians a metre.
const TURN_COEFFICIENT: f64 = 0.4;
const FULL_RUDDER: f64 = 35f64.to_radians();
/// The sail's angle to the boat with the control at rest, and how far the control moves it.
const SAIL_MIDDLE: f64 = 45f64.to_radians();
const SAIL_TRAVEL: f64 = 40f64.to_radians();
/// A slower boat turns as at this speed, or one that lay head to wind could never get away.
/// It is also all the speed that a boat keeps along a shore.
const STEERAGE: f64 = 1.5;
/// A boat that touches an island more slowly has only scraped it.
const CRASH_SPEED: f64 = 2.5;
/// How close to the wind a bot steers, and how many metres it keeps from an island.
const CLOSE_HAULED: f64 = 40f64.to_radians();
const BERTH: f64 = 6.0;

/// The buoy that a boat is racing to.
pub fn buoy(boat: &Vehicle) -> Circle {
    BUOYS[usize::from(boat.score) % BUOYS.len()]
}

/// The direction from the mast along the sail, which swings to leeward and no further than the wind.
pub fn boom(boat: &Vehicle, weather: Weather) -> f64 {
    let (head, left) = apparent_wind(boat, weather);
    let angle = sail_angle(boat).min(left.abs().atan2(head));
    wrapped(boat.heading + PI + angle.copysign(left))
}

pub(crate) fn spawn(seat: usize, life: u8) -> Vehicle {
    // Either side of the first seat in turn, with the rival next to it.
    let place = (seat + 1) % MAX_SEATS;
    let side = if place.is_multiple_of(2) { -1.0 } else { 1.0 };
    Vehicle {
        x: -70.0,
        y: side * (2.0 + 4.0 * (place / 2) as f64),
        life,
        ..Vehicle::default()
    }
}

fn sail_angle(boat: &Vehicle) -> f64 {
    SAIL_MIDDLE + SAIL_TRAVEL * share(boat.power)
}

/// The wind as felt on board: its speed from ahead, and from the left.
fn apparent_wind(boat: &Vehicle, weather: Weather) -> (f64, f64) {
    let [wind, current] = weather.velocities();
    let (x, y) = (wind[0] - current[0], wind[1] - current[1]);
    let (sin, cos) = sin_cos(boat.heading);
    (boat.speed - x * cos - y * sin, x * sin - y * cos)
}

pub(crate) fn step(mut boat: Vehicle, input: Input, weather: Weather, seconds: f64) -> Vehicle {
    (boat.steering, boat.power) = (input.x.max(-127), input.y.max(-127));
    let (head, left) = apparent_wind(&boat, weather);
    let (sin, cos) = sin_cos(sail_angle(&boat));
    // V·sin α. A sail that is let out past the wind only flaps.
    let across = (left.abs() * cos - head * sin).max(0.0);
    let force = SAIL_COEFFICIENT * 0.5 * AIR_DENSITY * SAIL_AREA * across * length(head, left);
    let acceleration = (force * sin - 0.5 * boat.speed * boat.speed) / MASS;
    let rudder = sin_cos(FULL_RUDDER * share(boat.steering)).0;
    let turn = TURN_COEFFICIENT * boat.speed.max(STEERAGE) * rudder;
    boat.advance(acceleration, turn, weather.velocities()[1], seconds);

    for island in ISLANDS {
        let (distance, shore) = (boat.distance(*island), island.radius + RADIUS);
        if distance >= shore {
            continue;
        }
        let (east, north) = if distance > 0.0 {
            (
                (boat.x - island.x) / distance,
                (boat.y - island.y) / distance,
            )
        } else {
            (0.0, 1.0)
        };
        (boat.x, boat.y) = (island.x + east * shore, island.y + north * shore);
        let crashed = boat.speed > CRASH_SPEED;
        boat.collisions = boat.collisions.wrapping_add(crashed.into());
        (boat.speed, boat.velocity) = (boat.speed.min(STEERAGE), [0.0; 2]);
    }
    for (axis, position) in [&mut boat.x, &mut boat.y].into_iter().enumerate() {
        if position.abs() > HALF_SIZE[axis] {
            (*position, boat.velocity[axis]) = (HALF_SIZE[axis].copysign(*position), 0.0);
        }
    }
    if boat.distance(buoy(&boat)) <= buoy(&boat).radius {
        boat.score = boat.score.wrapping_add(1);
    }
    boat
}

/// The controls that take a boat to its buoy, with `error` radians added to its course.
pub(crate) fn helm(boat: &Vehicle, weather: Weather, error: f64) -> Input {
    let bearing = |to: Circle| (to.y - boat.y).atan2(to.x - boat.x);
    let goal = buoy(boat);
    let mut course = bearing(goal) + error;
    let in_the_way = ISLANDS.iter().filter_map(|&island| {
        let distance = boat.distance(island);
        let width = ((island.radius + BERTH) / distance).min(1.0).asin();
        let off = wrapped(course - bearing(island));
        (off.abs() < width && distance < boat.distance(goal))
            .then(|| (distance, bearing(island) + width.copysign(off)))
    });
    if let Some((_, past)) = in_the_way.min_by(|a, b| a.0.total_cmp(&b.0)) {
        course = past;
    }
    let [wind, _] = weather.velocities();
    let upwind = (-wind[1]).atan2(-wind[0]);
    if wrapped(course - upwind).abs() < CLOSE_HAULED {
        // It stays on its tack until the other one leads to the buoy.
        course = upwind + CLOSE_HAULED.copysign(wrapped(boat.heading - upwind));
    }
    // sin(β − θ)·sin θ is greatest with the sail at half the apparent wind's angle β.
    let (head, left) = apparent_wind(boat, weather);
    let sail = left.abs().atan2(head) / 2.0;
    Input::moving(
        control(1.5 * wrapped(course - boat.heading)),
        control((sail - SAIL_MIDDLE) / SAIL_TRAVEL),
    )
}
