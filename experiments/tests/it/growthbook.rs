//! Hashing and ranges against GrowthBook's conformance suite.

// These functions are private to the crate, so they are compiled from their own file.
#[path = "../../src/bucket.rs"]
mod bucket;

use serde_json::{Value, from_value};

use self::bucket::*;
use crate::shared::shared;
use slackline_experiments::Config;

/// One array of GrowthBook's conformance suite.
fn cases<T: serde::de::DeserializeOwned>(name: &str, count: usize) -> Vec<T> {
    let Some(path) = shared("assignment/growthbook-cases.json") else {
        return Vec::new();
    };
    let text = std::fs::read_to_string(path).unwrap();
    let mut suite: Value = serde_json::from_str(&text).unwrap();
    let cases: Vec<T> = from_value(suite[name].take()).unwrap();
    assert_eq!(cases.len(), count);
    cases
}

#[test]
fn hashes_equal_growthbooks() {
    for (seed, id, version, expected) in cases::<(String, String, u8, Option<f64>)>("hash", 27) {
        match version {
            1 => assert_eq!(Some(hash_v1(&seed, &id)), expected, "{seed} {id}"),
            2 => assert_eq!(Some(hash(&seed, &id)), expected, "{seed} {id}"),
            // A file cannot choose the version.
            _ => {}
        }
    }
}

#[test]
fn ranges_equal_growthbooks_or_the_file_is_refused() {
    type Case = (String, (usize, f64, Option<Vec<f64>>), Vec<Range>);
    for (name, (arms, coverage, weights), expected) in cases::<Case>("getBucketRange", 13) {
        let mut text = format!("[[experiment]]\nname = 'e'\ncoverage = {coverage}\n");
        for arm in 0..arms {
            text += &format!("[[experiment.arm]]\nname = 'arm {arm}'\n");
            if let Some(weight) = weights.as_ref().and_then(|all| all.get(arm)) {
                text += &format!("weight = {weight}\n");
            }
        }
        // GrowthBook silently repairs these. An operator should hear of them instead.
        let faulty = ["negative", "above 1", "below 1", "not equal"];
        let parsed = text.parse::<Config>();
        if faulty.iter().any(|word| name.contains(word)) {
            assert!(parsed.is_err(), "{name}");
            continue;
        }
        let config = parsed.unwrap();
        let experiment = &config.experiments()[0];
        let actual = ranges(&experiment.weights(), experiment.coverage);
        assert_eq!(actual.len(), expected.len(), "{name}");
        for (a, e) in actual.iter().zip(expected) {
            assert!((a.0 - e.0).abs() + (a.1 - e.1).abs() < 1e-12, "{name}");
        }
    }
}

#[test]
fn choices_equal_growthbooks() {
    for (name, point, ranges, expected) in
        cases::<(String, f64, Vec<Range>, i64)>("chooseVariation", 13)
    {
        let expected = usize::try_from(expected).ok();
        assert_eq!(choose(point, &ranges), expected, "{name}");
    }
}

#[test]
fn layers_equal_growthbooks_namespaces() {
    for (name, id, (layer, start, end), expected) in
        cases::<(String, String, (String, f64, f64), bool)>("inNamespace", 16)
    {
        let inside = contains((start, end), layer_point(&layer, &id));
        assert_eq!(inside, expected, "{name}");
    }
}
