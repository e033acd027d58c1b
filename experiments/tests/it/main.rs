//! Files, assignment, changes and statistics, through the crate's public interface.

mod assignment;
mod awkward;
mod changes;
mod files;
mod growthbook;
mod guardrails;
mod missing;
mod models;
mod outcomes;
mod readout;
mod reference;
#[path = "../../../tests/support/shared.rs"]
mod shared;
mod studies;

use slackline_experiments::{
    Config, Enrollment, Player,
    readout::{PlayerTotals, Readout, Study, Totals},
};

const TWO_ARMS: &str = r#"arm = [{ name = "a", policy = "acf" }, { name = "b", policy = "psd" }]"#;
const PLATFORMS: &str =
    r#"cohort = [{ name = "console", platform = "console" }, { name = "pc", platform = "pc" }]"#;

/// The text of an experiment called `e`, with [`TWO_ARMS`] unless `lines` has arms.
fn text(lines: &str) -> String {
    let arms = if lines.contains("arm = [") {
        ""
    } else {
        TWO_ARMS
    };
    format!("[[experiment]]\nname = 'e'\n{lines}\n{arms}\n")
}

#[track_caller]
fn config(lines: &str) -> Config {
    text(lines).parse().unwrap()
}

fn on<'a>(platform: &'a str, id: &'a str) -> Player<'a> {
    Player {
        platform,
        ..Player::new(id)
    }
}

fn place(config: &Config, player: &Player<'_>) -> Option<Enrollment> {
    config.assign(player).enrollments.into_iter().next()
}

fn ids(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|number| number.to_string())
}

/// A player with 1,000 commands, on the platform that the cohort is named after.
fn play(
    id: impl ToString,
    cohort: &str,
    arm: &str,
    starved: f64,
    buffering_ms: f64,
) -> PlayerTotals {
    PlayerTotals {
        unit: id.to_string(),
        player: id.to_string(),
        arm: arm.to_owned(),
        cohort: cohort.to_owned(),
        platform: cohort.to_owned(),
        totals: Totals::new(&[1e3, starved, 0.0, 0.0, buffering_ms * 1e6, 16e6]),
        ..PlayerTotals::default()
    }
}

fn read(config: &Config, plays: &[PlayerTotals]) -> Readout {
    Study::new(config, "e", None).unwrap().read(plays)
}
