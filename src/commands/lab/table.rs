//! The lab's results on a terminal.

use std::io;

use slackline_analysis::lab::TestResult;
use slackline_game::lab::{Histogram, Measure, Unit};

use crate::print;

const HEADER: [&str; 8] = [
    "measure",
    "policy",
    "histogram",
    "mean",
    "min",
    "max",
    "variance",
    "missed",
];

/// A table for each test, and then the settings, which all share.
pub fn print(results: &[TestResult]) -> io::Result<()> {
    for side_by_side in results.chunk_by(|a, b| a.test == b.test) {
        let mut rows = vec![HEADER.map(String::from).to_vec()];
        for like in &side_by_side[0].measures {
            for result in side_by_side {
                let alike = result.measures.iter().filter(|it| it.name == like.name);
                rows.extend(alike.map(|measure| row(&result.policy, measure)));
            }
        }
        print::line(&side_by_side[0].test)?;
        print::table(&rows, 3)?;
        print::line("")?;
    }
    let lines = results.first().map(TestResult::caption).unwrap_or_default();
    (lines.iter()).try_for_each(|line| print::line(&print::printable(line)))
}

fn row(policy: &str, measure: &Measure) -> Vec<String> {
    let decimals = match measure.unit {
        Unit::Ms | Unit::Mm => 1,
        _ => 3,
    };
    let figure = |value: Option<f64>| value.map_or("-".into(), |it| format!("{it:.decimals$}"));
    let mut row = vec![
        measure.name.clone(),
        policy.into(),
        bars(&measure.histogram),
    ];
    row.extend([measure.mean, measure.min, measure.max, measure.variance].map(figure));
    row.push(measure.missed.to_string());
    row
}

fn bars(histogram: &Histogram) -> String {
    const BARS: [char; 9] = ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let max = histogram.counts.iter().copied().fold(1, u32::max);
    let bar = |count: &u32| BARS[(8 * count).div_ceil(max) as usize];
    histogram.counts.iter().map(bar).collect()
}
