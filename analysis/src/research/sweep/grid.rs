//! Grids of policies: `fixed:window=48..1536x2,margin=0,4,8`.

use slackline_replay::run::{Settings, Strategy};
use slackline_throttle::parse_duration;

use crate::research::load::{self, LoadError};

/// The most settings in one sweep.
pub(super) const MAX_SETTINGS: usize = 10_000;
/// How many values a range has if it names no step.
const DEFAULT_VALUES: usize = 5;

/// Every policy of a grid. A key takes a list (`0,4,8` or `0|4|8`) of values and ranges: `0..16+4`
/// adds a step, `48..768x2` multiplies, and `0..16` has five evenly spaced values.
pub(super) fn expand(grid: &str) -> Result<Vec<Strategy>, LoadError> {
    let refuse = |problem: String| LoadError::new(format_args!("grid {grid:?}"), problem);
    let (name, settings) = grid.split_once(':').unwrap_or((grid, ""));
    let mut keys: Vec<(&str, Vec<String>)> = Vec::new();
    let pieces = settings.split(',').map(str::trim);
    for piece in pieces.filter(|it| !it.is_empty()) {
        let values = piece.split_once('=').map_or(piece, |(key, values)| {
            keys.push((key.trim(), Vec::new()));
            values
        });
        let no_key = || refuse(format!("{piece:?} has no key; write key=value"));
        let (key, list) = keys.last_mut().ok_or_else(no_key)?;
        for value in values.split('|').map(str::trim) {
            match value.split_once("..").filter(|_| *key != "model") {
                Some((first, rest)) => list.extend(range(first, rest).map_err(refuse)?),
                None => list.push(value.into()),
            }
        }
    }
    let mut texts = vec![format!("{name}:")];
    for (key, values) in &keys {
        if texts.len() * values.len() > MAX_SETTINGS {
            return Err(refuse(too_many()));
        }
        let longer = |text| values.iter().map(move |it| format!("{text}{key}={it},"));
        texts = texts.iter().flat_map(longer).collect();
    }
    let strategy = |text: &String| load::strategy(text.trim_end_matches([',', ':']));
    texts.iter().map(strategy).collect()
}

pub(super) fn too_many() -> String {
    format!("there are more than {MAX_SETTINGS} settings, which is the limit; take larger steps")
}

fn range(first: &str, rest: &str) -> Result<Vec<String>, String> {
    let wrong = || {
        format!(
            "\"{first}..{rest}\" is not a range; write it from low to high, as 0..16+4 \
             (in steps of 4) or 48..768x2 (doubling)"
        )
    };
    let number = |text: &str| {
        let plain = |text: &str| text.trim().parse::<f64>().ok();
        let found = match text.split_once('/') {
            Some((above, below)) => plain(above).zip(plain(below)).map(|(a, b)| a / b),
            None => plain(text).or_else(|| Some(parse_duration(text)?.ms())),
        };
        found.filter(|value| value.is_finite()).ok_or_else(wrong)
    };
    let (last, step) = rest.split_at(rest.find(['+', 'x']).unwrap_or(rest.len()));
    let (first, last) = (number(first)?, number(last)?);
    let (factor, added) = match step.split_at_checked(1) {
        Some(("x", factor)) => (number(factor)?, 0.0),
        Some((_, added)) => (1.0, number(added)?),
        None => (1.0, (last - first) / (DEFAULT_VALUES - 1) as f64),
    };
    let value = |index: usize| first * factor.powi(index as i32) + added * index as f64;
    if first > last || value(1) <= first || factor < 1.0 {
        return Err(wrong());
    }
    let values = (0..=MAX_SETTINGS).map(value);
    let within = values.take_while(|it| *it <= last + 1e-9);
    let text = |value: f64| ((value * 1e6).round() / 1e6 + 0.0).to_string();
    Ok(within.map(text).collect())
}

/// A grid for every family, near its best setting at prices from 100 to 2,500.
pub(super) fn default_grids(settings: &Settings) -> Vec<String> {
    let price = |by: f64| (settings.price * by).clamp(10.0, 1e5).to_string();
    let windows = [
        "fixed:window=48..3072x2",
        "crossings:max=600,2400,fallback=200,400",
        "acf:max=600,2400,fallback=200,400",
        "psd:max=600,2400,fallback=200,400",
    ];
    let mut grids = Vec::from(windows.map(|window| format!("{window},margin=0..24+4")));
    if settings.has_cheap_extrapolation() {
        grids.extend(windows.map(|window| format!("{window},goal=no-prediction,margin=-8..24+8")));
    }
    let others = [
        "constant:margin=16..96+16",
        "ewma:gain=1/32..1/4x2,deviations=1..4+1,margin=0..16+8",
        "quantile:window=400..1600x2,quantile=0.8,0.9,0.97,margin=0..18+6",
        "neteq:memory=250..4000x4,quantile=0.9,0.95,margin=0..12+6",
        "speex:window=250..4000x4,factor=250..1000x2,margin=0..8+4",
        "cs2:window=250..4000x4,slew=0.05,0.1,margin=0..12+6",
        "unity:gain=1/16..1/4x2,ticks=1..3+0.5",
        "lightyear:gain=1/16..1/4x2,deviations=1..4+1,ticks=1..2+0.5",
        "ddnet:fall=0.3..4.8x4,rise=2,8,spike=50,200,margin=4..16+6",
        &format!("forecast:price={}", [0.5, 1.0, 2.0].map(price).join(",")),
    ];
    grids.extend(others.map(String::from));
    grids
}
