//! Chooses the demo's bots so that every arm has players, and all arms play the same links.

use slackline_experiments::{Config, Experiment};
use slackline_fleet::Player;
use slackline_gameserver::Bot;

use crate::{commands::bots::usual_frame_rate, flags::links::Links};

/// The build that the demo's bots report, by which its rows can be told from real ones.
const BUILD: &str = "demo";
const PLATFORMS: [&str; 2] = ["console", "pc"];
const REGIONS: [&str; 3] = ["eu", "na", "asia"];
/// Ids to try for one bot. An arm with a thousandth of the players is then missed once in 20,000.
const TRIES: usize = 10_000;

/// The server assigns these bots as it would anyone. What is chosen is their names: for each arm
/// in turn, the next name that hashes to it. The n-th bot of every arm gets the same link,
/// platform and frame rate, so a hundred bots show the policies' difference and not sampling noise.
pub fn choose(
    count: usize,
    experiment: &Experiment,
    config: &Config,
    links: &Links,
    seed: u64,
) -> Vec<Bot> {
    let weights = experiment.weights();
    let mut bots_in_arm = vec![0_usize; weights.len()];
    // Each arm goes through the names by itself, so a name belongs to one bot only.
    let mut names_tried = vec![0_usize; weights.len()];
    let bot = |number: usize| {
        let fullness = |&arm: &usize| bots_in_arm[arm] as f64 / weights[arm];
        let arms = (0..weights.len()).filter(|&arm| weights[arm] > 0.0);
        let arm = arms
            .min_by(|a, b| fullness(a).total_cmp(&fullness(b)))
            .unwrap_or(0);
        let nth = bots_in_arm[arm];
        bots_in_arm[arm] += 1;

        let (kind, link) = links.get(nth / PLATFORMS.len());
        let mut player = Player {
            platform: PLATFORMS[nth % PLATFORMS.len()].to_owned(),
            region: REGIONS[nth % REGIONS.len()].to_owned(),
            connection: kind.to_owned(),
            build: BUILD.to_owned(),
            ..Player::new("")
        };
        let wanted = &experiment.arms[arm].name;
        if experiment.assigned_by == slackline_experiments::AssignedBy::Outside {
            player.arms.insert(experiment.name.clone(), wanted.clone());
        }
        let mut fits = || {
            names_tried[arm] += 1;
            let name = names_tried[arm] * weights.len() + arm;
            player.id = format!("demo{seed}-{name}");
            let enrollments = player.describe("", |it| config.assign(it)).enrollments;
            enrollments
                .iter()
                .any(|place| place.experiment == experiment.name && place.arm == *wanted)
        };
        // With none that fits (no cohort holds this bot, or matches are assigned) any name will do.
        let by_name = experiment.unit == slackline_experiments::Unit::Player;
        (0..if by_name { TRIES } else { 1 }).any(|_| fits());
        let frame_rate = usual_frame_rate(&player.platform, nth / PLATFORMS.len());
        Bot::new(player, link, seed.wrapping_add(number as u64)).at_frame_rate(frame_rate)
    };
    (0..count).map(bot).collect()
}
