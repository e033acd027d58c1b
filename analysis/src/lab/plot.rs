//! A histogram for each measure, with a line for each policy.

use slackline_game::lab::{Measure, Unit};

use super::TestResult;
use crate::research::plot::{self, Axis, Mark, Panel, Point, colour};

/// The results as SVG. Those of one test must be next to each other.
pub fn plot(results: &[TestResult]) -> String {
    let mut panels = Vec::new();
    for side_by_side in results.chunk_by(|a, b| a.test == b.test) {
        for measure in &side_by_side[0].measures {
            panels.push((panel(side_by_side, measure), 280));
        }
    }
    let caption = results.first().map(TestResult::caption);
    plot::draw(plot::WIDTH, &panels, &caption.unwrap_or_default())
}

fn panel(results: &[TestResult], like: &Measure) -> Panel {
    let measures = results
        .iter()
        .filter_map(|it| Some((&it.policy, it.find(&like.name)?)));
    let widths = measures.clone().map(|(_, it)| it.histogram.width);
    let width = widths.fold(0.0, f64::max);
    let lines: Vec<_> = measures.clone().map(|(_, it)| outline(it, width)).collect();
    let edges = lines.iter().flatten().map(|&(x, _)| x);
    let low = edges.clone().fold(f64::INFINITY, f64::min);
    let high = edges.fold(f64::NEG_INFINITY, f64::max);
    let unit = match like.unit {
        Unit::Ms => "milliseconds",
        Unit::Mm => "millimetres",
        Unit::Share => "share",
        Unit::PerS => "a second",
        Unit::Count => "count",
    };
    let title = format!("{}: {} (simulated)", results[0].test, like.name);
    let axis = Axis::linear(unit, low - width..high + width);
    let mut panel = Panel::new(title, axis, "repeats");
    let colours = colour::SERIES.into_iter().cycle();
    for (((policy, measure), line), colour) in measures.zip(lines).zip(colours) {
        panel = panel.with(policy, colour, Mark::Line(line));
        if let Some(mean) = measure.mean {
            panel = panel.with("", colour, Mark::Moment(mean));
        }
    }
    panel
}

/// The histogram's outline with its bins merged to `width`, so that heights can be compared.
fn outline(measure: &Measure, width: f64) -> Vec<Point> {
    let histogram = &measure.histogram;
    let start = |bin: u32| histogram.from + f64::from(bin) * histogram.width;
    let merged = |(bin, &count)| ((start(bin) / width).floor() * width, f64::from(count));
    let bins: Vec<Point> = (0..).zip(&histogram.counts).map(merged).collect();
    let mut line = Vec::new();
    for bin in bins.chunk_by(|a, b| a.0 == b.0) {
        let count = bin.iter().map(|(_, count)| count).sum();
        line.extend([(bin[0].0, count), (bin[0].0 + width, count)]);
    }
    if let (Some(&(first, _)), Some(&(last, _))) = (line.first(), line.last()) {
        line.insert(0, (first, 0.0));
        line.push((last, 0.0));
    }
    line
}
