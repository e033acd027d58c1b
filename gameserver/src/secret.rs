//! The secret that a game's backend shows to get connect tokens.

use std::{fmt, str::FromStr};

/// A bearer secret. It never appears in `Debug` output or in an error.
#[derive(Clone)]
pub struct Secret(String);

/// Text that is too short for a secret, or that an HTTP header cannot carry.
#[derive(Debug, thiserror::Error)]
#[error(
    "a secret is 16 to 512 visible ASCII characters with no space; \
     make one with `openssl rand -hex 32`"
)]
pub struct BadSecret;

impl Secret {
    pub(crate) fn reveal(&self) -> &str {
        &self.0
    }
}

impl FromStr for Secret {
    type Err = BadSecret;

    /// Ignores the byte order mark and the line end that editors add.
    fn from_str(text: &str) -> Result<Self, BadSecret> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let fits = (16..=512).contains(&text.len()) && text.bytes().all(|c| c.is_ascii_graphic());
        fits.then(|| Self(text.to_owned())).ok_or(BadSecret)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(…)")
    }
}
