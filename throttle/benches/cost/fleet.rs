//! Each policy's time per client and tick, with 10,000 clients on simulated links.

use std::time::{Duration, Instant};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_throttle::*;

const CLIENTS: usize = 10_000;
/// Enough to fill every history.
const WARM_UP_TICKS: i64 = 640;
/// Two estimates for each client.
const ROUND_TICKS: i64 = 124;
const ROUNDS: usize = 5;
const POLICIES: [&str; 14] = [
    "fixed",
    "crossings",
    "acf",
    "psd",
    "forecast",
    "constant",
    "ewma",
    "quantile",
    "neteq",
    "speex",
    "cs2",
    "unity",
    "lightyear",
    "ddnet",
];

struct Client {
    clock: CommandClock,
    next_frame: ClientTime,
    /// Of the link's spikes, in microseconds.
    period: i64,
}

struct Sent {
    arrival: ServerTime,
    sent: ClientTime,
    offset: Offset,
    made: Made,
}

struct Fleet {
    rng: ChaCha8Rng,
    clients: Vec<Client>,
    throttles: Vec<Throttle>,
    tick: i64,
}

impl Fleet {
    fn new(policy: &PolicySpec) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let client = |_| {
            let joined = ClientTime::new(rng.random_range(0..1_000_000));
            Client {
                clock: CommandClock::new(Timing::default(), joined, Offset::from_ms(50.0)),
                next_frame: joined,
                period: rng.random_range(300_000..2_000_000),
            }
        };
        let clients = (0..CLIENTS).map(client).collect();
        let throttles = (0..CLIENTS).map(|_| Throttle::new(Timing::default(), policy));
        Self {
            rng,
            clients,
            throttles: throttles.collect(),
            tick: 0,
        }
    }

    /// Plays `ticks` ticks, and returns the time spent on the server's side.
    fn play(&mut self, ticks: i64) -> Duration {
        let mut spent = Duration::ZERO;
        let mut targets = vec![None; CLIENTS];
        for _ in 0..ticks {
            self.tick += 1;
            let packets = self.send();
            let now = ServerTime::ZERO + Micros::millis(self.tick * 16 + 45);
            let start = Instant::now();
            for ((throttle, sent), target) in
                self.throttles.iter_mut().zip(&packets).zip(&mut targets)
            {
                if let Some(sent) = sent {
                    let made_with = &[sent.offset; 3][..sent.made.len()];
                    let packet = Packet::new(sent.sent, sent.offset, sent.made.first(), made_with);
                    throttle.receive(sent.arrival, &packet);
                }
                *target = throttle.tick(now).map(|decision| decision.target);
            }
            spent += start.elapsed();
            for (client, target) in self.clients.iter_mut().zip(&targets) {
                client.clock.steer(target.unwrap_or(client.clock.target()));
            }
        }
        spent
    }

    fn send(&mut self) -> Vec<Option<Sent>> {
        let send = |client: &mut Client| {
            let sent = Some(client.next_frame).filter(|frame| frame.get() <= self.tick * 16_000)?;
            client.next_frame += Micros::new(16_667);
            let spike = if sent.get() % client.period < 100_000 {
                15_000
            } else {
                0
            };
            let made = client.clock.advance(sent);
            Some(Sent {
                arrival: ServerTime::new(
                    sent.get() + spike + self.rng.random_range(20_000..30_000),
                ),
                sent,
                offset: client.clock.offset(),
                made,
            })
        };
        self.clients.iter_mut().map(send).collect()
    }
}

fn bytes_per_client(policy: &PolicySpec) -> usize {
    let heap = allocation_counter::measure(|| drop(Throttle::new(Timing::default(), policy)));
    heap.bytes_max as usize + size_of::<Throttle>()
}

pub fn compare() {
    println!("\n{CLIENTS} clients, a packet and a decision each; the median of {ROUNDS} rounds");
    println!("policy      ns a tick   x fixed   of a core   bytes");
    let policies = POLICIES.map(|name| name.parse::<PolicySpec>().expect("these are policies"));
    let mut fleets = policies.each_ref().map(Fleet::new);
    for fleet in &mut fleets {
        fleet.play(WARM_UP_TICKS);
    }
    // In turn, so that a busy moment on the machine does not fall on one policy.
    let all = [(); ROUNDS].map(|()| fleets.each_mut().map(|fleet| fleet.play(ROUND_TICKS)));
    let mut fixed_ns = None;
    for (index, policy) in policies.iter().enumerate() {
        let mut rounds = all.map(|round| round[index]);
        rounds.sort();
        let ns = rounds[ROUNDS / 2].as_nanos() as f64 / (ROUND_TICKS as f64 * CLIENTS as f64);
        let ratio = ns / *fixed_ns.get_or_insert(ns);
        let percent = ns * 1e-9 * CLIENTS as f64 * 62.5 * 100.0;
        let bytes = bytes_per_client(policy);
        println!("{policy:<11} {ns:>9.0} {ratio:>9.1} {percent:>10.1}% {bytes:>7}");
    }
}
