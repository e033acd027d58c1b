//! Send times for one run of requests, from stamps that may be sparse, coarse or wrong.
//!
//! A tool sends on a schedule, so the order of its requests is a second clock. Stamps are used
//! where they agree with that order. All times here are microseconds.

use crate::trace::Row;

/// The time of a row without a stamp.
pub(super) const UNTIMED: i64 = i64::MIN;
/// The delay of a request that was answered, but whose round trip is not known.
pub(super) const UNMEASURED: i32 = Row::LOST - 1;
/// The delay of a request that no line has reported on.
pub(super) const SILENT: i32 = Row::LOST - 2;
/// Stamps with this resolution or worse give a run's pace, but not each request's time.
pub(super) const COARSE: f64 = 100e3;
/// A busy machine may send this much too late without its clock having stepped.
const STALL: f64 = 500e3;
/// How many stamps on each side of a jump must agree that it lasts.
const WITNESSES: usize = 8;
/// Fewer stamps than this show no schedule that a stamp could be held against.
const ENOUGH: usize = 20;

/// What is known of a run besides its rows.
pub(super) struct Schedule {
    /// The time between requests, for where the stamps do not give it.
    pub interval: f64,
    /// The smallest difference that the stamps can show.
    pub resolution: f64,
    /// Whether the tool sends without waiting for replies.
    pub is_steady: bool,
}

/// What [`fill`] found.
#[derive(Default)]
pub(super) struct Timing {
    /// The typical time between requests.
    pub pace: f64,
    /// Whether the stamps gave that pace, or confirmed the schedule's.
    pub is_paced: bool,
    /// Whether the rows' times are on the stamps' clock. Otherwise they start at 0.
    pub is_stamped: bool,
    /// Whether lines were stamped in batches.
    pub is_batched: bool,
    /// How many jumps of the clock were taken out.
    pub jumps: u64,
}

/// A row's index and its time.
type Anchor = (usize, f64);

/// Gives every row a time. Replies that were in flight while the clock jumped become [`UNMEASURED`].
pub(super) fn fill(rows: &mut [Row], schedule: &Schedule) -> Timing {
    let stamped = rows.iter().enumerate().filter(|it| it.1.time != UNTIMED);
    let mut anchors = Vec::with_capacity(stamped.clone().count());
    anchors.extend(stamped.map(|(at, row)| (at, row.time as f64)));
    let is_stamped = !anchors.is_empty();
    let is_batched = keep_ends_of_batches(&mut anchors);
    let is_coarse = schedule.resolution >= COARSE;
    // Of equal stamps only the first is kept, which is close to the start of its second. That does
    // not hold for the run's first stamp.
    if is_coarse && anchors.len() > 2 && anchors[1].0 > anchors[0].0 + 1 {
        anchors.remove(0);
    }
    let jumps = remove_jumps(rows, &mut anchors, schedule);
    let is_paced = pace(&anchors).is_some() || (is_stamped && rows.len() == 1);
    if is_coarse {
        straighten(&mut anchors, schedule);
    }
    let pace = pace(&anchors).unwrap_or_else(|| {
        anchors.truncate(1);
        schedule.interval
    });
    interpolate(rows, &anchors, pace);
    Timing {
        pace,
        is_paced,
        is_stamped,
        is_batched,
        jumps,
    }
}

fn slope(from: Anchor, to: Anchor) -> f64 {
    (to.1 - from.1) / (to.0 - from.0) as f64
}

/// How much later `to` is than `pace` would have it.
fn excess(from: Anchor, to: Anchor, pace: f64) -> f64 {
    to.1 - from.1 - (to.0 - from.0) as f64 * pace
}

/// The median time from one row to the next, if the stamps advance.
fn pace(anchors: &[Anchor]) -> Option<f64> {
    let pairs = anchors.windows(2).step_by((anchors.len() / 100_000) | 1);
    let mut slopes: Vec<_> = pairs.map(|pair| slope(pair[0], pair[1])).collect();
    slopes.sort_unstable_by(f64::total_cmp);
    let median = slopes.get(slopes.len().checked_sub(1)? / 2);
    median.copied().filter(|&pace| pace > 0.0)
}

/// Behind a buffered pipe, many lines get almost the same stamp, which is right only for the last
/// of them. Returns whether that is so.
fn keep_ends_of_batches(anchors: &mut Vec<Anchor>) -> bool {
    let steps = || anchors.windows(2).map(|pair| pair[1].1 - pair[0].1);
    if anchors.len() < ENOUGH
        || slope(anchors[0], anchors[anchors.len() - 1]) < 1e3
        || steps().filter(|&step| step < 300.0).count() < anchors.len() / 4
    {
        return false;
    }
    let longest = steps().fold(0.0, f64::max);
    let mut is_end = Vec::from_iter(steps().map(|step| step > longest / 2.0)).into_iter();
    anchors.retain(|_| is_end.next().unwrap_or(true));
    true
}

