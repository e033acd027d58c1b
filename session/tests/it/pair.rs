//! A client and a server that exchange real bytes, a millisecond at a time.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_rows::Counters;
use slackline_session::codec::{DecodeError, Encode, Reader, Writer};
use slackline_session::*;

/// A command of four bytes that holds its own number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Numbered(pub i32);

impl Command for Numbered {
    fn repeated(&self) -> Self {
        *self
    }

    fn same_effect(&self, other: &Self) -> bool {
        self == other
    }
}

impl Encode for Numbered {
    fn encode(&self, _: Option<&Self>, out: &mut Writer) {
        out.slice(&self.0.to_le_bytes());
    }

    fn decode(_: Option<&Self>, input: &mut Reader) -> Result<Self, DecodeError> {
        let bytes = input.slice("number", 4)?.try_into().unwrap();
        Ok(Self(i32::from_le_bytes(bytes)))
    }
}

pub fn policy(text: &str) -> Policies {
    Policies::new(text.parse().unwrap())
}

pub fn ms(count: i64) -> Micros {
    Micros::millis(count)
}

/// What happened in one call of [`Pair::run`].
#[derive(Default)]
pub struct Log {
    /// For each tick.
    pub steps: Vec<Vec<(CommandNumber, Step<Numbered>)>>,
    pub advances: Vec<Advance>,
    pub events: Vec<Event>,
    pub server_rejected: Vec<Rejected>,
    pub client_rejected: Vec<Rejected>,
    pub largest_packet: usize,
    /// By the server's session, in calls for packets and ticks.
    pub allocations: u64,
}

impl Log {
    pub fn total(&self) -> Counters {
        let mut total = Counters::default();
        for event in &self.events {
            if let Event::Interval(interval) = event {
                total.merge(&interval.counters);
            }
        }
        total
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let warning = |event: &Event| match event {
            Event::Warning(warning) => Some(*warning),
            _ => None,
        };
        self.events.iter().filter_map(warning).collect()
    }
}

pub struct Pair {
    pub server: ServerSession<Numbered>,
    pub client: ClientSession<Numbered>,
    pub now_ms: i64,
    /// The uplink's delay in milliseconds, up to `jitter_ms` more, and the share that it loses.
    /// The downlink takes 20 ms.
    pub delay_ms: i64,
    pub jitter_ms: i64,
    pub loss: f64,
    pub frame_ms: i64,
    pub max_bytes: usize,
    /// What the client's clock counts in a millisecond.
    pub client_units: i64,
    pub stamps_on_ticks: bool,
    ticks: TickClock,
    up: Vec<(i64, Vec<u8>)>,
    down: Vec<(i64, Vec<u8>)>,
    rng: ChaCha8Rng,
}

impl Pair {
    pub fn new(config: &Config, policies: &Policies) -> Self {
        Self {
            server: ServerSession::new(config, policies, ServerTime::ZERO),
            client: ClientSession::new(),
            now_ms: 0,
            delay_ms: 30,
            jitter_ms: 0,
            loss: 0.0,
            frame_ms: 5,
            max_bytes: 1200,
            client_units: 1000,
            stamps_on_ticks: false,
            ticks: TickClock::new(config, ServerTime::ZERO),
            up: Vec::new(),
            down: Vec::new(),
            rng: ChaCha8Rng::seed_from_u64(7),
        }
    }

    pub fn now(&self) -> ServerTime {
        ServerTime::new(self.now_ms * 1000)
    }

    pub fn client_now(&self) -> ClientTime {
        ClientTime::new(self.now_ms * self.client_units)
    }

    pub fn run(&mut self, length_ms: i64) -> Log {
        let mut log = Log::default();
        for _ in 0..length_ms {
            self.now_ms += 1;
            self.run_client(&mut log);
            self.run_server(&mut log);
        }
        log
    }

    fn run_client(&mut self, log: &mut Log) {
        let (ms, now) = (self.now_ms, self.client_now());
        for (_, bytes) in self.down.extract_if(.., |(arrival, _)| *arrival <= ms) {
            let result = self.client.handle_datagram(now, &bytes);
            log.client_rejected.extend(result.err());
        }
        if ms % self.frame_ms != 0 {
            return;
        }
        let sample = |number: CommandNumber| Numbered(number.get() as i32);
        log.advances.push(self.client.advance(now, sample));
        if let Some(bytes) = self.client.poll_transmit(self.max_bytes).unwrap() {
            log.largest_packet = log.largest_packet.max(bytes.len());
            let arrival = ms + self.delay_ms + self.rng.random_range(0..=self.jitter_ms);
            if !self.rng.random_bool(self.loss) {
                self.up.push((arrival, bytes.to_vec()));
            }
        }
    }

    fn run_server(&mut self, log: &mut Log) {
        let (ms, now) = (self.now_ms, self.now());
        if !self.stamps_on_ticks || self.ticks.next_tick() <= now {
            for (_, bytes) in self.up.extract_if(.., |(arrival, _)| *arrival <= ms) {
                let result = counted(log, || self.server.handle_datagram(now, &bytes));
                log.server_rejected.extend(result.err());
            }
        }
        while let Some(tick) = self.ticks.poll(now) {
            counted(log, || self.server.handle_tick(tick));
            log.steps
                .push(std::iter::from_fn(|| self.server.poll_step()).collect());
            while let Some(bytes) = counted(log, || self.server.poll_transmit()) {
                self.down.push((ms + 20, bytes.to_vec()));
            }
            while let Some(event) = counted(log, || self.server.poll_event()) {
                log.events.push(event);
            }
        }
    }
}

fn counted<T>(log: &mut Log, call: impl FnOnce() -> T) -> T {
    let mut result = None;
    log.allocations += allocation_counter::measure(|| result = Some(call())).count_total;
    result.unwrap()
}
