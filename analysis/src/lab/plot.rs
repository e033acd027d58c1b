//! A histogram for each measure, with a line for each policy.

use slackline_game::lab::{Measure, Unit};

use super::Outcome;
use crate::research::plot::{self, Axis, Mark, Panel, Point, colour};

/// The outcomes as SVG. Those of one test must be next to each other.
pub fn plot(outcomes: &[Outcome]) -> String {
    let mut panels = Vec::new();
    for side_by_side in outcomes.chunk_by(|a, b| a.test == b.test) {
        for measure in &side_by_side[0].measures {
            panels.push((panel(side_by_side, measure), 280));
        }
    }
    let caption = outcomes.first().map(Outcome::caption);
    plot::captioned(&panels, &caption.unwrap_or_default())
}

fn panel(outcomes: &[Outcome], like: &Measure) -> Panel {
    let measures = || {
        outcomes
            .iter()
            .filter_map(|it| Some((it, it.find(&like.name)?)))
    };
    let widths = measures().map(|(_, measure)| measure.histogram.width);
    let width = widths.fold(0.0, f64::max);
    let lines: Vec<_> = measures().map(|(_, it)| outline(it, width)).collect();
    let edges = lines.iter().flatten().map(|&(x, _)| x);
    let (low, high) = edges.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), x| {
        (low.min(x), high.max(x))
    });
    let unit = match like.unit {
        Unit::Ms => "milliseconds",
        Unit::Mm => "millimetres",
        Unit::Share => "share",
        Unit::PerS => "a second",
        _ => "count",
    };
    let title = format!("{}: {} (simulated)", outcomes[0].test, like.name);
    let mut panel = Panel::new(
        title,
        Axis::linear(unit, low - width..high + width),
        "repeats",
    );
    let colours = colour::SERIES.into_iter().cycle();
    for (((outcome, measure), line), colour) in measures().zip(lines).zip(colours) {
        panel = panel.with(&outcome.policy, colour, Mark::Line(line));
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
