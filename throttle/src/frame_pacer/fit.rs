//! Whether recent frames keep to evenly spaced refreshes.

/// How many of the newest frames are fitted.
pub(super) const FRAMES: usize = 96;

/// A frame may start this share of a refresh off its place. Jitter mostly makes frames late, so
/// anything less is not yet a dropped frame.
const SLACK: f64 = 0.7;

/// How many refreshes a frame took, given its `measured` length and the time `elapsed` since the
/// refresh on which the frame before it was placed. `None` if no whole number fits both.
pub(super) fn refreshes(measured: f64, elapsed: f64, interval: f64) -> Option<f64> {
    let count = (elapsed / interval + 1.0 - SLACK).floor().max(1.0);
    let is_near = |span: f64| (span / interval - count).abs() <= SLACK;
    (is_near(elapsed) && is_near(measured)).then_some(count)
}

/// The least-squares line through the frames' start times against their counts of refreshes.
pub(super) struct Fit {
    pub interval: f64,
    /// How far the newest frame is behind the line.
    pub late: f64,
    /// The variance of start times about the line, over that of lengths. A fixed display makes up
    /// for a long frame with a short one, which gives about ½. On a variable one the errors add up,
    /// to about a fifteenth of the count of frames.
    pub wander: f64,
    /// Dropped refreshes for each frame.
    pub drops: f64,
    /// The variance of lengths about their whole numbers of refreshes.
    pub jitter: f64,
}

impl Fit {
    /// Lower for the likelier of two fits. Drops weigh much, since long and short frames in turn at
    /// 60 Hz also fit 75 Hz with a drop in every four frames.
    pub fn cost(&self) -> f64 {
        self.jitter * (1.0 + 60.0 * self.drops)
    }
}

/// The likeliest of the fits that are `wanted`; `None` with fewer than [`FRAMES`] lengths.
pub(super) fn search(lengths: &[f64], wanted: impl Fn(&Fit) -> bool) -> Option<Fit> {
    let mut sorted: [f64; FRAMES] = lengths.try_into().ok()?;
    sorted.sort_unstable_by(f64::total_cmp);
    let median = sorted[FRAMES / 2];
    // Drops raise the mean, and long and short frames in turn move the median.
    let undropped = &sorted[..sorted.partition_point(|&length| length < 1.8 * median)];
    let mean = |lengths: &[f64]| lengths.iter().sum::<f64>() / lengths.len() as f64;
    [mean(undropped), mean(&sorted), median]
        .into_iter()
        .filter_map(|guess| fit_near(lengths, guess))
        .filter(wanted)
        .min_by(|a, b| a.cost().total_cmp(&b.cost()))
}

/// The fit at an interval near `guess`.
pub(super) fn fit_near(lengths: &[f64], guess: f64) -> Option<Fit> {
    // How late the frame before the oldest was is not known.
    let mut starts = [0.0, 0.3, -0.2].into_iter();
    starts.find_map(|late| fit_from(lengths, guess, late * guess))
}

fn fit_from(lengths: &[f64], guess: f64, mut late: f64) -> Option<Fit> {
    let mut points = [(0.0, 0.0); FRAMES];
    let (mut count, mut time) = (0.0, 0.0);
    for (point, &length) in points.iter_mut().zip(lengths) {
        let took = refreshes(length, late + length, guess)?;
        // Forgetting keeps a slightly wrong guess from adding up to a false drop.
        late = 0.9 * (late + length - took * guess);
        (count, time) = (count + took, time + length);
        *point = (count, time);
    }
    let points = &points[..lengths.len()];
    let mean =
        |of: &dyn Fn(&(f64, f64)) -> f64| points.iter().map(of).sum::<f64>() / points.len() as f64;
    let (mid_count, mid_time) = (mean(&|point| point.0), mean(&|point| point.1));
    let interval = mean(&|(count, time)| (count - mid_count) * (time - mid_time))
        / mean(&|(count, _)| (count - mid_count).powi(2));
    let off = |(count, time): &(f64, f64)| time - mid_time - (count - mid_count) * interval;
    let steps = points.windows(2).map(|two| off(&two[1]) - off(&two[0]));
    // The one keeps perfectly even frames from dividing by zero.
    let jitter = 1.0 + steps.map(|step| step.powi(2)).sum::<f64>() / points.len() as f64;
    let late = off(&(count, time));
    (late.abs() <= SLACK * interval).then(|| Fit {
        interval,
        late,
        wander: mean(&|point| off(point).powi(2)) / jitter,
        drops: count / points.len() as f64 - 1.0,
        jitter,
    })
}
