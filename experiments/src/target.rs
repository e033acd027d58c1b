//! Which players a cohort holds.

use serde::Serialize;

use crate::Player;

/// Values that a player's attributes must have. An empty list accepts any value. Letter case is
/// ignored, and a value that ends in `*` matches by prefix.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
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
    pub(crate) fn lists(&self) -> [(&'static str, &[String]); 4] {
        [
            ("platform", &self.platform),
            ("region", &self.region),
            ("connection", &self.connection),
            ("build", &self.build),
        ]
    }

    pub(crate) fn holds(&self, player: &Player<'_>) -> bool {
        let values = [
            player.platform,
            player.region,
            player.connection,
            player.build,
        ];
        self.lists().iter().zip(values).all(|((_, list), value)| {
            list.is_empty() || list.iter().any(|pattern| accepts(pattern, value))
        })
    }

    /// Whether some player could be in both.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.lists().iter().zip(other.lists()).all(|(a, b)| {
            let meet = |x: &String| b.1.iter().any(|y| covers(x, y) || covers(y, x));
            a.1.is_empty() || b.1.is_empty() || a.1.iter().any(meet)
        })
    }

    /// Whether every player in `other` is in this one.
    pub(crate) fn contains(&self, other: &Self) -> bool {
        self.lists().iter().zip(other.lists()).all(|(a, b)| {
            let covered = |y: &String| a.1.iter().any(|x| covers(x, y));
            a.1.is_empty() || (!b.1.is_empty() && b.1.iter().all(covered))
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
