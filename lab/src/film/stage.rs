//! Two players behind a link, with their clocks settled.

use slackline_game::harness::{Event, Hands, Harness, Link, Player};
use slackline_game::{
    ClientId, ConfigError, Input, JoinError, Mode, Pilot, Policies, ServerConfig,
};
use slackline_replay::Profile;
use slackline_throttle::{ClientTime, Micros, PolicySpec, ServerTime};

use super::picture::Picture;

/// Long enough for a policy with a window of a few seconds to find its target.
const WARM_UP: Micros = Micros::millis(5000);
/// A generated link repeats after this long.
const NOISE_LENGTH: Micros = Micros::millis(60_000);
const BURST: Micros = Micros::millis(200);

pub(crate) const PLAYERS: [ClientId; 2] = [ClientId(0), ClientId(1)];

/// What a link adds to its least delay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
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

    fn link(self, least: Micros, up: bool, seed: u64) -> Link {
        match self {
            Self::Bursts if up => Link::new(move |sent| {
                Some(least + Micros::new((-sent.get()).rem_euclid(BURST.get())))
            }),
            Self::Steady | Self::Bursts => Link::steady(least),
            Self::Like(profile) => {
                let trace = profile.generate(seed, NOISE_LENGTH);
                let shift = least - trace.floor();
                Link::new(move |sent| Some(trace.fate_looped(sent - ServerTime::ZERO)? + shift))
            }
        }
    }
}

/// The link and the policy that both players have.
#[derive(Clone, Debug)]
#[non_exhaustive]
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

/// Why a game did not begin.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StageError {
    /// The server refused its settings.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The server refused a player.
    #[error(transparent)]
    Join(#[from] JoinError),
    /// The link is too slow.
    #[error("the players had not joined after 5 s; shorten the link's delays")]
    TooSlow,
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
    ) -> Result<Self, StageError> {
        let mut config = ServerConfig::default();
        config.window = Micros::millis(200);
        (config.mode, config.contingency) = (mode, conditions.contingency);
        config.first_match = conditions.seed % (1 << 32);
        let mut game = Harness::new(config, ServerTime::ZERO)?;
        let Conditions {
            up, down, noise, ..
        } = *conditions;
        for index in 0..PLAYERS.len() {
            let seed = conditions
                .seed
                .wrapping_mul(4)
                .wrapping_add(2 * index as u64);
            let mut player = Player::behind(up, down).with_hands(|_, _| Input::default());
            player.compensation = conditions.compensation;
            player.up = noise.link(up, true, seed);
            player.down = noise.link(down, false, seed + 1);
            let id = game.join(player, &Policies::new(conditions.policy.clone()))?;
            if let Some((x, y)) = places.map(|places| places[index]) {
                game.place(id, x, y);
            }
        }
        game.run_for(WARM_UP);
        if PLAYERS
            .iter()
            .any(|&id| game.client(id).view().own.is_none())
        {
            return Err(StageError::TooSlow);
        }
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
            let view = match self.game.step(self.start + length)? {
                Event::Frame(id) => 2 * id.0 as usize,
                Event::Tick => 1,
                _ => continue,
            };
            return Some((view, self.picture(view)));
        }
    }

    pub fn picture(&self, view: usize) -> Picture {
        match view {
            1 => Picture::on_server(self.elapsed(), self.game.server(), self.mode),
            _ => Picture::on_screen(self.elapsed(), self.game.client(PLAYERS[view / 2]).view()),
        }
    }
}
