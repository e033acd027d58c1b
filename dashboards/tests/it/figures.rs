//! The pages read roll-ups; these tests work the same figures out from the windows themselves.

use chrono::DateTime;
use serde_json::{Value, json};
use slackline_dashboards::Access;

use crate::site::{Site, assert_close, assert_refused};

const BUFFERING: &str = "sum(buffering_us) / 1000.0 / sum(commands)";
const STARVED: &str = "sum(starved)::float8 / sum(commands)";

fn rows(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn windows_in(range: &Value) -> String {
    format!(
        "FROM player_windows WHERE time >= to_timestamp({}) AND time < to_timestamp({})",
        range["from"], range["to"]
    )
}

/// Some of it folded, and a late part still pending.
fn three_weeks() -> Site {
    let site = Site::new(Access::loopback());
    site.execute(
        "CALL play(now() - '20 days'::interval, now() - '20 days -2 min'::interval, 150, 100);
         CALL play(now() - '20 min'::interval, now(), 30, 100);
         SELECT fold_totals();
         CALL play(now() - '5 hours'::interval, now() - '297 min'::interval, 30, 100)",
    );
    site
}

#[test]
fn every_range_and_filter_agrees_with_the_windows() {
    let site = three_weeks();
    let filters = [
        ("range=5m", "true"),
        ("", "true"),
        (
            "range=6h&platform=pc&region=eu",
            "platform = 'pc' AND region = 'eu'",
        ),
        (
            "range=7d&connection=wifi&experiment=lengths",
            "connection = 'wifi'",
        ),
        ("range=all&build=1.0&source=simulated", "build = '1.0'"),
    ];
    for (query, condition) in filters {
        for route in ["fleet", "latency"] {
            let page = site.get(&format!("/api/{route}?{query}"));
            let windows = format!("{} AND {condition}", windows_in(&page["range"]));
            assert_close(
                &page["total"]["buffering_ms"],
                site.number(&format!("SELECT {BUFFERING} {windows}")),
            );
            assert_close(
                &page["total"]["starved_share"],
                site.number(&format!("SELECT {STARVED} {windows}")),
            );
            let charted: f64 = rows(&page["series"])
                .iter()
                .map(|step| step["commands"].as_f64().unwrap())
                .sum();
            assert_eq!(
                charted,
                site.number(&format!("SELECT sum(commands) {windows}")),
                "{route}?{query}"
            );
            assert_eq!(page["simulated"], true);
        }
    }
    let all = site.get("/api/latency?range=all");
    assert_close(
        &all["total"]["commands"],
        site.number("SELECT sum(commands) FROM windows"),
    );
    let p99 =
        site.number("SELECT histogram_percentile(histogram_sum(histogram), 0.99) FROM windows");
    assert_close(&all["total"]["p99_ms"], p99);
}

#[test]
fn arms_and_players_agree_with_the_windows() {
    let site = three_weeks();
    let page = site.get("/api/experiment?experiment=lengths");
    for row in rows(&page["arms"]) {
        let arm = row["arm"].as_str().unwrap();
        let own = format!("FROM player_windows WHERE arm = '{arm}'");
        assert_close(
            &row["cost_ms"],
            site.number(&format!("SELECT {BUFFERING} + 500 * {STARVED} {own}")),
        );
        assert_eq!(
            row["window_ms"].as_f64(),
            arm.strip_prefix('w').map(|ms| ms.parse().unwrap())
        );
    }
    assert_eq!(rows(&page["arms"]).len(), 7);

    let report = &site.get("/api/report?experiment=lengths")["report"];
    for row in rows(&report["platforms"]) {
        let [arm, platform] = ["arm", "platform"].map(|key| row[key].as_str().unwrap());
        let own = format!("FROM player_windows WHERE arm = '{arm}' AND platform = '{platform}'");
        assert_close(
            &row["cost_ms"],
            site.number(&format!("SELECT {BUFFERING} + 500 * {STARVED} {own}")),
        );
    }
    assert_eq!(rows(&report["platforms"]).len(), 14);
    let arms = rows(&report["cohorts"])
        .iter()
        .flat_map(|cohort| rows(&cohort["arms"]));
    let units: f64 = arms.map(|arm| arm["units"].as_f64().unwrap()).sum();
    assert_eq!(
        units,
        site.number("SELECT count(DISTINCT player) FROM windows")
    );

    let players = site.get("/api/players?range=6h");
    let each = format!(
        "(SELECT {BUFFERING} AS ms {} GROUP BY player) p",
        windows_in(&players["range"])
    );
    let p95 = site.number(&format!(
        "SELECT percentile_disc(0.95) WITHIN GROUP (ORDER BY ms) FROM {each}"
    ));
    assert_close(&players["buffering_ms"][1], p95);

    let id = site.number("SELECT min(n) FROM generate_series(0, 99) n, windows WHERE player = pseudonym('player-' || n)");
    let by_id = site.get(&format!("/api/player?range=all&player=player-{id}"));
    let own = format!("FROM player_windows WHERE player = pseudonym('player-{id}')");
    assert_close(
        &by_id["total"]["buffering_ms"],
        site.number(&format!("SELECT {BUFFERING} {own}")),
    );
    assert_eq!(by_id["windows"][0]["reason"], "fixed-window");
    assert_eq!(by_id["windows"][0]["predict_when"], "late");
    let by_pseudonym = site.get(&format!(
        "/api/player?range=all&player={}",
        by_id["pseudonym"].as_str().unwrap()
    ));
    assert_eq!(by_pseudonym["windows"], by_id["windows"]);
}

#[test]
fn figures_over_players_keep_the_range_unless_it_cuts_a_busy_hour() {
    let site = Site::new(Access::loopback());
    let hour = "extract(epoch FROM date_bin('1 hour', now() - '3 hours'::interval, 'epoch'))";
    let start = site.number(hour) as i64;
    let (from, to) = (start + 56 * 60, start + 80 * 60);
    let iso = |time| DateTime::from_timestamp(time, 0).unwrap().format("%FT%TZ");
    let query = format!("experiment=lengths&from={}&to={}", iso(from), iso(to));
    site.execute(&format!(
        "CALL play('{}', '{}', 4, 20)",
        iso(start),
        iso(start + 7200)
    ));
    let covered = |filter: &str| {
        ["report", "players"].map(|route| {
            let range = &site.get(&format!("/api/{route}?{query}{filter}"))["range"];
            ["from", "to"].map(|end| range[end].as_i64().unwrap())
        })
    };
    assert_eq!(covered(""), [[from, to]; 2]);

    site.execute(&format!(
        "SELECT fold_totals();
         UPDATE folded_time_totals SET windows = 25000 WHERE grain = 'minute' AND bucket = '{}'",
        iso(from)
    ));
    // Under another filter, so that the answers do not come from the cache.
    assert_eq!(covered("&region=eu"), [[start, start + 7200]; 2]);
}

#[test]
fn a_range_with_no_rows_has_no_figures_and_a_gap_has_no_steps() {
    let site = Site::new(Access::loopback());
    let start =
        site.number("extract(epoch FROM date_trunc('hour', now() - '3 hours'::interval))") as i64;
    let minutes = |from: i64, to: i64| {
        let iso = |minute: i64| {
            DateTime::from_timestamp(start + 60 * minute, 0)
                .unwrap()
                .format("%FT%TZ")
                .to_string()
        };
        (iso(from), iso(to))
    };
    for (from, to) in [minutes(0, 2), minutes(40, 42)] {
        site.execute(&format!("CALL play('{from}', '{to}', 10, 100)"));
    }
    let get = |route: &str, (from, to)| {
        site.get(&format!(
            "/api/{route}?experiment=lengths&from={from}&to={to}"
        ))
    };
    for route in ["fleet", "latency", "experiment"] {
        let mut steps: Vec<_> = rows(&get(route, minutes(0, 60))["series"])
            .iter()
            .map(|step| (step["time"].as_i64().unwrap() - start) / 60)
            .collect();
        steps.dedup();
        assert_eq!(steps, [0, 1, 40, 41], "{route}");

        let empty = get(route, minutes(10, 30));
        assert_eq!(empty["series"], json!([]), "{route}");
        for figure in ["commands", "buffering_ms", "starved_share", "p99_ms"] {
            assert_eq!(empty["total"][figure], Value::Null, "{route} {figure}");
        }
    }
}

#[test]
fn a_restarted_server_s_drops_are_counted_once() {
    let site = Site::new(Access::loopback());
    site.execute(
        "CALL play(now() - '1 min'::interval, now(), 4, 10);
         UPDATE server_health h SET rows_dropped = (ARRAY[0, 5, 7, 0, 3, 3])[n.place]
         FROM (SELECT time, rank() OVER (ORDER BY time) AS place FROM server_health WHERE server = 'server-0') n
         WHERE h.time = n.time AND server = 'server-0'",
    );
    assert_close(
        &site.get("/api/fleet")["health"]["total"]["rows_dropped"],
        10.0,
    );
}

#[test]
fn bad_filters_are_refused_by_name_and_odd_ones_match_nothing() {
    let site = Site::new(Access::loopback());
    site.execute("CALL play(now() - '1 min'::interval, now(), 4, 10)");
    for (query, words) in [
        ("fleet?range=soon", "like 15m"),
        ("fleet?from=yesterday", "from is"),
        ("fleet?from=2026-03-02&to=2026-03-01", "swap them"),
        ("latency?platform=a%00b", "no NUL"),
        ("report?experiment=lengths&phase=-1", "phase is"),
        ("player", "name a player"),
        ("recording?player=a", "a session"),
    ] {
        assert_refused(
            site.send("GET", &format!("/api/{query}"), &[], b""),
            400,
            words,
        );
    }
    for route in ["fleet", "latency", "experiment", "report", "players"] {
        for (query, words) in [
            ("experiment=gone", "no such experiment"),
            ("experiment=lengths&phase=2", "no such phase"),
        ] {
            let path = format!("/api/{route}?{query}");
            assert_refused(site.send("GET", &path, &[], b""), 404, words);
        }
    }
    for query in [
        "platform=O'Brien%22%3B%25",
        "from=2199-01-01",
        "to=1970-01-01",
        "range=4000000000d&build=none",
        "source=live",
    ] {
        for route in [
            "fleet",
            "latency",
            "experiment",
            "report",
            "players",
            "recorded",
        ] {
            let page = site.get(&format!("/api/{route}?experiment=lengths&{query}"));
            assert_eq!(page["total"]["commands"], Value::Null, "{route}?{query}");
        }
    }
}
