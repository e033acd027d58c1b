//! Lessons: stretches of link to learn from, each a trace altered at random.
//!
//! A few dozen traces are easily learned by heart. Scaling, stretching and adding them makes links
//! that behave like real ones and are never the same twice.

use rand::{Rng, seq::IndexedRandom};
use slackline_replay::Trace;
use slackline_throttle::{Micros, forecast::training::PRICES};

/// The share of lessons that are plain steps, outages and losses, which real traces seldom hold.
const DRILLS: f64 = 0.08;
/// The share in which two traces' delays are added.
const SUMS: f64 = 0.4;

/// One packet. Times are milliseconds.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub sent: f64,
    /// `None` if it was lost.
    pub delay: Option<f64>,
    /// The delay of its commands, which a later packet may bring sooner.
    pub effective: f64,
}

pub(super) struct Lesson {
    pub frames: Vec<Frame>,
    /// The time between frames.
    pub gap: f64,
    /// Whether commands are made on their deadlines, so that none waits for a frame.
    pub on_deadlines: bool,
    pub floor: f64,
    pub price: f64,
}

/// The delay above the floor of a packet sent at a time.
type Link<'a> = Box<dyn FnMut(f64) -> Option<f64> + 'a>;

impl Lesson {
    /// `kinds` holds the traces of each kind of link; every kind is as likely.
    pub fn draw(kinds: &[Vec<&Trace>], rng: &mut impl Rng) -> Self {
        let (mut link, floor) = if rng.random_bool(DRILLS) {
            (drill(rng), rng.random_range(0.0..120.0))
        } else {
            let (mut first, floor) = altered(kinds, rng);
            if rng.random_bool(SUMS) {
                let (mut second, _) = altered(kinds, rng);
                first = Box::new(move |time| Some(first(time)? + second(time)?));
            }
            (first, floor.min(150.0) + rng.random_range(0.0..25.0))
        };
        let (gap, on_deadlines) = match rng.random_range(0..20) {
            0..2 => (16.0, true),
            2..6 => (1000.0 / log_uniform(20.0, 240.0, rng), false),
            _ => (1000.0 / 60.0, false),
        };
        let price = match rng.random_bool(0.4) {
            true => 500.0,
            false => log_uniform(*PRICES.start(), *PRICES.end(), rng),
        };
        let length = rng.random_range(20e3..120e3);
        let frame = |index| {
            let sent = f64::from(index) * gap;
            Frame {
                sent,
                delay: link(sent).map(|excess| floor + excess),
                effective: 0.0,
            }
        };
        let mut frames: Vec<_> = (0..(length / gap) as u32).map(frame).collect();
        frames[0].delay.get_or_insert(floor);
        let mut arrival = f64::from(u32::MAX);
        for frame in frames.iter_mut().rev() {
            arrival = frame
                .delay
                .map_or(arrival, |delay| arrival.min(frame.sent + delay));
            frame.effective = arrival - frame.sent;
        }
        Self {
            frames,
            gap,
            on_deadlines,
            floor,
            price,
        }
    }

    /// The longest that a command waits for its packet.
    pub fn ramp(&self) -> f64 {
        if self.on_deadlines { 0.0 } else { self.gap }
    }
}

fn log_uniform(least: f64, most: f64, rng: &mut impl Rng) -> f64 {
    rng.random_range(least.ln()..most.ln()).exp()
}

/// A trace from anywhere in it, rougher or calmer and faster or slower, and its floor.
fn altered<'a>(kinds: &[Vec<&'a Trace>], rng: &mut impl Rng) -> (Link<'a>, f64) {
    let kind = kinds.choose(rng).and_then(|kind| kind.choose(rng));
    let trace = *kind.expect("training has at least one trace of every kind");
    let start = rng.random::<f64>() * trace.end().ms();
    let scale = log_uniform(0.55, 1.8, rng);
    let pace = log_uniform(0.75, 1.35, rng);
    let link = move |time: f64| {
        let delay = trace.fate_looped(Micros::from_ms(start + time * pace))?;
        Some((delay - trace.floor()).ms() * scale)
    };
    (Box::new(link), trace.floor().ms())
}

/// A quiet link on which, every few seconds, the delay steps or spikes or all packets are lost.
fn drill(rng: &mut impl Rng) -> Link<'static> {
    let mut rng = <rand_chacha::ChaCha8Rng as rand::SeedableRng>::from_rng(rng);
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
