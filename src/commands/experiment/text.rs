//! What `slackline experiment` prints for people.

use std::fmt::{self, Display, Formatter};

use slackline_experiments::{Experiment, State};
use slackline_telemetry::control::{AuditEntry, Outcome, ServerVersion, Snapshot};

fn indented(f: &mut Formatter<'_>, lines: &[String]) -> fmt::Result {
    lines.iter().try_for_each(|line| writeln!(f, "  {line}"))
}

pub fn preview(version: i64, changes: &[String]) -> impl Display {
    fmt::from_fn(move |f| {
        write!(f, "The file is valid. Against version {version}, it ")?;
        if changes.is_empty() {
            return writeln!(f, "changes nothing.");
        }
        writeln!(f, "would change:")?;
        indented(f, changes)
    })
}

pub fn applied(outcome: &Outcome) -> impl Display {
    fmt::from_fn(move |f| {
        let version = outcome.version;
        if outcome.changes.is_empty() {
            writeln!(f, "Nothing changed; this is still version {version}.")?;
        } else {
            writeln!(f, "Version {version}:")?;
            indented(f, &outcome.changes)?;
        }
        if let Some(note) = &outcome.note {
            writeln!(f, "{note}")?;
        }
        kill_switch(f, outcome.config.killed())
    })
}

fn kill_switch(f: &mut Formatter<'_>, on: bool) -> fmt::Result {
    let until = "until `slackline experiment kill --off`";
    match on {
        true => writeln!(f, "The kill switch is on: nobody is enrolled {until}."),
        false => Ok(()),
    }
}

pub fn list(now: &Snapshot, servers: &[ServerVersion]) -> impl Display {
    fmt::from_fn(move |f| {
        let config = &now.config;
        writeln!(f, "Version {}.", now.version)?;
        kill_switch(f, config.killed())?;
        if config.experiments().is_empty() {
            writeln!(f, "No experiment has been applied.")?;
        }
        for each in config.experiments() {
            experiment(f, each)?;
        }
        writeln!(f)?;
        for default in config.cohort_defaults() {
            let (cohort, settings) = (&default.name, &default.settings);
            write!(f, "Default of cohort {cohort}: {settings}")?;
            if let Some(from) = &default.promoted {
                write!(f, " (arm {} of {})", from.arm, from.experiment)?;
            }
            writeln!(f)?;
        }
        if *config.default_settings() != Default::default() {
            writeln!(f, "Default: {}", config.default_settings())?;
        }
        if servers.is_empty() {
            writeln!(f, "No server has reported in the last 30 s.")?;
        }
        for it in servers {
            writeln!(f, "Server {} follows version {}.", it.server, it.version)?;
        }
        Ok(())
    })
}

fn experiment(f: &mut Formatter<'_>, experiment: &Experiment) -> fmt::Result {
    let (name, state, phase) = (&experiment.name, experiment.state(), experiment.phase);
    write!(f, "\n{name}: {state}, phase {phase}")?;
    if state == State::Stopped {
        return writeln!(f);
    }
    let cohorts = experiment.cohort_names().join(", ");
    let (coverage, unit) = ((experiment.coverage * 1e4).round() / 100.0, experiment.unit);
    writeln!(f, ", coverage {coverage}%, by {unit}, cohorts {cohorts}")?;
    let widths = experiment.arms.iter().map(|arm| arm.name.chars().count());
    let width = widths.max().unwrap_or(0);
    for (arm, weight) in experiment.arms.iter().zip(experiment.weights()) {
        let (name, percent) = (&arm.name, weight * 100.0);
        write!(f, "  {name:width$}  {percent:5.1}%  {}", arm.settings)?;
        if arm.name == experiment.control {
            write!(f, " (control)")?;
        }
        if !arm.paused_in.is_empty() {
            write!(f, " (paused in {})", arm.paused_in.join(", "))?;
        }
        writeln!(f)?;
    }
    Ok(())
}

pub fn history(entries: &[AuditEntry]) -> impl Display {
    fmt::from_fn(move |f| {
        if entries.is_empty() {
            writeln!(f, "No such change has been outcome.")?;
        }
        for entry in entries {
            // A line break in these could pass for another entry.
            let [actor, reason] = [&entry.actor, &entry.reason].map(|text| text.replace('\n', " "));
            let (version, time) = (entry.version, entry.time.format("%F %T"));
            let colon = if reason.is_empty() { "" } else { ": " };
            write!(f, "Version {version}, {time} UTC, ")?;
            writeln!(f, "{} by {actor}{colon}{reason}", entry.action)?;
            indented(f, &entry.changes)?;
        }
        Ok(())
    })
}
