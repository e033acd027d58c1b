//! What `slackline experiment` prints for people.

use std::collections::BTreeMap;

use slackline_experiments::{Config, Experiment, Settings, State};
use slackline_telemetry::control::{AuditEntry, Outcome, ServerVersion, Snapshot};

/// Servers on one version are listed by name up to this many, and counted past that.
const MAX_NAMED: usize = 10;

fn indented(lines: &[String]) -> String {
    lines.iter().map(|line| format!("  {line}\n")).collect()
}

pub fn preview(version: i64, changes: &[String]) -> String {
    let effect = match changes {
        [] => "changes nothing.".to_owned(),
        _ => format!("would change:\n{}", indented(changes)),
    };
    format!("The file is valid. Against version {version}, it {effect}")
}

pub fn applied(outcome: &Outcome) -> String {
    let version = outcome.version;
    let mut text = match &outcome.changes[..] {
        [] => format!("Nothing changed; this is still version {version}.\n"),
        changes => format!("Version {version}:\n{}", indented(changes)),
    };
    text.extend(outcome.note.iter().map(|note| format!("{note}\n")));
    text + kill_switch(&outcome.config)
}

fn kill_switch(config: &Config) -> &'static str {
    let on = "The kill switch is on: nobody is enrolled until `slackline experiment kill --off`.\n";
    if config.killed() { on } else { "" }
}

pub fn list(now: &Snapshot, servers: &[ServerVersion], warnings: &[String]) -> String {
    let config = &now.config;
    let mut text = format!("Version {}.\n{}", now.version, kill_switch(config));
    text.extend(warnings.iter().map(|warning| format!("{warning}\n")));
    if config.experiments().is_empty() {
        text += "No experiment has been applied.\n";
    }
    text.extend(config.experiments().iter().map(experiment));
    text += "\n";
    for default in config.cohort_defaults() {
        text += &format!("Default of cohort {}: {}", default.name, default.settings);
        if let Some(from) = &default.promoted {
            text += &format!(" (arm {} of {})", from.arm, from.experiment);
        }
        text += "\n";
    }
    if *config.default_settings() != Settings::default() {
        text += &format!("Default: {}\n", config.default_settings());
    }
    if servers.is_empty() {
        text += "No server has reported in the last 30 s.\n";
    }
    text + &followers(servers)
}

fn followers(servers: &[ServerVersion]) -> String {
    let mut by_version = BTreeMap::<_, Vec<_>>::new();
    for it in servers {
        by_version.entry(it.version).or_default().push(&it.server);
    }
    let mut text = String::new();
    for (version, names) in by_version.iter().rev() {
        if names.len() > MAX_NAMED {
            let count = names.len();
            text +=
                &format!("{count} servers follow version {version}; --format json names them.\n");
        } else {
            text.extend(
                names
                    .iter()
                    .map(|name| format!("Server {name} follows version {version}.\n")),
            );
        }
    }
    text
}

fn experiment(e: &Experiment) -> String {
    let mut text = format!("\n{}: {}, phase {}", e.name, e.state(), e.phase);
    if e.state() == State::Stopped {
        return text + "\n";
    }
    let (coverage, unit) = ((e.coverage * 1e4).round() / 100.0, e.unit);
    let cohorts = e.cohort_names().join(", ");
    text += &format!(", coverage {coverage}%, by {unit}, cohorts {cohorts}\n");
    let widths = e.arms.iter().map(|arm| arm.name.chars().count());
    let width = widths.max().unwrap_or(0);
    for (arm, weight) in e.arms.iter().zip(e.weights()) {
        let (name, percent) = (&arm.name, weight * 100.0);
        text += &format!("  {name:width$}  {percent:5.1}%  {}", arm.settings);
        if arm.name == e.control {
            text += " (control)";
        }
        if !arm.paused_in.is_empty() {
            text += &format!(" (paused in {})", arm.paused_in.join(", "));
        }
        text += "\n";
    }
    text
}

pub fn history(entries: &[AuditEntry]) -> String {
    let describe = |entry: &AuditEntry| {
        // A line break in these could pass for another entry.
        let [actor, reason] = [&entry.actor, &entry.reason].map(|text| text.replace('\n', " "));
        let (version, time, action) = (entry.version, entry.time.format("%F %T"), &entry.action);
        let colon = if reason.is_empty() { "" } else { ": " };
        let changes = indented(&entry.changes);
        format!("Version {version}, {time} UTC, {action} by {actor}{colon}{reason}\n{changes}")
    };
    match entries {
        [] => "No such change has been made.".to_owned(),
        _ => entries.iter().map(describe).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_fleet_is_counted_and_its_stragglers_are_named() {
        let server = |number| ServerVersion {
            server: format!("s{number}"),
            version: if number == 7 { 3 } else { 4 },
        };
        assert_eq!(
            followers(&Vec::from_iter((0..20_000).map(server))),
            "19999 servers follow version 4; --format json names them.\nServer s7 follows version 3.\n"
        );
    }
}
