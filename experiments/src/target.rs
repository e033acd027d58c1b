//! A player's attributes, and the rules that match them to a cohort.

use serde::{Deserialize, Serialize};

/// What assignment knows of a player.
#[derive(Clone, Copy, Debug, Default)]
pub struct Player<'a> {
    /// The studio's own id, hashed exactly as written: `007` is not `7`.
    pub id: &'a str,
    /// The match, for experiments assigned by match. It must be unique across the fleet.
    pub match_id: &'a str,
    /// Such as `console` or `pc`.
    pub platform: &'a str,
    /// Such as `eu`.
    pub region: &'a str,
    /// Such as `wired` or `wifi`.
    pub connection: &'a str,
    /// The client's build.
    pub build: &'a str,
    /// Arms chosen by an outside system, as (experiment, arm).
    pub outside: &'a [(String, String)],
}

impl<'a> Player<'a> {
    /// A player with no match and no attributes.
    pub fn new(id: &'a str) -> Self {
        Self {
            id,
            ..Self::default()
        }
    }
}

/// Values that a player's attributes must have. An empty list accepts any value. Letter case is
/// ignored, and a value that ends in `*` matches by prefix.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Target {
    /// Accepted platforms.
    pub platform: Vec<String>,
    /// Accepted regions.
    pub region: Vec<String>,
    /// Accepted connection types.
    pub connection: Vec<String>,
    /// Accepted builds.
    pub build: Vec<String>,
}

impl Target {
    /// The attributes' keys in a file.
    pub(crate) const KEYS: &[&str] = &["platform", "region", "connection", "build"];

    fn lists(&self) -> impl Iterator<Item = &Vec<String>> {
        [&self.platform, &self.region, &self.connection, &self.build].into_iter()
    }

    pub(crate) fn matches(&self, p: &Player<'_>) -> bool {
        let values = [p.platform, p.region, p.connection, p.build];
        self.lists().zip(values).all(|(list, value)| {
            list.is_empty() || list.iter().any(|pattern| accepts(pattern, value))
        })
    }

    /// Whether some player could be in both.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.lists().zip(other.lists()).all(|(ours, theirs)| {
            let meets = |x: &String| theirs.iter().any(|y| covers(x, y) || covers(y, x));
            ours.is_empty() || theirs.is_empty() || ours.iter().any(meets)
        })
    }

    /// Whether every player in `other` is in this one.
    pub(crate) fn contains(&self, other: &Self) -> bool {
        self.lists().zip(other.lists()).all(|(ours, theirs)| {
            let covered = |y: &String| ours.iter().any(|x| covers(x, y));
            ours.is_empty() || (!theirs.is_empty() && theirs.iter().all(covered))
        })
    }
}

fn accepts(pattern: &str, value: &str) -> bool {
    let (pattern, value) = (pattern.to_lowercase(), value.trim().to_lowercase());
    match pattern.strip_suffix('*') {
        Some(prefix) => value.starts_with(prefix),
        None => value == pattern,
    }
}

/// Whether `wide` accepts all that `narrow` does.
fn covers(wide: &str, narrow: &str) -> bool {
    match narrow.strip_suffix('*') {
        Some(prefix) => wide.ends_with('*') && accepts(wide, prefix),
        None => accepts(wide, narrow),
    }
}
