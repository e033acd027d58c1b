//! The state of one player.

use crate::input::Stance;

/// How many numbers a body has on the wire.
pub(crate) const FIELDS: usize = 13;

/// One player's state. It is all integers, so that the client's prediction and the server agree
/// exactly on every platform.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Body {
    /// Millimetres east of the centre.
    pub x: i32,
    /// Millimetres north of the centre.
    pub y: i32,
    /// Millimetres a second to the east.
    pub vx: i32,
    /// Millimetres a second to the north.
    pub vy: i32,
    /// Aim or heading, anticlockwise from east, in 65,536ths of a turn.
    pub yaw: u16,
    /// Aim above the horizon, in 65,536ths of a turn.
    pub pitch: i16,
    /// Millimetres from the ground to the top of the head; it follows the stance.
    pub height: i32,
    /// From 100 down to 0, which is dead.
    pub health: u8,
    /// Milliseconds until the next dash.
    pub dash_wait: u16,
    /// Milliseconds until the next shot or, when dead, the next life.
    pub fire_wait: u16,
    /// Changes whenever the body is put somewhere, so that it is not drawn on the way there.
    pub life: u8,
    /// Shots that hit, wrapping. A change is the hit marker.
    pub hits: u8,
    /// Kills, wrapping.
    pub score: u16,
}

impl Stance {
    /// A body's height in this stance, in millimetres.
    pub const fn height(self) -> i32 {
        match self {
            Self::Stand => 1800,
            Self::Crouch => 1200,
            Self::Prone => 400,
        }
    }
}

impl Body {
    /// Millimetres between the two on the ground.
    pub fn distance(&self, other: &Self) -> f64 {
        (f64::from(self.x) - f64::from(other.x)).hypot(f64::from(self.y) - f64::from(other.y))
    }

    pub(crate) fn to_fields(self) -> [i32; FIELDS] {
        [
            self.x,
            self.y,
            self.vx,
            self.vy,
            self.yaw.into(),
            self.pitch.into(),
            self.height,
            self.health.into(),
            self.dash_wait.into(),
            self.fire_wait.into(),
            self.life.into(),
            self.hits.into(),
            self.score.into(),
        ]
    }

    /// The inverse of `to_fields`. `None` when a field is outside its range.
    pub(crate) fn from_fields(fields: [i32; FIELDS]) -> Option<Self> {
        // A kilometre: far outside any course, and small enough that movement cannot overflow.
        let near = |value: i32| (value.unsigned_abs() < 1 << 20).then_some(value);
        Some(Self {
            x: near(fields[0])?,
            y: near(fields[1])?,
            vx: near(fields[2])?,
            vy: near(fields[3])?,
            yaw: fields[4].try_into().ok()?,
            pitch: fields[5].try_into().ok()?,
            height: near(fields[6])?,
            health: fields[7].try_into().ok()?,
            dash_wait: fields[8].try_into().ok()?,
            fire_wait: fields[9].try_into().ok()?,
            life: fields[10].try_into().ok()?,
            hits: fields[11].try_into().ok()?,
            score: fields[12].try_into().ok()?,
        })
    }
}
