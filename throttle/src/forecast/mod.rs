//! The `forecast` policy: a small network, trained on cost, between two rails.
//!
//! Every 16 ms the packets that came become one number (`intake`), which updates statistics at
//! several time scales (`history`, `spikes`). The network (`model`) weighs levels from that history
//! against each other and adds a margin. It sees only differences between delays, so a link's
//! floor and the gap between the two clocks mean nothing to it.

mod history;
mod intake;
mod math;
mod model;
mod senses;
mod spikes;

use std::sync::Arc;

pub(crate) use model::Model;
use senses::{STEP, Senses, View};

use crate::policy::{Arrival, Choice, Key, Kind, Policy, Range, Seen};
use crate::{Micros, Reason};

/// What the trainer shares with the policy. It changes with the model's format.
#[doc(hidden)]
pub mod training {
    pub use super::model::{LAYERS, NEED, OUTPUTS, RISK, Reading, WEIGHTS, answer, encode};
    pub use super::model::{MARGIN, stretch_slope};
    pub use super::senses::{INPUTS, LEVELS, PRICES, STEP, Senses, View};
}

pub(crate) const FORECAST: Kind = Kind {
    name: "forecast",
    about: "predicts the need and picks the offset of least expected cost",
    keys: &[
        Key::new(
            "price",
            Range::Number(10.0, 100_000.0),
            "500",
            "milliseconds of buffering that a starved command is worth",
        ),
        Key::new(
            "model",
            Range::Path,
            "",
            "a file from `slackline train`, in place of the shipped model",
        ),
    ],
    build: |spec, timing| {
        Box::new(Forecast {
            model: spec.model(),
            price: spec.number("price"),
            tick: timing.tick,
            senses: Senses::new(spec.number("price")),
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
    model: Option<Arc<Model>>,
    price: f64,
    tick: Micros,
    senses: Senses,
    /// The last tick, and when the next step is due.
    clock: Option<(Micros, Micros)>,
    choice: Option<Choice>,
}

impl Forecast {
    fn choose(&self, view: &View) -> Choice {
        let room = CEILING * (self.price / 500.0).sqrt();
        let reading = self.model.as_ref().filter(|_| view.steps >= SETTLING);
        let reading = reading.map(|model| model.read(view));
        let Some(reading) = reading.filter(|reading| reading.is_finite()) else {
            let need = Micros::from_ms(view.recent_most + view.ramp);
            return Choice::new(need, Micros::from_ms(room), Reason::Fallback);
        };
        let level = |above: f32| view.centre + view.ramp + f64::from(above);
        let wanted = level(reading.target);
        let target = wanted
            .min(view.most + view.ramp + room)
            .max(view.least + view.ramp);
        let need = Micros::from_ms(level(reading.need));
        let margin = Micros::from_ms(target) - need;
        // Within a millisecond of a rail the network's answer, and its risk, still stand.
        if (target - wanted).abs() > 1.0 {
            return Choice::new(need, margin, Reason::Fallback);
        }
        Choice {
            risk: Some(reading.risk),
            ..Choice::new(need, margin, Reason::Forecast)
        }
    }
}

impl Policy for Forecast {
    fn packet(&mut self, arrival: &Arrival) {
        self.senses.packet(arrival.at.ms(), arrival.delay.ms());
    }

    fn tick(&mut self, seen: &Seen) -> Choice {
        let now = seen.now;
        let (last, mut due) = self.clock.unwrap_or((now, now));
        if now - last > self.tick * 3 {
            // The server stalled, and what came meanwhile was withheld: that is not the link.
            self.senses.skip_to(now.ms());
            due = now;
        }
        // Half a tick of grace, so that ticks as long as a step take one each despite jitter.
        let steps = (now + self.tick / 2 - due).get().div_euclid(STEP.get()) + 1;
        self.clock = Some((now, due + STEP * steps.max(0)));
        if let (Some(choice), ..=0) = (self.choice, steps) {
            return choice;
        }
        let steps = steps.max(1) as u32;
        self.senses.step(now.ms(), seen.base.ms(), steps);
        let choice = self.choose(&self.senses.view(seen.beat.ms()));
        *self.choice.insert(choice)
    }

    fn reset(&mut self) {
        self.senses = Senses::new(self.price);
        (self.clock, self.choice) = (None, None);
    }
}
