//! What only the server knows of a match: the coming weather, its own boat, and the next obstacle.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_throttle::{Micros, ServerTime};

use super::{config::ServerConfig, host::MatchId};
use crate::arena::Body;
use crate::mode::Mode;
use crate::snapshot::MAX_SEATS;
use crate::vehicles::{Vehicle, Weather, jet_car, sailing};

/// Microseconds of clear road after each obstacle.
const GAP: std::ops::Range<i64> = 1_500_000..2_500_000;

/// A match as the server has committed it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MatchState {
    /// By seat.
    pub bodies: [Option<Body>; MAX_SEATS],
    /// At the last tick.
    pub weather: Weather,
}

pub(super) struct Course {
    rng: ChaCha8Rng,
    phases: [f64; 6],
    pub weather: Weather,
    rival: Option<Body>,
    /// When each seat's road has been clear for long enough; `None` while it is not clear.
    next_obstacle: [Option<ServerTime>; MAX_SEATS],
}

impl Course {
    pub fn new(id: MatchId, mode: Mode) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(id.0);
        Self {
            phases: Weather::phases(&mut rng),
            rng,
            weather: Weather::default(),
            rival: (mode == Mode::Sailing).then(|| mode.spawn(sailing::RIVAL_SEAT, 0)),
            next_obstacle: [None; MAX_SEATS],
        }
    }

    /// By seat, the bodies that the server itself steers: its boat in sailing, and otherwise none.
    pub fn bodies(&self) -> [Option<Body>; MAX_SEATS] {
        let mut bodies = [None; MAX_SEATS];
        bodies[sailing::RIVAL_SEAT] = self.rival;
        bodies
    }

    /// Moves the weather and the rival on to the tick at `at`.
    pub fn step(&mut self, at: ServerTime, tick: Micros) {
        if let Some(rival) = &mut self.rival {
            self.weather = Weather::at(at, &self.phases);
            let input = sailing::helm(&Vehicle::from(*rival), self.weather, 0.0);
            Mode::Sailing.step(rival, input, self.weather, tick);
        }
    }

    /// Puts an obstacle before a car that is due one, and steers for a player who cannot avoid it,
    /// given that their reaction reaches the server `lag` after it appears.
    pub fn obstruct(
        &mut self,
        at: ServerTime,
        (seat, body): (usize, &mut Body),
        lag: Micros,
        config: &ServerConfig,
    ) {
        let (mut car, next) = (Vehicle::from(*body), &mut self.next_obstacle[seat]);
        if car.obstacle.is_some() {
            *next = None;
        } else if at >= *next.get_or_insert_with(|| at + Micros::new(self.rng.random_range(GAP)))
            && let Some(obstacle) = jet_car::obstacle(&car, &mut self.rng)
        {
            car.obstacle = Some(obstacle);
            car.assisted = config.contingency && jet_car::is_too_late(&car, obstacle, lag);
            *body = car.body();
        }
    }
}
