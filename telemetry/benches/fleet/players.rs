//! Simulated game servers. Their intervals are made up, and the real reporter turns them into rows.

use std::sync::Arc;

use slackline_fleet::{Assigner, Calendar, Player, Reporter};
use slackline_rows::{Counters, LastDecision, Record, ServerHealth, SignalKind};
use slackline_session::{Event, Interval, ServerTime};

const INTERVAL_SECONDS: u64 = 5;
/// A player leaves after this long, and a new one takes the slot.
const SESSION_SECONDS: u64 = 600;
/// One interval in so many is bad, as with bots on their default links.
const BAD_ONE_IN: u64 = 200;
const LINKS: [&str; 7] = [
    "wifi",
    "wired",
    "cellular",
    "wifi",
    "satellite",
    "wired",
    "wifi",
];

/// A seeded stand-in for a random number (the last step of SplitMix64).
fn scramble(number: u64) -> u64 {
    let number = (number ^ number >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let number = (number ^ number >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    number ^ number >> 31
}

/// Counters to draw from. The first is a bad interval's.
pub fn counters() -> Arc<[Counters]> {
    let make = |kind: u64| {
        let starved = if kind == 0 { 40 } else { kind % 8 };
        let mut counters = Counters {
            played_us: INTERVAL_SECONDS * 1_000_000,
            blamed_network: starved as u32,
            offset_moved_us: 397 * kind,
            packets: 300,
            ..Counters::default()
        };
        (0..starved).for_each(|_| counters.count_extrapolated());
        let buffering = |command: u64| (command * 7_919 % (20_000 + 200 * kind)) as i64;
        (starved..312).for_each(|command| counters.count_on_time(buffering(command)));
        counters
    };
    (0..BAD_ONE_IN).map(make).collect()
}

pub struct Server {
    pub number: u64,
    pub assigner: Assigner,
    pub calendar: Calendar,
    pub counters: Arc<[Counters]>,
    pub slots: Vec<Option<Reporter>>,
}

impl Server {
    pub fn name(number: u64) -> String {
        format!("server-{number}")
    }

    /// Plays one second. Slots fill during the first minute.
    pub fn play(&mut self, second: u64, put: &mut impl FnMut(Record)) {
        let at = |second: u64| ServerTime::new(second as i64 * 1_000_000);
        for (slot, reporter) in (0..).zip(&mut self.slots) {
            let seed = scramble(self.number << 32 | slot);
            let age = second.checked_sub(seed % 60);
            let Some(age) = age.filter(|age| age % INTERVAL_SECONDS == 0) else {
                continue;
            };
            if let Some(reporter) = reporter {
                let interval = Interval {
                    start: at(second - INTERVAL_SECONDS),
                    end: at(second),
                    counters: self.counters[(scramble(seed ^ second) % BAD_ONE_IN) as usize],
                    signal_kind: SignalKind::Noisy,
                    flagged: false,
                    is_unpaced: false,
                    min_rtt: None,
                    decision: Some(LastDecision {
                        need_us: Some(40_000),
                        risk: Some(0.02),
                        reason: "forecast".into(),
                        ..LastDecision::default()
                    }),
                };
                reporter.handle_event(Event::Interval(interval), put);
            }
            // First sessions are cut short, so that players come and go evenly from the start.
            if age == 0 || (age + seed / 60 % SESSION_SECONDS) % SESSION_SECONDS < INTERVAL_SECONDS
            {
                let id = scramble(seed.wrapping_add(second));
                let player = Player {
                    platform: ["console", "pc"][(id % 2) as usize].into(),
                    connection: LINKS[(id % 7) as usize].into(),
                    region: ["eu", "us", "asia"][(self.number % 3) as usize].into(),
                    build: "1.0".into(),
                    simulated: true,
                    ..Player::new(format!("player-{id}"))
                };
                let match_id = format!("match-{}-{}", self.number, slot / 8);
                let (_, subject) = self.assigner.assign(&player, &match_id, id >> 11);
                let mut new = Reporter::new(Arc::new(subject), self.calendar);
                new.handle_event(Event::Exposed(at(second)), put);
                reporter
                    .replace(new)
                    .into_iter()
                    .for_each(|old| old.finish(put));
            }
        }
        if (second + self.number).is_multiple_of(INTERVAL_SECONDS) {
            put(Record::Health(ServerHealth {
                server: Self::name(self.number),
                time_us: self.calendar.unix_us(at(second)),
                simulated: true,
                players: self.slots.len() as u32,
                ..ServerHealth::default()
            }));
        }
    }
}
