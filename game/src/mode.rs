//! The games that a server can run, and the rules that its clients share with it.

use std::{fmt, str::FromStr};

use slackline_throttle::Micros;

use crate::arena::{Body, HALF_SIDE, movement};
use crate::input::Input;
use crate::vehicles::{Vehicle, Weather, jet_car, sailing};

/// What a server's matches play.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Mode {
    /// The shooter.
    #[default]
    Arena = 0,
    /// A race from buoy to buoy.
    Sailing = 1,
    /// A run down a strip on which obstacles appear.
    JetCar = 2,
}

/// A name that is no [`Mode`]'s.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown mode {0:?}; expected arena, sailing or jet-car")]
pub struct UnknownMode(String);

impl Mode {
    /// Every mode.
    pub const ALL: &[Self] = &[Self::Arena, Self::Sailing, Self::JetCar];

    /// The name in flags, JSON and metric labels.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Arena => "arena",
            Self::Sailing => "sailing",
            Self::JetCar => "jet-car",
        }
    }

    /// Metres from the course's centre to its eastern and its northern edge.
    pub const fn half_size(self) -> [f64; 2] {
        match self {
            Self::Arena => [HALF_SIDE as f64 / 1e3; 2],
            Self::Sailing => sailing::HALF_SIZE,
            Self::JetCar => jet_car::HALF_SIZE,
        }
    }

    pub(crate) fn from_byte(byte: u8) -> Option<Self> {
        Self::ALL.iter().copied().find(|&mode| mode as u8 == byte)
    }

    pub(crate) fn spawn(self, seat: usize, life: u8) -> Body {
        match self {
            Self::Arena => movement::spawn(seat, life),
            Self::Sailing => sailing::spawn(seat, life).body(),
            Self::JetCar => jet_car::spawn(seat, life).body(),
        }
    }

    /// Moves a player by one command. The client predicts with the same code.
    pub(crate) fn step(self, body: &mut Body, input: Input, weather: Weather, quantum: Micros) {
        let seconds = quantum.ms() / 1e3;
        *body = match self {
            Self::Arena => return movement::step(body, input, quantum),
            Self::Sailing => sailing::step(Vehicle::from(*body), input, weather, seconds),
            Self::JetCar => jet_car::step(Vehicle::from(*body), input, seconds),
        }
        .body();
    }

    /// Carries a body on at its velocity, for drawing it past its last known state.
    pub(crate) fn coast(self, body: &mut Body, time: Micros) {
        if self == Self::Arena {
            return movement::coast(body, time);
        }
        body.x += movement::over(body.vx, time);
        body.y += movement::over(body.vy, time);
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Mode {
    type Err = UnknownMode;

    fn from_str(text: &str) -> Result<Self, UnknownMode> {
        let known = Self::ALL.iter().find(|mode| mode.name() == text);
        known.copied().ok_or_else(|| UnknownMode(text.to_owned()))
    }
}
