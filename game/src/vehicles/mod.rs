//! The boat and the jet car. Lengths here are metres, times seconds and angles radians.
//!
//! A vehicle is kept and sent as a [`Body`], and rounded to one after every command. What a client
//! predicts uses only the operations that IEEE 754 defines exactly, so it agrees with the server on
//! every platform.

pub mod jet_car;
pub mod sailing;
mod weather;

use std::f64::consts::{PI, TAU};

pub use self::weather::Weather;
use crate::arena::Body;

/// An island, a buoy or an obstacle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Circle {
    /// East of the centre.
    pub x: f64,
    /// North of the centre.
    pub y: f64,
    /// Its radius.
    pub radius: f64,
}

const fn circle(x: f64, y: f64, radius: f64) -> Circle {
    Circle { x, y, radius }
}

/// What a [`Body`] means in sailing and in the jet car.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Vehicle {
    /// East of the centre.
    pub x: f64,
    /// North of the centre.
    pub y: f64,
    /// Anticlockwise from east, from −π to π.
    pub heading: f64,
    /// Along the heading; a boat's is through the water.
    pub speed: f64,
    /// The rudder or the wheel, from −127 to 127, which is hard to the left.
    pub steering: i8,
    /// The sail or the throttle, from −127 to 127.
    pub power: i8,
    /// Islands or obstacles hit, wrapping.
    pub collisions: u8,
    /// Buoys reached or runs finished, wrapping.
    pub score: u16,
    /// What stands in this car's way. Each car has its own.
    pub obstacle: Option<Circle>,
    /// Whether contingency control is steering.
    pub assisted: bool,
    /// Over the ground, east and north.
    velocity: [f64; 2],
    life: u8,
}

/// Far above any top speed, and within a body's range.
const MAX_SPEED: f64 = 100.0;
const ANGLE_UNIT: f64 = TAU / 65_536.0;
/// The jet car's strip and obstacles. A body holds an obstacle's position from the strip's corner.
const STRIP_HALF_SIZE: [f64; 2] = [900.0, 12.0];
const OBSTACLE_RADIUS: f64 = 1.5;

impl From<Body> for Vehicle {
    fn from(body: Body) -> Self {
        let metres = |millimetres| f64::from(millimetres) / 1e3;
        let [east, north] = STRIP_HALF_SIZE;
        Self {
            x: metres(body.x),
            y: metres(body.y),
            heading: f64::from(body.yaw as i16) * ANGLE_UNIT,
            speed: f64::from(body.height) / 1e4,
            steering: (body.health ^ 0x80) as i8,
            power: body.pitch.clamp(-127, 127) as i8,
            collisions: body.hits,
            score: body.score,
            obstacle: (body.dash_wait > 0).then(|| {
                circle(
                    f64::from(body.dash_wait) / 10.0 - east,
                    f64::from(body.fire_wait / 2) / 100.0 - north,
                    OBSTACLE_RADIUS,
                )
            }),
            assisted: body.fire_wait % 2 == 1,
            velocity: [metres(body.vx), metres(body.vy)],
            life: body.life,
        }
    }
}

impl Vehicle {
    pub(crate) fn body(&self) -> Body {
        let millimetres = |metres: f64| (metres * 1e3).round() as i32;
        let [east, north] = STRIP_HALF_SIZE;
        let (along, across) = self.obstacle.map_or((0, 0), |obstacle| {
            (
                ((obstacle.x + east) * 10.0).round() as u16,
                ((obstacle.y + north) * 100.0).round() as u16,
            )
        });
        Body {
            x: millimetres(self.x),
            y: millimetres(self.y),
            vx: millimetres(self.velocity[0]),
            vy: millimetres(self.velocity[1]),
            yaw: (self.heading / ANGLE_UNIT).round() as i64 as u16,
            pitch: self.power.into(),
            height: (self.speed * 1e4).round() as i32,
            health: self.steering as u8 ^ 0x80,
            dash_wait: along,
            fire_wait: across << 1 | u16::from(self.assisted),
            life: self.life,
            hits: self.collisions,
            score: self.score,
        }
    }

    /// Integrates one step by the midpoint method. `drift` is the water's velocity.
    fn advance(&mut self, acceleration: f64, turn: f64, drift: [f64; 2], seconds: f64) {
        let speed = (self.speed + acceleration * seconds).clamp(0.0, MAX_SPEED);
        let mean = (self.speed + speed) / 2.0;
        let (north, east) = sin_cos(self.heading + turn * seconds / 2.0);
        self.velocity = [mean * east + drift[0], mean * north + drift[1]];
        self.x += self.velocity[0] * seconds;
        self.y += self.velocity[1] * seconds;
        self.heading += turn * seconds;
        self.speed = speed;
    }

    fn distance(&self, circle: Circle) -> f64 {
        length(self.x - circle.x, self.y - circle.y)
    }
}

/// A control, from −1 to 1.
fn share(control: i8) -> f64 {
    f64::from(control.max(-127)) / 127.0
}

/// The control nearest to a share.
fn control(share: f64) -> i8 {
    (share.clamp(-1.0, 1.0) * 127.0).round() as i8
}

fn length(x: f64, y: f64) -> f64 {
    (x * x + y * y).sqrt()
}

/// The same direction, from −π to π.
fn wrapped(angle: f64) -> f64 {
    angle - TAU * (angle / TAU).round()
}

/// By Taylor's series, since the last bit of the system's sine differs between platforms.
fn sin_cos(angle: f64) -> (f64, f64) {
    let sin = |angle| {
        let x = wrapped(angle);
        let nested = |inner, n: u8| 1.0 - x * x / f64::from(2 * n) / f64::from(2 * n + 1) * inner;
        x * (1..=12).rev().fold(1.0, nested)
    };
    (sin(angle), sin(angle + PI / 2.0))
}

#[cfg(test)]
mod tests;
