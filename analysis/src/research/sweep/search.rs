//! A pattern search from the best setting of a grid, over the numeric keys that the grid varies.
//!
//! Each round tries a step up and a step down in each key, and moves to the cheapest. If none gains,
//! it tries steps in two keys at once, which follow a valley where one key makes up for another.
//! If none of those gains either, the steps are halved. They start at half the grid's spacing.

use slackline_throttle::PolicySpec;

use crate::research::load;

/// How many lengths of step are tried. The last is an eighth of the grid's spacing.
const STEP_LENGTHS: u32 = 3;
/// A move that saves less than this share of the cost does not count as a gain.
const MIN_GAIN: f64 = 2e-4;
/// The most moves in one search.
const MAX_MOVES: u32 = 24;

#[derive(Debug, Clone)]
pub(super) struct Search {
    /// Each key that is searched, with its values in the grid from low to high.
    keys: Vec<(String, Vec<f64>)>,
    /// The settings of this round, the best so far first.
    candidates: Vec<PolicySpec>,
    best_cost: f64,
    moves: u32,
    /// Rounds without a gain, two for each length of step: of single keys, and of pairs.
    failures: u32,
}

/// A policy's name, and each of its `key=value`.
fn split(text: &str) -> (&str, impl Iterator<Item = (&str, &str)>) {
    let (name, settings) = text.split_once(':').unwrap_or((text, ""));
    let settings = settings.split(',').filter_map(|it| it.split_once('='));
    (name, settings)
}

impl Search {
    /// `None` if the grid varies no number.
    pub fn new(grid: Vec<PolicySpec>) -> Option<Self> {
        let varied = |(key, _): (&str, &str)| {
            let mut values = Vec::from_iter(grid.iter().filter_map(|policy| policy.number(key)));
            values.sort_by(f64::total_cmp);
            values.dedup();
            (values.len() > 1).then(|| (key.to_owned(), values))
        };
        let keys = Vec::from_iter(split(&grid.first()?.to_string()).1.filter_map(varied));
        (!keys.is_empty()).then_some(Self {
            keys,
            candidates: grid,
            best_cost: f64::INFINITY,
            moves: 0,
            failures: 0,
        })
    }

    /// Goes on as far as `cost` knows the settings, and returns those that it needs next: none
    /// once the search is over.
    pub fn advance(&mut self, cost: impl Fn(&PolicySpec) -> Option<f64>) -> Vec<PolicySpec> {
        while self.failures < 2 * STEP_LENGTHS && self.moves < MAX_MOVES {
            let costs: Option<Vec<f64>> = self.candidates.iter().map(&cost).collect();
            let Some(costs) = costs else {
                return self.candidates.clone();
            };
            let ranked = costs.into_iter().zip(&self.candidates);
            let cheapest = ranked.min_by(|a, b| a.0.total_cmp(&b.0));
            let (cost, best) = cheapest.expect("the best so far is a candidate");
            if cost < self.best_cost * (1.0 - MIN_GAIN) {
                self.moves += 1;
                self.failures -= self.failures % 2;
            } else {
                self.failures += 1;
            }
            (self.best_cost, self.candidates) = (cost, self.around(best));
        }
        Vec::new()
    }

    /// `centre` and its neighbours in this round, less those that are out of range.
    fn around(&self, centre: &PolicySpec) -> Vec<PolicySpec> {
        let mut steps = Vec::new();
        for (key, grid) in &self.keys {
            let value = centre.number(key).expect("the grid states this key");
            let above = grid
                .partition_point(|it| *it < value)
                .clamp(1, grid.len() - 1);
            let step = (grid[above] - grid[above - 1]) / f64::from(2 << (self.failures / 2));
            steps.extend([value - step, value + step].map(|value| (key.as_str(), value)));
        }
        let mut found = vec![centre.clone()];
        for (at, &step) in steps.iter().enumerate() {
            if self.failures.is_multiple_of(2) {
                found.extend(changed(centre, &[step]));
            } else {
                let others = steps[at..].iter().filter(|other| other.0 != step.0);
                found.extend(others.filter_map(|&other| changed(centre, &[step, other])));
            }
        }
        found
    }
}

/// `policy` with other values for some of its keys, if it allows them.
fn changed(policy: &PolicySpec, changes: &[(&str, f64)]) -> Option<PolicySpec> {
    let text = policy.to_string();
    let (name, settings) = split(&text);
    let setting = |(key, old)| match changes.iter().find(|change| change.0 == key) {
        Some((_, new)) => format!("{key}={}", (new * 1e4).round() / 1e4 + 0.0),
        None => format!("{key}={old}"),
    };
    let settings = Vec::from_iter(settings.map(setting)).join(",");
    load::policy(&format!("{name}:{settings}")).ok()
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn it_follows_a_valley_beyond_the_grid_and_leaves_the_other_keys_alone() {
        let cost = |policy: &PolicySpec| {
            let [x, y] = ["deviations", "margin"].map(|key| policy.number(key).unwrap());
            1.0 + 10.0 * (x + y - 12.0).abs() + (x - 3.5).abs()
        };
        let grid = [(0, 0), (0, 4), (4, 0), (4, 4)];
        let grid = grid.map(|(x, y)| format!("ewma:gain=1/4,deviations={x},margin={y}"));
        let mut search = Search::new(grid.map(|it| it.parse().unwrap()).into()).unwrap();
        let mut costs = HashMap::new();
        loop {
            let wanted = search.advance(|policy| costs.get(&policy.to_string()).copied());
            if wanted.is_empty() {
                break;
            }
            costs.extend(wanted.iter().map(|it| (it.to_string(), cost(it))));
        }
        let best = costs.iter().min_by(|a, b| a.1.total_cmp(b.1)).unwrap();
        assert_eq!(best.0, "ewma:gain=1/4,deviations=3.5,margin=8.5");
    }
}
