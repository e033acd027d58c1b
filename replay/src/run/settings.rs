//! The options of the replay model.

use std::{ops::RangeInclusive, sync::Arc};

use slackline_throttle::{
    CommandNumber, Micros, Offset, OutOfRange, Pacing, PolicySpec, PredictWhen, Response,
    ServerTime, Timing,
};

use super::{Frames, RunError, Score, Strategy};
use crate::{OneWay, Trace};

const DEFAULT_PRICE: f64 = 500.0;
/// A live client's bounds follow a higher min delay once it has lasted about this long.
const LASTING: Micros = Micros::millis(10_000);

/// Everything about a run but its trace and policy. Start from [`Settings::default`].
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The game's rates and limits. The offset stays within 0 and the floor plus its `headroom`;
    /// `max_lead` follows from that.
    pub timing: Timing,
    /// Milliseconds of buffering that a starved command is worth: 500.
    pub price: f64,
    /// A lower price for the starved commands that are only extrapolated. `None` is `price`.
    pub extrapolation_price: Option<f64>,
    /// The link's min delay, in place of the trace's; at most 30 s.
    pub floor: Option<Micros>,
    /// How far above the floor the offset starts: 32 ms.
    pub start: Micros,
    /// When the client renders: 60 times a second.
    pub frames: Frames,
    /// When the client makes and sends its commands: on frames.
    pub pacing: Pacing,
    /// A game's own client, which obeys hints, in place of Slackline's. The policy `game` is then
    /// that game's own controller.
    pub client: Option<Response>,
    /// The link that targets take, repeating if it is short. Without one they take the floor.
    pub downlink: Option<Arc<Trace>>,
    /// Commands due before this are not scored: 5 s.
    pub warm_up: Micros,
    /// Nor are those due within this of the end: 1 s.
    pub tail: Micros,
    /// The length of the telemetry intervals that the observer gets: 10 s.
    pub interval: Micros,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            timing: Timing::default(),
            price: DEFAULT_PRICE,
            extrapolation_price: None,
            floor: None,
            start: Micros::millis(32),
            frames: Frames::Steady(60.0),
            pacing: Pacing::Frame,
            client: None,
            downlink: None,
            warm_up: Micros::millis(5000),
            tail: Micros::millis(1000),
            interval: Micros::millis(10_000),
        }
    }
}

impl Settings {
    /// The price of an extrapolated command, and that of a predicted one.
    pub fn prices(&self) -> [f64; 2] {
        [self.extrapolation_price.unwrap_or(self.price), self.price]
    }

    /// Whether an extrapolated command costs less than a predicted one.
    pub fn has_cheap_extrapolation(&self) -> bool {
        self.extrapolation_price.is_some_and(|it| it < self.price)
    }

    /// The prices as a report states them: `price 500`, or `price 500 (0 if extrapolated)`.
    pub fn prices_in_words(&self) -> String {
        match self.prices() {
            [cheap, price] if cheap < price => format!("price {price} ({cheap} if extrapolated)"),
            [_, price] => format!("price {price}"),
        }
    }

    /// `policy` as a run plays it. If it steers by prices, those that it does not state are the
    /// ones that score it.
    pub fn priced(&self, policy: &PolicySpec) -> PolicySpec {
        let mut policy = policy.clone();
        if self.price != DEFAULT_PRICE {
            policy = policy.with_default("price", self.price);
        }
        if self.has_cheap_extrapolation() {
            policy = policy.with_default("extrapolation", self.prices()[0]);
        }
        policy
    }

    /// `policy` as a live server runs it. It states its prices if a run would otherwise change them.
    pub fn as_live(&self, policy: PolicySpec) -> PolicySpec {
        let is_changed = self.priced(&policy) != policy;
        match policy.number("price").filter(|_| is_changed) {
            Some(own) => policy
                .with_default("price", own)
                .with_default("extrapolation", own),
            None => policy,
        }
    }

