//! The lab's results on a terminal.

use std::io;

use slackline_analysis::lab::TestResult;
use slackline_game::lab::{Histogram, Measure, Unit};

use crate::print;

/// A table for each test, and then the settings, which all share.
pub fn print(results: &[TestResult]) -> io::Result<()> {
    for side_by_side in results.chunk_by(|a, b| a.test == b.test) {
        let mut rows = Vec::new();
        for like in &side_by_side[0].measures {
            for result in side_by_side {
                let alike = result.measures.iter().filter(|it| it.name == like.name);
                rows.extend(alike.map(|measure| row(&result.policy, measure)));
            }
        }
        print::line(&side_by_side[0].test)?;
        print::records(rows, 3)?;
        print::line("")?;
    }
    let lines = results.first().map(TestResult::caption).unwrap_or_default();
    (lines.iter()).try_for_each(|line| print::line(&print::printable(line)))
}

fn row(policy: &str, measure: &Measure) -> Vec<(&'static str, String)> {
    let decimals = match measure.unit {
        Unit::Ms | Unit::Mm => 1,
        _ => 3,
    };
    let figure = |value: Option<f64>| value.map_or("-".into(), |it| format!("{it:.decimals$}"));
    vec![
        ("measure", measure.name.clone()),
        ("policy", policy.into()),
        ("histogram", bars(&measure.histogram)),
        ("mean", figure(measure.mean)),
        ("min", figure(measure.min)),
        ("max", figure(measure.max)),
        ("variance", figure(measure.variance)),
        ("missed", measure.missed.to_string()),
    ]
}

fn bars(histogram: &Histogram) -> String {
    const BARS: [char; 9] = ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let max = histogram.counts.iter().copied().fold(1, u32::max);
    let bar = |count: &u32| BARS[(8 * count).div_ceil(max) as usize];
    histogram.counts.iter().map(bar).collect()
}
