//! The drift between two clocks, from the packets that passed between them.

/// The fastest packet of each such span of microseconds met no queue, or nearly none.
const BLOCK: i64 = 1_000_000;
/// Beyond this, the trend is not a clock's.
const MAX_DRIFT: f64 = 0.02;
/// The share of slopes that must agree in sign before a trend is believed.
const AGREEMENT: f64 = 0.8;
/// The most that quartz clocks differ by. The line under all the points is believed only up to this.
const MAX_QUARTZ_DRIFT: f64 = 250e-6;
/// The line under all the points must be at least this many microseconds long.
const MIN_LINE: f64 = 30e6;
/// A point at most this many microseconds above that line is on it.
const ON_LINE: f64 = 2e3;

/// A packet's `sent`, and its `arrival − sent`.
type Point = (i64, i64);

/// How much `arrival − sent` grows per unit of `sent`, given those two for each packet in order,
/// in stretches during which neither clock was set.
///
/// A packet's `arrival − sent` is the clocks' offset + drift × `sent` + its delay. The fastest
/// packets have nearly the same delay, so the slope between them is the drift.
///
/// This is the median slope between the fastest packets of blocks an eighth of the recording
/// apart. A line under all the points would take a change of route for drift; here a step spoils
/// only the pairs that straddle it. On a link whose queue is seldom empty the slopes disagree, and
/// that line is all there is; it is taken if it lies among the slopes. Otherwise this gives zero.
pub(super) fn estimate(stretches: impl IntoIterator<Item = impl Iterator<Item = Point>>) -> f64 {
    let stretches = Vec::from_iter(stretches.into_iter().map(fastest));
    let mut slopes = Vec::new();
    for points in &stretches {
        let lag = (points.len() / 8).max(2);
        let pairs = points.iter().zip(points.iter().skip(lag));
        slopes.extend(pairs.map(|(a, b)| slope(*a, *b)));
    }
    if slopes.len() < 5 {
        return 0.0;
    }
    slopes.sort_unstable_by(f64::total_cmp);
    let [low, median, high] = [1, 2, 3].map(|quarter| slopes[slopes.len() * quarter / 4]);
    let agreeing = slopes.iter().filter(|slope| **slope * median > 0.0).count();
    if agreeing as f64 >= AGREEMENT * slopes.len() as f64 && median.abs() <= MAX_DRIFT {
        return median;
    }
    let longest = stretches.iter().max_by_key(|points| points.len());
    let under = longest.and_then(|points| slope_under(points));
    let is_believed = |it: &f64| it.abs() <= MAX_QUARTZ_DRIFT && (low..=high).contains(it);
    under.filter(is_believed).unwrap_or(0.0)
}

fn slope(a: Point, b: Point) -> f64 {
    (b.1 as f64 - a.1 as f64) / (b.0 as f64 - a.0 as f64)
}

/// The fastest packet of each block.
fn fastest(packets: impl Iterator<Item = Point>) -> Vec<Point> {
    let mut fastest: Vec<Point> = Vec::new();
    for (sent, transit) in packets {
        // A packet that was overtaken counts with the block of those that overtook it.
        let is_in_block = |last: &&mut Point| last.0.div_euclid(BLOCK) >= sent.div_euclid(BLOCK);
        match fastest.last_mut().filter(is_in_block) {
            Some(last) if transit < last.1 => *last = (sent.max(last.0), transit),
            Some(_) => {}
            None => fastest.push((sent, transit)),
        }
    }
    fastest
}

/// The slope of an edge of the points' lower convex hull that spans three quarters of their time.
///
/// Each half of it must rest on two points or more. An empty queue gives the same delay again; a
/// single low point may be a queue that only came near to empty.
fn slope_under(points: &[Point]) -> Option<f64> {
    let mut hull: Vec<Point> = Vec::new();
    for &point in points {
        while matches!(hull[..], [.., a, b] if slope(a, b) >= slope(b, point)) {
            hull.pop();
        }
        hull.push(point);
    }
    let span = |a: &Point, b: &Point| b.0 as f64 - a.0 as f64;
    let min = (span(points.first()?, points.last()?) * 0.75).max(MIN_LINE);
    let edge = hull
        .windows(2)
        .find(|edge| span(&edge[0], &edge[1]) > min)?;
    let (start, end) = (edge[0], edge[1]);
    let drift = slope(start, end);
    let height = |it: &Point| it.1 as f64 - start.1 as f64 - drift * span(&start, it);
    let middle = points.partition_point(|it| span(&start, it) < span(it, &end));
    let rests = |half: &[Point]| half.iter().filter(|it| height(it) <= ON_LINE).count() >= 2;
    (rests(&points[..middle]) && rests(&points[middle..])).then_some(drift)
}
