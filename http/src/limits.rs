//! What one listener allows.

use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// What one listener allows.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Open connections: 512, and never more than half of the files that the process may open. One
    /// more closes the one that has kept us waiting longest. Half of them may have a request being
    /// worked on.
    pub connections: usize,
    /// How long a peer may take over a body, or to read an answer and send the next headers: 75 s,
    /// so that a load balancer, which usually keeps an idle connection for 60 s, closes it first.
    pub peer_timeout: Duration,
    /// Requests a second from one address: 5,000, in bursts of up to twice that.
    pub requests: u32,
    /// The same for those with a wrong secret or route, which are counted apart: 50.
    pub mistakes: u32,
    /// How long the requests under way may hold up a stop: 2 s.
    pub grace: Duration,
}

impl Limits {
    /// For a listener that a whole fleet calls, perhaps through one proxy and so from one address.
    /// It has room for 20,000 servers that each keep three connections and send five requests a second.
    pub fn for_fleet() -> Self {
        Self {
            connections: 65_536,
            requests: 100_000,
            ..Self::default()
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 512,
            peer_timeout: Duration::from_secs(75),
            requests: 5_000,
            mistakes: 50,
            grace: Duration::from_secs(2),
        }
    }
}

/// Raises this process's soft limit on open files to `needed`, as far as the hard one allows, and
/// gives the limit. Shells often start with a soft limit of 256 or 1,024, far under the hard one.
pub fn allow_open_files(needed: u64) -> u64 {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < needed) {
        let current = Some(maximum.map_or(needed, |maximum| maximum.min(needed)));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
    }
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}
