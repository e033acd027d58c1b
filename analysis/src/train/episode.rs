//! Episodes: stretches of link to learn from, each a trace altered at random.
//!
//! A few dozen traces are easily learned by heart. Scaling, stretching and adding them makes links
//! that behave like real ones and are never the same twice.

use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use slackline_replay::Trace;
use slackline_replay::run::{Frames, Settings};
use slackline_throttle::forecast::training::{CostModel, PRICES, STEP};
use slackline_throttle::{Micros, Pacing};

/// The share of episodes that are plain steps, outages and losses, which real traces seldom hold.
const SYNTHETIC_SHARE: f64 = 0.08;
/// The share in which two traces' delays are added.
const SUMMED_SHARE: f64 = 0.4;
/// The share in which a repeating pattern is added to the trace.
const PATTERN_SHARE: f64 = 0.15;

/// One packet. Times are milliseconds.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub sent: f64,
    /// `None` if it was lost.
    pub delay: Option<f64>,
    /// The delay of its commands, which a later packet may bring sooner.
    pub effective: f64,
}

/// The game and the prices under which an episode is played.
#[derive(Clone, Copy)]
pub(super) struct Conditions {
    pub cost_model: CostModel,
    /// The time between packets.
    pub gap: f64,
    /// Whether commands are made on their deadlines, so that none waits for a frame.
    pub on_deadlines: bool,
    /// The time between the server's ticks.
    pub tick: f64,
}

impl Conditions {
    /// Those of a replay with these `settings`.
    pub fn of(settings: &Settings) -> Self {
        let (timing, on_deadlines) = (&settings.timing, settings.pacing == Pacing::Deadline);
        let price = settings.price.clamp(*PRICES.start(), *PRICES.end());
        let mut cost_model = CostModel::new(price, settings.extrapolation_price, timing);
        // A clock that cannot move gives no gradient.
        cost_model.slew = cost_model.slew.max(0.001);
        Self {
            cost_model,
            gap: match &settings.frames {
                _ if on_deadlines => timing.quantum.ms(),
                Frames::Steady(rate) => 1000.0 / rate,
                Frames::Lengths(all) => {
                    all.iter().map(|it| it.ms()).sum::<f64>() / all.len() as f64
                }
                Frames::Rows => 1000.0 / 60.0,
            },
            on_deadlines,
            tick: timing.tick.ms(),
        }
    }

    /// Changes each part at random now and then, so that a model serves other games too.
    fn varied(mut self, rng: &mut impl Rng) -> Self {
        if rng.random_bool(0.35) {
            self.tick = 1000.0 / log_uniform(20.0, 128.0, rng);
            self.cost_model.allowance = 3.0 * self.tick;
            self.on_deadlines = rng.random_bool(0.3);
            let frame = 1000.0 / log_uniform(20.0, 500.0, rng);
            self.gap = if self.on_deadlines { self.tick } else { frame };
        }
        if rng.random_bool(0.15) {
            self.cost_model.slew = log_uniform(0.01, 0.3, rng);
        }
        let mut share = self.cost_model.extrapolation / self.cost_model.price;
        if rng.random_bool(0.5) {
            self.cost_model.price = log_uniform(*PRICES.start(), *PRICES.end(), rng);
        }
        if rng.random_bool(0.25) {
            share = [0.0, 0.0, log_uniform(0.01, 1.0, rng)][rng.random_range(0..3)];
        }
        self.cost_model.extrapolation = share * self.cost_model.price;
        self
    }

    /// How many of the forecast's steps pass between two decisions.
    pub fn steps_per_tick(&self) -> u32 {
        (self.tick / STEP.ms()).round().max(1.0) as u32
    }

    /// The longest that a command waits for its packet.
    pub fn frame_wait(&self) -> f64 {
        if self.on_deadlines { 0.0 } else { self.gap }
    }
}

pub(super) struct Episode {
    pub frames: Vec<Frame>,
    pub conditions: Conditions,
    pub floor: f64,
}

/// The delay above the floor of a packet sent at a time.
type DelayAt<'a> = Box<dyn FnMut(f64) -> Option<f64> + 'a>;

