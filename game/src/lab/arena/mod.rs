//! The tests that are played in the arena, and the steps that they share.

pub mod cover;
pub mod delay;
pub mod shots;
pub mod smoothness;

use crate::harness::Harness;
use crate::{Body, ClientId};
use slackline_throttle::{ClientTime, CommandNumber, Micros, ServerTime};

use crate::lab::LabError;
use crate::lab::measure::TIMEOUT;
use crate::lab::scenario::{Position, Scenario};

/// Frames at 60 Hz and commands of 16 ms pass through every phase in this time.
const BEAT: Micros = Micros::millis(400);

/// Ten metres apart in the open, and a place to watch from.
const DUEL: [Position; 3] = [(0, -16_000), (0, -6000), (6000, -14_000)];

/// What a player's screen shows of itself. Before its first snapshot it counts as unhurt.
fn own(game: &Harness, id: ClientId) -> Body {
    let unhurt = Body {
        health: 100,
        ..Body::default()
    };
    game.client(id).view().own.unwrap_or(unhurt)
}

/// What one player's screen shows of another.
fn shown(game: &Harness, to: ClientId, of: ClientId) -> Option<Body> {
    game.client(to).view().others[game.client(of).view().seat]
}

/// A player as the server has it.
fn actual(game: &Harness, id: ClientId) -> Body {
    game.server().body(id).unwrap_or_default()
}

/// The milliseconds between two events, if both happened.
fn between(from: impl Into<Option<ServerTime>>, to: Option<ServerTime>) -> Option<f64> {
    Some((to? - from.into()?).ms())
}

impl Scenario {
    /// Connects a player for each role, and repeats `once` with them.
    pub(super) fn run<const N: usize>(
        &mut self,
        roles: [&'static str; N],
        once: impl Fn(&mut Self, [ClientId; N]),
    ) -> Result<(), LabError> {
        let ids = self.join(roles)?;
        self.repeat(|scenario| once(scenario, ids));
        Ok(())
    }

    /// Puts players in position at rest, waits until every screen shows that, and then waits for a
    /// random time.
    fn arrange<const N: usize>(&mut self, ids: [ClientId; N], positions: &[Position]) {
        for id in ids {
            self.aim(id, |_, _, _| {});
        }
        // Commands that are on their way would move a player out of position.
        self.drain(&ids);
        for (&id, &(x, y)) in ids.iter().zip(positions) {
            self.game.place(id, x, y);
        }
        self.wait_until(|game| {
            ids.iter().all(|&viewer| {
                ids.iter().all(|&id| {
                    let drawn = shown(game, viewer, id).unwrap_or(own(game, viewer));
                    drawn.life == actual(game, id).life
                })
            })
        });
        self.begin();
        self.wait_random_phase();
    }

    /// Waits until the server has run all that these players have pressed so far.
    fn drain(&mut self, ids: &[ClientId]) {
        // What has been read from the controls goes into the next command.
        let next = |&id| (id, self.newest_command(id).map(|newest| newest + 1));
        let last: Vec<_> = ids.iter().map(next).collect();
        self.wait_until(|game| {
            let committed = |id| game.log(id).commits.last().map(|commit| commit.number);
            last.iter().all(|&(id, last)| committed(id) > last)
        });
    }

    /// Waits for up to a minute, so that an outage does not make a repeat start out of position.
    fn wait_until(&mut self, is_over: impl Fn(&Harness) -> bool) {
        let until = self.game.now() + Micros::millis(60_000);
        while !is_over(&self.game) && self.step(until).is_some() {}
    }

    /// Waits so that what follows falls anywhere among frames, commands and snapshots.
    fn wait_random_phase(&mut self) {
        let span = self.random_span(BEAT);
        self.wait(Micros::millis(100) + span);
    }

    /// The command that a player's clock has just passed. Its wall clock is the server's here.
    fn newest_command(&self, id: ClientId) -> Option<CommandNumber> {
        let clock = ClientTime::new(self.game.now().get()) + self.game.client(id).offset()?;
        Some(self.setup.server.timing.command_at(clock))
    }

    /// Taps the trigger once, aiming at the opponent's head, and returns the time.
    fn fire_once(&mut self, shooter: ClientId) -> ServerTime {
        let mut loaded = true;
        self.aim(shooter, move |_, _, input| {
            input.fire = std::mem::take(&mut loaded)
        })
    }

    /// Holds the trigger, aiming at the opponent's head, and returns the time.
    fn open_fire(&mut self, shooter: ClientId) -> ServerTime {
        self.aim(shooter, |_, _, input| input.fire = true)
    }

    /// Plays on until each condition has held, and returns the time at which it first did.
    fn when<const N: usize>(
        &mut self,
        mut conditions: impl FnMut(&Harness) -> [bool; N],
    ) -> [Option<ServerTime>; N] {
        let (until, mut times) = (self.game.now() + TIMEOUT, [None; N]);
        while times.contains(&None) && self.step(until).is_some() {
            for (time, happened) in times.iter_mut().zip(conditions(&self.game)) {
                *time = time.or(happened.then_some(self.game.now()));
            }
        }
        times
    }
}
