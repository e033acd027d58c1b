//! What there is to draw. Lengths are millimetres east and north of the centre.

use std::f64::consts::TAU;

use serde::Serialize;
use slackline_game::arena::{WALLS, can_see};
use slackline_game::{Body, Server, View};
use slackline_throttle::Micros;

use super::stage::PLAYERS;

/// A shot shows while the weapon has longer than this to wait.
const FLASH_MS: u16 = 48;
/// The farthest that a shot is drawn, and the steps in which it looks for a wall.
const SHOT_REACH: i32 = 30_000;
const SHOT_STEP: usize = 100;

/// A thing on the ground.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Prop {
    /// What it is.
    pub kind: &'static str,
    /// Its centre.
    pub at: [i32; 2],
    /// Half its size, from west to east and from south to north.
    pub reach: [i32; 2],
}

impl Prop {
    pub(crate) fn walls() -> Vec<Self> {
        let prop = |wall: &slackline_game::arena::Wall| Self {
            kind: "wall",
            at: [(wall.west + wall.east) / 2, (wall.south + wall.north) / 2],
            reach: [(wall.east - wall.west) / 2, (wall.north - wall.south) / 2],
        };
        WALLS.iter().map(prop).collect()
    }
}

/// A player as one view has it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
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
    /// Its kills, wrapping.
    pub score: u16,
    /// How far the shot that it has just fired can go before a wall.
    pub shot: Option<i32>,
}

impl Figure {
    fn of(body: Body) -> Self {
        let turns = f64::from(body.yaw) / 65_536.0;
        let (north, east) = (turns * TAU).sin_cos();
        let clear = |&reach: &i32| {
            let along = |part: f64| (part * f64::from(reach)) as i32;
            can_see((body.x, body.y), (body.x + along(east), body.y + along(north)))
        };
        let firing = body.health > 0 && body.fire_wait > FLASH_MS;
        let reaches = (0..=SHOT_REACH).step_by(SHOT_STEP);
        Self {
            at: [body.x, body.y],
            heading: (turns * 360.0) as f32,
            pitch: f32::from(body.pitch) / 65_536.0 * 360.0,
            height: body.height,
            health: body.health,
            hits: body.hits,
            score: body.score,
            shot: firing.then(|| reaches.take_while(clear).last().unwrap_or(0)),
        }
    }
}

/// One frame of a client, or one tick of the server.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Picture {
    /// When it was drawn, from the start.
    pub ms: f64,
    /// The two players.
    pub figures: [Option<Figure>; 2],
    /// How far the server's word moved this screen's own player since the frame before.
    pub correction: f64,
}

impl Picture {
    pub(super) fn on_screen(at: Micros, view: &View) -> Self {
        let body = |seat| match seat == view.seat {
            true => view.own,
            false => view.others[seat],
        };
        Self {
            ms: at.ms(),
            figures: [0, 1].map(|seat| body(seat).map(Figure::of)),
            correction: view.correction,
        }
    }

    pub(super) fn on_server(at: Micros, server: &Server) -> Self {
        Self {
            ms: at.ms(),
            figures: PLAYERS.map(|id| server.body(id).map(Figure::of)),
            correction: 0.0,
        }
    }
}
