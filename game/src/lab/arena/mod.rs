//! The tests that are played in the arena, and the directions that they share.

pub mod cover;
pub mod delay;
pub mod shots;
pub mod smoothness;

use crate::harness::Harness;
use crate::{Body, ClientId, Input, View, arena};
use slackline_throttle::{ClientTime, CommandNumber, Micros, ServerTime};

use crate::lab::{LabError, stage::Stage};

/// What has not happened after this long counts as missed.
const PATIENCE: Micros = Micros::millis(5000);
/// Frames at 60 Hz and commands of 16 ms pass through every phase in this time.
const BEAT: Micros = Micros::millis(400);

/// Millimetres east and north of the centre.
type Spot = (i32, i32);

/// Ten metres apart in the open, and a place to watch from.
const DUEL: [Spot; 3] = [(0, -16_000), (0, -6000), (6000, -14_000)];

/// What a player's screen shows of itself. One that has had no snapshot has heard of no wound.
fn own(game: &Harness, id: ClientId) -> Body {
    let mut unhurt = Body::default();
    unhurt.health = 100;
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

/// The milliseconds between two things, if both happened.
fn between(from: impl Into<Option<ServerTime>>, to: Option<ServerTime>) -> Option<f64> {
    Some((to? - from.into()?).ms())
}

/// The controls that keep the sights on the head in `seat`, as it is drawn.
fn aiming(view: &View, seat: usize, fire: bool) -> Input {
    let mut input = Input::default();
    if let (Some(own), Some(target)) = (view.own, view.others[seat]) {
        (input.yaw, input.pitch) = arena::aim(&own, &target);
        input.fire = fire;
    }
    input
}

impl Stage<'_> {
    /// Connects a player for each role, and lets their clocks settle.
    fn cast<const N: usize>(
        &mut self,
        roles: [&'static str; N],
    ) -> Result<[ClientId; N], LabError> {
        let mut ids = [ClientId(0); N];
        for (number, role) in roles.into_iter().enumerate() {
            ids[number] =
                self.join(role, self.setup.player(number as u64), &self.setup.policies)?;
        }
        self.warm_up();
        Ok(ids)
    }

    /// Puts players on their spots at rest, and waits until all see that, and then a random while.
    fn arrange<const N: usize>(&mut self, ids: [ClientId; N], spots: &[Spot]) {
        for (index, &id) in ids.iter().enumerate() {
            let seat = self.seat(ids[usize::from(index == 0) % N]);
            self.direct(id, move |_, view| aiming(view, seat, false));
        }
        // Commands that are on their way would move a player off its spot.
        self.drain(&ids);
        for (&id, &(x, y)) in ids.iter().zip(spots) {
            self.game.place(id, x, y);
        }
        self.outlast(|game| {
            ids.iter().all(|&viewer| {
                ids.iter().all(|&id| {
                    let drawn = shown(game, viewer, id).unwrap_or(own(game, viewer));
                    drawn.life == actual(game, id).life
                })
            })
        });
        self.dither();
    }

    /// Waits until the server has run all that these players have pressed so far.
    fn drain(&mut self, ids: &[ClientId]) {
        // What has been read from the controls goes into the next command.
        let next = |&id| (id, self.newest_command(id).map(|newest| newest + 1));
        let last: Vec<_> = ids.iter().map(next).collect();
        self.outlast(|game| {
            let committed = |id| game.log(id).commits.last().map(|commit| commit.number);
            last.iter().all(|&(id, last)| committed(id) > last)
        });
    }

    /// Waits through an outage of up to a minute, so that no repeat starts from the last one's end.
    fn outlast(&mut self, is_over: impl Fn(&Harness) -> bool) {
        let until = self.game.now() + Micros::millis(60_000);
        while !is_over(&self.game) && self.step(until).is_some() {}
    }

    /// Waits so that what follows falls anywhere among frames, commands and snapshots.
    fn dither(&mut self) {
        let span = self.some_of(BEAT);
        self.wait(Micros::millis(100) + span);
    }

    fn seat(&self, id: ClientId) -> usize {
        self.game.client(id).view().seat
    }

    /// The command that a player's clock has just passed. Its wall clock is the server's here.
    fn newest_command(&self, id: ClientId) -> Option<CommandNumber> {
        let clock = ClientTime::new(self.game.now().get()) + self.game.client(id).offset()?;
        Some(self.setup.server.timing.command_at(clock))
    }

    fn direct(
        &mut self,
        id: ClientId,
        hands: impl FnMut(ServerTime, &View) -> Input + Send + 'static,
    ) {
        self.game.player(id).hands = Box::new(hands);
    }

    /// Holds the controls from now on, and gives the time.
    fn hold(&mut self, id: ClientId, input: Input) -> ServerTime {
        self.direct(id, move |_, _| input);
        self.game.now()
    }

    /// Taps the trigger once, aiming at the target's head, and gives the time.
    fn fire_once(&mut self, shooter: ClientId, target: ClientId) -> ServerTime {
        let (seat, mut loaded) = (self.seat(target), true);
        self.direct(shooter, move |_, view| {
            aiming(view, seat, std::mem::take(&mut loaded))
        });
        self.game.now()
    }

    /// Holds the trigger, aiming at the target's head, and gives the time.
    fn open_fire(&mut self, shooter: ClientId, target: ClientId) -> ServerTime {
        let seat = self.seat(target);
        self.direct(shooter, move |_, view| aiming(view, seat, true));
        self.game.now()
    }

    /// Plays on until each of the things has been true, and gives the time at which it first was.
    fn when<const N: usize>(
        &mut self,
        mut things: impl FnMut(&Harness) -> [bool; N],
    ) -> [Option<ServerTime>; N] {
        let (until, mut times) = (self.game.now() + PATIENCE, [None; N]);
        while times.contains(&None) && self.step(until).is_some() {
            for (time, happened) in times.iter_mut().zip(things(&self.game)) {
                *time = time.or(happened.then_some(self.game.now()));
            }
        }
        times
    }
}
