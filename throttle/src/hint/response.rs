//! How a game's client obeys its hint, as users write it: `name` or `name:key=value,key=value`.

use std::{fmt, str::FromStr};

use crate::policy::{Key, Params, Range, help_entry};
use crate::{Micros, PolicyError};

/// DDNet's client ignores a lone input that is later than this.
pub(super) const DDNET_SPIKE: Micros = Micros::millis(50);
/// No hint says that more than this is left, or missing.
const MAX_HINT: Micros = Micros::millis(250);

/// What a game's hint says, and how the client's clock moves when it gets one.
///
/// ```
/// let client: slackline_throttle::Response = "time-left:aim=20,fall=0.5".parse()?;
/// assert_eq!(client.to_string(), "time-left:aim=20,rise=2,fall=0.5,slew=0.1,lag=0,gap=0");
/// # Ok::<(), slackline_throttle::PolicyError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Response {
    pub(super) kind: Kind,
    /// The hint at which the client keeps its clock as it is; for `direction`, the slack in
    /// milliseconds that the game's own controller aims for.
    pub(super) aim: f64,
    /// The share of a deficit, and of a surplus, that the client removes in a second.
    pub(super) rise: f64,
    pub(super) fall: f64,
    /// The share by which the client's clock may run fast or slow.
    pub(super) slew: f64,
    /// How long a hint waits on the server, on average, for a packet to carry it.
    pub lag: Micros,
    /// The min time between two of the client's inputs.
    pub gap: Micros,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    TimeLeft,
    Depth,
    Direction,
    Ddnet,
}

const AIM: Key =
    Key::new("aim", Range::Ms(0, 200), "10").about("the time left that the game aims for");
const AIM_DEPTH: Key =
    Key::new("aim", Range::Number(0.0, 10.0), "2").about("the depth that the game aims for");
const RISE: Key = Key::new("rise", Range::Number(0.01, 100.0), "2")
    .about("the share of a deficit that the client removes in a second");
const FALL: Key = Key::new("fall", Range::Number(0.01, 100.0), "2").about("the same for a surplus");
const SLEW: Key = Key::new("slew", Range::Number(0.001, 0.5), "0.1")
    .about("the share by which its clock may run fast or slow");
const LAG: Key = Key::new("lag", Range::Ms(0, 500), "0")
    .about("how long a hint waits on the server for a packet, on average");
const GAP: Key =
    Key::new("gap", Range::Ms(0, 1000), "0").about("the min time between two inputs, for a replay");

/// Each kind with its name, its help and its keys.
const KINDS: &[(Kind, &str, &str, &[Key])] = &[
    (
        Kind::TimeLeft,
        "time-left",
        "the hint is the whole milliseconds that were left for an input",
        &[AIM, RISE, FALL, SLEW, LAG, GAP],
    ),
    (
        Kind::Depth,
        "depth",
        "the hint is the number of inputs that were buffered",
        &[AIM_DEPTH, RISE, FALL, SLEW, LAG, GAP],
    ),
    (
        Kind::Direction,
        "direction",
        "the hint is 1 for faster, -1 for slower, or 0",
        &[AIM.with_default("24"), SLEW.with_default("0.05"), LAG, GAP],
    ),
    (
        Kind::Ddnet,
        "ddnet",
        "time left, as DDNet 16 obeys it: it rises faster with each late input",
        &[
            AIM,
            RISE,
            FALL.with_default("0.3"),
            LAG.with_default("20"),
            GAP.with_default("40"),
        ],
    ),
];

/// Every kind of [`Response`] with its keys and their defaults, as text for a `--help` page.
pub fn response_help() -> String {
    let entries = KINDS
        .iter()
        .map(|(_, name, about, keys)| help_entry(name, about, keys));
    let title = "Clients that obey a hint, written like policies. Under the policy `game`, the game's own hint steers them.\n";
    title.to_owned() + &String::from_iter(entries)
}

impl FromStr for Response {
    type Err = PolicyError;

