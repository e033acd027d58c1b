//! Sums up a server's ticks every few seconds.

use slackline_rows::{Record, ServerHealth, Subject};
use slackline_session::Event;
use slackline_throttle::{Micros, ServerTime};

use crate::Calendar;

const INTERVAL: Micros = Micros::millis(5_000);

/// How one tick went.
#[derive(Clone, Copy, Debug)]
pub struct TickSample {
    /// When it ran, on a clock that starts with the server.
    pub at: ServerTime,
    /// How long after its deadline that was.
    pub lateness: Micros,
    /// Whether that counts as a hitch.
    pub hitch: bool,
    /// The matches that were running.
    pub matches: u32,
}

/// Builds a server's health rows.
#[derive(Debug, Default)]
pub struct Health {
    since: ServerTime,
    last_tick: ServerTime,
    /// Of each tick since then, in microseconds.
    lateness: Vec<u32>,
    hitches: u32,
    matches: u32,
    /// Whether all players so far were simulated; `None` before the first.
    only_bots: Option<bool>,
    /// As the first row gave it, whatever the system clock does later.
    started_us: Option<i64>,
    /// Play that intervals have reported, and that is in no finished row yet.
    held_us: u64,
}

impl Health {
    /// Notes a player, since a server that has had only bots is itself labelled as simulated.
    pub fn player(&mut self, subject: &Subject) {
        self.only_bots = Some(self.only_bots.unwrap_or(true) && subject.simulated);
    }

    /// Notes an event on its way to a [`Reporter`](crate::Reporter), which may hold its play back.
    pub fn note_event(&mut self, event: &Event) {
        if let Event::Interval(interval) = event {
            self.held_us += interval.counters.length_us();
        }
    }

    /// Notes a record that a [`Reporter`](crate::Reporter) has handed over.
    pub fn note_record(&mut self, record: &Record) {
        if let Record::Window(row) = record {
            self.held_us -= row.counters.length_us();
        }
    }

    /// Counts a tick, and says whether the interval is over.
    pub fn tick(&mut self, tick: TickSample) -> bool {
        self.lateness
            .push(tick.lateness.get().clamp(0, u32::MAX.into()) as u32);
        self.hitches += u32::from(tick.hitch);
        self.matches = tick.matches;
        // Ticks that several threads report may come out of order.
        self.last_tick = self.last_tick.max(tick.at);
        tick.at - self.since >= INTERVAL
    }

    /// Ends the interval, and gives its row if it had a tick.
    pub fn close(
        &mut self,
        server: &str,
        players: usize,
        calendar: Calendar,
    ) -> Option<ServerHealth> {
        self.lateness.sort_unstable();
        let ticks = self.lateness.len();
        let percentile = |percent: usize| self.lateness[(ticks * percent).div_ceil(100) - 1];
        let row = ServerHealth {
            lateness_max_us: *self.lateness.last()?,
            lateness_p50_us: percentile(50),
            lateness_p99_us: percentile(99),
            server: server.to_owned(),
            time_us: calendar.unix_us(self.last_tick),
            interval_us: (self.last_tick - self.since).get() as u64,
            simulated: self.only_bots.unwrap_or(false),
            players: players as u32,
            matches: self.matches,
            ticks: ticks as u32,
            hitches: std::mem::take(&mut self.hitches),
            started_us: Some(
                *self
                    .started_us
                    .get_or_insert(calendar.unix_us(ServerTime::ZERO)),
            ),
            held_us: self.held_us,
            // Whoever delivers the rows knows the rest.
            ..ServerHealth::default()
        };
        self.lateness.clear();
        self.since = self.last_tick;
        Some(row)
    }

    /// As [`close`](Self::close), for a server that stops. One that has ever had a row gets a last.
    pub fn finish(
        &mut self,
        server: &str,
        players: usize,
        calendar: Calendar,
    ) -> Option<ServerHealth> {
        let row = self.close(server, players, calendar).or_else(|| {
            Some(ServerHealth {
                server: server.to_owned(),
                // Server and time identify a row.
                time_us: calendar.unix_us(self.last_tick) + 1,
                simulated: self.only_bots.unwrap_or(false),
                started_us: Some(self.started_us?),
                held_us: self.held_us,
                ..ServerHealth::default()
            })
        });
        row.map(|row| ServerHealth { last: true, ..row })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_nearest_ranks_of_one_interval() {
        let (mut health, calendar) = (Health::default(), Calendar::new(ServerTime::ZERO, 0));
        for tick in 1..=200 {
            let is_over = health.tick(TickSample {
                at: ServerTime::new(25_000 * tick),
                lateness: Micros::new(201 - tick),
                hitch: tick == 1,
                matches: 3,
            });
            assert_eq!(is_over, tick == 200);
        }
        let row = health.close("s", 0, calendar).unwrap();
        let lateness = [
            row.lateness_p50_us,
            row.lateness_p99_us,
            row.lateness_max_us,
        ];
        assert_eq!(lateness, [100, 198, 200]);
        assert_eq!(
            (row.ticks, row.hitches, row.interval_us),
            (200, 1, 5_000_000)
        );
        assert!(health.close("s", 0, calendar).is_none());
        let last = health.finish("s", 0, calendar).unwrap();
        assert!(last.last && !row.last && last.time_us > row.time_us);
        assert_eq!(last.started_us, row.started_us);
    }
}
