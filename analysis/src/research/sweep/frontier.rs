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
        let figures = |index: &usize| {
            let mut results = runs.of(*index, Part::Report);
            results.retain(|run| kind.is_none_or(|kind| run.kind == kind));
            Figures::mean(&results)
        };
        let point = |figures: Figures| (figures.buffering_ms, 100.0 * figures.starved_share);
        let point_of = |entry: &Entry| point(figures(&entry.index));
        // Far beyond the winner's cost, a setting is of no interest and would squeeze the rest.
        let cost = figures(&self.winner.index).cost_ms;
        let price = runs.plan.settings.price.max(1e-9);
        let starved = (100.0 * cost / price).min(100.0);
        let (winner, current) = (point_of(&self.winner), point_of(&self.current));
        let x = Axis::linear("mean buffering, ms", 0.0..(1.8 * cost).max(1.1 * current.0));
        let top = f64::max(
            starved.min(4.0 * winner.1 + 1.0),
            1.15 * winner.1.max(current.1),
        );
        let y = Axis::linear("starved, %", 0.0..top);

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
        let panel = panel
            .with(name("current"), colour::INK, Mark::Ring(current))
            .with(name("the winner's cost"), colour::GREY, same_cost);
        match kind {
            None => plot::stack(&[(panel, 540)]),
            Some(_) => plot::draw(plot::WIDTH / 2, &[(panel, 320)], &[]),
        }
    }
}
