//! Sums players into one unit of assignment.

use super::{PlayerTotals, Totals, totals::is_rate};
use crate::{Experiment, Metric, stats::Observation};

/// One player's sums over all of their platforms.
struct Member<'a> {
    totals: Totals,
    /// Their sums on the platform where they were exposed first.
    first: &'a PlayerTotals,
}

/// A player, or the players of a match, in one cohort.
pub(super) struct Unit<'a> {
    experiment: &'a Experiment,
    members: Vec<Member<'a>>,
    pub totals: Totals,
    earlier: Totals,
}

impl<'a> Unit<'a> {
    /// `parts` must be in order of player.
    pub fn new(experiment: &'a Experiment, parts: impl Iterator<Item = &'a PlayerTotals>) -> Self {
        let mut members = Vec::<Member>::new();
        let (mut totals, mut earlier) = (Totals::default(), Totals::default());
        for part in parts {
            totals.add(&part.totals);
            match members.last_mut() {
                Some(member) if member.first.player == part.player => {
                    member.totals.add(&part.totals);
                    if part.first_us < member.first.first_us {
                        member.first = part;
                    }
                }
                _ => {
                    earlier.add(&part.earlier);
                    members.push(Member {
                        totals: part.totals,
                        first: part,
                    });
                }
            }
        }
        Self {
            experiment,
            members,
            totals,
            earlier,
        }
    }

    pub fn has_rows(&self) -> bool {
        self.totals.commands() > 0.0
    }

    /// `None` if the unit has nothing to say on this metric, as when it has no world clock or its
    /// outcome's period is not over.
    pub fn observe(&self, metric: Metric) -> Option<Observation> {
        let prices = self.experiment.prices();
        let observation = if is_rate(metric) {
            let now = self.totals.observe(metric, prices);
            let now = now.filter(|_| self.has_rows())?;
            now.with_earlier(self.earlier.observe(metric, prices)?)
        } else if let Some(index) = self.experiment.outcome_index(metric) {
            let [numerator, denominator] = *self.members.first()?.first.outcomes.get(index)?;
            Observation::ratio(numerator, denominator)
        } else {
            let sum = |(x, y), it: Observation| (x + it.numerator(), y + it.denominator());
            let (numerator, denominator) = self.of_each_member(metric).fold((0.0, 0.0), sum);
            Observation::ratio(numerator, denominator)
        };
        observation.own().map(|_| observation)
    }

    /// The same with a weight of 1, however long the unit played. `cap` bounds it first.
    pub fn observe_once(
        &self,
        metric: Metric,
        cap: impl Fn(Observation) -> Observation,
    ) -> Option<Observation> {
        let once = |it: Observation| cap(it).own().map(Observation::value);
        let earlier = self.earlier.observe(metric, self.experiment.prices());
        let earlier = earlier.filter(|_| is_rate(metric)).and_then(once);
        Some(once(self.observe(metric)?)?.with_earlier(earlier.unwrap_or_default()))
    }

    /// Each player's own value, for percentiles. An outcome has one value for the whole unit.
    pub fn values(&self, metric: Metric) -> impl Iterator<Item = f64> {
        let outcome = self.experiment.outcome_index(metric);
        let whole = outcome.and_then(|_| self.observe(metric));
        let all = self.of_each_member(metric).chain(whole);
        all.filter_map(Observation::own)
    }

    fn of_each_member(&self, metric: Metric) -> impl Iterator<Item = Observation> {
        let prices = self.experiment.prices();
        self.members.iter().filter_map(move |member| match metric {
            Metric::NextDayReturn => Some(Observation::value(member.first.returned?.into())),
            _ => member.totals.observe(metric, prices),
        })
    }
}

/// One unit in one arm and cohort, with its flagged players told from the rest.
pub(super) struct Entry<'a> {
    /// The sums of the players who are not flagged.
    pub parts: Vec<&'a PlayerTotals>,
    /// Those players as a unit, which is what is analysed.
    pub honest: Unit<'a>,
    /// All players as a unit, if any is flagged.
    pub with_flagged: Option<Unit<'a>>,
}

impl<'a> Entry<'a> {
    /// `all` must be in order of player.
    pub fn new(experiment: &'a Experiment, all: &'a [PlayerTotals]) -> Self {
        let players = all.chunk_by(|a, b| a.player == b.player);
        let honest = players.filter(|parts| !parts.iter().any(|it| it.totals.is_flagged()));
        let parts = Vec::from_iter(honest.flatten());
        Self {
            honest: Unit::new(experiment, parts.iter().copied()),
            with_flagged: (parts.len() < all.len()).then(|| Unit::new(experiment, all.iter())),
            parts,
        }
    }
}
