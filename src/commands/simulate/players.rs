//! The simulated players. Each depends on nothing but the seed and its number.

use std::path::PathBuf;

use sha2::{Digest, Sha256};
use slackline_analysis::research::load;
use slackline_experiments::{AssignedBy, Config, Experiment};
use slackline_fleet::Player;
use slackline_replay::{Link, Profile, import};
use slackline_throttle::Micros;

use crate::{commands::bots::usual_frame_rate, exit::bad_input, experiments};

const MATCH_SIZE: u32 = 8;

#[derive(clap::Args)]
pub struct PopulationArgs {
    /// Give each player a stretch of one of these traces: a file or a folder. Without it, each
    /// gets a generated link of their own
    #[arg(long, value_name = "DIR", conflicts_with = "profile")]
    traces: Vec<PathBuf>,
    /// The kinds of link to generate, each mention equally likely: wired, wifi, cellular, satellite
    #[arg(
        long,
        value_name = "KIND",
        value_delimiter = ',',
        default_value = "wired,wired,wifi,wifi,wifi,cellular,satellite"
    )]
    profile: Vec<Profile>,
    /// Decides the players and their links
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

enum Source {
    Generated(Profile),
    Recorded(Link),
}

pub struct Population {
    experiments: Vec<Experiment>,
    /// Each with its kind of connection.
    sources: Vec<(String, Source)>,
    length: Micros,
    seed: u64,
}

/// One simulated player.
pub struct SimulatedPlayer {
    pub number: u32,
    pub player: Player,
    pub match_id: String,
    pub frame_rate: f64,
    pub link: Link,
    /// Decides their skill, patience and shots.
    pub seed: u64,
}

impl PopulationArgs {
    pub fn load(&self, config: &Config, length: Micros) -> anyhow::Result<Population> {
        let sources: Vec<_> = if self.traces.is_empty() {
            let source = |&kind: &Profile| (kind.name().to_owned(), Source::Generated(kind));
            self.profile.iter().map(source).collect()
        } else {
            let all = load::traces(&self.traces, &import::Options::default()).map_err(bad_input)?;
            let all = all.into_iter().inspect(|named| {
                named
                    .warnings
                    .iter()
                    .for_each(|text| tracing::warn!("{}: {text}", named.name));
            });
            all.map(|named| (named.kind, Source::Recorded(Link::playing(named.trace))))
                .collect()
        };
        if sources.is_empty() {
            return Err(bad_input("--traces: there is no trace there"));
        }
        Ok(Population {
            experiments: experiments::running(config).cloned().collect(),
            sources,
            length,
            seed: self.seed,
        })
    }
}

impl Population {
    pub fn links_in_words(&self) -> &'static str {
        match self.sources[0].1 {
            Source::Generated(_) => "generated links",
            Source::Recorded(_) => "your traces",
        }
    }

    /// Players are dealt to the cohorts in turn, and take their platform, region and build from
    /// the cohort, so that each has some. The connection is always that of the link.
    pub fn player(&self, number: u32) -> SimulatedPlayer {
        let random = |what: &str| self.random(what, number);
        let cohorts: Vec<_> = self.experiments.iter().flat_map(|e| &e.cohorts).collect();
        let target = &cohorts[number as usize % cohorts.len()].target;
        let attribute = |what, accepted: &[String], usual: &[&str]| match accepted {
            [] => (*pick(usual, random(what))).to_owned(),
            _ => pick(accepted, random(what))
                .trim_end_matches('*')
                .to_owned(),
        };
        let (kind, source) = pick(&self.sources, random("link"));
        let mut player = Player {
            platform: attribute("platform", &target.platform, &["console", "pc"]),
            region: attribute("region", &target.region, &["eu", "na", "asia"]),
            build: attribute("build", &target.build, &["simulated"]),
            connection: kind.clone(),
            simulated: true,
            ..Player::new(format!("sim{}-{number}", self.seed))
        };
        let game = number / MATCH_SIZE;
        for experiment in &self.experiments {
            if experiment.assigned_by == AssignedBy::Outside {
                let by_match = experiment.unit == slackline_experiments::Unit::Match;
                let point = self.random(&experiment.name, if by_match { game } else { number });
                player
                    .arms
                    .insert(experiment.name.clone(), arm_at(experiment, point));
            }
        }
        let link = match source {
            Source::Generated(profile) => {
                Link::playing(profile.generate(random("trace").to_bits(), self.length))
            }
            Source::Recorded(link) => link
                .clone()
                .starting_at(link.up.length().scaled(random("start"))),
        };
        SimulatedPlayer {
            number,
            match_id: format!("sim{}-match-{game}", self.seed),
            frame_rate: usual_frame_rate(&player.platform, usize::from(random("frames") < 0.5)),
            seed: random("behaviour").to_bits(),
            player,
            link,
        }
    }

    /// From 0 to below 1, and independent of every other such number and of the assignment's hash.
    fn random(&self, what: &str, number: u32) -> f64 {
        let digest = Sha256::digest(format!("{} {number} {what}", self.seed));
        let bits = digest[..6]
            .iter()
            .fold(0, |bits, &byte| (bits << 8) | u64::from(byte));
        bits as f64 / (1_u64 << 48) as f64
    }
}

fn pick<T>(all: &[T], point: f64) -> &T {
    &all[(point * all.len() as f64) as usize]
}

/// What an outside system that keeps to the weights would choose.
fn arm_at(experiment: &Experiment, mut point: f64) -> String {
    let mut arms = experiment.arms.iter().zip(experiment.weights());
    let found = arms.find(|(_, weight)| {
        point -= weight;
        point < 0.0
    });
    found
        .map_or(&experiment.control, |(arm, _)| &arm.name)
        .clone()
}
