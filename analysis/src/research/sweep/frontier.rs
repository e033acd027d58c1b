//! Starvation against buffering: for each family, the settings that none of its others beats on both.

use super::{Entry, Sweep, family, split::Part};
use crate::research::{
    compare::{Figures, frontier},
    plot::{self, Axis, Mark, Panel, colour},
};

impl Sweep {
    /// The frontier over the held-out traces of one kind of link, or of all.
    pub(super) fn frontier(&self, kind: Option<&str>) -> String {
        let runs = &self.runs;
        let [extrapolation_price, price] = runs.plan.settings.prices().map(|it| it.max(1e-9));
        // Weighted so that the settings of one cost still lie on a line.
        let weight = extrapolation_price / price;
        let figures = |index: &usize| {
            let mut results = runs.of(*index, Part::Report);
            results.retain(|run| kind.is_none_or(|kind| run.kind == kind));
            let mean = Figures::mean(&results);
            Figures {
                starved_share: mean.predicted_share + weight * mean.extrapolated_share,
                ..mean
            }
        };
        let point = |figures: Figures| (figures.buffering_ms, 100.0 * figures.starved_share);
        let point_of = |entry: &Entry| point(figures(&entry.index));
        // Far beyond the winner's cost, a setting is of no interest and would squeeze the rest.
        let cost = figures(&self.winner.index).cost_ms;
        let starved = (100.0 * cost / price).min(100.0);
        let winner = point_of(&self.winner);
        let current = self.current.as_ref().map_or(winner, point_of);
        let x = Axis::linear("mean buffering, ms", 0.0..(1.8 * cost).max(1.1 * current.0));
        let top = f64::max(
            starved.min(4.0 * winner.1 + 1.0),
            1.15 * winner.1.max(current.1),
        );
        let y = match weight < 1.0 {
            true => Axis::linear("starved, % weighted by price", 0.0..top),
            false => Axis::linear("starved, %", 0.0..top),
        };

        // The small plots share the large one's legend.
        let name = |name: &str| kind.map_or(name, |_| "").to_owned();
        let mut panel = Panel::with_axes(kind.unwrap_or("All kinds of link"), x, y);
        for (best, colour) in self.families.iter().zip(colour::SERIES.iter().cycle()) {
            let is_member = |index: &usize| family(&runs.plan.strategies[*index]) == best.family;
            let members = (0..runs.plan.strategies.len()).filter(is_member);
            let line = frontier(members.map(|at| figures(&at)).collect(), |it| *it);
            let line = Mark::Dotted(line.into_iter().map(point).collect());
            panel = panel.with("", colour, line);
            panel = panel.with(name(&best.family), colour, Mark::Spot(point_of(best)));
        }
        if let Some(bound) = &self.hindsight {
            panel = panel.with(name("hindsight"), colour::INK, Mark::Spot(point_of(bound)));
        }
        let high = top.min(starved);
        let same_cost = Mark::Dashed([(cost - price * high / 100.0, high), (cost, 0.0)]);
        if self.current.is_some() {
            panel = panel.with(name("current"), colour::INK, Mark::Ring(current));
        }
        let panel = panel.with(name("the winner's cost"), colour::GREY, same_cost);
        match kind {
            None => plot::stack(&[(panel, 540)]),
            Some(_) => plot::draw(plot::WIDTH / 2, &[(panel, 320)], &[]),
        }
    }
}
