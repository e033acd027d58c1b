//! The input of a bot.

use std::f64::consts::TAU;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_throttle::{ClientTime, Micros};

use crate::client::View;
use crate::input::{Input, Stance};
use crate::mode::Mode;
use crate::vehicles::{Circle, Vehicle, jet_car, sailing};

/// Plays roughly as a person does: holds a direction for a while, sweeps its aim, and now and then
/// ducks, dashes or fires. How often it changes its mind does not depend on the frame rate.
#[derive(Clone, Debug)]
pub struct Pilot {
    rng: ChaCha8Rng,
    held: Input,
    /// When `held` was chosen, and for how long.
    chosen: Option<(ClientTime, Micros)>,
    /// How fast the aim turns, in 65,536ths of a turn a second.
    sweep: i64,
    yaw: u16,
    /// The obstacle on the screen, and when it came there.
    obstacle: Option<(Circle, ClientTime)>,
}

impl Pilot {
    /// The same seed and times give the same input.
    pub fn new(seed: u64) -> Self {
        let rng = ChaCha8Rng::seed_from_u64(seed);
        Self {
            rng,
            held: Input::default(),
            chosen: None,
            sweep: 0,
            yaw: 0,
            obstacle: None,
        }
    }

    /// The controls at `now` in any mode, from what the last frame drew. It races a boat to its
    /// buoy, and takes 250 ms to swerve a car from an obstacle; in both it wanders a little.
    pub fn drive(&mut self, now: ClientTime, view: &View) -> Input {
        let input = self.input(now);
        let wander = f64::from(input.x) / 127.0;
        match (view.mode, view.own.map(Vehicle::from)) {
            (Mode::Arena, _) => input,
            (_, None) => Input::default(),
            (Mode::Sailing, Some(boat)) => sailing::helm(&boat, view.weather, 0.05 * wander),
            (Mode::JetCar, Some(car)) => {
                let known = self
                    .obstacle
                    .filter(|&(known, _)| Some(known) == car.obstacle);
                self.obstacle = known.or(car.obstacle.map(|new| (new, now)));
                let noticed = known.is_some_and(|(_, since)| now - since >= jet_car::REACTION);
                jet_car::drive(&car, 4.0 * wander, noticed)
            }
        }
    }

    /// The controls at `now` in the arena.
    pub fn input(&mut self, now: ClientTime) -> Input {
        if let Some((since, _)) = self.chosen.filter(|&(since, span)| now - since < span) {
            let turned = ((now - since) * self.sweep).get() / 1_000_000;
            self.yaw = self.held.yaw.wrapping_add(turned as u16);
            return Input {
                yaw: self.yaw,
                ..self.held
            };
        }
        let rng = &mut self.rng;
        self.chosen = Some((now, Micros::millis(rng.random_range(200..1200))));
        self.sweep = rng.random_range(-20_000..=20_000);
        let (north, east) = (f64::from(rng.random_range(0..8)) * TAU / 8.0).sin_cos();
        let push = if rng.random_bool(0.85) { 127.0 } else { 0.0 };
        let stance = match rng.random_range(0..10) {
            0 => Stance::Prone,
            1 => Stance::Crouch,
            _ => Stance::Stand,
        };
        let moving = Input::moving((east * push) as i8, (north * push) as i8);
        self.held = Input {
            yaw: self.yaw,
            stance,
            ..moving
        };
        Input {
            dash: rng.random_bool(0.15),
            fire: rng.random_bool(0.3),
            ..self.held
        }
    }
}
