//! Short stories for two players: where they stand, what they do, and what to watch for.

use slackline_throttle::{ClientTime, Micros};

use super::scenario::{Position, Scenario, reacting};
use super::view::{PLAYERS, PlayerView, VehicleView};
use crate::arena::can_see;
use crate::{ClientId, Input, Mode, Pilot, Stance};

/// When the action begins.
const START: Micros = Micros::millis(400);
/// From seeing an opponent to firing.
const REACTION: Micros = Micros::millis(200);
const SHOOTER: ClientId = PLAYERS[0];
const VICTIM: ClientId = PLAYERS[1];

/// Something to watch for, and whether it has happened, given the players at first and now.
type Trigger = (&'static str, fn([&PlayerView; 2], [&PlayerView; 2]) -> bool);

pub struct Scene {
    pub name: &'static str,
    pub story: &'static str,
    pub roles: [&'static str; 2],
    pub length: Micros,
    pub mode: Mode,
    pub positions: Option<[Position; 2]>,
    /// Gives both players their controllers.
    pub script: fn(&mut Scenario),
    pub triggers: &'static [Trigger],
}

const FIRES: Trigger = ("The shooter fires", |_, now| now[0].shot.is_some());
const IS_HIT: Trigger = ("The victim is hit", |_, now| now[1].health < 100);
const DIES: Trigger = ("The victim dies", |_, now| now[1].health == 0);
const MOVES: Trigger = ("The victim starts to run", |first, now| {
    first[1].at != now[1].at
});

pub const SCENES: &[Scene] = &[
    Scene {
        name: "behind-wall",
        story: "The victim runs for cover, and is shot where the shooter still sees them",
        roles: ["shooter", "victim"],
        length: Micros::millis(2400),
        mode: Mode::Arena,
        positions: Some([(1000, -4000), (8000, 1500)]),
        script: behind_wall,
        triggers: &[
            MOVES,
            FIRES,
            IS_HIT,
            ("The victim is behind the wall", |_, now| !in_sight(now)),
            DIES,
        ],
    },
    Scene {
        name: "drop-shot",
        story: "The victim drops, and the shooter fires at the head for as long as it is up",
        roles: ["shooter", "victim"],
        length: Micros::millis(1800),
        mode: Mode::Arena,
        positions: Some([(-4000, -3000), (4000, -3000)]),
        script: drop_shot,
        triggers: &[
            ("The victim starts to drop", |first, now| {
                now[1].height < first[1].height
            }),
            FIRES,
            ("The victim is prone", |_, now| {
                now[1].height == Stance::Prone.height()
            }),
            IS_HIT,
            DIES,
        ],
    },
    Scene {
        name: "peek",
        story: "The shooter steps round a corner; each fires 200 ms after seeing the other",
        roles: ["shooter", "victim"],
        length: Micros::millis(2400),
        mode: Mode::Arena,
        positions: Some([(1000, -2500), (2500, 2500)]),
        script: peek,
        triggers: &[
            ("They can see each other", |_, now| in_sight(now)),
            FIRES,
            ("The victim fires", |_, now| now[1].shot.is_some()),
            IS_HIT,
            ("The shooter is hit", |_, now| now[0].health < 100),
            DIES,
        ],
    },
    Scene {
        name: "strafe",
        story: "The victim runs to and fro; on a rough link, watch for stalls and jumps",
        roles: ["shooter", "victim"],
        length: Micros::millis(6000),
        mode: Mode::Arena,
        positions: Some([(0, -7000), (-4000, -2500)]),
        script: strafe,
        triggers: &[
            MOVES,
            ("The victim passes the middle", |_, now| now[1].at[0] > 0),
        ],
    },
    Scene {
        name: "sailing",
        story: "The skipper puts the rudder hard over, then races on",
        roles: ["skipper", "rival"],
        length: Micros::millis(8000),
        mode: Mode::Sailing,
        positions: None,
        script: sailing,
        triggers: &[
            ("The rudder goes over", |_, now| {
                first_vehicle(now, |boat| boat.steering > 0)
            }),
            ("The boat has turned by 20°", |first, now| {
                (20.0..180.0).contains(&(now[0].heading - first[0].heading).rem_euclid(360.0))
            }),
        ],
    },
    Scene {
        name: "jet-car",
        story: "An obstacle appears in the driver's way, who swerves 250 ms after seeing it",
        roles: ["driver", "rival"],
        length: Micros::millis(8000),
        mode: Mode::JetCar,
        positions: None,
        script: jet_car,
        triggers: &[
            ("The car starts", |_, now| {
                first_vehicle(now, |car| car.speed > 0.0)
            }),
            ("An obstacle appears", |_, now| {
                first_vehicle(now, |car| car.ahead.is_some())
            }),
            ("The server steers", |_, now| {
                first_vehicle(now, |car| car.assisted)
            }),
            ("The car hits an obstacle", |_, now| {
                first_vehicle(now, |car| car.collisions > 0)
            }),
        ],
    },
];

fn first_vehicle([first, _]: [&PlayerView; 2], test: fn(&VehicleView) -> bool) -> bool {
    first.vehicle.as_ref().is_some_and(test)
}

pub fn in_sight([a, b]: [&PlayerView; 2]) -> bool {
    can_see(a.at.into(), b.at.into())
}

fn behind_wall(scenario: &mut Scenario) {
    // Three shots fit between here and the wall's shadow.
    scenario.aim(SHOOTER, |_, duel, input| {
        input.fire = duel.has_target() && duel.other.x < 5700;
    });
    scenario.aim(VICTIM, |now, duel, input| {
        if now >= START && duel.own.x > 0 {
            input.x = -127;
        }
    });
}

fn drop_shot(scenario: &mut Scenario) {
    scenario.aim(SHOOTER, |now, duel, input| {
        let standing = duel.other.height == Stance::Stand.height();
        input.fire = now >= START && standing && duel.has_target();
    });
    scenario.aim(VICTIM, |now, _, input| {
        if now >= START {
            input.stance = Stance::Prone;
        }
    });
}

fn peek(scenario: &mut Scenario) {
    for id in PLAYERS {
        let mut has_reacted = reacting(REACTION);
        scenario.aim(id, move |now, duel, input| {
            input.fire = has_reacted(now, duel);
            if id == SHOOTER && now >= START && duel.own.x < 5500 {
                input.x = 127;
            }
        });
    }
}

fn strafe(scenario: &mut Scenario) {
    scenario.aim(SHOOTER, |_, _, _| {});
    scenario.aim(VICTIM, |now, _, input| {
        if now >= START {
            let turns = (now - START).get() / 1_400_000;
            input.x = if turns % 2 == 0 { 127 } else { -127 };
        }
    });
}

fn sailing(scenario: &mut Scenario) {
    let mut pilot = Pilot::new(1);
    scenario.control(PLAYERS[0], move |now, view| match (now - START).get() {
        ..0 => Input::default(),
        0..1_500_000 => Input::moving(127, 0),
        _ => pilot.drive(ClientTime::ZERO + now, view),
    });
    scenario.autopilot(PLAYERS[1], 2);
}

fn jet_car(scenario: &mut Scenario) {
    scenario.autopilot(PLAYERS[0], 1);
    scenario.autopilot(PLAYERS[1], 2);
}
