//! The pages, while calm players make one row a minute.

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
