use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::io;

use slackline_throttle::forecast::training::{MARGIN, OUTPUTS, WEIGHTS, encode};
use slackline_throttle::*;
use slackline_throttle::{PolicyError, forecast::ModelError};

use crate::link::Link;

const FRAME_MS: f64 = 1000.0 / 60.0;

/// Frames after which the network has settled, and no expert can lead yet.
const BEFORE_EXPERTS: usize = 110;

fn with_margin_output(output: f32) -> Link {
    let mut weights = vec![0.0; WEIGHTS];
    weights[WEIGHTS - OUTPUTS + MARGIN] = output;
    let spec: PolicySpec = "forecast".parse().unwrap();
    let mut link = Link::new("none", Micros::ZERO);
    link.throttle
        .set_policy(&spec.with_model(&encode(&weights)).unwrap());
    link
}

#[test]
fn on_a_perfect_link_it_asks_for_little_more_than_the_delay_and_a_frame() {
    let decision = Link::new("forecast", Micros::ZERO).play(BEFORE_EXPERTS, |_| 30.0);
    assert_eq!(decision.reason, Reason::Forecast);
    let spare = decision.target.ms() - 30.0 - FRAME_MS;
    assert!((0.0..8.0).contains(&spare), "{decision:?}");
    assert!(
        (decision.need.ms() - 30.0 - FRAME_MS).abs() < 2.0,
        "{decision:?}"
    );
    assert!(decision.risk.unwrap() < 0.05, "{decision:?}");
}

#[test]
fn a_higher_price_buys_a_higher_target_and_a_lower_risk() {
    let means = [100, 500, 2500].map(|price| {
        let mut link = Link::new(&format!("forecast:price={price}"), Micros::ZERO);
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let frame = |_| link.frame(30.0 - 6.0 * rng.random::<f64>().ln());
        let explained = |decision: Decision| Some([decision.target.ms(), decision.risk?.into()]);
        let all: Vec<_> = (0..3000).filter_map(frame).filter_map(explained).collect();
        [0, 1].map(|field| all.iter().map(|one| one[field]).sum::<f64>() / all.len() as f64)
    });
    for pair in means.windows(2) {
        assert!(
            pair[0][0] < pair[1][0] && pair[0][1] > pair[1][1],
            "{means:?}"
        );
    }
}

#[test]
fn a_wild_model_is_held_between_the_rails_until_an_expert_takes_over() {
    for (output, spare) in [(1e3, 12.0), (-1e3, 0.0), (f32::MAX, 12.0)] {
        let mut link = with_margin_output(output);
        let decision = link.play(BEFORE_EXPERTS, |_| 30.0);
        assert_eq!(decision.reason, Reason::Fallback);
        let expected = 30.0 + FRAME_MS + spare;
        assert!(
            (decision.target.ms() - expected).abs() < 0.6,
            "{decision:?}"
        );
        let spare = link.play(600, |_| 30.0).target.ms() - 30.0 - FRAME_MS;
        assert!((0.0..2.5).contains(&spare), "no expert took over: {spare}");
    }
}

#[test]
fn without_its_model_it_falls_back_to_the_recent_worst() {
    let mut link = Link::new("forecast:model=absent", Micros::ZERO);
    let decision = link.play(
        BEFORE_EXPERTS,
        |frame| if frame % 10 == 0 { 40.0 } else { 30.0 },
    );
    assert_eq!((decision.reason, decision.risk), (Reason::Fallback, None));
    assert!(
        (decision.need.ms() - 40.0 - FRAME_MS).abs() < 0.2,
        "{decision:?}"
    );
}

#[test]
fn a_model_is_loaded_from_its_path_and_makes_the_policy_another() {
    let spec: PolicySpec = "forecast:model=Mine.bin".parse().unwrap();
    let load = |weight| spec.load_model(|_| Ok(io::Cursor::new(encode(&[weight; WEIGHTS]))));
    assert_eq!(load(0.5).unwrap().missing_model(), None);
    assert_eq!(load(0.5), load(0.5));
    assert_ne!(load(0.5), load(0.25));

    let refused = |cause| Err(PolicyError::Model("Mine.bin".into(), cause));
    let endless = spec.load_model(|_| Ok(io::repeat(0)));
    assert_eq!(endless, refused(ModelError::NotAModel));
    let missing = spec.load_model(|path| Err::<io::Empty, _>(io::Error::other(path)));
    assert_eq!(missing, refused(ModelError::Unreadable("Mine.bin".into())));
}

#[test]
fn a_model_of_format_1_is_the_same_network_without_the_last_four_inputs() {
    let mut weights = Vec::from_iter((0..WEIGHTS).map(|index| (index as f32).sin()));
    // The first layer has a row of 32 weights for each input.
    let added = 64 * 32..68 * 32;
    weights[added.clone()].fill(0.0);
    let mut old = b"SLFC\x01\0\0\0".to_vec();
    let kept = weights[..added.start].iter().chain(&weights[added.end..]);
    old.extend(kept.flat_map(|weight| weight.to_le_bytes()));
    let fnv = |hash: u32, &byte| (hash ^ u32::from(byte)).wrapping_mul(16_777_619);
    old.extend(old.iter().fold(2_166_136_261, fnv).to_le_bytes());

    let [old, new] = [old, encode(&weights)].map(|bytes| {
        let (spec, mut link) = (
            "forecast".parse::<PolicySpec>().unwrap(),
            Link::new("none", Micros::ZERO),
        );
        link.throttle.set_policy(&spec.with_model(&bytes).unwrap());
        link.play(100, |frame| 30.0 + (frame % 7) as f64)
    });
    assert_eq!(old, new);
}

#[test]
fn a_damaged_or_newer_model_is_refused() {
    let load = |bytes: &[u8]| {
        let spec: PolicySpec = "forecast".parse().unwrap();
        spec.with_model(bytes).map_err(|cause| cause.to_string())
    };
    let good = encode(&[0.5; WEIGHTS]);
    assert!(load(&good).is_ok());
    let changed = |at: usize| {
        let mut bytes = good.clone();
        bytes[at] ^= 2;
        bytes
    };
    for (bytes, cause) in [
        (Vec::new(), "not a forecast model"),
        (changed(0), "not a forecast model"),
        (changed(5), "format 514"),
        (changed(1000), "damaged"),
        (good[..good.len() - 1].to_vec(), "damaged"),
        (encode(&[f32::NAN; WEIGHTS]), "damaged"),
    ] {
        assert!(load(&bytes).unwrap_err().contains(cause), "{cause}");
    }
}
