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
pub(crate) fn hash_v1(seed: &str, id: &str) -> f64 {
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
