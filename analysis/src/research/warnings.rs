//! The warnings of many traces, in few enough lines to be read.

use std::collections::HashMap;

use slackline_replay::import::WHOLE_FILE;

/// How many warnings are shown for one file.
const MAX_LINES_PER_FILE: usize = 20;

/// A line for each warning of each named trace. The links of one file share a line for the same
/// warning, and past 20 lines for a file the rest are only counted.
pub fn lines<'a>(traces: impl IntoIterator<Item = (&'a str, &'a [String])>) -> Vec<String> {
    // The first trace that has a warning, the warning, and how many of the file's others have it.
    let mut found: Vec<(&str, &str, usize)> = Vec::new();
    let mut places: HashMap<(&str, &str), usize> = HashMap::new();
    for (name, warnings) in traces {
        for warning in warnings {
            let place = *places.entry((file(name), warning)).or_insert(found.len());
            match found.get_mut(place) {
                Some((_, _, others)) => *others += 1,
                None => found.push((name, warning, 0)),
            }
        }
    }
    let mut lines = Vec::new();
    for all in found.chunk_by(|a, b| file(a.0) == file(b.0)) {
        let line = |&(name, warning, others): &(&str, &str, usize)| match (
            warning.strip_prefix(WHOLE_FILE),
            others,
        ) {
            (Some(warning), _) => format!("{}: {warning}", file(name)),
            (None, 0) => format!("{name}: {warning}"),
            (None, _) => format!("{name} and {others} more: {warning}"),
        };
        lines.extend(all.iter().take(MAX_LINES_PER_FILE).map(line));
        if let more @ 1.. = all.len().saturating_sub(MAX_LINES_PER_FILE) {
            let place = "`inspect --format json` gives them all";
            lines.push(format!("{}: {more} more warnings; {place}", file(all[0].0)));
        }
    }
    lines
}

/// A trace's name without its link.
fn file(name: &str) -> &str {
    name.split_once('#').map_or(name, |(file, _)| file)
}
