//! Which intervals share a row.

use std::sync::{Arc, Mutex};

use slackline_fleet::{
    Calendar, ClientKind, Reporter, ServerInfo, ServerReporter, TickSample, calendar_at,
};
use slackline_rows::{Counters, Enrollment, Record, RecordedTick, SignalKind, Subject, Window};
use slackline_session::{Event, Interval, Micros, Policies, ServerTime};

const MINUTE_US: i64 = 60_000_000;

/// The interval with this number, of 5 s and 300 commands.
fn interval(number: i64, starved: u32) -> Interval {
    let mut counters = Counters {
        played_us: 5_000_000,
        blamed_network: starved,
        ..Counters::default()
    };
    (0..starved).for_each(|_| counters.count_predicted());
    (starved..300).for_each(|it| counters.count_on_time(number * 100 + i64::from(it)));
    Interval {
        start: ServerTime::new(number * 5_000_000),
        end: ServerTime::new((number + 1) * 5_000_000),
        counters,
        signal_kind: SignalKind::Steady,
        flagged: false,
        is_unpaced: false,
        min_rtt: None,
        decision: None,
    }
}

/// For a clock that starts on a whole minute.
fn calendar() -> Calendar {
    let into_minute = calendar_at(ServerTime::ZERO).unix_us(ServerTime::ZERO) % MINUTE_US;
    calendar_at(ServerTime::new(into_minute))
}

/// A reporter, and the rows that it has handed over.
struct Play(Reporter, Vec<Record>);

impl Play {
    fn new(subject: Subject) -> Self {
        Self(Reporter::new(Arc::new(subject), calendar()), Vec::new())
    }

    fn event(&mut self, event: Event) {
        self.0.handle_event(event, &mut |it| self.1.push(it));
    }

    fn calm(&mut self, numbers: std::ops::Range<i64>) {
        numbers.for_each(|number| self.event(Event::Interval(interval(number, 3))));
    }

    fn finish(mut self) -> Vec<Window> {
        self.0.finish(&mut |it| self.1.push(it));
        windows(&self.1)
    }
}

fn windows(records: &[Record]) -> Vec<Window> {
    let window = |record: &Record| match record {
        Record::Window(window) => Some(window.clone()),
        _ => None,
    };
    records.iter().filter_map(window).collect()
}

fn lengths(rows: &[Window]) -> Vec<u16> {
    rows.iter().map(|row| row.intervals).collect()
}

#[test]
fn calm_minutes_are_one_row_and_each_minutes_totals_are_those_of_fixed_rows() {
    let rows = |has_fixed_rows| {
        let Play(reporter, records) = Play::new(Subject::default());
        let mut play = Play(reporter.with_fixed_rows(has_fixed_rows), records);
        for number in 7..53 {
            let starved = if (26..29).contains(&number) { 30 } else { 3 };
            play.event(Event::Interval(interval(number, starved)));
        }
        play.finish()
    };
    let (merged, fixed) = (rows(false), rows(true));
    assert_eq!(lengths(&merged), [5, 12, 2, 1, 1, 1, 7, 12, 5]);
    assert_eq!(lengths(&fixed), [1; 46]);
    assert!(merged.iter().map(|row| row.sequence).eq(0..9));
    let by_minute = |rows: &[Window]| {
        let minutes = rows.chunk_by(|a, b| a.time_us / MINUTE_US == b.time_us / MINUTE_US);
        Vec::from_iter(minutes.map(|rows| {
            let mut sum = Counters::default();
            rows.iter().for_each(|row| sum.merge(&row.counters));
            sum
        }))
    };
    assert_eq!(by_minute(&merged), by_minute(&fixed));
}

#[test]
fn a_row_is_handed_over_as_its_minute_ends_or_trouble_begins() {
    let mut play = Play::new(Subject::default());
    play.calm(0..11);
    assert!(play.1.is_empty());
    play.calm(11..14);
    assert_eq!(lengths(&windows(&play.1)), [12]);
    let mut hitch = interval(14, 100);
    (hitch.counters.blamed_server, hitch.counters.blamed_network) = (100, 0);
    play.event(Event::Interval(hitch));
    play.event(Event::Interval(interval(15, 100)));
    assert_eq!(lengths(&windows(&play.1)), [12, 3, 1]);
}

#[test]
fn a_new_arm_and_a_recording_keep_their_intervals_and_no_row_mixes_labels() {
    let mut play = Play::new(Subject::default());
    play.calm(0..2);
    let enrolled = Subject {
        enrollments: vec![Enrollment::new("e", 1, "a", "all")],
        ..Subject::default()
    };
    play.0
        .relabel(Arc::new(enrolled), &mut |it| play.1.push(it));
    play.event(Event::Exposed(ServerTime::new(10_000_000)));
    play.calm(2..6);
    for number in 6..8 {
        play.event(Event::Tick(RecordedTick::default()));
        play.calm(number..number + 1);
    }
    play.calm(8..11);
    let rows = play.finish();
    assert_eq!(lengths(&rows), [2, 1, 3, 1, 1, 3]);
    let arms = rows.iter().map(|row| row.subject.enrollments.len());
    assert!(arms.eq([0, 1, 1, 1, 1, 1]));
}

#[test]
fn rows_name_the_pacing_that_ran() {
    let mut play = Play::new(Subject {
        pacing: "deadline".into(),
        ..Subject::default()
    });
    for number in 0..5 {
        let mut interval = interval(number, 0);
        interval.is_unpaced = number >= 2;
        play.event(Event::Interval(interval));
    }
    let rows = play.finish();
    let said = rows.iter().map(|it| (&*it.subject.pacing, it.intervals));
    assert!(said.eq([("deadline", 2), ("frame", 3)]));
}

#[test]
fn health_rows_count_the_play_that_a_kill_would_lose_and_the_last_says_none() {
    let (sink, calendar) = (Arc::new(Mutex::new(Vec::new())), calendar());
    let (info, registry) = (ServerInfo::new("s", Default::default()), Default::default());
    let mut server =
        ServerReporter::new(info, Vec::new(), &registry, Some(sink.clone()), None).unwrap();
    let policies = Policies::new("acf".parse().unwrap());
    let mut player = server.join(ClientKind::Embedded, &policies, Arc::default(), calendar);
    for number in 0..14 {
        let interval = interval(number, 0);
        server.tick(TickSample {
            at: interval.end,
            lateness: Micros::ZERO,
            hitch: false,
            matches: 1,
        });
        server.event(&mut player, Event::Interval(interval), calendar);
        server.report_health(calendar);
    }
    server.leave(player);
    server.finish(calendar);

    let records = sink.lock().unwrap();
    assert_eq!(lengths(&windows(&records)), [12, 2]);
    let held = records.iter().filter_map(|record| match record {
        Record::Health(it) => Some((it.held_us / 5_000_000, it.last)),
        _ => None,
    });
    let running = (1..15).map(|intervals| (intervals % 12, false));
    assert_eq!(
        Vec::from_iter(held),
        Vec::from_iter(running.chain([(0, true)]))
    );
}
