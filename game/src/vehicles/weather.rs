//! Wind and current.

use std::f64::consts::TAU;

use rand::Rng;
use slackline_throttle::ServerTime;

use crate::arena::FIELDS;

/// The same over the whole sea, and calm in other modes. Each is a velocity to the east and to the
/// north, in millimetres a second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Weather {
    /// Of the air.
    pub wind: [i32; 2],
    /// Of the water.
    pub current: [i32; 2],
}

/// Of each swing in [`Weather::at`], in seconds.
const PERIODS: [f64; 6] = [23.0, 3.7, 41.0, 5.3, 17.0, 31.0];

impl Weather {
    /// What makes one match's weather differ from another's. Only the server has it.
    pub(crate) fn phases(rng: &mut impl Rng) -> [f64; 6] {
        PERIODS.map(|_| rng.random())
    }

    /// A northerly of 5 to 11 m/s that shifts by up to 0.5 rad, over a current of up to 1 m/s.
    pub(crate) fn at(time: ServerTime, phases: &[f64; 6]) -> Self {
        let seconds = time.get() as f64 / 1e6;
        let swing = |n: usize| (TAU * (seconds / PERIODS[n] + phases[n])).sin();
        let speed = 8000.0 + 2000.0 * swing(0) + 1000.0 * swing(1);
        let (east, south) = (0.35 * swing(2) + 0.15 * swing(3)).sin_cos();
        Self {
            wind: [(speed * east) as i32, (-speed * south) as i32],
            current: [(700.0 * swing(4)) as i32, (700.0 * swing(5)) as i32],
        }
    }

    pub(crate) fn to_scene(self) -> [i32; FIELDS] {
        let mut scene = [0; FIELDS];
        scene[..2].copy_from_slice(&self.wind);
        scene[2..4].copy_from_slice(&self.current);
        scene
    }

    pub(crate) fn from_scene(scene: &[i32; FIELDS]) -> Self {
        Self {
            wind: [scene[0], scene[1]],
            current: [scene[2], scene[3]],
        }
    }

    /// The wind and the current in metres a second.
    pub(super) fn velocities(self) -> [[f64; 2]; 2] {
        [self.wind, self.current].map(|velocity| velocity.map(|part| f64::from(part) / 1e3))
    }
}
