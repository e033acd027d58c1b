//! A game against a bot, in which a person's keys work the real client, a frame at a time.

use slackline_rows::Counters;
use slackline_throttle::Micros;

use super::scenario::{Position, Scenario, reacting};
use super::view::{PLAYERS, WorldView};
use super::{LabError, Setup};
use crate::harness::Event;
use crate::{ClientId, Input, Mode, Stance};

const PERSON: ClientId = PLAYERS[0];
const BOT: ClientId = PLAYERS[1];
/// On either side of the middle wall.
const POSITIONS: [Position; 2] = [(4500, -3500), (0, 3000)];
/// How far the bot runs to the east and to the west, in millimetres.
const BOT_RANGE: i32 = 6000;
/// Slower than a person, since the bot's aim is perfect.
const BOT_REACTION: Micros = Micros::millis(700);

/// Which of [`NAMES`](Self::NAMES) are held down. The aim follows the opponent by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Keys([bool; 8]);

impl Keys {
    /// In a vehicle, `left` and `right` steer, `up` lets the sail out or thrusts, and `down` hauls
    /// in or brakes. `fire` and `dash` repeat while they are held.
    pub const NAMES: [&str; 8] = [
        "left", "right", "up", "down", "fire", "dash", "crouch", "prone",
    ];

    /// Reads names with commas between them. `None` if one is unknown.
    pub fn parse(list: &str) -> Option<Self> {
        let mut keys = Self::default();
        for name in list.split(',') {
            keys.0[Self::NAMES.iter().position(|&known| known == name)?] = true;
        }
        Some(keys)
    }

    fn press(self, scenario: &mut Scenario) {
        let [left, right, up, down, fire, dash, crouch, prone] = self.0;
        let axis = |less: bool, more: bool| 127 * (i8::from(more) - i8::from(less));
        if scenario.setup.server.mode != Mode::Arena {
            scenario.hold(PERSON, Input::moving(axis(right, left), axis(down, up)));
            return;
        }
        scenario.aim(PERSON, move |_, _, input| {
            (input.x, input.y) = (axis(left, right), axis(down, up));
            (input.fire, input.dash) = (fire, dash);
            input.stance = match (prone, crouch) {
                (true, _) => Stance::Prone,
                (_, true) => Stance::Crouch,
                _ => Stance::Stand,
            };
        });
    }
}

/// One person's game. Its time moves only when it is played.
pub struct LiveGame {
    /// What the server has counted of the person's commands.
    pub counters: Counters,
    /// Frames on which the server corrected the person's own player.
    pub corrections: u64,
    scenario: Scenario,
    dead: [bool; 2],
}

impl LiveGame {
    /// A game in the mode of the setup's server, with its clocks settled.
    ///
    /// # Errors
    /// If a setting is outside its range, or a policy lacks its model.
    pub fn new(setup: Setup) -> Result<Self, LabError> {
        let on_foot = setup.server.mode == Mode::Arena;
        let mut scenario =
            Scenario::of_two(setup, ["person", "bot"], on_foot.then_some(POSITIONS))?;
        scenario.begin();
        if on_foot {
            let (mut has_reacted, mut east) = (reacting(BOT_REACTION), 127);
            scenario.aim(BOT, move |now, duel, input| {
                if duel.own.x.abs() > BOT_RANGE {
                    east = -127 * duel.own.x.signum() as i8;
                }
                input.x = east;
                // One shot every 600 ms.
                input.fire = has_reacted(now, duel) && now.get() % 600_000 < 50_000;
            });
        } else {
            scenario.autopilot(BOT, scenario.setup.seed);
        }
        Ok(Self {
            counters: Counters::default(),
            corrections: 0,
            scenario,
            dead: [false; 2],
        })
    }

