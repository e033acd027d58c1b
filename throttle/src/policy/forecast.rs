//! The `forecast` policy: [the network or a simple expert](crate::forecast), within bounds and calm.

use std::sync::Arc;

use super::interface::{Choice, Kind, Observation, Policy};
use super::keys::{Key, Range};
use crate::forecast::{
    Experts, Leader, Model, ROUND, RoundInput,
    training::{CostModel, DEFAULT_PRICE, Features, STEP, View},
};
use crate::{Micros, Reason};

pub(super) const FORECAST: Kind = Kind {
    name: "forecast",
    about: "predicts the need and picks the offset of least expected cost",
    keys: &[
        Key::new("price", Range::Number(10.0, 100_000.0), "500")
            .about("milliseconds of buffering that a starved command is worth"),
        Key::new("extrapolation", Range::Number(0.0, 100_000.0), "")
            .about("the same for one that is only extrapolated; by default the price"),
        Key::new("model", Range::Path, "")
            .about("a file from `slackline train`, in place of the shipped model"),
    ],
    build: |params, timing| {
        let shipped = params.text("model").is_none().then(Model::shipped);
        let cost_model = CostModel::new(
            params.number("price"),
            params.optional("extrapolation"),
            timing,
        );
        Box::new(Forecast {
            model: params.model.clone().or(shipped),
            cost_model,
            tick: timing.tick,
            features: Features::new(&cost_model),
            experts: Experts::new(cost_model),
            round: Default::default(),
            network: None,
            leader: None,
            target: None,
            need: None,
            clock: None,
            choice: None,
        })
    },
};

/// Steps before the statistics mean enough for the network.
const SETTLING: u64 = 32;
/// How far above the worst recent delay the network may go at price 500, in milliseconds.
const CEILING: f64 = 12.0;
/// How far the network's target is raised toward the worst recent delay for a client whose frames
/// keep in step. Such a client loses every command, and not just a few, to a small shortfall.
const IN_STEP_MARGIN: f64 = 3.0;
/// The dead band: the target stays put while it is within [below, above] of the wanted one. The
/// clock then turns round only for a swing of 3 ms. An expert's target is an edge that starves, so
/// its band lies higher.
const NETWORK_BAND: [f64; 2] = [1.5, 1.5];
const EXPERT_BAND: [f64; 2] = [0.5, 2.5];
/// On a link whose delay varies by less than this, the band narrows in proportion, down to 30%.
const CALM: f64 = 4.0;

/// What the network last said, and of what link.
#[derive(Clone, Copy)]
struct Advice {
    /// With no margin yet.
    choice: Choice,
    target: f64,
    frame_wait: f64,
    /// The min delay of the last half second, and how far the max of the last 4 s lies above it.
    min: f64,
    spread: f64,
}

/// Plain numbers are milliseconds.
struct Forecast {
    /// `None` if the policy names a file that was not loaded.
    model: Option<Arc<Model>>,
    cost_model: CostModel,
    tick: Micros,
    /// The last tick, and when the next step is due.
    clock: Option<(Micros, Micros)>,
    /// The max need since the last step.
    need: Option<Micros>,
    /// The needs of the experts' round so far, and how many there are.
    round: ([f32; ROUND as usize], usize),
    network: Option<Advice>,
    leader: Option<Leader>,
    target: Option<f64>,
    choice: Option<Choice>,
    features: Features,
    experts: Experts,
}

