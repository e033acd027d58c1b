//! Gathers plays into units of assignment, and sets aside those that cannot be analysed.

use std::collections::{BTreeMap, HashSet};

use super::{Play, Totals};
use crate::{
    Experiment, Metric,
    stats::{Observation, Sample, Tail},
};

/// One unit's sums in one cohort.
#[derive(Default)]
struct UnitSums {
    totals: Totals,
    earlier: Totals,
    players: Vec<Totals>,
}

/// One arm in one cohort.
#[derive(Default)]
pub(super) struct ArmUnits<'a> {
    /// Those with at least one command.
    units: Vec<UnitSums>,
    plays: Vec<&'a Play>,
    pub without_rows: u64,
}

pub(super) struct Sorted<'a> {
    /// By cohort and then by arm, in the experiment's order.
    pub cohorts: Vec<Vec<ArmUnits<'a>>>,
    pub testers: u64,
    pub in_two_arms: u64,
    pub unknown: u64,
}

pub(super) fn sort<'a>(experiment: &Experiment, plays: &'a [Play]) -> Sorted<'a> {
    let (testers, mut plays): (Vec<&Play>, Vec<&Play>) = plays.iter().partition(|play| play.forced);
    plays.sort_by_key(|play| (&play.unit, &play.cohort, &play.player));
    let arms = || {
        experiment
            .arms
            .iter()
            .map(|_| ArmUnits::default())
            .collect()
    };
    let mut sorted = Sorted {
        cohorts: experiment.cohorts.iter().map(|_| arms()).collect(),
        testers: testers
            .iter()
            .map(|play| &play.player)
            .collect::<HashSet<_>>()
            .len() as u64,
        in_two_arms: 0,
        unknown: 0,
    };
    for unit in plays.chunk_by(|a, b| a.unit == b.unit) {
        if unit.iter().any(|play| play.arm != unit[0].arm) {
            sorted.in_two_arms += 1;
            continue;
        }
        let arm = experiment
            .arms
            .iter()
            .position(|arm| arm.name == unit[0].arm);
        for part in unit.chunk_by(|a, b| a.cohort == b.cohort) {
            let cohort = experiment
                .cohorts
                .iter()
                .position(|c| c.name == part[0].cohort);
            match cohort.zip(arm) {
                Some((cohort, arm)) => sorted.cohorts[cohort][arm].add(part),
                None => sorted.unknown += 1,
            }
        }
    }
    sorted
}

impl<'a> ArmUnits<'a> {
    /// Adds one unit, whose plays are in order of player.
    fn add(&mut self, plays: &[&'a Play]) {
        let mut unit = UnitSums::default();
        for player in plays.chunk_by(|a, b| a.player == b.player) {
            let mut totals = Totals::default();
            player.iter().for_each(|play| totals.add(&play.totals));
            unit.totals.add(&totals);
            unit.earlier.add(&player[0].earlier);
            unit.players.push(totals);
        }
        if unit.totals.commands() > 0.0 {
            self.units.push(unit);
            self.plays
                .extend(plays.iter().filter(|play| play.totals.commands() > 0.0));
        } else {
            self.without_rows += 1;
        }
    }

    pub fn units(&self) -> u64 {
        self.units.len() as u64
    }

    pub fn players(&self) -> u64 {
        self.plays
            .iter()
            .map(|play| &play.player)
            .collect::<HashSet<_>>()
            .len() as u64
    }

    pub fn commands(&self) -> u64 {
        self.units
            .iter()
            .map(|unit| unit.totals.commands() as u64)
            .sum()
    }

    /// Units that reported nothing for this metric are no evidence about it.
    pub fn sample(&self, metric: Metric, price: f64) -> Sample {
        let observe = |unit: &UnitSums| -> Option<Observation> {
            let now = unit.totals.observe(metric, price);
            now.own()
                .map(|_| now.with_earlier(unit.earlier.observe(metric, price)))
        };
        self.units.iter().filter_map(observe).collect()
    }

    pub fn tail(&self, metric: Metric, price: f64) -> Tail {
        let units = self.units.iter().map(|unit| &unit.players);
        Tail::new(units.map(|players| players.iter().filter_map(|own| own.value(metric, price))))
    }

    /// The same units, apart for each platform.
    pub fn by_platform(&self) -> BTreeMap<&'a str, Self> {
        let mut plays = self.plays.clone();
        plays.sort_by_key(|play| &play.platform);
        let mut platforms = BTreeMap::<_, Self>::new();
        for unit in plays.chunk_by(|a, b| a.platform == b.platform && a.unit == b.unit) {
            platforms
                .entry(unit[0].platform.as_str())
                .or_default()
                .add(unit);
        }
        platforms
    }
}
