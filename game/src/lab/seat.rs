//! A game against a bot, in which a person's keys work the real client, a frame at a time.

use crate::harness::Hands;
use crate::{Input, Mode, Stance};
use serde::Serialize;
use slackline_throttle::Micros;

use crate::lab::LabError;
use crate::lab::film::scenes::{aiming, reacting};
use crate::lab::film::stage::{PLAYERS, Stage, driving};
use crate::lab::film::{Conditions, Picture};

/// On either side of the middle wall.
const PLACES: [(i32, i32); 2] = [(4500, -3500), (0, 3000)];
/// How far the bot runs to the east and to the west.
const BOT_BEAT: i32 = 6000;
/// Slower than a person, since the bot's aim is perfect.
const BOT_REACTION: Micros = Micros::millis(700);

/// What is held down. The aim follows the opponent by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Keys {
    /// To the west, or steer left.
    pub left: bool,
    /// To the east, or steer right.
    pub right: bool,
    /// To the north, or let the sail out, or thrust.
    pub up: bool,
    /// To the south, or haul in, or brake.
    pub down: bool,
    /// Fires whenever the weapon is ready.
    pub fire: bool,
    /// Dashes whenever it can.
    pub dash: bool,
    /// Crouches.
    pub crouch: bool,
    /// Lies down.
    pub prone: bool,
}

impl Keys {
    fn hands(self, mode: Mode) -> Hands {
        let axis = |less: bool, more: bool| 127 * (i8::from(more) - i8::from(less));
        if mode != Mode::Arena {
            let input = Input::moving(axis(self.right, self.left), axis(self.down, self.up));
            return Box::new(move |_, _| input);
        }
        aiming(move |_, _, input| {
            (input.x, input.y) = (axis(self.left, self.right), axis(self.down, self.up));
            (input.fire, input.dash) = (self.fire, self.dash);
            input.stance = match (self.prone, self.crouch) {
                (true, _) => Stance::Prone,
                (_, true) => Stance::Crouch,
                _ => Stance::Stand,
            };
        })
    }
}

/// How the person's commands have fared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Tally {
    /// Those that the server has accounted for.
    pub commands: u64,
    /// Those that came late or never.
    pub starved: u64,
    /// The sum of their waits on the server.
    pub buffering_us: u64,
    /// Frames on which the server moved the person's own player.
    pub corrections: u64,
}

/// One person's game. Its time moves only when it is played.
pub struct Seat {
    stage: Stage,
    mode: Mode,
    tally: Tally,
    dead: [bool; 2],
}

impl Seat {
    /// The client's frame rate.
    pub const FRAMES_A_SECOND: u32 = 60;

    /// A game whose clocks have settled.
    pub fn new(mode: Mode, conditions: &Conditions) -> Result<Self, LabError> {
        let on_foot = mode == Mode::Arena;
        let mut stage = Stage::new(mode, conditions, on_foot.then_some(PLACES))?;
        let (mut ready, mut way) = (reacting(BOT_REACTION), 127);
        let bot = aiming(move |now, duel, input| {
            if duel.own.x.abs() > BOT_BEAT {
                way = -127 * duel.own.x.signum() as i8;
            }
            input.x = way;
            input.fire = ready(now, duel) && now.get() % 600_000 < 50_000;
        });
        stage.direct(
            1,
            if on_foot {
                bot
            } else {
                driving(conditions.seed)
            },
        );
        Ok(Self {
            stage,
            mode,
            tally: Tally::default(),
            dead: [false; 2],
        })
    }

    /// Holds `keys` for so many frames. Gives the person's view, the server's and the bot's.
    pub fn play(&mut self, keys: Keys, frames: u32) -> [Picture; 3] {
        self.stage.direct(0, keys.hands(self.mode));
        let (mut left, mut correction) = (frames, 0.0);
        while left > 0
            && let Some((view, picture)) = self.stage.next(self.played() + Micros::millis(1000))
        {
            if view == 0 {
                left -= 1;
                correction += picture.correction;
                self.tally.corrections += u64::from(picture.correction > 0.0);
            } else if view == 1 && self.mode == Mode::Arena {
                self.bring_back(&picture);
            }
        }
        // Both logs are emptied, or they would grow with the game.
        let [own, _] = PLAYERS.map(|id| self.stage.game.take_log(id).total());
        self.tally.commands += u64::from(own.commands);
        self.tally.starved += u64::from(own.starved());
        self.tally.buffering_us += own.buffering_us;
        let mut pictures = [0, 1, 2].map(|view| self.stage.picture(view));
        pictures[0].correction = correction;
        pictures
    }

