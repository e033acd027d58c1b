//! What a player does during one quantum.

/// How low a player keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Stance {
    /// Upright, at full speed.
    #[default]
    Stand,
    /// At half speed.
    Crouch,
    /// Flat on the ground, at a crawl.
    Prone,
}

/// The controls. Everything but the two taps is a state, so each command stands alone and a
/// lost one cannot leave a key stuck.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Input {
    /// Movement to the east, from −127 to 127. In a vehicle: steering to the left.
    pub x: i8,
    /// Movement to the north, from −127 to 127. In a vehicle: the sail or the throttle.
    pub y: i8,
    /// Aim, anticlockwise from east, in 65,536ths of a turn.
    pub yaw: u16,
    /// Aim above the horizon, in 65,536ths of a turn.
    pub pitch: i16,
    /// The stance to take.
    pub stance: Stance,
    /// A tap: a burst of speed.
    pub dash: bool,
    /// A tap: one shot, if the weapon is ready.
    pub fire: bool,
}

impl Input {
    /// Movement alone.
    pub fn moving(x: i8, y: i8) -> Self {
        Self {
            x,
            y,
            ..Self::default()
        }
    }

    /// What stands in for a missing command: the same keys held, and no tap made again.
    pub(crate) fn held(self) -> Self {
        Self {
            dash: false,
            fire: false,
            ..self
        }
    }

    /// What stands in once the player has been missing for too long.
    pub(crate) fn still(self) -> Self {
        Self {
            x: 0,
            y: 0,
            ..self.held()
        }
    }
}