    fn from_str(text: &str) -> Result<Self, PolicyError> {
        let (name, settings) = text.split_once(':').unwrap_or((text, ""));
        let name = name.trim();
        let Some(&(kind, name, _, keys)) = KINDS.iter().find(|it| it.1.eq_ignore_ascii_case(name))
        else {
            let names = KINDS.iter().map(|it| it.1).collect();
            return Err(PolicyError::UnknownResponse(name.into(), names));
        };
        let params = Params::parse(name, keys, settings)?;
        // A client with no such key has no such limit.
        let [rise, fall, slew] =
            ["rise", "fall", "slew"].map(|key| params.optional(key).unwrap_or(1e3));
        Ok(Self {
            kind,
            aim: params.number("aim"),
            rise,
            fall,
            slew,
            lag: params.duration("lag"),
            gap: params.duration("gap"),
        })
    }
}

impl fmt::Display for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (_, name, _, keys) = KINDS
            .iter()
            .find(|it| it.0 == self.kind)
            .ok_or(fmt::Error)?;
        let setting = |key: &Key| {
            let value = match key.name {
                "aim" => self.aim,
                "rise" => self.rise,
                "fall" => self.fall,
                "slew" => self.slew,
                "lag" => self.lag.ms(),
                _ => self.gap.ms(),
            };
            format!("{}={value}", key.name)
        };
        let settings = Vec::from_iter(keys.iter().map(setting));
        f.pad(&format!("{name}:{}", settings.join(",")))
    }
}

impl Response {
    /// The hint that the game itself sends for an input with this `slack`.
    pub fn own_hint(&self, slack: Micros, quantum: Micros) -> i64 {
        match self.kind {
            Kind::TimeLeft | Kind::Ddnet => slack.get() / 1000,
            Kind::Depth => (slack.get() / quantum.get()).max(0),
            Kind::Direction => {
                let deficit = Micros::from_ms(self.aim) - slack;
                deficit.get().signum() * i64::from(deficit.abs() > quantum / 2)
            }
        }
    }

    /// The slack that the game's server reports for an input, if it reports one. DDNet's cuts it to
    /// whole milliseconds, and says nothing of an input that comes right after a newer one.
    pub fn reported(&self, slack: Micros, is_overtaken: bool) -> Option<Micros> {
        match self.kind {
            Kind::Ddnet => (!is_overtaken).then(|| Micros::millis(slack.get() / 1000)),
            _ => Some(slack),
        }
    }

    /// How far the client sets out to move its offset when it gets `hint`.
    pub(super) fn shift(&self, hint: i64, quantum: Micros) -> Micros {
        match self.kind {
            Kind::TimeLeft | Kind::Ddnet => Micros::from_ms(self.aim - hint as f64),
            Kind::Depth => quantum.scaled(self.aim - hint as f64),
            // It keeps going until the next hint.
            Kind::Direction => Micros::millis(10_000) * hint.signum(),
        }
    }

    /// Picks a hint, given how far above the wanted offset each would leave the client.
    ///
    /// It is the one with the smallest `overshoot` that is not below zero, since too low an offset
    /// costs far more than too high a one. Of hints that move the client equally, it is the one
    /// nearest to the game's aim.
    pub(super) fn mildest_hint(&self, quantum: Micros, overshoot: impl Fn(i64) -> Micros) -> i64 {
        let (aim, max) = (self.aim.round() as i64, self.own_hint(MAX_HINT, quantum));
        let [slowest, neutral, fastest] = match self.kind {
            Kind::TimeLeft => [max, aim, -max],
            Kind::Ddnet => [max, aim, self.own_hint(-DDNET_SPIKE, quantum)],
            Kind::Depth => [max.max(aim + 1), aim, 0],
            Kind::Direction => [-1, 0, 1],
        };
        // Bisects between a hint that is too low and one that is not, on one side of the neutral.
        let (mut low, mut high) = match overshoot(neutral) < Micros::ZERO {
            true => (neutral, fastest),
            false => (slowest, neutral),
        };
        // Past the client's slew limit, all hints move it equally fast.
        let [min, max] = [slowest, fastest].map(&overshoot);
        let wanted = Micros::ZERO.min(max).max(min);
        while (high - low).abs() > 1 {
            let middle = low.midpoint(high);
            match overshoot(middle) < wanted || overshoot(middle) <= min {
                true => low = middle,
                false => high = middle,
            }
        }
        if overshoot(low) >= wanted { low } else { high }
    }
}