    /// The rule that tells extrapolated commands from predicted ones, which is never `Auto`.
    /// Policies may run under either, so hindsight takes the cheaper.
    pub fn predict_when(&self, strategy: &Strategy) -> PredictWhen {
        match (self.timing.predict_when, strategy) {
            // An observed session sees single inputs, and no runs of them.
            _ if self.client.is_some() => PredictWhen::Late,
            (rule, Strategy::Policy(policy)) => rule.for_policy(&self.priced(policy)),
            (PredictWhen::Auto, _) if self.has_cheap_extrapolation() => PredictWhen::Late,
            (PredictWhen::Auto, _) => PredictWhen::Run,
            (rule, _) => rule,
        }
    }

    /// A warning if the delay stays above the highest offset for so long that a live client would
    /// follow it. A replayed one cannot, since its bounds stand on the floor.
    pub fn ceiling_warning(&self, trace: &Trace) -> Option<String> {
        let floor = self.floor.unwrap_or(trace.floor());
        let ceiling = self.ceiling(floor) - Offset::ZERO;
        let mut since = None;
        let mut delivered = trace
            .rows()
            .filter_map(|(time, delay)| Some((time, delay?)));
        let from = delivered.find_map(|(time, delay)| {
            since = (delay > ceiling).then(|| since.unwrap_or(time));
            since.filter(|&since| time - since >= LASTING)
        })?;
        let worst = trace.rows().filter_map(|row| row.1).max()?;
        Some(format!(
            "from {:.0} s on, the delay stays above the highest offset of a replay, {:.0} ms, so \
             every policy starves there. A live client would follow the link; pass --headroom {:.0} \
             to let the replay follow it too",
            from.ms() / 1e3,
            ceiling.ms(),
            (worst - floor + self.timing.headroom).ms().min(10e3),
        ))
    }

    pub(crate) fn empty_score(&self) -> Score {
        Score::new(self.prices())
    }

    pub(super) fn check(&self, floor: Micros) -> Result<(), RunError> {
        OutOfRange::check("price", self.price, 0.0..=1e9)?;
        OutOfRange::check("extrapolation price", self.prices()[0], 0.0..=self.price)?;
        OutOfRange::check_ms("floor", floor, 0.0..=30e3)?;
        OutOfRange::check_ms("start", self.start, -10e3..=10e3)?;
        OutOfRange::check_ms("warm-up", self.warm_up, 0.0..=86_400e3)?;
        OutOfRange::check_ms("tail", self.tail, 0.0..=86_400e3)?;
        self.timing.validate()?;
        self.frames.check()
    }

    /// The highest offset on a link with this floor.
    pub(super) fn ceiling(&self, floor: Micros) -> Offset {
        Offset::ZERO + floor + self.timing.headroom
    }

    /// The way from the server to the client, on a link with this floor.
    pub(super) fn down(&self, floor: Micros) -> OneWay {
        let trace = self.downlink.clone();
        trace.map_or(OneWay::steady(floor), OneWay::playing)
    }

    pub(super) fn first_offset(&self, floor: Micros) -> Offset {
        (Offset::ZERO + floor + self.start).clamp(Offset::ZERO, self.ceiling(floor))
    }

    pub(super) fn first_scored(&self) -> CommandNumber {
        let just_before = ServerTime::ZERO + self.warm_up - Micros::new(1);
        self.timing.command_at(just_before) + 1
    }

    pub(super) fn scored_commands(
        &self,
        length: Micros,
    ) -> Result<RangeInclusive<CommandNumber>, RunError> {
        let last = self
            .timing
            .command_at(ServerTime::ZERO + length - self.tail);
        let scored = self.first_scored()..=last;
        if scored.is_empty() {
            return Err(RunError::TooShort {
                length,
                warm_up: self.warm_up,
                tail: self.tail,
            });
        }
        Ok(scored)
    }
}
