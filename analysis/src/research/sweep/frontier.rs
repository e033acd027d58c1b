//! Starvation against buffering: for each family, the settings that none of its others beats on both.

use super::{Sweep, family, split::Part};
use crate::research::{
    compare::Figures,
    plot::{self, Axis, Mark, Panel, Point, colour},
};

impl Sweep {
    /// The frontier over the held-out traces of one kind of link, or of all.
    pub(super) fn frontier(&self, kind: Option<&str>) -> String {
        let runs = &self.runs;
        let figures = |index: usize| {
            let mut outcomes = runs.of(index, Part::Report);
            outcomes.retain(|outcome| kind.is_none_or(|kind| outcome.kind == kind));
            Figures::mean(&outcomes)
        };
        let point = |index: usize| {
            let figures = figures(index);
            (figures.buffering_ms, 100.0 * figures.starved_share)
        };
        // Far beyond the winner's cost, a setting is of no interest and would squeeze the rest.
        let (cost, price) = (
            figures(self.winner.index).cost_ms,
            runs.settings.price.max(1e-9),
        );
        let starved = (100.0 * cost / price).min(100.0);
        let (winner, current) = (point(self.winner.index), point(self.current.index));
        let x = Axis::linear("mean buffering, ms", 0.0..(1.8 * cost).max(1.1 * current.0));
        let top = starved
            .min(4.0 * winner.1 + 1.0)
            .max(1.15 * winner.1.max(current.1));
        let y = Axis::linear("starved, %", 0.0..top);

        // The small pictures share the large one's legend.
        let name = |name: &str| {
            if kind.is_none() {
                name.to_owned()
            } else {
                String::new()
            }
        };
        let mut panel = Panel::with_axes(kind.unwrap_or("All kinds of link"), x, y);
        for (best, colour) in self.families.iter().zip(colour::SERIES.iter().cycle()) {
            let is_member = |index: &usize| family(&runs.strategies[*index]) == best.family;
            let points = (0..runs.strategies.len())
                .filter(is_member)
                .map(point)
                .collect();
            panel = panel
                .with("", *colour, Mark::Dotted(undominated(points)))
                .with(name(&best.family), *colour, Mark::Spot(point(best.index)));
        }
        if let Some(bound) = &self.hindsight {
            panel = panel.with(
                name("hindsight"),
                colour::INK,
                Mark::Spot(point(bound.index)),
            );
        }
        let high = top.min(starved);
        let same_cost = Mark::Dashed([(cost - price * high / 100.0, high), (cost, 0.0)]);
        let panel = panel
            .with(name("current"), colour::INK, Mark::Ring(current))
            .with(name("the winner's cost"), colour::GREY, same_cost);
        match kind {
            None => plot::stack(&[(panel, 540)]),
            Some(_) => plot::stack_within(plot::WIDTH / 2, &[(panel, 320)]),
        }
    }
}

fn undominated(mut points: Vec<Point>) -> Vec<Point> {
    points.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let mut least = f64::INFINITY;
    points.retain(|(_, starved)| {
        let is_lower = *starved < least;
        least = least.min(*starved);
        is_lower
    });
    points
}

#[test]
fn a_frontier_keeps_only_what_nothing_beats_on_both() {
    let points = vec![
        (30.0, 2.0),
        (10.0, 9.0),
        (20.0, 9.5),
        (10.0, 8.0),
        (40.0, 2.0),
    ];
    assert_eq!(undominated(points), [(10.0, 8.0), (30.0, 2.0)]);
}
