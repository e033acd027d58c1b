//! The links that `bots` and `demo` deal to their bots.

use std::{path::PathBuf, sync::Arc};

use slackline_analysis::research::load;
use slackline_gameserver::Link;
use slackline_replay::{Profile, Trace, import};
use slackline_throttle::Micros;

use crate::exit::bad_input;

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

/// An endless row of links: the same number always gives the same one.
pub struct Links {
    /// Each with its kind, and the length after which it repeats.
    distinct: Vec<(String, Link, Micros)>,
    seed: u64,
    pub are_generated: bool,
}

impl LinkArgs {
    /// Enough for `wanted` different links.
    pub fn load(&self, wanted: usize) -> anyhow::Result<Links> {
        let are_generated = self.traces.is_empty();
        let distinct = if are_generated {
            self.generate(wanted)
        } else {
            self.read()?
        };
        Ok(Links {
            distinct,
            seed: self.seed,
            are_generated,
        })
    }

    fn generate(&self, wanted: usize) -> Vec<(String, Link, Micros)> {
        let profiles = if self.profile.is_empty() {
            &MIX[..]
        } else {
            &self.profile
        };
        let numbered = profiles
            .iter()
            .cycle()
            .take(wanted.clamp(1, MAX_GENERATED))
            .zip(0..);
        let generate = |(&profile, number): (&Profile, u64)| {
            let link = Link::generated(
                profile,
                self.seed.wrapping_mul(1 << 20).wrapping_add(number),
            );
            (profile.name().to_owned(), link, Link::GENERATED_LENGTH)
        };
        numbered.map(generate).collect()
    }

    fn read(&self) -> anyhow::Result<Vec<(String, Link, Micros)>> {
        let mut kinds: Vec<(String, Vec<Trace>)> = Vec::new();
        for named in load::traces(&self.traces, &import::Options::default()).map_err(bad_input)? {
            named
                .warnings
                .iter()
                .for_each(|warning| tracing::warn!("{}: {warning}", named.name));
            match kinds.iter_mut().find(|(kind, _)| *kind == named.kind) {
                Some((_, traces)) => traces.insert(0, named.trace),
                None => kinds.push((named.kind, vec![named.trace])),
            }
        }
        // One of each kind in turn, so that a few bots already cover every kind.
        let mut links = Vec::new();
        while kinds.iter().any(|(_, traces)| !traces.is_empty()) {
            for (kind, traces) in &mut kinds {
                let Some(trace) = traces.pop() else { continue };
                let length = trace.end();
                links.push((label(kind), Link::playing(Arc::new(trace)), length));
            }
        }
        if links.is_empty() {
            return Err(bad_input("--traces: there is no trace there"));
        }
        Ok(links)
    }
}

impl Links {
    /// The link's kind, and the link. With the default seed, a trace's first use plays it from
    /// its start, as `replay` does.
    pub fn get(&self, number: usize) -> (&str, Link) {
        let (kind, link, length) = &self.distinct[number % self.distinct.len()];
        let round = (number / self.distinct.len()) as u64 + self.seed.wrapping_sub(1) % 1_000;
        // Steps of the golden ratio leave no two starts close together.
        let start = length.scaled((round as f64 * 0.618_033_988_75).fract());
        (kind, link.clone().starting_at(start))
    }
}

/// A file's name as a connect token can carry it.
fn label(kind: &str) -> String {
    let text: String = kind.chars().filter(|c| !c.is_control()).take(16).collect();
    if text.is_empty() {
        "unknown".to_owned()
    } else {
        text
    }
}
