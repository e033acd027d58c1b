//! Which connections are recorded, and which run shadow policies.

use slackline_throttle::PolicySpec;

/// What a server does beyond rows, and for how many of its connections.
#[derive(Clone, Debug)]
pub struct Sampler {
    /// The share of connections that are recorded, from 0 to 1. The default is 0.
    pub record_share: f64,
    /// Ids of players who are always recorded.
    pub record_players: Vec<String>,
    /// Policies to run in shadow. At most [`MAX_SHADOWS`](Self::MAX_SHADOWS).
    pub shadows: Vec<PolicySpec>,
    /// The share of connections that they run on; 0.1 by default. The smaller of the two samples
    /// lies within the larger, so a shadow's score can be checked against a recording.
    pub shadow_share: f64,
}

/// Whether a connection was chosen for recording, and for shadow policies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sampling {
    /// Its packets and ticks are stored.
    pub recorded: bool,
    /// Shadow policies run on its link.
    pub shadowed: bool,
}

impl Sampling {
    /// Whether its session must report every packet.
    pub fn needs_packets(self) -> bool {
        self.recorded || self.shadowed
    }
}

impl Default for Sampler {
    fn default() -> Self {
        Self {
            record_share: 0.0,
            record_players: Vec::new(),
            shadows: Vec::new(),
            shadow_share: 0.1,
        }
    }
}

impl Sampler {
    /// The most policies that run in shadow at once.
    pub const MAX_SHADOWS: usize = 8;

    /// The first setting that is wrong, in words. `names` are what the user calls `record_share`,
    /// `shadow_share` and `shadows`.
    pub fn problem(&self, names: [&str; 3]) -> Option<String> {
        for (name, share) in names.iter().zip([self.record_share, self.shadow_share]) {
            if !(0.0..=1.0).contains(&share) {
                return Some(format!(
                    "{name} {share}: must be from 0 to 1; one in ten is 0.1"
                ));
            }
        }
        let (name, count, limit) = (names[2], self.shadows.len(), Self::MAX_SHADOWS);
        if count > limit {
            return Some(format!("{name}: {count} given; the limit is {limit}"));
        }
        self.shadows.iter().enumerate().find_map(|(at, policy)| {
            if self.shadows[..at].contains(policy) {
                return Some(format!("{name} {policy} is given twice"));
            }
            let missing = policy.missing_model();
            missing.map(|_| format!("{name} {policy}: its model is not loaded"))
        })
    }

    /// For the player `id`, on a connection whose `key` was drawn uniformly from 0 to below 1.
    pub fn sample(&self, id: &str, key: f64) -> Sampling {
        Sampling {
            recorded: key < self.record_share || self.record_players.iter().any(|it| it == id),
            shadowed: key < self.shadow_share && !self.shadows.is_empty(),
        }
    }
}
