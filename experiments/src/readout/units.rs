//! Sums one arm's players into units of assignment.

use std::collections::HashSet;

use super::{PlayerTotals, Totals};
use crate::{
    Metric,
    stats::{Sample, Tail},
};

/// One unit's sums in one cohort.
#[derive(Default)]
struct Unit {
    totals: Totals,
    earlier: Totals,
    players: Vec<Totals>,
}

/// The units of one arm in one cohort that have at least one command.
pub(super) struct ArmUnits<'a> {
    units: Vec<Unit>,
    pub players: Vec<&'a PlayerTotals>,
    /// How many more were exposed, and have no command.
    pub without_rows: u64,
}

/// A player has totals for each platform and match, and counts once.
pub(super) fn count_players(players: &[&PlayerTotals]) -> u64 {
    HashSet::<&String>::from_iter(players.iter().map(|p| &p.player)).len() as u64
}

impl<'a> ArmUnits<'a> {
    /// `players` must be in order of unit, and then of player.
    pub fn new(mut players: Vec<&'a PlayerTotals>) -> Self {
        let (mut units, mut without_rows) = (Vec::new(), 0);
        for members in players.chunk_by(|a, b| a.unit == b.unit) {
            let mut unit = Unit::default();
            for player in members.chunk_by(|a, b| a.player == b.player) {
                let mut totals = Totals::default();
                player.iter().for_each(|part| totals.add(&part.totals));
                unit.totals.add(&totals);
                unit.earlier.add(&player[0].earlier);
                unit.players.push(totals);
            }
            if unit.totals.commands() > 0.0 {
                units.push(unit);
            } else {
                without_rows += 1;
            }
        }
        players.retain(|player| player.totals.commands() > 0.0);
        Self {
            units,
            players,
            without_rows,
        }
    }

    pub fn count(&self) -> u64 {
        self.units.len() as u64
    }

    pub fn commands(&self) -> u64 {
        self.units
            .iter()
            .map(|it| it.totals.commands() as u64)
            .sum()
    }

    /// Leaves out units that reported nothing for this metric, such as those with no world clock.
    pub fn sample(&self, metric: Metric, prices: [f64; 2]) -> Sample {
        let observe = |unit: &Unit| {
            let [now, earlier] = [unit.totals, unit.earlier].map(|it| it.observe(metric, prices));
            now.own().map(|_| now.with_earlier(earlier))
        };
        self.units.iter().filter_map(observe).collect()
    }

    pub fn tail(&self, metric: Metric, prices: [f64; 2]) -> Tail {
        let units = self.units.iter().map(|unit| &unit.players);
        Tail::new(units.map(|players| players.iter().filter_map(|own| own.value(metric, prices))))
    }
}
