//! Regressions are planted in real sessions, in virtual time, and the comparison must name them.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde_json::Value;
use slackline_dashboards::Access;
use slackline_game::harness::{Channel, Harness, Player};
use slackline_game::{Policies, ServerConfig};
use slackline_replay::{Link, Profile};
use slackline_rows::{Counters, Record, Subject, Window};
use slackline_throttle::{Micros, ServerTime};

use crate::site::{Site, assert_close, assert_refused};

const PARTS: [&str; 6] = ["link", "frames", "server", "policy", "mix", "unmeasured"];
const SECONDS: i64 = 30;

/// One player's session.
#[derive(Clone, Copy)]
struct Play {
    policy: &'static str,
    connection: Profile,
    fps: u32,
    /// Up to this much is added to each packet's delay on the uplink.
    jitter_ms: i64,
    /// The server stops for this long once a second.
    hitch_ms: i64,
}

const USUAL: Play = Play {
    policy: "forecast",
    connection: Profile::Wired,
    fps: 60,
    jitter_ms: 0,
    hitch_ms: 0,
};

impl Play {
    fn counters(self) -> Counters {
        let link = Link::generated(self.connection, 1);
        let mut player = Player::on(link.clone()).at_fps(self.fps);
        player.up = Channel::new(move |sent| {
            // A sawtooth, as of a queue that fills and drains three times a second.
            let queued = Micros::millis(self.jitter_ms) * (sent.get() % 333_000) / 333_000;
            Some(link.up.delay(sent - ServerTime::ZERO)? + queued)
        });
        let mut game = Harness::new(ServerConfig::default(), ServerTime::ZERO).unwrap();
        let policies = Policies::new(self.policy.parse().unwrap());
        let id = game.join(player, &policies).unwrap();
        for _ in 0..SECONDS {
            game.run_for(Micros::millis(1000));
            game.stall_server(Micros::millis(self.hitch_ms));
        }
        game.leave(id);
        game.log(id).total()
    }

    /// `players` sessions like this one, as rows of `build` from `minutes_ago`.
    fn store_as(self, site: &Site, build: &str, minutes_ago: i64, players: u64, row: Counters) {
        let time_us = ago(site, minutes_ago).timestamp_micros();
        let record = |session| {
            let subject = Subject {
                player: format!("{build} {}", self.connection.name()),
                session,
                build: build.into(),
                connection: self.connection.name().into(),
                policy: self.policy.into(),
                simulated: true,
                ..Subject::default()
            };
            Record::from(Window::new(Arc::new(subject), 0, time_us, row))
        };
        let records = Vec::from_iter((0..players).map(record));
        let stored = site.runtime.block_on(site.database.store(&records));
        assert_eq!(stored.unwrap().stored, players);
    }

    fn store(self, site: &Site, build: &str) {
        self.store_as(site, build, 30, 1, self.counters());
    }
}

fn ago(site: &Site, minutes: i64) -> DateTime<Utc> {
    let now = site.number("extract(epoch FROM now())") as i64;
    DateTime::from_timestamp(now - minutes * 60, 0).unwrap()
}

/// Compares two builds, and holds the sum of each metric's parts to the change in the stored rows.
fn compare(site: &Site, before: &str, after: &str) -> Value {
    let page = site.get(&format!(
        "/api/compare?range=1h&before_build={before}&build={after}"
    ));
    for (metric, sum) in [("buffering", "buffering_us / 1e3"), ("starved", "starved")] {
        let [before, after] = [before, after].map(|build| {
            site.number(&format!(
                "SELECT sum({sum}) / sum(commands) FROM player_windows WHERE build = '{build}'"
            ))
        });
        let change = &page["total"][metric];
        assert_close(&change["before"], before);
        assert_close(&change["after"], after);
        let sum: f64 = PARTS.iter().map(|it| part(change, it)).sum();
        assert!((sum - (after - before)).abs() < 1e-9, "{change}");
    }
    page
}

fn part(change: &Value, name: &str) -> f64 {
    change["parts"][name].as_f64().unwrap()
}

/// The change is at least `least`, in its direction, and `cause` is within a quarter of all of it.
#[track_caller]
fn assert_cause(change: &Value, cause: &str, least: f64) {
    let all = change["change"].as_f64().unwrap();
    println!("{cause}: {change}");
    assert!(all / least >= 1.0, "{change}");
    assert!((part(change, cause) / all - 1.0).abs() < 0.25, "{change}");
}

