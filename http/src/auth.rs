//! Bearer tokens, and the check that stands in for them on loopback.

use std::{fmt, net::IpAddr, str::FromStr, sync::Arc};

use axum::{
    Router,
    extract::Request,
    http::{HeaderMap, StatusCode, header, uri::Authority},
    middleware::{Next, from_fn},
};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::problem::Problem;

/// An address that guesses is not locked out, since it may be a proxy's. So length is the defence.
const MIN_BYTES: usize = 16;

/// A bearer token. It never appears in `Debug` output or in an error.
///
/// ```
/// let secret: slackline_http::Secret = "0123456789abcdef\n".parse()?;
/// assert!(secret.matches("0123456789abcdef"));
/// # Ok::<(), slackline_http::BadSecret>(())
/// ```
#[derive(Clone)]
pub struct Secret(Arc<str>);

/// Text that is too short for a [`Secret`], or that an HTTP header cannot carry.
#[derive(Debug, thiserror::Error)]
#[error(
    "a token needs {MIN_BYTES} or more visible ASCII characters and no space; \
     `openssl rand -hex 24` makes one"
)]
pub struct BadSecret;

impl Secret {
    /// The secret that a file holds, in UTF-8 or, with a byte order mark, UTF-16.
    ///
    /// # Errors
    ///
    /// If it holds anything but one secret and white space.
    pub fn from_file(bytes: &[u8]) -> Result<Self, BadSecret> {
        encoding_rs::UTF_8.decode(bytes).0.parse()
    }

    /// The secrets that a file holds, one a line. Blank lines and `#` comments are skipped.
    ///
    /// # Errors
    ///
    /// If any other line is no secret.
    pub fn list_from_file(bytes: &[u8]) -> Result<Vec<Self>, BadSecret> {
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let lines = text.split(['\n', '\r']).map(str::trim);
        let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        lines.map(str::parse).collect()
    }

    /// The text, for a request's header.
    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// Compares digests, so that the time taken says nothing of the secret or its length.
    pub fn matches(&self, given: &str) -> bool {
        let (own, given) = (Sha256::digest(&*self.0), Sha256::digest(given));
        own[..].ct_eq(&given[..]).into()
    }

    /// Whether `headers` have `Authorization: Bearer` with this secret.
    pub fn authorizes(&self, headers: &HeaderMap) -> bool {
        let value = headers.get(header::AUTHORIZATION);
        let words = value.and_then(|value| value.to_str().ok()?.split_once(' '));
        words.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer") && self.matches(token.trim())
        })
    }
}

impl FromStr for Secret {
    type Err = BadSecret;

    /// Ignores white space at either end, such as the line end that editors add.
    fn from_str(text: &str) -> Result<Self, BadSecret> {
        let text = text.trim();
        let fits = text.len() >= MIN_BYTES && text.bytes().all(|byte| byte.is_ascii_graphic());
        fits.then(|| Self(text.into())).ok_or(BadSecret)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(…)")
    }
}

/// Answers 401 on `router`'s routes unless the request has one of `secrets`, and so always if
/// there are none. `name` says in that answer what to send, such as "the admin token".
pub fn require_bearer(router: Router, secrets: Vec<Secret>, name: &'static str) -> Router {
    let secrets: Arc<[Secret]> = secrets.into();
    router.route_layer(from_fn(move |request: Request, next: Next| {
        let authorized = secrets.iter().any(|it| it.authorizes(request.headers()));
        async move {
            if !authorized {
                let message = format!("send {name} as `Authorization: Bearer TOKEN`");
                return Err(Problem(StatusCode::UNAUTHORIZED, message));
            }
            Ok(next.run(request).await)
        }
    }))
}

/// Whether a `Host` header names this machine's loopback.
///
/// This guards a listener that has no token against DNS rebinding: a web page can point its own
/// name at 127.0.0.1, but the browser then sends that name.
pub fn is_loopback_host(host: impl AsRef<[u8]>) -> bool {
    Authority::try_from(host.as_ref()).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        let is_loopback = |ip: IpAddr| ip.to_canonical().is_loopback();
        name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(is_loopback)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_file_reads_the_same_however_it_was_saved() {
        let text = "\u{feff}# Zürich\r\nthe-first-of-two-tokens \r\n\r\nthe-second-of-them";
        let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for file in [text.as_bytes(), &utf16] {
            let secrets = Secret::list_from_file(file).unwrap();
            let texts: Vec<_> = secrets.iter().map(Secret::reveal).collect();
            assert_eq!(texts, ["the-first-of-two-tokens", "the-second-of-them"]);
        }
    }
}
