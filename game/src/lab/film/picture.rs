//! What there is to draw. Lengths are millimetres east and north of the centre.

use std::f64::consts::TAU;

use crate::arena::{self, Wall, can_see};
use crate::vehicles::{Circle, Vehicle, Weather, jet_car, sailing};
use crate::{Body, MAX_SEATS, Mode, Server, View};
use serde::Serialize;
use slackline_throttle::Micros;

use super::stage::PLAYERS;

/// A shot shows while the weapon has longer than this to wait.
const FLASH_MS: u16 = 48;
/// The farthest that a shot is drawn, and the steps in which it looks for a wall.
const SHOT_REACH: i32 = 30_000;
const SHOT_STEP: usize = 100;

/// A thing on the ground.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Prop {
    /// `floor` and `wall` are oblongs; `island`, `buoy` and `obstacle` are round.
    pub kind: &'static str,
    /// Its centre.
    pub at: [i32; 2],
    /// Half its size, from west to east and from south to north.
    pub reach: [i32; 2],
}

fn millimetres(metres: f64) -> i32 {
    (metres * 1e3).round() as i32
}

impl Prop {
    fn wall(wall: &Wall) -> Self {
        Self {
            kind: "wall",
            at: [(wall.west + wall.east) / 2, (wall.south + wall.north) / 2],
            reach: [(wall.east - wall.west) / 2, (wall.north - wall.south) / 2],
        }
    }

    fn round(kind: &'static str, circle: Circle) -> Self {
        Self {
            kind,
            at: [circle.x, circle.y].map(millimetres),
            reach: [millimetres(circle.radius); 2],
        }
    }
}

/// What never moves in a mode.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Course {
    /// The mode's name.
    pub mode: &'static str,
    /// A player's radius.
    pub radius: i32,
    /// The floor, then what stands on it.
    pub ground: Vec<Prop>,
}

impl Course {
    /// The course of `mode`.
    pub fn of(mode: Mode) -> Self {
        let mut ground = vec![Prop {
            kind: "floor",
            at: [0, 0],
            reach: mode.half_size().map(millimetres),
        }];
        let radius = match mode {
            Mode::Sailing => {
                ground.extend(sailing::ISLANDS.iter().map(|&at| Prop::round("island", at)));
                millimetres(sailing::RADIUS)
            }
            Mode::JetCar => millimetres(jet_car::RADIUS),
            _ => {
                ground.extend(arena::WALLS.iter().map(Prop::wall));
                arena::RADIUS
            }
        };
        Self {
            mode: mode.name(),
            radius,
            ground,
        }
    }
}

/// What only a boat or a car has.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Craft {
    /// Metres a second.
    pub speed: f32,
    /// From −127 to 127, which is hard to the left.
    pub steering: i8,
    /// Where a boat's sail points, as a heading.
    pub boom: Option<f32>,
    /// Islands or obstacles hit, wrapping.
    pub collisions: u8,
    /// Whether the server is steering.
    pub assisted: bool,
    /// The boat's next buoy, or the obstacle in the car's way.
    pub ahead: Option<Prop>,
}

impl Craft {
    fn of(vehicle: &Vehicle, mode: Mode, weather: Weather) -> Self {
        let sails = mode == Mode::Sailing;
        let buoy = sails.then(|| Prop::round("buoy", sailing::buoy(vehicle)));
        Self {
            speed: vehicle.speed as f32,
            steering: vehicle.steering,
            boom: sails.then(|| sailing::boom(vehicle, weather).to_degrees() as f32),
            collisions: vehicle.collisions,
            assisted: vehicle.assisted,
            ahead: buoy.or(vehicle.obstacle.map(|at| Prop::round("obstacle", at))),
        }
    }
}

/// A player as one view has it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Figure {
    /// Where it is.
    pub at: [i32; 2],
    /// Where it points, in degrees anticlockwise from east.
    pub heading: f32,
    /// Its aim above the horizon, in degrees.
    pub pitch: f32,
    /// From the ground to the top of its head.
    pub height: i32,
    /// From 100 down to 0, which is dead.
    pub health: u8,
    /// Its shots that hit, wrapping.
    pub hits: u8,
    /// Its kills, buoys or runs, wrapping.
    pub score: u16,
    /// How far the shot that it has just fired can go before a wall.
    pub shot: Option<i32>,
    /// In a vehicle; pitch, height, health and hits are then 0.
    pub vehicle: Option<Craft>,
}

impl Figure {
    fn of(body: Body, mode: Mode, weather: Weather) -> Self {
        let turns = f64::from(body.yaw) / 65_536.0;
        let placed = Self {
            at: [body.x, body.y],
            heading: (turns * 360.0) as f32,
            score: body.score,
            vehicle: (mode != Mode::Arena).then(|| Craft::of(&body.into(), mode, weather)),
            ..Self::default()
        };
        if placed.vehicle.is_some() {
            return placed;
        }
        let (north, east) = (turns * TAU).sin_cos();
        let clear = |&reach: &i32| {
            let along = |part: f64| (part * f64::from(reach)) as i32;
            can_see(
                (body.x, body.y),
                (body.x + along(east), body.y + along(north)),
            )
        };
        let firing = body.health > 0 && body.fire_wait > FLASH_MS;
        let reaches = (0..=SHOT_REACH).step_by(SHOT_STEP);
        Self {
            pitch: f32::from(body.pitch) / 65_536.0 * 360.0,
            height: body.height,
            health: body.health,
            hits: body.hits,
            shot: firing.then(|| reaches.take_while(clear).last().unwrap_or(0)),
            ..placed
        }
    }
}

/// One frame of a client, or one tick of the server.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Picture {
    /// When it was drawn, from the start.
    pub ms: f64,
    /// The two players.
    pub figures: [Option<Figure>; 2],
    /// The server's own boat.
    pub rival: Option<Figure>,
    /// Millimetres a second, toward the east and the north.
    pub wind: [i32; 2],
    /// How far the server's word moved this screen's own player since the frame before.
    pub correction: f64,
}

impl Picture {
    fn new(at: Micros, bodies: &[Option<Body>; MAX_SEATS], mode: Mode, weather: Weather) -> Self {
        let figure = |seat: usize| bodies[seat].map(|body| Figure::of(body, mode, weather));
        Self {
            ms: at.ms(),
            figures: [0, 1].map(figure),
            rival: figure(sailing::RIVAL_SEAT),
            wind: weather.wind,
            correction: 0.0,
        }
    }

    pub(super) fn on_screen(at: Micros, view: &View) -> Self {
        let mut bodies = view.others;
        bodies[view.seat] = view.own;
        Self {
            correction: view.correction,
            ..Self::new(at, &bodies, view.mode, view.weather)
        }
    }

    pub(super) fn on_server(at: Micros, server: &Server, mode: Mode) -> Self {
        let all = server
            .picture(PLAYERS[0])
            .expect("a stage's players never leave");
        Self::new(at, &all.bodies, mode, all.weather)
    }
}
