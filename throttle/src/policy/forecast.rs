//! The `forecast` policy: the answer of [the network](crate::forecast), kept within bounds.

use std::sync::Arc;

use super::interface::{Choice, Kind, Observation, Policy};
use super::keys::{Key, Range};
use crate::forecast::{
    Model,
    training::{DEFAULT_PRICE, Features, STEP, View},
};
use crate::{Micros, Reason};

pub(super) const FORECAST: Kind = Kind {
    name: "forecast",
    about: "predicts the need and picks the offset of least expected cost",
    keys: &[
        Key::new("price", Range::Number(10.0, 100_000.0), "500")
            .about("milliseconds of buffering that a starved command is worth"),
        Key::new("model", Range::Path, "")
            .about("a file from `slackline train`, in place of the shipped model"),
    ],
    build: |params, timing| {
        let shipped = params.text("model").is_none().then(Model::shipped);
        Box::new(Forecast {
            model: params.model.clone().or(shipped),
            price: params.number("price"),
            tick: timing.tick,
            features: Features::new(params.number("price")),
            clock: None,
            choice: None,
        })
    },
};

/// Steps before the statistics mean enough for the network.
const SETTLING: u64 = 32;
/// How far above the worst recent delay the network may go at price 500, in milliseconds.
const CEILING: f64 = 12.0;

struct Forecast {
    /// `None` if the policy names a file that was not loaded.
    model: Option<Arc<Model>>,
    price: f64,
    tick: Micros,
    features: Features,
    /// The last tick, and when the next step is due.
    clock: Option<(Micros, Micros)>,
    choice: Option<Choice>,
}

impl Forecast {
    fn choose(&self, view: &View) -> Choice {
        let room = CEILING * (self.price / DEFAULT_PRICE).sqrt();
        let model = self.model.as_ref().filter(|_| view.steps >= SETTLING);
        let Some(estimate) = model.and_then(|model| model.estimate(view)) else {
            let need = Micros::from_ms(view.recent_max + view.frame_wait);
            return Choice::new(need, Micros::from_ms(room), Reason::Fallback);
        };
        let level = |above: f32| view.centre + view.frame_wait + f64::from(above);
        let wanted = level(estimate.target);
        let capped = wanted.min(view.max + view.frame_wait + room);
        let target = capped.max(view.min + view.frame_wait);
        let need = Micros::from_ms(level(estimate.need));
        let margin = Micros::from_ms(target) - need;
        // Within a millisecond of a bound the network's answer, and its risk, still stand.
        if (target - wanted).abs() > 1.0 {
            return Choice::new(need, margin, Reason::Fallback);
        }
        Choice {
            risk: Some(estimate.risk),
            ..Choice::new(need, margin, Reason::Forecast)
        }
    }
}

impl Policy for Forecast {
    fn packet(&mut self, at: Micros, delay: Micros) {
        self.features.packet(at.ms(), delay.ms());
    }

    fn tick(&mut self, seen: &Observation) -> Choice {
        let now = seen.now;
        let (last, mut due) = self.clock.unwrap_or((now, now));
        if now - last > self.tick * 3 {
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
        let choice = self.choose(&self.features.view(seen.frame_time.ms()));
        *self.choice.insert(choice)
    }

    fn reset(&mut self) {
        self.features = Features::new(self.price);
        (self.clock, self.choice) = (None, None);
    }
}