    /// How long it has been played.
    pub fn played(&self) -> Micros {
        self.stage.elapsed()
    }

    /// The totals so far.
    pub fn tally(&self) -> Tally {
        self.tally
    }

    /// The arena would start a new life at its far edge, out of the picture.
    fn bring_back(&mut self, server: &Picture) {
        for (player, figure) in server.figures.iter().enumerate() {
            let dead = figure.as_ref().is_some_and(|figure| figure.health == 0);
            if std::mem::replace(&mut self.dead[player], dead) && !dead {
                let (x, y) = PLACES[player];
                self.stage.game.place(PLAYERS[player], x, y);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lab::film::Noise;

    fn seat(delay: i64, noise: Noise, policy: &str) -> Seat {
        let delay = Micros::millis(delay);
        let mut conditions = Conditions::new(delay, delay, policy.parse().unwrap());
        conditions.noise = noise;
        Seat::new(Mode::Arena, &conditions).unwrap()
    }

    fn holding(press: impl FnOnce(&mut Keys)) -> Keys {
        let mut keys = Keys::default();
        press(&mut keys);
        keys
    }

    #[test]
    fn a_key_shows_at_once_then_on_the_server_then_to_the_bot() {
        let mut seat = seat(100, Noise::Steady, "fixed:margin=2");
        let moved = [3, 7, 10].map(|frames| {
            let pictures = seat.play(holding(|keys| keys.right = true), frames);
            pictures.map(|picture| picture.figures[0].as_ref().unwrap().at[0] > PLACES[0].0)
        });
        let expected = [[true, false, false], [true, true, false], [true; 3]];
        assert_eq!(moved, expected);
        assert!((seat.played().ms() - 20.0 * 1000.0 / 60.0).abs() < 1.0);
    }

    #[test]
    fn on_a_bursty_link_a_throttle_trades_starving_for_buffering() {
        let [none, fixed] = ["none", "fixed:window=1s,margin=4"].map(|policy| {
            let mut seat = seat(20, Noise::Bursts, policy);
            for turn in 0..12 {
                seat.play(holding(|keys| keys.left = turn % 2 == 0), 15);
            }
            seat.tally()
        });
        assert!(none.starved > none.commands / 2 && none.corrections > 0);
        assert_eq!((fixed.starved, fixed.corrections), (0, 0));
        // A command waits half a burst on average, and then the margin.
        let waited = fixed.buffering_us / fixed.commands / 1000;
        assert!((90..130).contains(&waited), "{waited}");
    }

    #[test]
    fn the_left_key_turns_a_vehicle_to_its_left() {
        let conditions = Conditions::new(Micros::ZERO, Micros::ZERO, "none".parse().unwrap());
        for mode in [Mode::Sailing, Mode::JetCar] {
            let mut seat = Seat::new(mode, &conditions).unwrap();
            let [before, after] = [false, true].map(|left| {
                let [own, ..] = seat.play(holding(|keys| (keys.up, keys.left) = (true, left)), 30);
                own.figures[0].as_ref().unwrap().heading
            });
            let turned = (after - before).rem_euclid(360.0);
            assert!((2.0..90.0).contains(&turned), "{mode}: {turned}");
        }
    }

    #[test]
    fn the_bot_can_be_killed_and_comes_back_near() {
        let mut seat = seat(20, Noise::Steady, "fixed:margin=2");
        let mut score = 0;
        for _ in 0..40 {
            let [_, server, _] = seat.play(holding(|keys| keys.fire = true), 10);
            let [own, bot] = server.figures.map(Option::unwrap);
            assert_eq!(bot.at[1], PLACES[1].1);
            score = own.score;
        }
        assert!(score >= 2, "{score}");
    }
}
