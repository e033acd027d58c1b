//! Wrapped sentences, and the figures of a comparison, for a terminal.

use std::fmt;

use chrono::DateTime;
use slackline_experiments::{
    readout::Span,
    stats::{CohortDifference, Comparison},
};
use textwrap::{Options, WordSplitter::NoHyphenation};

use crate::grid::printable;

const WIDTH: usize = 100;

/// Writes `text` as a paragraph whose later lines are indented.
pub(super) fn paragraph(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    let options = Options::new(WIDTH).subsequent_indent("  ");
    let whole_words = options.break_words(false).word_splitter(NoHyphenation);
    writeln!(f, "{}", textwrap::fill(&printable(text), whole_words))
}

/// Writes an empty line and then `texts`, if there are any.
pub(super) fn paragraphs(f: &mut fmt::Formatter<'_>, texts: &[String]) -> fmt::Result {
    f.write_str(if texts.is_empty() { "" } else { "\n" })?;
    texts.iter().try_for_each(|text| paragraph(f, text))
}

/// "what: count" for each count that is not zero.
pub(super) fn counted(counts: impl IntoIterator<Item = (String, u64)>) -> Vec<String> {
    let counts = counts.into_iter().filter(|(_, count)| *count > 0);
    counts.map(|(what, n)| format!("{what}: {n}")).collect()
}

pub(super) fn difference(scope: &str, it: &CohortDifference) -> String {
    format!("{scope} (p {}): {}", p_value(it.p_holm), it.summary)
}

/// "from TIME until TIME", without an end that is open.
pub(super) fn span(span: Span) -> String {
    let end = |(word, us): (&str, Option<i64>)| {
        let time = DateTime::from_timestamp_micros(us?)?;
        Some(format!("{word} {}", time.format("%Y-%m-%dT%H:%M:%SZ")))
    };
    let ends = [("from", span.since_us), ("until", span.until_us)];
    Vec::from_iter(ends.into_iter().filter_map(end)).join(" ")
}

pub(super) fn p_value(p: f64) -> String {
    if p < 1e-4 {
        "<0.0001".to_owned()
    } else {
        format!("{p:.4}")
    }
}

pub(super) const COMPARISON: [&str; 5] = ["difference", "interval", "lift", "interval", "p (Holm)"];

/// The cells under [`COMPARISON`]; `signed` writes a difference.
pub(super) fn comparison(comparison: &Comparison, signed: impl Fn(f64) -> String) -> [String; 5] {
    let percent = |share: f64| format!("{:+.1}%", share * 100.0);
    let range = |low: Option<f64>, high: Option<f64>, write: &dyn Fn(f64) -> String| {
        Some(format!("{} to {}", write(low?), write(high?)))
    };
    let note = comparison.note.and_then(|note| note.split(':').next());
    let cells = [
        comparison.difference.map(&signed),
        range(comparison.ci_low, comparison.ci_high, &signed).or(note.map(str::to_owned)),
        comparison.lift.map(percent),
        // Beside a control that is hardly told from zero, the upper end is astronomical.
        match comparison.lift_high {
            Some(high) if high > 1e3 => Some("too wide".to_owned()),
            high => range(comparison.lift_low, high, &percent),
        },
        comparison.p_holm.map(p_value),
    ];
    cells.map(Option::unwrap_or_default)
}
