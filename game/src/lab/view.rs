//! What a page draws. Lengths are millimetres east and north of the centre.

use std::f64::consts::TAU;

use serde::Serialize;
use slackline_throttle::Micros;

use crate::arena::{self, Wall, can_see};
use crate::harness::{Event, Harness};
use crate::vehicles::{Circle, Vehicle, Weather, jet_car, sailing};
use crate::{Body, ClientId, Mode};

/// The two players that a view shows.
pub(super) const PLAYERS: [ClientId; 2] = [ClientId(0), ClientId(1)];
/// A shot is drawn while the weapon's cooldown has more than this left.
const FLASH_MS: u16 = 48;
/// The farthest that a shot is drawn, and the steps in which it looks for a wall.
const SHOT_REACH: i32 = 30_000;
const SHOT_STEP: usize = 100;

/// A thing on the ground.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Prop {
    /// `floor` and `wall` are rectangles; `island`, `buoy` and `obstacle` are round.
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
            Mode::Arena => {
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
pub struct VehicleView {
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

impl VehicleView {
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
pub struct PlayerView {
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
    pub vehicle: Option<VehicleView>,
}

impl PlayerView {
    fn of(body: Body, mode: Mode, weather: Weather) -> Self {
        let turns = f64::from(body.yaw) / 65_536.0;
        let placed = Self {
            at: [body.x, body.y],
            heading: (turns * 360.0) as f32,
            score: body.score,
            vehicle: (mode != Mode::Arena).then(|| VehicleView::of(&body.into(), mode, weather)),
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
pub struct WorldView {
    /// When it was drawn, from the start.
    pub ms: f64,
    /// The two players.
    pub figures: [Option<PlayerView>; 2],
    /// The server's own boat.
    pub rival: Option<PlayerView>,
    /// Millimetres a second, toward the east and the north.
    pub wind: [i32; 2],
    /// How far the server corrected this screen's own player since the frame before.
    pub correction: f64,
}

impl WorldView {
    /// What the first player (`viewpoint` 0), the server (1) or the second player (2) has now.
    pub(super) fn capture(game: &Harness, mode: Mode, viewpoint: usize, at: Micros) -> Self {
        let (bodies, weather, correction) = if viewpoint == 1 {
            let all = game.server().match_state(PLAYERS[0]);
            let all = all.expect("a scenario's players never leave");
            (all.bodies, all.weather, 0.0)
        } else {
            let view = game.client(PLAYERS[viewpoint / 2]).view();
            let mut bodies = view.others;
            bodies[view.seat] = view.own;
            (bodies, view.weather, view.correction)
        };
        let player = |seat: usize| bodies[seat].map(|body| PlayerView::of(body, mode, weather));
        Self {
            ms: at.ms(),
            figures: [0, 1].map(player),
            rival: player(sailing::RIVAL_SEAT),
            wind: weather.wind,
            correction,
        }
    }

    /// Both players, if both are there.
    pub(super) fn players(&self) -> Option<[&PlayerView; 2]> {
        Some([self.figures[0].as_ref()?, self.figures[1].as_ref()?])
    }
}

/// The viewpoint whose view an event changes.
pub(super) fn redrawn_by(event: Event) -> Option<usize> {
    match event {
        Event::Frame(ClientId(player @ 0..2)) => Some(2 * player as usize),
        Event::Tick => Some(1),
        _ => None,
    }
}
