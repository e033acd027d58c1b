//! Two players behind a link, with their clocks settled.

use crate::harness::{Event, Hands, Harness};
use crate::{ClientId, Mode, Pilot, Policies, ServerConfig};
use slackline_replay::{Profile, Trace};
use slackline_throttle::{ClientTime, Micros, PolicySpec, ServerTime};

use super::picture::Picture;
use crate::lab::{LabError, Setup};

/// Long enough for a policy with a window of a few seconds to find its target.
const WARM_UP: Micros = Micros::millis(5000);
/// A generated link repeats after this long.
const NOISE_LENGTH: Micros = Micros::millis(60_000);
const BURST: Micros = Micros::millis(200);

pub(crate) const PLAYERS: [ClientId; 2] = [ClientId(0), ClientId(1)];

/// What a link adds to its least delay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Noise {
    /// Nothing.
    #[default]
    Steady,
    /// The uplink holds its packets, and lets them go every 200 ms.
    Bursts,
    /// The jitter and loss of a generated link, in each direction.
    Like(Profile),
}

impl Noise {
    /// Every kind.
    pub fn all() -> impl Iterator<Item = Self> {
        let generated = Profile::ALL.iter().copied().map(Self::Like);
        [Self::Steady, Self::Bursts].into_iter().chain(generated)
    }

    /// One word.
    pub fn name(self) -> &'static str {
        match self {
            Self::Steady => "steady",
            Self::Bursts => "bursts",
            Self::Like(profile) => profile.name(),
        }
    }

    /// The time between the uplink's deliveries, or zero.
    fn burst(self) -> Micros {
        if self == Self::Bursts {
            BURST
        } else {
            Micros::ZERO
        }
    }

    /// Each packet's delay above the least.
    fn trace(self, seed: u64) -> Option<Trace> {
        let Self::Like(profile) = self else {
            return None;
        };
        let trace = profile.generate(seed, NOISE_LENGTH);
        let floor = trace.floor();
        let rows = trace
            .rows()
            .map(|(sent, delay)| (sent, delay.map(|delay| delay - floor)));
        Trace::from_rows(rows).ok()
    }
}

/// The link and the policy that both players have.
#[derive(Clone, Debug)]
pub struct Conditions {
    /// The least delay to the server.
    pub up: Micros,
    /// The least delay from the server.
    pub down: Micros,
    /// What comes on top.
    pub noise: Noise,
    /// Steers the command clocks.
    pub policy: PolicySpec,
    /// Whether each client draws its own player ahead of the server's word.
    pub compensation: bool,
    /// Whether the server steers a jet car clear when its player could not react in time.
    pub contingency: bool,
    /// Picks the noise, the weather and the obstacles.
    pub seed: u64,
}

impl Conditions {
    /// The same link and policy, for one repeat of a test.
    pub(super) fn setup(&self) -> Setup {
        let mut setup = Setup::new(Policies::new(self.policy.clone()));
        (setup.up, setup.down) = (self.up, self.down);
        (setup.seed, setup.repeats) = (self.seed, 1);
        setup.burst = self.noise.burst();
        setup.trace = self.noise.trace(self.seed).map(Into::into);
        setup
    }

    /// Steady links, with compensation and without contingency control.
    pub fn new(up: Micros, down: Micros, policy: PolicySpec) -> Self {
        Self {
            up,
            down,
            noise: Noise::Steady,
            policy,
            compensation: true,
            contingency: false,
            seed: 1,
        }
    }
}

/// A bot at the controls of a vehicle.
pub(crate) fn driving(seed: u64) -> Hands {
    let mut pilot = Pilot::new(seed);
    Box::new(move |now, view| pilot.drive(ClientTime::new(now.get()), view))
}

pub(crate) struct Stage {
    pub game: Harness,
    mode: Mode,
    start: ServerTime,
}

impl Stage {
    /// Without `places`, the players start where the mode puts them.
    pub fn new(
        mode: Mode,
        conditions: &Conditions,
        places: Option<[(i32, i32); 2]>,
    ) -> Result<Self, LabError> {
        let setup = conditions.setup();
        setup.check()?;
        let mut config = ServerConfig::default();
        config.window = Micros::millis(200);
        (config.mode, config.contingency) = (mode, conditions.contingency);
        config.first_match = conditions.seed % (1 << 32);
        let mut game = Harness::new(config, ServerTime::ZERO)?;
        for index in 0..PLAYERS.len() {
            // A seat's frames must keep time with a browser's, so they come at an exact rate.
            let mut player = setup.player(index as u64).at_fps(setup.fps);
            player.compensation = conditions.compensation;
            let id = game.join(player, &setup.policies)?;
            if let Some((x, y)) = places.map(|places| places[index]) {
                game.place(id, x, y);
            }
        }
        game.run_for(WARM_UP);
        PLAYERS.into_iter().for_each(|id| drop(game.take_log(id)));
        let start = game.now();
        Ok(Self { game, mode, start })
    }

    /// Gives a player its hands, for which time counts from the end of the warm-up.
    pub fn direct(&mut self, player: usize, mut hands: Hands) {
        let before = self.start - ServerTime::ZERO;
        self.game.player(PLAYERS[player]).hands =
            Box::new(move |now, view| hands(now - before, view));
    }

    pub fn elapsed(&self) -> Micros {
        self.game.now() - self.start
    }

    /// Plays on to the next frame or tick within `length` of the start. Gives the view that it
    /// changed (the first player's, the server's or the second's) and its new picture.
    pub fn next(&mut self, length: Micros) -> Option<(usize, Picture)> {
        loop {
            if let Some(view) = view_of(self.game.step(self.start + length)?) {
                return Some((view, self.picture(view)));
            }
        }
    }

    pub fn picture(&self, view: usize) -> Picture {
        picture(&self.game, self.mode, view, self.elapsed())
    }
}

/// The view that an event draws anew.
pub(super) fn view_of(event: Event) -> Option<usize> {
    match event {
        Event::Frame(ClientId(player @ 0..2)) => Some(2 * player as usize),
        Event::Tick => Some(1),
        _ => None,
    }
}

pub(super) fn picture(game: &Harness, mode: Mode, view: usize, at: Micros) -> Picture {
    match view {
        1 => Picture::on_server(at, game.server(), mode),
        _ => Picture::on_screen(at, game.client(PLAYERS[view / 2]).view()),
    }
}
