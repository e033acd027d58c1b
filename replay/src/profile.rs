//! Generated links, for when there is no capture. Label whatever comes of them as simulated.

use std::{fmt, str::FromStr};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Exp1, StandardNormal};
use slackline_throttle::Micros;

use crate::trace::{MAX_ROWS, Trace};

/// Milliseconds between the rows of a generated trace.
const STEP: f64 = 10.0;

/// A kind of link that can be generated.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Profile {
    /// Little jitter, and now and then a queue behind someone's upload.
    Wired,
    /// Retries, crowded spells, and regular scans that hold every packet.
    Wifi,
    /// Scheduling jitter, a wandering queue, and stalls at handovers.
    Cellular,
    /// A low orbit: the path changes every 15 s, with a spike and some loss.
    Satellite,
}

/// A name that is not a profile's.
#[derive(Debug, Clone, thiserror::Error)]
#[error("unknown profile {0:?}; expected wired, wifi, cellular or satellite")]
pub struct UnknownProfile(String);

impl Profile {
    /// Every profile.
    pub const ALL: &[Self] = &[Self::Wired, Self::Wifi, Self::Cellular, Self::Satellite];

    /// The name, which is also the kind of link.
    pub fn name(self) -> &'static str {
        match self {
            Self::Wired => "wired",
            Self::Wifi => "wifi",
            Self::Cellular => "cellular",
            Self::Satellite => "satellite",
        }
    }

    /// One player's link, with a row every 10 ms. The seed picks how far away and how rough
    /// the link is as well as its noise, and a longer trace begins with the shorter one.
    pub fn generate(self, seed: u64, length: Micros) -> Trace {
        let mut generator = Generator::new(self, seed);
        let last = ((length.ms() / STEP) as usize).min(MAX_ROWS - 1);
        let rows = (0..=last).map(|index| {
            let time = index as f64 * STEP;
            let (delay, lost) = generator.step(time);
            // The first packet always arrives, so that even the shortest trace has a floor.
            let delay = (index == 0 || !lost).then(|| Micros::from_ms(delay));
            (Micros::from_ms(time), delay)
        });
        Trace::from_rows(rows).expect("generated rows are within every limit")
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Profile {
    type Err = UnknownProfile;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let name = text.trim().to_ascii_lowercase().replace('-', "");
        let found = Self::ALL.iter().find(|profile| profile.name() == name);
        found.copied().ok_or_else(|| UnknownProfile(text.into()))
    }
}

/// The state of a generated link. Times are milliseconds.
struct Generator {
    profile: Profile,
    rng: ChaCha8Rng,
    base: f64,
    /// Scales the jitter; about 1.
    roughness: f64,
    /// A slowly moving addition: a queue, or the satellite's path.
    level: f64,
    busy: bool,
    /// Packets sent before this time wait for it.
    held_until: f64,
    /// When the next scan or change of satellite comes, and how often.
    next_event: f64,
    period: f64,
}

impl Generator {
    fn new(profile: Profile, seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(profile as u64);
        let (base, period) = match profile {
            Profile::Wired => (4.0..25.0, 1.0),
            Profile::Wifi => (6.0..28.0, rng.random_range(10e3..60e3)),
            Profile::Cellular => (15.0..40.0, 1.0),
            Profile::Satellite => (14.0..30.0, 15e3),
        };
        Self {
            profile,
            base: rng.random_range(base),
            roughness: rng.random_range(0.6..1.6),
            level: 0.0,
            busy: false,
            held_until: 0.0,
            next_event: rng.random_range(0.0..period),
            period,
            rng,
        }
    }

    /// The delay of a packet sent at `now`, and whether it is lost.
    fn step(&mut self, now: f64) -> (f64, bool) {
        let (jitter, loss) = match self.profile {
            Profile::Wired => {
                self.switch(40e3, 3e3);
                self.drift(if self.busy { 12.0 } else { 0.0 }, 300.0, 0.3);
                (self.jitter(0.4), 0.0002)
            }
            Profile::Wifi => {
                self.switch(15e3, 4e3);
                if self.event_is_due(now) {
                    self.hold(now, 80.0..220.0);
                } else if self.busy && self.once_in(700.0) {
                    self.hold(now, 15.0..70.0);
                }
                let (mean, loss) = if self.busy { (6.0, 0.01) } else { (1.5, 0.001) };
                (self.jitter(mean), loss)
            }
            Profile::Cellular => {
                self.switch(20e3, 6e3);
                self.drift(if self.busy { 18.0 } else { 4.0 }, 800.0, 4.0);
                if self.once_in(if self.busy { 6e3 } else { 40e3 }) {
                    self.hold(now, 50.0..350.0);
                }
                (self.rng.random_range(0.0..8.0) + self.jitter(1.5), 0.001)
            }
            Profile::Satellite => {
                if self.event_is_due(now) {
                    self.level = self.rng.random_range(0.0..16.0);
                    self.hold(now, 30.0..110.0);
                }
                let loss = if now < self.held_until { 0.25 } else { 0.003 };
                (self.rng.random_range(0.0..10.0) + self.jitter(2.5), loss)
            }
        };
        let held = (self.held_until - now).max(0.0);
        let delay = self.base + held + (self.level + jitter) * self.roughness;
        (delay, self.rng.random_bool(loss))
    }

    fn once_in(&mut self, mean_wait: f64) -> bool {
        self.rng.random_bool(STEP / mean_wait)
    }

    /// Alternates between calm and busy spells of these mean lengths.
    fn switch(&mut self, calm: f64, busy: f64) {
        self.busy ^= self.once_in(if self.busy { busy } else { calm });
    }

    /// One step of an Ornstein–Uhlenbeck process, which pulls the level toward `mean` with time
    /// constant `memory`. Noise of `deviation × √(2 × pull)` keeps its spread at `deviation`.
    fn drift(&mut self, mean: f64, memory: f64, deviation: f64) {
        let pull = STEP / memory;
        let noise = self.rng.sample::<f64, _>(StandardNormal) * deviation * (2.0 * pull).sqrt();
        self.level = (self.level + (mean - self.level) * pull + noise).max(0.0);
    }

    /// Exponentially distributed jitter.
    fn jitter(&mut self, mean: f64) -> f64 {
        self.rng.sample::<f64, _>(Exp1) * mean
    }

    fn hold(&mut self, now: f64, length: std::ops::Range<f64>) {
        self.held_until = self.held_until.max(now + self.rng.random_range(length));
    }

    fn event_is_due(&mut self, now: f64) -> bool {
        let due = now >= self.next_event;
        if due {
            self.next_event += self.period;
        }
        due
    }
}
