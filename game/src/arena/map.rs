//! The arena's ground: its edge, its walls and where players start.

/// The most players that a match can have, in any mode.
pub const MAX_SEATS: usize = 16;

/// Half the side of the square arena, in millimetres.
pub const HALF_SIDE: i32 = 20_000;

/// A player's radius, in millimetres.
pub const RADIUS: i32 = 400;

/// A block that nobody can cross or shoot over. Its sides are in millimetres from the centre.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wall {
    /// The minimum x.
    pub west: i32,
    /// The maximum x.
    pub east: i32,
    /// The minimum y.
    pub south: i32,
    /// The maximum y.
    pub north: i32,
}

const fn wall([west, east]: [i32; 2], [south, north]: [i32; 2]) -> Wall {
    Wall {
        west,
        east,
        south,
        north,
    }
}

/// The arena's walls. The strip along each edge is open.
pub const WALLS: &[Wall] = &[
    wall([-3000, 3000], [-500, 500]),
    wall([-11_000, -10_000], [4000, 11_000]),
    wall([10_000, 11_000], [-11_000, -4000]),
    wall([5000, 11_000], [10_000, 11_000]),
    wall([-11_000, -5000], [-11_000, -10_000]),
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
