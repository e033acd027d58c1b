//! Policies, models, experiment files and the sealed part of a connect token.

use slackline_experiments::{Config, MAX_LIVE};
use slackline_fleet::Player;
use slackline_throttle::forecast::training::{WEIGHTS, encode};
use slackline_throttle::*;

use crate::user_data::{from_user_data, to_user_data};

/// As a policy's text, as a model's file, and as weights: whatever is accepted steers within bounds.
pub fn policy(bytes: &[u8]) -> bool {
    let forecast = || "forecast".parse::<PolicySpec>().unwrap();
    // No fuzzer finds a checksum, so a model is also sealed around whatever follows its version.
    if let [_, _, words @ ..] = bytes.as_chunks::<4>().0
        && bytes.starts_with(b"SLFC")
    {
        let weights = words.iter().cycle().take(WEIGHTS);
        let weights: Vec<_> = weights.map(|&word| f32::from_le_bytes(word)).collect();
        let sealed = forecast().with_model(&encode(&weights));
        let is_sound = !weights.is_empty() && weights.iter().all(|weight| weight.is_finite());
        assert_eq!(sealed.as_ref().map(steers).is_ok(), is_sound);
        let as_given = forecast().with_model(bytes).is_ok();
        assert!(!as_given || encode(&weights) == bytes);
        return as_given;
    }
    assert!(forecast().with_model(bytes).is_err());
    let text = String::from_utf8_lossy(bytes);
    parse_duration(&text);
    let Ok(spec) = text.parse::<PolicySpec>() else {
        return false;
    };
    assert_eq!(spec.to_string().parse().as_ref(), Ok(&spec));
    steers(&spec);
    true
}

/// Two seconds of a 30 ms link with a spike and a gap.
fn steers(spec: &PolicySpec) {
    let timing = Timing::default();
    let mut clock = CommandClock::new(timing, ClientTime::ZERO, Offset::from_ms(60.0));
    let mut throttle = Throttle::new(timing, spec);
    for frame in 0..125 {
        let now = ServerTime::new(frame * 16_000 + 30_000);
        if !(40..50).contains(&frame) {
            let held = if (50..60).contains(&frame) {
                60 - frame
            } else {
                0
            };
            let sent = ClientTime::new((frame - held / 2) * 16_000);
            let made = clock.advance(sent);
            let offsets = vec![clock.offset(); made.len()];
            throttle.receive(
                now,
                &Packet::new(sent, clock.offset(), made.first(), &offsets),
            );
        }
        let decision = throttle.tick(now).unwrap();
        assert!(
            (-70.0..=530.0).contains(&decision.target.ms()),
            "{decision:?}"
        );
        assert!(decision.risk.is_none_or(|risk| (0.0..=1.0).contains(&risk)));
        clock.steer(decision.target);
    }
}

/// An accepted file means the same after it is stored, and assigns alike.
pub fn experiment(bytes: &[u8]) -> bool {
    let Ok(config) = Config::from_bytes(bytes) else {
        return false;
    };
    let text = config.to_toml();
    let stored: Config = text.parse().unwrap();
    assert_eq!(config.diff(&stored), [""; 0]);
    assert_eq!(stored.to_toml(), text);
    for (id, platform) in [("1", "pc"), ("Zoë", "console"), ("007", "")] {
        let mut player = slackline_experiments::Player::new(id);
        (player.platform, player.match_id, player.build) = (platform, "m", "1.2");
        let assignment = config.assign(&player);
        assert_eq!(assignment, stored.assign(&player));
        assert!(assignment.enrollments.len() <= MAX_LIVE);
        assert_eq!(config.explain(&player).len(), config.experiments().len());
    }
    true
}

/// As the body of `POST /token` and as the sealed bytes: a player comes out as they went in.
pub fn token(bytes: &[u8]) -> bool {
    let data = std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0));
    let unsealed = from_user_data(&data);
    assert!(unsealed.iter().all(|player| to_user_data(player).is_ok()));
    let Some(player) = unsealed.or_else(|| serde_json::from_slice(bytes).ok()) else {
        return false;
    };
    let again = to_user_data(&player).map(|data| from_user_data(&data));
    again.map(|again| assert_eq!(again, Some(player))).is_ok()
}
