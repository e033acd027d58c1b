use std::collections::HashMap;

use slackline_experiments::{Config, Player, stats::SampleRatio};

use crate::{PLATFORMS, TWO_ARMS, config, ids, on, place};

fn arm(config: &Config, id: &str) -> Option<String> {
    place(config, &Player::new(id)).map(|place| place.arm)
}

/// The points come from GrowthBook's own Python SDK.
#[test]
fn any_id_falls_where_growthbooks_hash_puts_it() {
    let values = crate::reference::values();
    let cases: Vec<(String, String, f64)> =
        serde_json::from_value(values["hashes"].clone()).unwrap();
    assert!(cases.len() >= 8);
    for (seed, id, point) in cases {
        // The boundary between the arms lies just above the point, and then just below it.
        for (first, expected) in [(point + 5e-5, "a"), (point - 5e-5, "b")] {
            let arms = format!(
                "arm = [{{ name = 'a', weight = {first} }}, {{ name = 'b', weight = {} }}]",
                1.0 - first
            );
            let config = config(&format!("seed = '{seed}'\n{arms}"));
            assert_eq!(arm(&config, &id).unwrap(), expected, "{seed} {id}");
        }
    }
}

#[test]
fn raising_coverage_moves_nobody() {
    let arms = "arm = [{ name = 'a', weight = 0.5 }, { name = 'b', weight = 0.3 }, { name = 'c', weight = 0.2 }]";
    let [few, many] = [0.1, 0.5].map(|share| config(&format!("coverage = {share}\n{arms}")));
    let (mut before, mut after) = (0, HashMap::new());
    for id in ids(20_000) {
        let (was, is) = (arm(&few, &id), arm(&many, &id));
        assert!(was.is_none() || was == is, "{id}");
        before += u64::from(was.is_some());
        *after.entry(is.unwrap_or_default()).or_insert(0) += 1;
    }
    let shares = [("", 0.5), ("a", 0.25), ("b", 0.15), ("c", 0.1)];
    let even = SampleRatio::test(shares.map(|(name, share)| (after[name], share)));
    assert!(!even.unwrap().mismatch, "{after:?}");
    assert!((1_850..2_150).contains(&before), "{before}");
}

fn two(first: &str, second: &str) -> Result<Config, slackline_experiments::Error> {
    format!("[[experiment]]\nname = 'e1'\n{first}\n[[experiment]]\nname = 'e2'\n{second}").parse()
}

const PACING: &str =
    "arm = [{ name = 'a', pacing = 'frame' }, { name = 'b', pacing = 'deadline' }]";

#[test]
fn two_experiments_are_independent() {
    let config = two(TWO_ARMS, PACING).unwrap();
    let mut cells = HashMap::new();
    for id in ids(20_000) {
        let places = config.assign(&Player::new(&id)).enrollments;
        *cells
            .entry(places[0].arm.clone() + &places[1].arm)
            .or_insert(0) += 1;
    }
    let even = SampleRatio::test(["aa", "ab", "ba", "bb"].map(|cell| (cells[cell], 0.25)));
    assert!(!even.unwrap().mismatch, "{cells:?}");
}

#[test]
fn a_layer_is_exclusive_and_does_not_tilt_the_arms() {
    let part = |range| format!("layer = {{ name = 'clock', range = {range} }}\n{TWO_ARMS}");
    let config = two(&part("[0, 0.3]"), &part("[0.3, 1]")).unwrap();
    let mut cells = HashMap::new();
    for id in ids(20_000) {
        let places = config.assign(&Player::new(&id)).enrollments;
        assert_eq!(places.len(), 1, "{id}");
        *cells
            .entry(places[0].experiment.clone() + &places[0].arm)
            .or_insert(0) += 1;
    }
    let shares = [("e1a", 0.15), ("e1b", 0.15), ("e2a", 0.35), ("e2b", 0.35)];
    let even = SampleRatio::test(shares.map(|(cell, share)| (cells[cell], share)));
    assert!(!even.unwrap().mismatch, "{cells:?}");
    let overlap = two(&part("[0, 0.4]"), &part("[0.3, 1]")).unwrap_err();
    assert!(overlap.message.contains("overlaps"), "{overlap}");
}

