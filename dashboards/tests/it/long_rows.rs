//! The pages, when rows are long: a calm player's minute, or an outage.

use chrono::DateTime;
use slackline_dashboards::Access;

use crate::site::{Site, assert_close};

/// Ten players have played for six minutes with 1% starved. Of the minute in progress only one bad
/// interval has come, and their server holds the rest.
fn site() -> Site {
    let site = Site::new(Access::loopback());
    site.execute(
        "SELECT ensure_partitions(parent, now() - interval '1 hour', now() + interval '1 hour')
         FROM unnest(ARRAY['windows', 'server_health']) parent;
         INSERT INTO windows (time, server, session, sequence, player, intervals, played_us, commands, extrapolated)
         SELECT date_bin('1 minute', now(), 'epoch') + (minute - 6) * interval '1 minute', 's', 1, minute,
                pseudonym('player-' || who), size, size * 5000000, size * 300, CASE size WHEN 1 THEN 300 ELSE 36 END
         FROM generate_series(0, 6) minute, generate_series(1, 10) who,
              LATERAL (SELECT CASE minute WHEN 6 THEN 1 ELSE 12 END) s(size)
         WHERE minute < 6 OR who = 1;
         INSERT INTO server_health
         SELECT now(), 's', 5000000, false, 10, 1, 312, 0, 0, 0, 0, 61, 61, 0, 0, now(), now(), false, 45000000",
    );
    site
}

#[test]
fn the_fleet_is_not_judged_by_a_minute_that_holds_only_bad_rows() {
    let page = site().get("/api/fleet?range=15m");
    assert_close(&page["recent"]["total"]["starved_share"], 0.01);
    let series = page["series"].as_array().unwrap();
    assert!(series.len() >= 5, "{series:?}");
    for step in series {
        assert_close(&step["starved_share"], 0.01);
        assert_close(&step["players"], 10.0);
    }
}

#[test]
fn a_players_chart_has_no_gaps_and_keeps_a_bad_interval_apart() {
    let page = site().get("/api/player?player=player-1&range=15m");
    let (bad, calm) = page["series"].as_array().unwrap().split_last().unwrap();
    assert_eq!(calm.len(), 6 * 12);
    for step in calm {
        assert_close(&step["commands"], 300.0);
        assert_close(&step["starved_share"], 0.01);
    }
    assert_close(&bad["starved_share"], 1.0);
}

#[test]
fn an_outage_is_drawn_while_it_lasted_in_the_usual_steps() {
    let site = Site::new(Access::loopback());
    let minute = "extract(epoch FROM date_bin('1 minute', now() - '10 min'::interval, 'epoch'))";
    let start = site.number(minute) as i64;
    // Rows of 5 s, but for one that begins 42 s in and lasts 51 s, with every command starved.
    site.execute(&format!(
        "SELECT ensure_partitions('windows', now() - interval '1 hour', now());
         INSERT INTO windows (time, server, session, sequence, player, played_us, commands, predicted, histogram)
         SELECT to_timestamp({start} + second), 's', 1, second, 'p', length * 1000000, length * 60, starved, ARRAY[length * 60]
         FROM (SELECT generate_series(2, 37, 5), 5, 0 UNION ALL SELECT 42, 51, 51 * 60
               UNION ALL SELECT generate_series(93, 118, 5), 5, 0) r(second, length, starved)"
    ));
    let latency = |from: i64, to: i64| {
        let iso = |second| {
            DateTime::from_timestamp(start + second, 0)
                .unwrap()
                .format("%FT%TZ")
        };
        site.get(&format!("/api/latency?from={}&to={}", iso(from), iso(to)))
    };

    let whole = latency(0, 120);
    assert_eq!(whole["range"]["step"], 5);
    assert_close(&whole["total"]["commands"], 121.0 * 60.0);
    let steps = whole["series"].as_array().unwrap().iter();
    let starved = steps.filter(|step| step["starved_share"].as_f64() > Some(0.0));
    let seconds = Vec::from_iter(starved.map(|step| step["time"].as_i64().unwrap() - start));
    assert_eq!(seconds, Vec::from_iter((40..=90).step_by(5)));

    let inside = latency(65, 85);
    assert_close(&inside["total"]["commands"], 20.0 * 60.0);
    assert_close(&inside["total"]["starved_share"], 1.0);
    assert_close(&inside["histogram"][0]["commands"], 20.0 * 60.0);
}
