//! How a player's description travels sealed inside a connect token.

use std::collections::BTreeMap;

use netcode::{USER_DATA_BYTES, UserData};
use slackline_fleet::Player;

const FORMAT: u8 = 1;
const SIMULATED: u8 = 1;
const DEADLINE_PACING: u8 = 2;
/// The longest id or attribute, in bytes.
const MAX_TEXT: usize = 64;
const NAMED: [&str; 5] = ["player", "platform", "region", "connection", "build"];

/// Why a player's description does not fit in a connect token.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unfit {
    #[error("{0}: must be 1 to {MAX_TEXT} bytes of text with no control character")]
    Text(String),
    #[error(
        "the id, attributes and arms take {0} bytes and a token holds {USER_DATA_BYTES}; shorten them"
    )]
    TooLong(usize),
}

fn named(player: &Player) -> [&str; 5] {
    [
        &player.id,
        &player.platform,
        &player.region,
        &player.connection,
        &player.build,
    ]
}

/// The format's number, the flags, then texts with a length byte each: the five named ones,
/// and an experiment and an arm for each outside choice. Zeros fill the rest.
pub(crate) fn to_user_data(player: &Player) -> Result<UserData, Unfit> {
    let flag = |bit: u8, is_set: bool| if is_set { bit } else { 0 };
    let flags = flag(SIMULATED, player.simulated) | flag(DEADLINE_PACING, player.deadline_pacing);
    let mut bytes = vec![FORMAT, flags];
    let mut put = |place: &str, text: &str| {
        if !is_fit(text) {
            return Err(Unfit::Text(place.to_owned()));
        }
        bytes.push(text.len() as u8);
        bytes.extend(text.as_bytes());
        Ok(())
    };
    for (place, text) in NAMED.into_iter().zip(named(player)) {
        put(place, text)?;
    }
    for (key, value) in &player.arms {
        put("an experiment's name in arms", key)?;
        put(&format!("arms.{key}"), value)?;
    }
    let mut data = [0; USER_DATA_BYTES];
    data.get_mut(..bytes.len())
        .ok_or(Unfit::TooLong(bytes.len()))?
        .copy_from_slice(&bytes);
    Ok(data)
}

/// `None` for a token from a backend that writes another format.
pub(crate) fn from_user_data(data: &UserData) -> Option<Player> {
    let [FORMAT, flags, rest @ ..] = data else {
        return None;
    };
    let mut rest = &rest[..];
    let mut texts = Vec::new();
    while let [length @ 1..=u8::MAX, tail @ ..] = rest {
        let (text, tail) = tail.split_at_checked(usize::from(*length))?;
        texts.push(
            str::from_utf8(text)
                .ok()
                .filter(|text| is_fit(text))?
                .to_owned(),
        );
        rest = tail;
    }
    let mut texts = texts.into_iter();
    let mut player = Player {
        id: texts.next()?,
        platform: texts.next()?,
        region: texts.next()?,
        connection: texts.next()?,
        build: texts.next()?,
        simulated: flags & SIMULATED != 0,
        deadline_pacing: flags & DEADLINE_PACING != 0,
        arms: BTreeMap::new(),
    };
    while let Some(key) = texts.next() {
        player.arms.insert(key, texts.next()?);
    }
    Some(player)
}

fn is_fit(text: &str) -> bool {
    (1..=MAX_TEXT).contains(&text.len()) && !text.contains(char::is_control)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_stays_readable() {
        let golden = b"\x01\x03\x04Zo\xc3\xab\x02pc\x02eu\x04wifi\x0217\x03lag\x01b";
        let mut data = [0; USER_DATA_BYTES];
        data[..golden.len()].copy_from_slice(golden);
        let player: Player = serde_json::from_str(
            r#"{"player": "Zoë", "platform": "pc", "region": "eu", "connection": "wifi",
                "build": 17, "simulated": true, "deadline_pacing": true, "arms": {"lag": "b"}}"#,
        )
        .unwrap();
        assert_eq!(to_user_data(&player), Ok(data));
        assert_eq!(from_user_data(&data), Some(player));
    }

    #[test]
    fn a_description_may_fill_the_token_and_no_more() {
        let mut player = Player::new("i".repeat(64));
        player.arms.insert("k".repeat(64), "v".repeat(64));
        player.arms.insert("l".into(), "w".repeat(24));
        assert_eq!(
            from_user_data(&to_user_data(&player).unwrap()).as_ref(),
            Some(&player)
        );
        player.arms.insert("l".into(), "w".repeat(25));
        assert_eq!(to_user_data(&player), Err(Unfit::TooLong(257)));
    }

    #[test]
    fn foreign_user_data_is_refused() {
        assert_eq!(from_user_data(&[0; USER_DATA_BYTES]), None);
        let mut overlong = [0xff; USER_DATA_BYTES];
        overlong[0] = FORMAT;
        assert_eq!(from_user_data(&overlong), None);
    }
}
