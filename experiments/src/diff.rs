//! What differs between two configurations, for review and for the audit trail.

use crate::{Config, file::entries};

impl Config {
    /// One line for each thing that differs in `next`; none when they are the same.
    pub fn diff(&self, next: &Self) -> Vec<String> {
        let (old, new) = (
            entries(&self.without_testers()),
            entries(&next.without_testers()),
        );
        let mut lines = Vec::new();
        for (place, pairs) in &new {
            let Some((_, before)) = old.iter().find(|(other, _)| other == place) else {
                let stated = pairs.iter().filter(|(key, _)| *key != "name");
                let stated: Vec<_> = stated.map(|(k, v)| format!(" {k} = {v}")).collect();
                let colon = if stated.is_empty() { "" } else { ":" };
                lines.push(format!("+ {place}{colon}{}", stated.join(",")));
                continue;
            };
            let dropped = before.iter().filter(|(key, _)| value(pairs, key).is_none());
            for (key, _) in pairs.iter().chain(dropped) {
                let (was, is) = (value(before, key), value(pairs, key));
                if was != is && *key != "record" {
                    let dot = if place.is_empty() { "" } else { "." };
                    let (was, is) = (was.unwrap_or("unset"), is.unwrap_or("unset"));
                    lines.push(format!("~ {place}{dot}{key}: {was} -> {is}"));
                }
            }
        }
        let kept = |place: &String| new.iter().any(|(other, _)| other == place);
        let gone = old.iter().filter(|(place, _)| !kept(place));
        lines.extend(gone.map(|(place, _)| format!("- {place}")));
        for (sign, from, to) in [('+', self, next), ('-', next, self)] {
            let only = to.recorded.iter().filter(|player| !from.records(player));
            lines.extend(only.map(|player| format!("{sign} record: {player}")));
        }
        lines.extend(self.changed_testers(next));
        if lines.is_empty() && old != new {
            lines.push("~ the order of the cohorts' defaults".to_owned());
        }
        lines
    }

    /// Testers are only counted: the audit trail is open to readers who may not see real ids.
    fn changed_testers(&self, next: &Self) -> Vec<String> {
        let mut lines = Vec::new();
        for experiment in &next.experiments {
            for arm in &experiment.arms {
                let before = self
                    .experiment(&experiment.name)
                    .and_then(|e| e.arm(&arm.name));
                let (was, is) = (before.map_or(&[][..], |arm| &arm.forced), &arm.forced[..]);
                let only =
                    |a: &[String], b: &[String]| a.iter().filter(|id| !b.contains(id)).count();
                let (added, removed) = (only(is, was), only(was, is));
                if added + removed > 0 {
                    let place = format!("experiment.{}.arm.{}", experiment.name, arm.name);
                    lines.push(format!(
                        "~ {place}.forced: {added} added, {removed} removed"
                    ));
                }
            }
        }
        lines
    }
}

fn value<'a>(pairs: &'a [(&'static str, String)], key: &str) -> Option<&'a str> {
    let found = pairs.iter().find(|(other, _)| *other == key);
    found.map(|(_, value)| value.as_str())
}
