//! Guardrails over the recent past, where a harm that has just begun is not diluted by the healthy
//! days before it. The [readout](crate::readout) tests the whole phase.
//!
//! A window starts on a fixed grid and grows until a later one takes over, so a confidence sequence
//! holds for it at every look. All the windows of a year then share one chance of a false alarm.

pub use crate::harm::Harm;
use crate::{
    Experiment, Guardrail, Metric,
    readout::Totals,
    stats::{Arms, CapSurvey, Method, Observation},
};

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const YEAR: i64 = 365 * 24 * HOUR;

/// The usual 5% chance of a false alarm is split into this many shares, and a year of each
/// [`Lookback`] takes one. The four take 2%; the whole phase and the sample-ratio check have the rest.
const SHARES: usize = 10;

/// How far back a check looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lookback {
    /// The least length of a window, in seconds.
    length: i64,
    /// Windows start at multiples of this.
    step: i64,
    /// As in "over the last 5 minutes".
    words: &'static str,
}

impl Lookback {
    /// Shortest first. The longer ones find milder harms, and serve games with few players at once.
    pub const ALL: [Self; 4] = [
        Self::new(4 * MINUTE, 2 * MINUTE, "5 minutes"),
        Self::new(20 * MINUTE, 10 * MINUTE, "half hour"),
        Self::new(2 * HOUR, HOUR, "3 hours"),
        Self::new(24 * HOUR, 6 * HOUR, "day"),
    ];

    const fn new(length: i64, step: i64, words: &'static str) -> Self {
        Self {
            length,
            step,
            words,
        }
    }

    /// Where the window starts when the newest row is from `latest`. Both are seconds since 1970.
    pub fn start(self, latest: i64) -> i64 {
        (latest - self.length).div_euclid(self.step) * self.step
    }

    /// Whether its windows start on the hour.
    pub fn is_hourly(self) -> bool {
        self.step % HOUR == 0
    }

    /// The arms that are shown to do harm in `cohort`. `arms` has, in the experiment's order, the
    /// sums of each unit over the window. Paused arms are not judged.
    ///
    /// # Example
    /// ```
    /// use slackline_experiments::{Config, guardrail::Lookback, readout::Totals};
    ///
    /// let config: Config = "[[experiment]]\nname = 'e'\narm = [{ name = 'a' }, { name = 'b' }]".parse()?;
    /// let starving = |least| (0..100).map(|at| Totals::new(&[1e3, f64::from(least + at)])).collect();
    /// let harms = Lookback::ALL[0].harms(&config.experiments()[0], "all", &[starving(0), starving(500)]);
    /// assert!(harms[0].reason.starts_with("raises starved by 50.00 points"));
    /// # Ok::<(), slackline_experiments::Error>(())
    /// ```
    pub fn harms(self, e: &Experiment, cohort: &str, arms: &[Vec<Totals>]) -> Vec<Harm> {
        let tests = e.guardrails.len() * e.cohorts.len() * (e.arms.len() - 1);
        let windows = (YEAR / self.step) as usize;
        let method = Method::sequential().among(SHARES * windows).among(tests);
        let mut reasons = vec![None; arms.len()];
        for guardrail in watched(e) {
            let observe = |unit: &Totals| observe(e, guardrail, unit);
            let survey: CapSurvey = arms.iter().flatten().filter_map(observe).collect();
            let cap = survey.cap();
            let sample = |units: &Vec<Totals>| {
                let observations = units.iter().filter_map(observe);
                observations.map(|it| cap.apply(it)).collect()
            };
            let samples = Arms {
                samples: arms.iter().map(sample).collect(),
                control: control(e),
                min_units: e.min_units.into(),
            };
            // Servers send bad play at once, and calm play when its minute ends. The minute in
            // progress can therefore enlarge a difference by this factor.
            let limit = guardrail.limit * (1.0 + MINUTE as f64 / self.length as f64);
            for (reason, effect) in reasons.iter_mut().zip(samples.means(method)) {
                if reason.is_none() && effect.ci_low.is_some_and(|low| low > limit) {
                    *reason = guardrail.broken_by(&effect);
                }
            }
        }
        let harm = |arm: usize| {
            Some(Harm {
                cohort: cohort.to_owned(),
                arm: e.arms[arm].name.clone(),
                reason: format!("{}, over the last {}", reasons[arm].as_ref()?, self.words),
            })
        };
        running(e, cohort).filter_map(harm).collect()
    }
}

/// Whether any guardrail of `e` can be judged over a few minutes.
pub fn watches_recent_past(e: &Experiment) -> bool {
    watched(e).next().is_some()
}

/// Whether an arm's plain sums in `cohort` are past a guardrail. If none is, its units need not be
/// read: only an outlier could hide a harm, and one weighs little among many.
pub fn seems_harmful(e: &Experiment, cohort: &str, arms: &[Totals]) -> bool {
    let is_past = |arm: usize, guardrail: &Guardrail| {
        let [own, control] = [arm, control(e)].map(|at| observe(e, guardrail, &arms[at])?.own());
        own.zip(control)
            .is_some_and(|(own, control)| own - control > guardrail.limit)
    };
    running(e, cohort).any(|arm| watched(e).any(|guardrail| is_past(arm, guardrail)))
}

/// The guardrails on shares of what happens in play. Play time, returns and outcomes belong to a
/// unit's whole exposure. Lower is better for all of these.
fn watched(e: &Experiment) -> impl Iterator<Item = &Guardrail> {
    use Metric::{NextDayReturn, Outcome, PlayTime, Sessions};
    let all = e.guardrails.iter();
    all.filter(|it| !matches!(it.metric, PlayTime | Sessions | NextDayReturn | Outcome(_)))
}

fn observe(e: &Experiment, guardrail: &Guardrail, totals: &Totals) -> Option<Observation> {
    let observation = totals.observe(guardrail.metric, e.prices());
    observation.filter(|it| it.own().is_some())
}

fn control(e: &Experiment) -> usize {
    let place = e.arms.iter().position(|arm| arm.name == e.control);
    place.unwrap_or_default()
}

/// The places of the arms that are not paused in `cohort`.
fn running(e: &Experiment, cohort: &str) -> impl Iterator<Item = usize> {
    (0..e.arms.len()).filter(move |&arm| e.arms[arm].paused_in.iter().all(|it| it != cohort))
}
