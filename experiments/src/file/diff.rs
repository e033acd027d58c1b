//! What differs between two configurations, for review and for the audit trail.

use super::{normalize::dotted, schema, write::Table};
use crate::Config;

impl Config {
    /// One line for each thing that differs in `next`; none when they are the same.
    pub fn diff(&self, next: &Self) -> Vec<String> {
        let [old, new] = [self, next].map(|config| config.without_testers().tables());
        let mut lines = Vec::new();
        for table in &new {
            match old.iter().find(|before| before.place == table.place) {
                Some(before) => lines.extend(changed_keys(before, table)),
                None => lines.push(added(table)),
            }
        }
        for Table { place, .. } in &old {
            if new.iter().all(|table| table.place != *place) {
                lines.push(format!("- {place}"));
            }
        }
        for (sign, from, to) in [('+', self, next), ('-', next, self)] {
            let players = only_in(&to.recorded, &from.recorded);
            lines.extend(players.map(|player| format!("{sign} record: {player}")));
        }
        // Testers are only counted: the audit trail is open to readers who may not see real ids.
        for e in &next.experiments {
            for arm in &e.arms {
                let before = self.experiment(&e.name).and_then(|e| e.arm(&arm.name));
                let before = before.map_or(&[][..], |arm| &arm.forced);
                let added = only_in(&arm.forced, before).count();
                let removed = only_in(before, &arm.forced).count();
                if added + removed > 0 {
                    let place = format!("{}.arm.{}.forced", e.place(), arm.name);
                    lines.push(format!("~ {place}: {added} added, {removed} removed"));
                }
            }
        }
        if lines.is_empty() && old != new {
            lines.push("~ the order of the cohorts' defaults".to_owned());
        }
        lines
    }
}

fn added(table: &Table) -> String {
    let stated = table.pairs.iter().filter(|(key, _)| *key != "name");
    let stated: Vec<_> = stated.map(|(key, it)| format!(" {key} = {it}")).collect();
    let colon = if stated.is_empty() { "" } else { ":" };
    format!("+ {}{colon}{}", table.place, stated.join(","))
}

fn changed_keys(before: &Table, after: &Table) -> impl Iterator<Item = String> {
    let keys = schema::keys(after.header).unwrap_or_default();
    keys.into_iter().filter_map(move |key| {
        let [was, is] = [before, after].map(|table| {
            let pair = table.pairs.iter().find(|pair| pair.0 == key);
            pair.map_or("unset", |pair| &pair.1)
        });
        let place = dotted(&after.place, key);
        (was != is && key != "record").then(|| format!("~ {place}: {was} -> {is}"))
    })
}

fn only_in<'a>(list: &'a [String], other: &[String]) -> impl Iterator<Item = &'a String> {
    list.iter().filter(|item| !other.contains(item))
}
