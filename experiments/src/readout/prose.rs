//! Lists and spans of time, as a verdict words them.

/// "a is paused; each of b, c has no weight".
pub(super) fn clauses(arms: &[(&str, &str)]) -> String {
    let mut groups: Vec<(Vec<&str>, &str)> = Vec::new();
    for &(arm, why) in arms {
        match groups.iter_mut().find(|group| group.1 == why) {
            Some(group) => group.0.push(arm),
            None => groups.push((vec![arm], why)),
        }
    }
    let clause = |(names, why): &(Vec<&str>, &str)| match names.split_last() {
        Some((last, rest)) if !rest.is_empty() => {
            format!("each of {} and {last} {why}", rest.join(", "))
        }
        _ => format!("{} {why}", names.concat()),
    };
    groups.iter().map(clause).collect::<Vec<_>>().join("; ")
}

pub(super) fn span(seconds: f64) -> String {
    let units = [(86_400.0, "days"), (3_600.0, "hours"), (60.0, "minutes")];
    let (length, name) = units
        .into_iter()
        .find(|unit| seconds >= 2.0 * unit.0)
        .unwrap_or((1.0, "seconds"));
    format!("{:.0} {name}", (seconds / length).max(2.0))
}