#[test]
fn slower_frames_a_worse_link_and_a_hitching_server_are_each_named() {
    let site = Site::new(Access::loopback());
    for policy in ["forecast", "fixed", "acf:margin=4"] {
        let usual = Play { policy, ..USUAL };
        let build = |name: &str| format!("{name}-{}", &policy[..3]);
        usual.store(&site, &build("usual"));
        let with = |name, plant: fn(&mut Play)| {
            let mut play = usual;
            plant(&mut play);
            play.store(&site, &build(name));
            compare(&site, &build("usual"), &build(name))["total"].take()
        };
        let slow = with("slow", |it| it.fps = 15);
        assert_cause(&slow["buffering"], "frames", 15.0);
        let jittery = with("jittery", |it| it.jitter_ms = 50);
        assert_cause(&jittery["buffering"], "link", 10.0);
        let hitching = with("hitching", |it| it.hitch_ms = 200);
        assert_cause(&hitching["starved"], "server", 0.1);
        assert_cause(&hitching["buffering"], "server", -1.0);
    }
}

#[test]
fn another_policy_is_not_taken_for_the_link() {
    let site = Site::new(Access::loopback());
    let on_wifi = |policy| Play {
        policy,
        connection: Profile::Wifi,
        ..USUAL
    };
    on_wifi("fixed:window=100").store(&site, "short");
    on_wifi("fixed:window=4s,margin=8").store(&site, "long");
    let page = compare(&site, "short", "long");
    assert_cause(&page["total"]["buffering"], "policy", 8.0);
    assert_cause(&page["total"]["starved"], "policy", -0.001);
    assert_close(&page["unmatched_share"], 1.0);
}

#[test]
fn a_change_in_who_plays_is_told_from_a_change_for_those_who_do() {
    let site = Site::new(Access::loopback());
    let cellular = Play {
        connection: Profile::Cellular,
        jitter_ms: 50,
        ..USUAL
    };
    let (good, bad) = (USUAL.counters(), cellular.counters());
    let slow = Play { fps: 15, ..USUAL }.counters();
    for (build, wired_row, wired, mobile) in [
        ("before", good, 9, 1),
        ("mix", good, 2, 8),
        ("slow", slow, 9, 1),
    ] {
        USUAL.store_as(&site, build, 30, wired, wired_row);
        cellular.store_as(&site, build, 30, mobile, bad);
    }

    let change = &compare(&site, "before", "mix")["total"]["buffering"];
    assert_cause(change, "mix", 5.0);
    assert_close(&change["change"], part(change, "mix"));

    let page = compare(&site, "before", "slow");
    assert_cause(&page["total"]["buffering"], "frames", 10.0);
    let [mobile, wired] = [0, 1].map(|index| &page["connection"][index]);
    assert_eq!(mobile["value"], "cellular");
    assert_eq!(mobile["buffering"]["change"], 0.0);
    assert_cause(&wired["buffering"], "frames", 15.0);
}

#[test]
fn rows_without_causes_are_not_measured_and_two_periods_compare_like_two_builds() {
    let site = Site::new(Access::loopback());
    let earlier = Counters {
        buffering_link_us: 0,
        buffering_frames_us: 0,
        buffering_margin_us: 0,
        ..USUAL.counters()
    };
    USUAL.store_as(&site, "old", 90, 1, earlier);
    Play { fps: 15, ..USUAL }.store(&site, "new");

    let change = &site.get("/api/compare?range=1h")["total"]["buffering"];
    assert_cause(change, "unmeasured", 15.0);
    assert_close(&change["change"], part(change, "unmeasured"));
    let [from, to] = [95, 70].map(|minutes| ago(&site, minutes).format("%FT%TZ"));
    let named = format!("before_from={from}&before_to={to}");
    let page = site.get(&format!("/api/compare?range=1h&{named}"));
    assert_eq!(&page["total"]["buffering"], change);

    for (query, status, words) in [
        ("build=new&before_build=nope", 404, "no such build"),
        ("build=nope&before_build=old", 404, "no such build"),
        ("before_build=old", 400, "add build="),
        ("before_from=2026-03-01", 400, "go together"),
    ] {
        let response = site.send("GET", &format!("/api/compare?{query}"), &[], b"");
        assert_refused(response, status, words);
    }
}
