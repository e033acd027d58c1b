//! The stories that can be filmed: where the players stand, what they do, and what to watch for.

use crate::arena::{aim, can_see};
use crate::harness::Hands;
use crate::{Body, Input, Mode, Stance, View};
use slackline_throttle::{Micros, ServerTime};

use super::picture::{Craft, Figure};
use super::stage::driving;

/// When the action begins, in microseconds.
const CUE: i64 = 400_000;
/// From seeing an opponent to firing.
const REACTION: Micros = Micros::millis(200);

/// Something to watch for, and whether it has happened, given the players at first and now.
pub(super) type Sign = (&'static str, fn([&Figure; 2], [&Figure; 2]) -> bool);

/// A short story for two players.
#[derive(Debug)]
pub struct Scene {
    /// One word, or several with hyphens.
    pub name: &'static str,
    pub(super) story: &'static str,
    pub(super) roles: [&'static str; 2],
    pub(super) length: Micros,
    pub(super) mode: Mode,
    pub(super) places: Option<[(i32, i32); 2]>,
    pub(super) hands: fn() -> [Hands; 2],
    pub(super) signs: &'static [Sign],
}

const FIRES: Sign = ("The shooter fires", |_, now| now[0].shot.is_some());
const IS_HIT: Sign = ("The victim is hit", |_, now| now[1].health < 100);
const DIES: Sign = ("The victim dies", |_, now| now[1].health == 0);
const MOVES: Sign = ("The victim starts to run", |first, now| {
    first[1].at != now[1].at
});

/// Every scene.
pub const SCENES: &[Scene] = &[
    Scene {
        name: "behind-wall",
        story: "The victim runs for cover, and is shot where the shooter still sees them",
        roles: ["shooter", "victim"],
        length: Micros::millis(2400),
        mode: Mode::Arena,
        places: Some([(1000, -4000), (8000, 1500)]),
        hands: behind_wall,
        signs: &[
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
        places: Some([(-4000, -3000), (4000, -3000)]),
        hands: drop_shot,
        signs: &[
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
        places: Some([(1000, -2500), (2500, 2500)]),
        hands: peek,
        signs: &[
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
        places: Some([(0, -7000), (-4000, -2500)]),
        hands: strafe,
        signs: &[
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
        places: None,
        hands: sailing,
        signs: &[
            ("The rudder goes over", |_, now| {
                first_craft(now, |boat| boat.steering > 0)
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
        places: None,
        hands: || [1, 2].map(driving),
        signs: &[
            ("The car starts", |_, now| {
                first_craft(now, |car| car.speed > 0.0)
            }),
            ("An obstacle appears", |_, now| {
                first_craft(now, |car| car.ahead.is_some())
            }),
            ("The server steers", |_, now| {
                first_craft(now, |car| car.assisted)
            }),
            ("The car hits an obstacle", |_, now| {
                first_craft(now, |car| car.collisions > 0)
            }),
        ],
    },
];

fn first_craft([first, _]: [&Figure; 2], test: fn(&Craft) -> bool) -> bool {
    first.vehicle.as_ref().is_some_and(test)
}

pub(super) fn in_sight([a, b]: [&Figure; 2]) -> bool {
    can_see(a.at.into(), b.at.into())
}

/// A player and its opponent, as drawn.
pub(crate) struct Duel {
    pub own: Body,
    pub other: Body,
}

impl Duel {
    /// Whether the opponent is there to be shot.
    pub fn is_open(&self) -> bool {
        self.other.health > 0 && can_see((self.own.x, self.own.y), (self.other.x, self.other.y))
    }
}

/// Hands that keep their aim on the opponent, and leave the rest to `act`.
pub(crate) fn aiming(mut act: impl FnMut(ServerTime, &Duel, &mut Input) + Send + 'static) -> Hands {
    Box::new(move |now, view: &View| {
        let mut input = Input::default();
        if let (Some(own), Some(&other)) = (view.own, view.others.iter().flatten().next()) {
            (input.yaw, input.pitch) = aim(&own, &other);
            act(now, &Duel { own, other }, &mut input);
        }
        input
    })
}

/// Says whether the opponent has been open for `reaction`.
pub(crate) fn reacting(reaction: Micros) -> impl FnMut(ServerTime, &Duel) -> bool {
    let mut since = None;
    move |now, duel| {
        since = duel.is_open().then(|| since.unwrap_or(now));
        since.is_some_and(|since| now - since >= reaction)
    }
}

fn behind_wall() -> [Hands; 2] {
    [
        // Three shots fit between here and the wall's shadow.
        aiming(|_, duel, input| input.fire = duel.is_open() && duel.other.x < 5700),
        aiming(|now, duel, input| {
            if now.get() >= CUE && duel.own.x > 0 {
                input.x = -127;
            }
        }),
    ]
}

fn drop_shot() -> [Hands; 2] {
    [
        aiming(|now, duel, input| {
            let standing = duel.other.height == Stance::Stand.height();
            input.fire = now.get() >= CUE && standing && duel.is_open();
        }),
        aiming(|now, _, input| {
            if now.get() >= CUE {
                input.stance = Stance::Prone;
            }
        }),
    ]
}

fn peek() -> [Hands; 2] {
    [true, false].map(|peeks| {
        let mut ready = reacting(REACTION);
        aiming(move |now, duel, input| {
            input.fire = ready(now, duel);
            if peeks && now.get() >= CUE && duel.own.x < 5500 {
                input.x = 127;
            }
        })
    })
}

fn strafe() -> [Hands; 2] {
    [
        aiming(|_, _, _| {}),
        aiming(|now, _, input| {
            if now.get() >= CUE {
                input.x = if (now.get() - CUE) / 1_400_000 % 2 == 0 {
                    127
                } else {
                    -127
                };
            }
        }),
    ]
}

fn sailing() -> [Hands; 2] {
    let mut helm = driving(1);
    let skipper: Hands = Box::new(move |now, view| match now.get() - CUE {
        ..0 => Input::default(),
        0..1_500_000 => Input::moving(127, 0),
        _ => helm(now, view),
    });
    [skipper, driving(2)]
}
