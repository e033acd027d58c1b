//! Hashing and bucket ranges, equal to those of GrowthBook's SDK specification.

/// A half-open part of the unit interval.
pub(crate) type Range = (f64, f64);

/// 32-bit FNV-1a over UTF-16 code units, which is how JavaScript sees a string.
fn fnv(parts: &[&str]) -> u32 {
    let units = parts.iter().flat_map(|part| part.encode_utf16());
    units.fold(0x811c_9dc5, |hash, unit| {
        (hash ^ u32::from(unit)).wrapping_mul(0x0100_0193)
    })
}

/// GrowthBook's hash version 1. Its results for different seeds are correlated, so it is used only
/// for layers, as in GrowthBook.
fn hash_v1(seed: &str, id: &str) -> f64 {
    f64::from(fnv(&[id, seed]) % 1_000) / 1_000.0
}

/// GrowthBook's hash version 2: one of 10,000 points in [0, 1).
pub(crate) fn hash(seed: &str, id: &str) -> f64 {
    f64::from(fnv(&[&fnv(&[seed, id]).to_string()]) % 10_000) / 10_000.0
}

/// Where `id` falls in a layer (GrowthBook's namespace).
pub(crate) fn layer_point(layer: &str, id: &str) -> f64 {
    hash_v1(&format!("__{layer}"), id)
}

pub(crate) fn contains((start, end): Range, point: f64) -> bool {
    start <= point && point < end
}

/// Each arm's range. A range starts at the same point under any coverage, so raising the coverage
/// only adds players.
pub(crate) fn ranges(weights: &[f64], coverage: f64) -> Vec<Range> {
    let mut next = 0.0;
    let range = |weight: &f64| {
        let start = next;
        next += weight;
        (start, start + coverage * weight)
    };
    weights.iter().map(range).collect()
}

pub(crate) fn choose(point: f64, ranges: &[Range]) -> Option<usize> {
    ranges.iter().position(|&range| contains(range, point))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value};

    use super::*;
    use crate::{Config, shared::shared};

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
        for (seed, id, version, expected) in cases::<(String, String, u8, Option<f64>)>("hash", 27)
        {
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
}
