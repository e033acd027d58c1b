//! The Lab page's routes.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use slackline_dashboards::Access;

use crate::site::{Site, assert_refused, json};

const LINK: &str = "up=40&down=40";

fn post(site: &Site, path: &str) -> Value {
    json(site.send("POST", &format!("/api/lab/{path}"), &[], b""))
}

#[test]
fn results_are_those_of_one_test_newest_first() {
    let site = Site::new(Access::loopback());
    assert_eq!(site.get("/api/lab/results")["results"], json!([]));
    site.execute(
        "INSERT INTO lab_results (label, test, policy, build, settings, measures)
         SELECT n, CASE WHEN n = 1 THEN 'trade' ELSE 'input' END, 'acf', 'b', '{}', '[]'
         FROM generate_series(1, 203) n",
    );
    let newest = site.get("/api/lab/results");
    assert_eq!(newest["tests"], json!(["input", "trade"]));
    assert_eq!(newest["results"].as_array().unwrap().len(), 200);
    assert_eq!(newest["results"][0]["label"], "203");
    assert_eq!(
        site.get("/api/lab/results?test=trade")["results"][0]["label"],
        "1"
    );
}

#[test]
fn every_scene_is_filmed_and_bad_settings_are_explained() {
    let site = Site::new(Access::loopback());
    for scene in site.get("/api/lab/choices")["scenes"].as_array().unwrap() {
        let scene = scene.as_str().unwrap();
        let film = site.get(&format!("/api/lab/film?scene={scene}&{LINK}&policy=ewma"));
        let frames = film["views"][0].as_array().unwrap().len() as f64;
        let expected = film["length_ms"].as_f64().unwrap() * 0.06;
        assert!((frames - expected).abs() <= 3.0, "{scene}: {frames}");
        assert!(film["moments"][0]["ms"][1].is_f64(), "{scene}");
    }
    for (query, words) in [
        ("scene=chess", "expected one of behind-wall, drop-shot"),
        ("scene=test:trade&help=none", "always runs with prediction"),
        ("up=1001", "expected 0 to 1000"),
        ("up=1e300", "expected 0 to 1000"),
        ("down=NaN", "expected a number"),
        ("tick_rate=0", "the tick is"),
        ("snapshot_rate=-1", "at least 1.04"),
        ("extrapolation=0", "true or false"),
        ("world_policy=forecast:model=a", "leave out model="),
        ("pacing=fast", "frame or deadline"),
        ("link=pigeon", "expected one of steady, bursts"),
        ("seed=-1", "a whole number"),
        ("policy=fixed:windw=1", "windw"),
        ("policy=forecast:model=mine.bin", "cannot load a model file"),
    ] {
        let path = format!("/api/lab/film?{LINK}&policy=none&{query}");
        assert_refused(site.send("GET", &path, &[], b""), 400, words);
    }
}

#[test]
fn a_playback_runs_only_the_first_of_many_repeats() {
    let site = Site::new(Access::loopback());
    for (fps, expected) in [(30, 500), (600, 50)] {
        let film = site.get(&format!(
            "/api/lab/film?scene=test:damage&repeats=501&fps={fps}"
        ));
        assert_eq!(film["repeats"], 501);
        assert_eq!(film["measures"][0]["count"], expected);
    }
}

#[test]
fn a_blind_game_names_its_policies_only_at_the_end_and_names_them_truly() {
    let site = Site::new(Access::loopback());
    let mut firsts = BTreeSet::new();
    // The same order 30 times over would come by chance once in 500 million runs.
    for _ in 0..30 {
        let sat = post(
            &site,
            &format!("sit?{LINK}&link=bursts&policy=none&rival=fixed:window=1s"),
        );
        let game = sat["game"].as_str().unwrap();
        let mut said = sat.to_string();
        for side in ["A", "B"].repeat(4) {
            said += &post(&site, &format!("play?game={game}&side={side}&frames=15")).to_string();
        }
        assert!(
            ["none", "fixed", "buffering"]
                .iter()
                .all(|word| !said.contains(word))
        );
        let sides = post(&site, &format!("leave?game={game}"));
        for side in sides.as_array().unwrap() {
            let starves = side["starved_share"].as_f64().unwrap() > 0.5;
            assert_eq!(starves, side["policy"] == "none", "{side}");
        }
        let again = site.send("POST", &format!("/api/lab/play?game={game}"), &[], b"");
        assert_refused(again, 404, "has ended");
        firsts.insert(sides[0]["policy"].to_string());
        if firsts.len() == 2 {
            return;
        }
    }
    panic!("side A was always {firsts:?}");
}

#[test]
fn games_and_their_requests_are_limited() {
    let site = Site::new(Access::loopback());
    let send = |path: &str| site.send("POST", &format!("/api/lab/{path}"), &[], b"");
    let sit = format!("sit?{LINK}&policy=none");
    let games = [(); 8].map(|()| post(&site, &sit));
    let game = games[0]["game"].as_str().unwrap();
    assert_refused(send(&sit), 429, "8 games");
    for (query, words) in [
        ("frames=16", "expected 1 to 15"),
        ("frames=0", "expected 1 to 15"),
        ("keys=left,jump", "a list of left"),
        ("side=B", "only side A"),
    ] {
        assert_refused(send(&format!("play?game={game}&{query}")), 400, words);
    }
    post(&site, &format!("leave?game={game}"));
    post(&site, &sit);
}

#[test]
fn a_game_needs_a_reader_on_this_site_and_no_admin() {
    let token = "0123456789abcdef";
    let address = "127.0.0.1:0".parse().unwrap();
    let site = Site::new(Access::new(address, Some(token.into()), None).unwrap());
    let bearer = format!("Bearer {token}");
    let (reader, foreign) = (
        ("authorization", &*bearer),
        ("sec-fetch-site", "cross-site"),
    );
    for (route, status) in [("sit", 200), ("play", 404), ("leave", 404)] {
        let path = format!("/api/lab/{route}?{LINK}&policy=none&game=0");
        assert_refused(site.send("POST", &path, &[], b""), 401, "sign in");
        assert_refused(
            site.send("POST", &path, &[reader, foreign], b""),
            403,
            "other sites",
        );
        assert_eq!(site.send("POST", &path, &[reader], b"").status(), status);
    }
}