#[test]
fn a_shared_seed_or_setting_is_refused() {
    let seeded = two(TWO_ARMS, &format!("seed = 'e1'\n{PACING}")).unwrap_err();
    assert!(seeded.message.contains("another seed"), "{seeded}");
    let both = two(TWO_ARMS, TWO_ARMS).unwrap_err();
    assert!(both.message.contains("would both set policy"), "{both}");
}

#[test]
fn a_match_plays_in_one_arm() {
    let config = config("unit = 'match'");
    let arm = |id: &str, game: &str| {
        let mut player = Player::new(id);
        player.match_id = game;
        place(&config, &player).map(|place| place.arm)
    };
    let mut in_a = 0;
    for game in ids(200) {
        assert!(ids(8).all(|id| arm(&id, &game) == arm("host", &game)));
        in_a += usize::from(arm("host", &game).unwrap() == "a");
    }
    assert!((70..130).contains(&in_a), "{in_a}");
    assert_eq!(arm("host", ""), None);
}

#[test]
fn a_tester_gets_their_arm_whatever_the_coverage_and_is_not_published() {
    let config = config("coverage = 0\narm = [{ name = 'a' }, { name = 'b', forced = ['007'] }]");
    let tester = place(&config, &Player::new("007")).unwrap();
    assert_eq!((&*tester.arm, tester.forced), ("b", true));
    assert_eq!(arm(&config, "7"), None);
    assert!(config.to_toml().contains("007"));
    assert!(!config.without_testers().to_toml().contains("007"));
    assert!(!serde_json::to_string(&config).unwrap().contains("007"));
}

#[test]
fn an_outside_system_names_the_arm() {
    let config = config("assigned_by = 'outside'");
    for (named, expected) in [("a", Some("a")), ("b", Some("b")), ("c", None)] {
        let outside = [("e".to_owned(), named.to_owned())];
        let mut player = Player::new("1");
        player.outside = &outside;
        assert_eq!(place(&config, &player).map(|p| p.arm).as_deref(), expected);
    }
    assert_eq!(arm(&config, "1"), None);
}

#[test]
fn a_player_is_in_the_first_cohort_that_holds_them() {
    let beta = PLATFORMS.replace(
        "[{",
        "[{ name = 'beta', build = '2.*', region = ['eu', 'na'] }, {",
    );
    let config = config(&beta);
    for (platform, region, build, expected) in [
        ("console", "EU", "2.1", Some("beta")),
        ("console", "asia", "2.1", Some("console")),
        ("PC", "eu", "12.1", Some("pc")),
        ("phone", "eu", "1", None),
    ] {
        let mut player = on(platform, "1");
        (player.region, player.build) = (region, build);
        assert_eq!(
            place(&config, &player).map(|p| p.cohort).as_deref(),
            expected
        );
    }
    assert!(
        config.explain(&on("phone", "1"))[0]
            .reason
            .contains("no cohort holds platform \"phone\"")
    );
}

#[test]
fn an_arm_that_cannot_run_gives_neither_an_enrollment_nor_a_setting() {
    let config = crate::config(
        "arm = [{ name = 'a', policy = 'acf' }, { name = 'b', policy = 'psd', pacing = 'deadline' }]",
    );
    let mut refused = 0;
    for id in ids(50) {
        let player = Player::new(&id);
        let usual = config.assign(&player);
        let limited = config.assign_where(&player, |_, arm| arm.name != "b");
        if usual.enrollments[0].arm == "b" {
            assert_eq!(limited, Default::default());
            refused += 1;
        } else {
            assert_eq!(limited, usual);
        }
    }
    assert!((1..50).contains(&refused));
}
