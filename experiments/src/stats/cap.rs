//! Limits on one unit's weight and value, so that no account decides a result.

use super::{Observation, sketch::Sketch};

/// With fewer units, nothing can be called an outlier.
const MIN_UNITS: f64 = 30.0;
/// The share of units at each end that may be capped.
const MAX_SHARE: f64 = 0.02;
/// The most units at each end that may be capped, however large the cohort, so that a harm to more
/// always counts in full. It is below the 30 units that an arm needs for a verdict.
const MAX_UNITS: f64 = 20.0;
/// The share of the units with a value other than 0 that may be capped, which spares rare events.
const MAX_SHARE_OF_EVENTS: f64 = 0.2;
const BINS: usize = 512;

/// Learns a [`Cap`] from the units of all arms together, in bounded memory.
///
/// ```
/// use slackline_experiments::stats::{CapSurvey, Observation};
///
/// let huge = Observation::ratio(945.0 * 120.0, 120.0);
/// let ordinary = (0..100).map(|at| Observation::ratio(f64::from(300 + at), 10.0));
/// let cap = ordinary.chain([huge]).collect::<CapSurvey>().cap();
/// assert!(cap.excess(huge).is_some());
/// assert_eq!(cap.apply(huge), Observation::ratio(397.0, 10.0));
/// ```
#[derive(Clone, Debug, Default)]
pub struct CapSurvey {
    now: Spread,
    earlier: Spread,
}

impl CapSurvey {
    /// Adds one unit.
    pub fn add(&mut self, unit: Observation) {
        self.now.add(unit);
        self.earlier.add(unit.earlier());
    }

    /// The limits for the units that were added.
    pub fn cap(&self) -> Cap {
        Cap {
            now: self.now.limits(),
            earlier: self.earlier.limits(),
        }
    }
}

impl FromIterator<Observation> for CapSurvey {
    fn from_iter<I: IntoIterator<Item = Observation>>(units: I) -> Self {
        let mut survey = Self::default();
        units.into_iter().for_each(|unit| survey.add(unit));
        survey
    }
}

/// Pulls far outliers back to the most extreme of the ordinary units. The default caps nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cap {
    now: Limits,
    earlier: Limits,
}

impl Cap {
    /// The unit as it counts in a mean.
    pub fn apply(&self, unit: Observation) -> Observation {
        let earlier = self.earlier.apply(unit.earlier());
        self.now.apply(unit).with_earlier(earlier)
    }

    /// If the unit is an outlier, how many times farther out it lies than the ordinary units reach.
    pub fn excess(&self, unit: Observation) -> Option<f64> {
        let (Limits { weight, low, high }, value) = (self.now, unit.own()?);
        let tests = [(weight, unit.denominator()), (low, value), (high, value)];
        let excesses = tests.into_iter().filter_map(|(limit, x)| limit?.excess(x));
        excesses.reduce(f64::max)
    }
}

#[derive(Clone, Debug)]
struct Spread {
    weights: Sketch<0>,
    values: Sketch<0>,
    /// Units whose value is not 0.
    events: f64,
}

impl Default for Spread {
    fn default() -> Self {
        Self {
            weights: Sketch::new(BINS),
            values: Sketch::new(BINS),
            events: 0.0,
        }
    }
}

impl Spread {
    fn add(&mut self, unit: Observation) {
        if let Some(value) = unit.own() {
            self.weights.add(unit.denominator(), []);
            self.values.add(value, []);
            self.events += f64::from(u8::from(value != 0.0));
        }
    }

    fn limits(&self) -> Limits {
        let units = self.values.count();
        let Some(median) = self.values.quantile(0.5).filter(|_| units >= MIN_UNITS) else {
            return Limits::default();
        };
        let extreme = (units * MAX_SHARE).ceil().min(MAX_UNITS);
        let weight = self.weights.at(units - 1.0 - extreme);
        let extreme = extreme.min((self.events * MAX_SHARE_OF_EVENTS).floor());
        let limit = |rank: f64, direction: f64| {
            let edge = self.values.at(rank)?;
            // Where nearly all values are equal, their size is the only scale there is.
            let reach = if edge == median { edge } else { edge - median };
            Limit::new(edge, reach.abs() * direction)
        };
        Limits {
            weight: weight.and_then(|edge| Limit::new(edge, edge.max(0.0))),
            low: limit(extreme, -1.0),
            high: limit(units - 1.0 - extreme, 1.0),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Limits {
    weight: Option<Limit>,
    low: Option<Limit>,
    high: Option<Limit>,
}

impl Limits {
    fn apply(&self, unit: Observation) -> Observation {
        let capped = |limit: Option<Limit>, x: f64| match limit {
            Some(limit) if limit.excess(x).is_some() => limit.edge,
            _ => x,
        };
        let Some(own) = unit.own() else {
            return unit;
        };
        let weight = capped(self.weight, unit.denominator());
        let value = capped(self.low, capped(self.high, own));
        match (value, weight) == (own, unit.denominator()) {
            true => unit,
            false => Observation::ratio(value * weight, weight),
        }
    }
}

/// One end of the ordinary units. An outlier lies more than one `reach` past the `edge`.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Limit {
    edge: f64,
    /// From the median, or from a weight of 0, to the edge; negative at the low end.
    reach: f64,
}

impl Limit {
    fn new(edge: f64, reach: f64) -> Option<Self> {
        reach.is_normal().then_some(Self { edge, reach })
    }

    fn excess(self, x: f64) -> Option<f64> {
        Some(1.0 + (x - self.edge) / self.reach).filter(|&times| times > 2.0)
    }
}
