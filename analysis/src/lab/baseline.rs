//! Saved results, and what has become worse since.

use std::{
    collections::BTreeSet,
    fmt,
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

use serde_json::Value;
use slackline_game::lab::Measure;

use super::TestResult;
use crate::research::load::LoadError;

const MAX_BYTES: u64 = 16 << 20;

/// Writes results as a JSON array with one on each line, which keeps a saved file's diffs short.
///
/// # Errors
/// If `out` fails.
pub fn write(out: &mut impl Write, results: &[TestResult]) -> io::Result<()> {
    let lines: Result<Vec<_>, _> = results.iter().map(serde_json::to_string).collect();
    writeln!(out, "[\n{}\n]", lines?.join(",\n"))
}

/// Reads a JSON array of results, of at most 16 MiB.
///
/// # Errors
/// If the file cannot be read, is larger, or is not such an array.
pub fn read(path: &Path) -> Result<Vec<TestResult>, LoadError> {
    let failed = |cause: &dyn fmt::Display| {
        let problem = format!("{cause}; give a file that `slackline lab --save` wrote");
        LoadError::new(format_args!("baseline {}", path.display()), problem)
    };
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| failed(&cause))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(failed(&"the file is over 16 MiB"));
    }
    // PowerShell's `>` writes UTF-16, and editors add a byte-order mark.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    serde_json::from_str(&text).map_err(|cause| failed(&cause))
}

/// How results differ from their baseline.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Comparison {
    /// A line for each measure that is worse.
    pub regressions: Vec<String>,
    /// A line for each setting that is not the baseline's, and each measure that it lacks.
    pub warnings: BTreeSet<String>,
}

/// Compares each result with the saved one of its test and policy whose settings are nearest.
///
/// A mean may be worse by the share `tolerance` of the saved one, or by three of its standard
/// errors if that is more. The share of repeats that gave no value may grow by `tolerance`.
///
/// # Errors
/// If the baseline has no result of one of these tests and policies.
pub fn compare(
    results: &[TestResult],
    saved: &[TestResult],
    tolerance: f64,
) -> Result<Comparison, LoadError> {
    let mut all = Comparison::default();
    for now in results {
        let alike = saved.iter().filter(|it| it.title() == now.title());
        let nearest = alike.min_by_key(|then| changed_settings(now, then).len());
        let fix = "choose another with --policy, or write a new baseline with --save";
        let problem = format!("the baseline has no result of {}; {fix}", now.title());
        let then = nearest.ok_or(LoadError::new("--baseline", problem))?;
        all.warnings.extend(changed_settings(now, then));
        for before in &then.measures {
            let fault = match now.find(&before.name) {
                Some(after) => regression(before, after, tolerance),
                None => Some("is no longer measured".into()),
            };
            let line = |fault| format!("{}: {} {fault}", now.title(), before.name);
            all.regressions.extend(fault.map(line));
        }
        let new = now
            .measures
            .iter()
            .filter(|it| then.find(&it.name).is_none());
        let warning = |it: &Measure| format!("{} is not in the baseline", it.name);
        all.warnings.extend(new.map(warning));
    }
    Ok(all)
}

fn changed_settings(now: &TestResult, then: &TestResult) -> Vec<String> {
    let changed = |(name, value): (&String, &Value)| {
        let saved = then.settings.get(name)?;
        // Tools that rewrite JSON turn 40.0 into 40.
        let is_same = saved == value || (saved.is_number() && saved.as_f64() == value.as_f64());
        (!is_same).then(|| format!("{name} is {value}, and {saved} in the baseline"))
    };
    now.settings.iter().filter_map(changed).collect()
}

fn regression(before: &Measure, after: &Measure, tolerance: f64) -> Option<String> {
    let missed = |it: &Measure| f64::from(it.missed) / (f64::from(it.missed) + f64::from(it.count));
    let (was, is) = (missed(before), missed(after));
    if is > was + tolerance || (after.mean.is_none() && before.mean.is_some()) {
        let [was, is] = [was, is].map(|share| 100.0 * share);
        let fault = format!("gave no value in {is:.0}% of repeats, up from {was:.0}%");
        return Some(fault);
    }
    let (was, is) = (before.mean?, after.mean?);
    let error = (before.variance.unwrap_or(0.0) / f64::from(before.count.max(1))).sqrt();
    let allowed = (tolerance * was.abs()).max(3.0 * error);
    let sign = if after.higher_is_better() { -1.0 } else { 1.0 };
    (sign * (is - was) > allowed + 1e-9)
        .then(|| format!("went from {was:.3} to {is:.3}; the allowance is {allowed:.3}"))
}