/// Closes each lasting jump of the stamps that the order of the requests contradicts, and counts them.
fn remove_jumps(rows: &mut [Row], anchors: &mut [Anchor], schedule: &Schedule) -> u64 {
    let Some(pace) = pace(anchors) else {
        return 0;
    };
    let mut jumps = Vec::new();
    for at in 1..anchors.len() {
        let (from, to) = (anchors[at - 1], anchors[at]);
        let jump = excess(from, to, pace);
        let is_back = to.1 < from.1 - 0.9 * schedule.resolution;
        // Across lost requests the pace is unknown, so a jump there proves nothing.
        let is_forward = jump > STALL.max(1.5 * pace) + schedule.resolution
            && (schedule.is_steady && anchors.len() >= ENOUGH)
            && (rows[from.0..to.0].iter()).all(|row| !matches!(row.delay, Row::LOST | SILENT));
        if (is_back || is_forward)
            && is_lasting(anchors, at, pace)
            && discard_in_flight(&mut rows[..=to.0], jump, pace)
        {
            jumps.push((at, jump));
        }
    }
    let (mut total, mut ahead) = (0.0, jumps.iter().peekable());
    for (at, anchor) in anchors.iter_mut().enumerate() {
        total += ahead.next_if(|jump| jump.0 == at).map_or(0.0, |it| it.1);
        anchor.1 -= total;
    }
    jumps.len() as u64
}

/// Whether the stamps from `at` on all lie to one side of those before. One stray stamp does not.
fn is_lasting(anchors: &[Anchor], at: usize, pace: f64) -> bool {
    let jump = excess(anchors[at - 1], anchors[at], pace);
    let before = &anchors[at.saturating_sub(WITNESSES)..at];
    let after = &anchors[at..anchors.len().min(at + WITNESSES)];
    let agree = |from: &Anchor| after.iter().all(|to| excess(*from, *to, pace) / jump > 0.5);
    (after.len() > 2 || jump.abs() > STALL) && before.iter().all(agree)
}

/// The last of `rows` is the first request after a jump. Round trips that were under way are wrong
/// by as much, and are discarded. Returns false if more of them are long than could have been under
/// way: then the link stalled and held the sender up, and the clock is right.
fn discard_in_flight(rows: &mut [Row], jump: f64, pace: f64) -> bool {
    let Some((next, before)) = rows.split_last_mut().filter(|it| it.0.delay < SILENT) else {
        return true;
    };
    let usual = f64::from(next.delay);
    let has_jump = |row: &&Row| {
        let extra = f64::from(row.delay) - usual;
        row.delay < SILENT && (extra - jump).abs() < extra.abs()
    };
    let most = ((2.0 * usual / pace) as usize).min(1_000) + 1;
    let latest = before.iter().rev().take(most + 1);
    let count = latest.take_while(has_jump).count();
    if count <= most {
        let in_flight = before.iter_mut().rev().take(count);
        in_flight.for_each(|row| row.delay = UNMEASURED);
    }
    count <= most || jump < 0.0
}

/// Keeps of coarse stamps only the ends and those beside a pause, so that their rounding does not
/// become jitter. If the schedule's interval fits those, it is the more exact.
fn straighten(anchors: &mut Vec<Anchor>, schedule: &Schedule) {
    let Some(pace) = pace(anchors) else {
        return;
    };
    let is_pause =
        |pair: &[Anchor]| excess(pair[0], pair[1], pace).abs() > 1.5 * schedule.resolution;
    let last = anchors.len() - 1;
    let is_kept =
        |&at: &usize| at == 0 || at == last || anchors[at - 1..=at + 1].windows(2).any(is_pause);
    *anchors = (0..=last).filter(is_kept).map(|at| anchors[at]).collect();
    if let [first, last] = anchors[..]
        && excess(first, last, schedule.interval).abs() < schedule.resolution
    {
        anchors.pop();
    }
}

/// Spaces rows evenly between anchors, and `pace` apart beyond them.
fn interpolate(rows: &mut [Row], anchors: &[Anchor], pace: f64) {
    let mut passed = 0;
    for (at, row) in rows.iter_mut().enumerate() {
        passed += usize::from(anchors.get(passed).is_some_and(|next| next.0 == at));
        let (from, step) = match anchors[passed.saturating_sub(1)..] {
            [] => ((0, 0.0), pace),
            [from, to, ..] if passed > 0 => (from, slope(from, to)),
            [from, ..] => (from, pace),
        };
        row.time = (from.1 + (at as f64 - from.0 as f64) * step).round() as i64;
    }
}