impl Forecast {
    fn choose(&mut self, seen: &Observation, steps: u32) -> Choice {
        // To spread the CPU, skip the network on the step on which the experts run, unless the
        // delay now exceeds its last target.
        let holds = |last: &Advice| self.features.delay() + last.frame_wait <= last.target;
        let ends_round = steps == 1 && self.round.1 + 1 == ROUND as usize;
        let kept = self.network.filter(|last| ends_round && holds(last));
        let network = kept.unwrap_or_else(|| self.ask_network(seen));
        self.network = Some(network);

        let need = self.need.take().unwrap_or(seen.need).ms() as f32;
        for _ in 0..steps {
            let (needs, count) = &mut self.round;
            needs[*count] = need;
            *count = (*count + 1) % needs.len();
            if *count == 0 {
                self.leader = self.experts.round(&RoundInput {
                    needs: *needs,
                    link: self.features.delay_trend(network.frame_wait, network.min),
                    min_delay: seen.min_delay.ms() as f32,
                    offset: seen.offset.ms() as f32,
                    last_target: self.target.unwrap_or(network.target) as f32,
                    network: network.target as f32,
                });
            }
        }

        let (mut choice, mut wanted, mut band) = (network.choice, network.target, NETWORK_BAND);
        if let Some(leader) = self.leader {
            (choice.window, choice.reason, choice.risk) = (leader.window, leader.reason, None);
            (wanted, band) = (leader.target, EXPERT_BAND);
        }
        let [below, above] = band.map(|it| it * (network.spread / CALM).clamp(0.3, 1.0));
        let last = self.target.unwrap_or(wanted);
        let target = last.min(wanted + above).max(wanted - below);
        choice.margin = Micros::from_ms(*self.target.insert(target)) - choice.need;
        choice
    }

    fn ask_network(&self, seen: &Observation) -> Advice {
        let view = &self.features.view(seen.frame_time.ms());
        let (choice, delay) = self.bounded_estimate(view, seen.is_in_step);
        Advice {
            choice,
            target: delay + view.frame_wait,
            frame_wait: view.frame_wait,
            min: view.min,
            spread: view.max - view.min,
        }
    }

    /// The network's choice, and the delay that it wants covered.
    fn bounded_estimate(&self, view: &View, is_in_step: bool) -> (Choice, f64) {
        let CostModel {
            price,
            extrapolation,
            ..
        } = self.cost_model;
        let room = CEILING * (price / DEFAULT_PRICE).sqrt();
        let choice = |delay, reason| {
            Choice::new(
                Micros::from_ms(delay + view.frame_wait),
                Micros::ZERO,
                reason,
            )
        };
        let model = self.model.as_ref().filter(|_| view.steps >= SETTLING);
        let Some(estimate) = model.and_then(|model| model.estimate(view)) else {
            let target = view.recent_max + room;
            return (choice(view.recent_max, Reason::Fallback), target);
        };
        let [need, wanted] = [estimate.need, estimate.target].map(|it| view.centre + f64::from(it));
        // A model with wild weights may say anything.
        let need = need.min(view.max + 1e3).max(view.min - 1e3);
        // No command is worth more buffering than it costs to extrapolate it.
        let lowest = view.min - (view.frame_wait - extrapolation).max(0.0);
        let mut delay = wanted.min(view.max + room).max(lowest);
        // Within a millisecond of a bound the network's answer, and its risk, still stand.
        let choice = match (delay - wanted).abs() > 1.0 {
            true => choice(need, Reason::Fallback),
            false => Choice {
                risk: Some(estimate.risk),
                ..choice(need, Reason::Forecast)
            },
        };
        if is_in_step && extrapolation >= price {
            delay = delay.max(view.max.min(delay + IN_STEP_MARGIN));
        }
        (choice, delay)
    }
}

impl Policy for Forecast {
    fn packet(&mut self, at: Micros, delay: Micros) {
        self.features.packet(at.ms(), delay.ms());
    }

    fn tick(&mut self, seen: &Observation) -> Choice {
        let now = seen.now;
        self.need = self.need.max(Some(seen.need));
        let (last, mut due) = self.clock.unwrap_or((now, now));
        if now - last > self.tick.max(STEP) * 3 {
            // The server stalled, and the gap in its packets is no fault of the link.
            self.features.skip_to(now.ms());
            due = now;
        }
        // Half a tick of grace, so that ticks as long as a step take one each despite jitter.
        let steps = (now + self.tick / 2 - due).get().div_euclid(STEP.get()) + 1;
        self.clock = Some((now, due + STEP * steps.max(0)));
        if let (Some(choice), ..=0) = (self.choice, steps) {
            return choice;
        }
        let (min_delay, steps) = (seen.min_delay.ms(), steps.max(1) as u32);
        self.features.step(now.ms(), min_delay, steps);
        let choice = self.choose(seen, steps);
        *self.choice.insert(choice)
    }

    fn reset(&mut self) {
        self.features = Features::new(&self.cost_model);
        self.experts.reset();
        (self.need, self.network, self.leader, self.target) = (None, None, None, None);
        self.round = Default::default();
        (self.clock, self.choice) = (None, None);
    }
}
