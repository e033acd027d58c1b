//! The arena's ground: its edge, its walls and where players start.

/// Half the side of the square arena, in millimetres.
pub const HALF_SIDE: i32 = 20_000;

/// A player's radius, in millimetres.
pub const RADIUS: i32 = 400;

/// A block that nobody can cross or shoot over. Its sides are in millimetres from the centre.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wall {
    /// The least x.
    pub west: i32,
    /// The greatest x.
    pub east: i32,
    /// The least y.
    pub south: i32,
    /// The greatest y.
    pub north: i32,
}

/// The arena's walls. The strip along each edge is open.
pub const WALLS: &[Wall] = &[
    Wall {
        west: -3000,
        east: 3000,
        south: -500,
        north: 500,
    },
    Wall {
        west: -11_000,
        east: -10_000,
        south: 4000,
        north: 11_000,
    },
    Wall {
        west: 10_000,
        east: 11_000,
        south: -11_000,
        north: -4000,
    },
    Wall {
        west: 5000,
        east: 11_000,
        south: 10_000,
        north: 11_000,
    },
    Wall {
        west: -11_000,
        east: -5000,
        south: -11_000,
        north: -10_000,
    },
];

/// Where a seat starts: around a square in the open strip, neighbouring seats far apart.
pub(super) fn start(seat: usize) -> (i32, i32) {
    let along = [-12_000, 4000, -4000, 12_000][seat / 4 % 4];
    match seat % 4 {
        0 => (along, -16_000),
        1 => (-along, 16_000),
        2 => (16_000, along),
        _ => (-16_000, -along),
    }
}

/// Moves a player's centre along one axis, stopping at the first wall or the edge. The whole
/// stretch is tested, so no speed carries a player through a wall.
pub(super) fn slide(from: i32, by: i32, across: i32, along_x: bool) -> i32 {
    let mut to = (from + by).clamp(RADIUS - HALF_SIDE, HALF_SIDE - RADIUS);
    for wall in WALLS {
        let (x, y) = ((wall.west, wall.east), (wall.south, wall.north));
        let ((near, far), (low, high)) = if along_x { (x, y) } else { (y, x) };
        if across <= low - RADIUS || across >= high + RADIUS {
            continue;
        }
        if from <= near - RADIUS {
            to = to.min(near - RADIUS);
        } else if from >= far + RADIUS {
            to = to.max(far + RADIUS);
        }
    }
    to
}
