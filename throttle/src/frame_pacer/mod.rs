//! Frame times as the display shows them, from the jittery ones that a game measures.

mod fit;

use self::fit::{FRAMES, Fit, fit_near, refreshes, search};
use crate::{ClientTime, Micros};

/// Refresh rates that displays have, and the usual fractions of them. Without this list, a steady
/// stretch on a variable display would pass for a fixed one.
const RATES: [f64; 24] = [
    24.0, 25.0, 30.0, 40.0, 48.0, 50.0, 60.0, 72.0, 75.0, 85.0, 90.0, 100.0, 120.0, 144.0, 160.0,
    165.0, 170.0, 175.0, 180.0, 200.0, 240.0, 280.0, 360.0, 480.0,
];
/// The share by which a display may miss its stated rate.
const RATE_ERROR: f64 = 0.005;
/// Jitter above this share of a frame that never adds up means long and short frames in turn (a
/// "heartbeat"). Only a fixed display does that, so its rate need not be in the list.
const HEARTBEAT: f64 = 0.2;
/// Snapping starts once this many frames in a row have found a rate.
const FRAMES_TO_LOCK: u32 = 16;
/// The most [`wander`](Fit::wander) at which snapping starts, and at which it goes on.
const WANDER_TO_LOCK: f64 = 1.0;
const WANDER_TO_HOLD: f64 = 3.0;

/// Gives each frame a time that is a whole number of refreshes after the last.
///
/// It keeps dropped frames, follows a change of rate, and stays within 0.7 of a refresh of the wall
/// clock. While frames keep to no fixed rate, it gives the wall clock itself.
///
/// ```
/// use slackline_throttle::{ClientTime, FramePacer, Micros};
///
/// let mut pacer = FramePacer::new(Some(Micros::from_ms(16.667)));
/// let paced = [0.0, 16.7, 41.5, 52.2, 66.7].map(|ms| pacer.frame(ClientTime::from_ms(ms)));
/// assert_eq!(paced.map(|time| time.ms().round()), [0.0, 17.0, 33.0, 50.0, 67.0]);
/// ```
#[derive(Clone, Debug)]
pub struct FramePacer {
    /// The refresh interval that the game stated. Like every span here, in microseconds.
    stated: Option<f64>,
    /// The newest frames' lengths, oldest first.
    history: Vec<f64>,
    lock: Option<Lock>,
    /// Frames in a row that have found a rate, while there is no lock.
    found: u32,
    /// The last frame's wall time and paced time.
    last: Option<(ClientTime, ClientTime)>,
}

#[derive(Clone, Copy, Debug)]
struct Lock {
    interval: f64,
    /// The wall clock's recent lead over the paced time, of which each step makes up a little.
    lead: f64,
    /// Whether a frame has fitted no number of refreshes since the history was last full.
    had_misfit: bool,
}

impl Lock {
    fn new(interval: f64) -> Self {
        Self {
            interval,
            lead: 0.0,
            had_misfit: false,
        }
    }
}

impl FramePacer {
    /// With the display's `refresh` interval (1 to 100 ms) it snaps from the first frame. Without,
    /// and after a change of rate, it first watches about 110 frames.
    pub fn new(refresh: Option<Micros>) -> Self {
        let stated = refresh.map(|refresh| refresh.get().clamp(1000, 100_000) as f64);
        Self {
            stated,
            history: Vec::with_capacity(FRAMES),
            lock: stated.map(Lock::new),
            found: 0,
            last: None,
        }
    }

    /// The interval that steps are snapped to at present.
    pub fn refresh(&self) -> Option<Micros> {
        self.lock.map(|lock| whole(lock.interval))
    }

    /// The time to simulate and draw on the frame that starts at `now`. It runs backward only if
    /// `now` does.
    pub fn frame(&mut self, now: ClientTime) -> ClientTime {
        let paced = match self.last {
            Some((wall, paced)) if now > wall => {
                let step = self.step((now - wall).get() as f64, (now - paced).get() as f64);
                step.map_or(now, |step| paced + whole(step)).max(paced)
            }
            Some((wall, paced)) if now == wall => paced,
            _ => now,
        };
        self.last = Some((now, paced));
        paced
    }

    /// How far to advance the paced time, since which `elapsed` has passed on the wall clock.
    /// `None` means all the way.
    fn step(&mut self, measured: f64, elapsed: f64) -> Option<f64> {
        if self.history.len() == FRAMES {
            self.history.remove(0);
        }
        self.history.push(measured);
        let Some(mut lock) = self.lock.take() else {
            let fit = self.search();
            self.found = if fit.is_some() { self.found + 1 } else { 0 };
            let fit = fit.filter(|_| self.found >= FRAMES_TO_LOCK)?;
            return Some(self.start(&fit, elapsed));
        };
        if self.history.len() >= FRAMES / 3 {
            let fit = fit_near(&self.history, lock.interval);
            let fit = fit.filter(|fit| fit.wander <= WANDER_TO_HOLD)?;
            // Many drops may be a lower rate.
            if fit.drops > 0.1
                && let Some(other) = self.search()
                && other.interval > 1.05 * fit.interval
                && other.cost() < fit.cost()
            {
                return Some(self.start(&other, elapsed));
            }
            if self.history.len() == FRAMES {
                lock.interval += (fit.interval - lock.interval) / 16.0;
                lock.had_misfit = false;
            }
        }
        let nudge = lock.lead / 32.0;
        let Some(count) = refreshes(measured, elapsed - nudge, lock.interval) else {
            // One such frame is a hiccup. A second soon after is another rate, or none.
            self.history.clear();
            let is_first = !std::mem::replace(&mut lock.had_misfit, true);
            self.lock = is_first.then_some(Lock { lead: 0.0, ..lock });
            return None;
        };
        let step = count * lock.interval + nudge;
        lock.lead += (elapsed - step - lock.lead) / 16.0;
        self.lock = Some(lock);
        Some(step)
    }

    fn search(&self) -> Option<Fit> {
        search(&self.history, |fit| {
            let mut known = RATES.iter().map(|rate| 1e6 / rate).chain(self.stated);
            let is_near = |known: f64| (fit.interval / known - 1.0).abs() <= RATE_ERROR;
            let is_beating = fit.jitter.sqrt() > HEARTBEAT * fit.interval && fit.drops < 0.1;
            fit.wander <= WANDER_TO_LOCK && (is_beating || known.any(is_near))
        })
    }

    /// Starts snapping, and gives the step that lands on the fit's line.
    fn start(&mut self, fit: &Fit, elapsed: f64) -> f64 {
        (self.lock, self.found) = (Some(Lock::new(fit.interval)), 0);
        elapsed - fit.late
    }
}

fn whole(micros: f64) -> Micros {
    Micros::new(micros.round() as i64)
}