impl Episode {
    /// `kinds` holds the traces of each kind of link; every kind is as likely. Most episodes
    /// are played under the `usual` conditions, or close to them.
    pub fn draw(kinds: &[Vec<&Trace>], usual: Conditions, rng: &mut impl Rng) -> Self {
        let (mut link, floor) = if rng.random_bool(SYNTHETIC_SHARE) {
            (synthetic(rng), rng.random_range(0.0..120.0))
        } else {
            let (mut first, floor) = augmented(kinds, rng);
            if rng.random_bool(SUMMED_SHARE) {
                let (mut second, _) = augmented(kinds, rng);
                first = Box::new(move |time| Some(first(time)? + second(time)?));
            }
            if rng.random_bool(PATTERN_SHARE) {
                let mut pattern = pattern(ChaCha8Rng::from_rng(rng));
                let rest = rng.random::<f64>();
                first = Box::new(move |time| Some(rest * first(time)? + pattern(time)));
            }
            (first, floor.min(150.0) + rng.random_range(0.0..25.0))
        };
        let conditions = usual.varied(rng);
        let gap = conditions.gap;
        let length = rng.random_range(20e3..120e3) * (conditions.tick / 50.0).max(1.0);
        let times = (0..(length / gap) as u32).map(|index| f64::from(index) * gap);
        let mut frames = Vec::from_iter(times.map(|sent| Frame {
            sent,
            delay: link(sent).map(|excess| floor + excess),
            effective: 0.0,
        }));
        frames[0].delay.get_or_insert(floor);
        let mut arrival = f64::from(u32::MAX);
        for frame in frames.iter_mut().rev() {
            arrival = arrival.min(frame.sent + frame.delay.unwrap_or(f64::INFINITY));
            frame.effective = arrival - frame.sent;
        }
        Self {
            frames,
            conditions,
            floor,
        }
    }
}

fn log_uniform(min: f64, max: f64, rng: &mut impl Rng) -> f64 {
    rng.random_range(min.ln()..max.ln()).exp()
}

/// A trace from anywhere in it, rougher or calmer and faster or slower, and its floor.
fn augmented<'a>(kinds: &[Vec<&'a Trace>], rng: &mut impl Rng) -> (DelayAt<'a>, f64) {
    let kind = kinds.choose(rng).and_then(|kind| kind.choose(rng));
    let trace = *kind.expect("training has at least one trace of every kind");
    let start = rng.random::<f64>() * trace.end().ms();
    let scale = log_uniform(0.55, 1.8, rng);
    let speed = log_uniform(0.75, 1.35, rng);
    let link = move |time: f64| {
        let delay = trace.fate_looped(Micros::from_ms(start + time * speed))?;
        Some((delay - trace.floor()).ms() * scale)
    };
    (Box::new(link), trace.floor().ms())
}

/// A quiet link on which, every few seconds, the delay steps or spikes or all packets are lost.
fn synthetic(rng: &mut impl Rng) -> DelayAt<'static> {
    let mut rng = ChaCha8Rng::from_rng(rng);
    let jitter = [0.0, 0.0, 1.0, 6.0][rng.random_range(0..4)];
    let loss = [0.0, 0.0, 0.0, 0.01, 0.1][rng.random_range(0..5)];
    let (mut level, mut next) = (0.0, rng.random_range(3e3..30e3));
    let (mut passing, mut until) = (Some(0.0), 0.0);
    Box::new(move |time| {
        if time >= next {
            next += rng.random_range(5e3..25e3);
            match rng.random_range(0..5) {
                0 => (passing, until) = (None, time + log_uniform(100.0, 3e3, &mut rng)),
                1 => {
                    passing = Some(rng.random_range(30.0..200.0));
                    until = time + rng.random_range(50.0..400.0);
                }
                2 => level = 0.0,
                _ => level = log_uniform(10.0, 300.0, &mut rng),
            }
        }
        let extra = if time < until { passing? } else { 0.0 };
        (!rng.random_bool(loss)).then(|| level + extra + jitter * rng.random::<f64>())
    })
}

/// A delay that goes through one shape again and again, to the clock or irregularly.
fn pattern(mut rng: ChaCha8Rng) -> impl FnMut(f64) -> f64 {
    let (period, height) = (
        log_uniform(100.0, 10e3, &mut rng),
        log_uniform(8.0, 250.0, &mut rng),
    );
    let (shape, part) = (rng.random_range(0..6), rng.random_range(0.1..0.6));
    let spread = [1.001, 1.3, 2.5][rng.random_range(0..3)];
    let (mut start, mut length) = (-rng.random::<f64>() * period, period);
    move |time| {
        while time >= start + length {
            start += length;
            length = period * log_uniform(1.0 / spread, spread, &mut rng);
        }
        let phase = (time - start) / length;
        match shape {
            // A queue that a download fills, and that drains when it backs off.
            0..3 => {
                height
                    * (length / period)
                    * (phase / (1.0 - part / 2.0)).min((1.0 - phase) / (part / 2.0))
            }
            // Packets that are held, and released together.
            3 => (height.min(period) - (time - start)).max(0.0),
            // A route that flips.
            4 => height * f64::from(phase < part),
            _ => height * (phase * std::f64::consts::PI).sin().powi(2),
        }
    }
}