    /// Holds `keys` for so many frames. Returns the person's view, the server's and the bot's.
    pub fn play(&mut self, keys: Keys, mut frames: u32) -> [WorldView; 3] {
        keys.press(&mut self.scenario);
        let mut corrected_by = 0.0;
        while frames > 0 {
            let until = self.scenario.game.now() + Micros::millis(1000);
            match self.scenario.step(until) {
                Some(Event::Frame(PERSON)) => {
                    frames -= 1;
                    let correction = self.scenario.game.client(PERSON).view().correction;
                    corrected_by += correction;
                    self.corrections += u64::from(correction > 0.0);
                }
                Some(Event::Tick) if self.setup().server.mode == Mode::Arena => self.respawn_near(),
                _ => {}
            }
        }
        self.counters.merge(&self.scenario.game.log(PERSON).total());
        self.scenario.clear_logs();
        let mut views = [0, 1, 2].map(|viewpoint| self.scenario.view(viewpoint));
        views[0].correction = corrected_by;
        views
    }

    /// What it was started with.
    pub fn setup(&self) -> &Setup {
        &self.scenario.setup
    }

    /// How long it has been played.
    pub fn played(&self) -> Micros {
        self.scenario.elapsed()
    }

    /// Moves a player who has just respawned back to its start: the arena's own spawn points are
    /// outside the part that the page shows.
    fn respawn_near(&mut self) {
        let game = &mut self.scenario.game;
        for ((id, (x, y)), was_dead) in PLAYERS.into_iter().zip(POSITIONS).zip(&mut self.dead) {
            let is_dead = game.server().body(id).is_some_and(|body| body.health == 0);
            if std::mem::replace(was_dead, is_dead) && !is_dead {
                game.place(id, x, y);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use slackline_replay::Link;

    use super::*;
    use crate::Policies;

    fn setup(delay: i64, policy: &str) -> Setup {
        let link = Link::steady(Micros::millis(delay), Micros::millis(delay));
        Setup::new(Policies::new(policy.parse().unwrap()), link)
    }

    fn keys(list: &str) -> Keys {
        Keys::parse(list).unwrap()
    }

    #[test]
    fn a_key_shows_at_once_then_on_the_server_then_to_the_bot() {
        let mut game = LiveGame::new(setup(100, "fixed:margin=2")).unwrap();
        let moved = [3, 7, 10].map(|frames| {
            let views = game.play(keys("right"), frames);
            views.map(|view| view.figures[0].as_ref().unwrap().at[0] > POSITIONS[0].0)
        });
        let expected = [[true, false, false], [true, true, false], [true; 3]];
        assert_eq!(moved, expected);
        assert!((game.played().ms() - 20.0 * 1000.0 / 60.0).abs() < 1.0);
    }

    #[test]
    fn on_a_bursty_link_a_throttle_trades_starving_for_buffering() {
        let [none, fixed] = ["none", "fixed:window=1s,margin=4"].map(|policy| {
            let mut setup = setup(20, policy);
            setup.link.up.burst = Micros::millis(200);
            let mut game = LiveGame::new(setup).unwrap();
            for turn in 0..12 {
                game.play([keys("left"), Keys::default()][turn % 2], 15);
            }
            game
        });
        assert!(none.counters.starved() > none.counters.commands / 2 && none.corrections > 0);
        assert_eq!((fixed.counters.starved(), fixed.corrections), (0, 0));
        // A command waits half a burst on average, and then the margin.
        let waited = fixed.counters.buffering_us / u64::from(fixed.counters.commands) / 1000;
        assert!((90..130).contains(&waited), "{waited}");
    }

    #[test]
    fn the_left_key_turns_a_vehicle_to_its_left() {
        for mode in [Mode::Sailing, Mode::JetCar] {
            let mut setup = setup(0, "none");
            setup.server.mode = mode;
            let mut game = LiveGame::new(setup).unwrap();
            let [before, after] = ["up", "up,left"].map(|held| {
                let [own, ..] = game.play(keys(held), 30);
                own.figures[0].as_ref().unwrap().heading
            });
            let turned = (after - before).rem_euclid(360.0);
            assert!((2.0..90.0).contains(&turned), "{mode}: {turned}");
        }
    }

    #[test]
    fn the_bot_can_be_killed_and_comes_back_near() {
        let mut game = LiveGame::new(setup(20, "fixed:margin=2")).unwrap();
        let mut score = 0;
        for _ in 0..40 {
            let [_, server, _] = game.play(keys("fire"), 10);
            let [own, bot] = server.figures.map(Option::unwrap);
            assert_eq!(bot.at[1], POSITIONS[1].1);
            score = own.score;
        }
        assert!(score >= 2, "{score}");
    }
}
