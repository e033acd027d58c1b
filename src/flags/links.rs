//! The links that `bots` and `demo` deal to their bots.

use std::path::PathBuf;

use slackline_analysis::research::load;
use slackline_replay::{Link, Profile, import};

use crate::{exit::bad_input, print};

/// A mix with more of the common kinds. Its length is odd, so that platforms, which alternate,
/// each get every kind.
const MIX: [Profile; 7] = {
    use Profile::{Cellular, Satellite, Wifi, Wired};
    [Wifi, Wired, Cellular, Wifi, Satellite, Wired, Wifi]
};
/// Generated links take 360 kB each, so past this many they are used again from another start.
const MAX_GENERATED: usize = 252;

#[derive(clap::Args)]
pub struct LinkArgs {
    /// Play these traces on the bots' uplinks: a file or a folder, in any format that `replay`
    /// reads. Without it the links are generated
    #[arg(long, value_name = "DIR", conflicts_with = "profile")]
    traces: Vec<PathBuf>,
    /// Generate only these kinds of link: wired, wifi, cellular or satellite
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    profile: Vec<Profile>,
    /// Decides the generated links, where each trace starts, and how the bots move
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

/// An endless sequence of links: the same number always gives the same one.
pub struct Links {
    /// Each with its kind.
    distinct: Vec<(String, Link)>,
    seed: u64,
    pub are_generated: bool,
}

impl LinkArgs {
    /// Enough for `wanted` different links.
    pub fn load(&self, wanted: usize) -> anyhow::Result<Links> {
        Ok(Links {
            distinct: match self.traces.is_empty() {
                true => self.generate(wanted),
                false => self.read()?,
            },
            seed: self.seed,
            are_generated: self.traces.is_empty(),
        })
    }

    fn generate(&self, wanted: usize) -> Vec<(String, Link)> {
        let profiles = match &self.profile[..] {
            [] => &MIX,
            chosen => chosen,
        };
        let generate = |number: usize| {
            let profile = profiles[number % profiles.len()];
            let seed = self.seed.wrapping_mul(1 << 20).wrapping_add(number as u64);
            (profile.name().to_owned(), Link::generated(profile, seed))
        };
        (0..wanted.clamp(1, MAX_GENERATED)).map(generate).collect()
    }

    fn read(&self) -> anyhow::Result<Vec<(String, Link)>> {
        let (mut kinds, mut links) = (Vec::new(), Vec::new());
        for named in load::traces(&self.traces, &import::Options::default()).map_err(bad_input)? {
            print::warn(&named.name, &named.warnings);
            // One of each kind in turn, so that a few bots already cover every kind.
            let round = kinds.iter().filter(|&kind| *kind == named.kind).count();
            let first = kinds.iter().position(|kind| *kind == named.kind);
            let turn = (round, first.unwrap_or(kinds.len()));
            links.push((turn, (label(&named.kind), Link::playing(named.trace))));
            kinds.push(named.kind);
        }
        links.sort_by_key(|&(turn, _)| turn);
        if links.is_empty() {
            return Err(bad_input("--traces: there is no trace there"));
        }
        Ok(links.into_iter().map(|(_, link)| link).collect())
    }
}

impl Links {
    /// The link's kind, and the link. With the default seed, a trace's first use plays it from
    /// its start, as `replay` does.
    pub fn get(&self, number: usize) -> (&str, Link) {
        let (kind, link) = &self.distinct[number % self.distinct.len()];
        let round = (number / self.distinct.len()) as u64 + self.seed.wrapping_sub(1) % 1_000;
        // Steps of the golden ratio leave no two starts close together.
        let share = (round as f64 * 0.618_033_988_75).fract();
        let start = link.up.length().scaled(share);
        (kind, link.clone().starting_at(start))
    }
}

/// A file's name as a connect token can carry it.
fn label(kind: &str) -> String {
    let text: String = kind.chars().filter(|c| !c.is_control()).take(16).collect();
    if text.is_empty() { "unknown" } else { &text }.to_owned()
}
