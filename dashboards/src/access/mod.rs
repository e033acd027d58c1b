//! Who may read the pages, and who may change things through them.

mod guard;

use std::{fmt, net::SocketAddr, sync::Arc};

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

pub(crate) use guard::{guard, sign_in};

/// A guesser is not shut out, since its address may be a proxy's, so a token must be too long to guess.
const SHORTEST_TOKEN: usize = 16;

/// The tokens that a dashboard asks for.
#[derive(Clone, Debug)]
pub struct Access {
    /// Whether reading needs no token, which is only ever so on loopback.
    open: bool,
    view: Option<Token>,
    admin: Option<Token>,
}

/// Why a dashboard cannot be served with these tokens. It never quotes one.
#[derive(Debug, thiserror::Error)]
pub enum AccessError {
    /// Others could reach the address, and there is no token.
    #[error(
        "{0} can be reached from other machines, so the dashboard needs a token; \
         set SLACKLINE_DASHBOARD_TOKEN, or listen on 127.0.0.1"
    )]
    NoToken(SocketAddr),
    /// The named token is too short, or cannot be sent in a header.
    #[error(
        "the {0} token must be at least {SHORTEST_TOKEN} printable ASCII characters with no \
         spaces; `openssl rand -hex 16` makes a good one"
    )]
    WeakToken(&'static str),
    /// Every reader would be an administrator.
    #[error("the dashboard token and the admin token are the same; make a different one for each")]
    SameTokens,
}

impl Access {
    /// For a listener on loopback: reading needs no token, and nothing can be changed.
    pub fn loopback() -> Self {
        Self {
            open: true,
            view: None,
            admin: None,
        }
    }

    /// For a listener on `address`. Off loopback, or with a `view` token, reading needs one of the
    /// two tokens. A change always needs `admin`.
    pub fn new(
        address: SocketAddr,
        view: Option<String>,
        admin: Option<String>,
    ) -> Result<Self, AccessError> {
        let local = address.ip().to_canonical().is_loopback();
        if !local && view.is_none() && admin.is_none() {
            return Err(AccessError::NoToken(address));
        }
        if view.is_some() && view == admin {
            return Err(AccessError::SameTokens);
        }
        Ok(Self {
            open: local && view.is_none(),
            view: view
                .map(|text| Token::checked(&text, "dashboard"))
                .transpose()?,
            admin: admin
                .map(|text| Token::checked(&text, "admin"))
                .transpose()?,
        })
    }

    /// Lets whoever has `token` make changes.
    pub fn with_admin_token(self, token: String) -> Self {
        Self {
            admin: Some(Token::of(&token)),
            ..self
        }
    }

    pub(crate) fn fits(&self, address: SocketAddr) -> Result<(), AccessError> {
        if self.open && !address.ip().to_canonical().is_loopback() {
            return Err(AccessError::NoToken(address));
        }
        Ok(())
    }

    /// Empty if there is none, which lets nobody in.
    pub(crate) fn admin_token(&self) -> &str {
        self.admin.as_ref().map_or("", |token| &token.0)
    }

    pub(crate) fn allows_changes(&self) -> bool {
        self.admin.is_some()
    }

    fn readers(&self) -> impl Iterator<Item = &Token> {
        self.view.iter().chain(&self.admin)
    }
}

#[derive(Clone)]
struct Token(Arc<str>);

impl Token {
    fn of(text: &str) -> Self {
        Self(text.into())
    }

    fn checked(text: &str, role: &'static str) -> Result<Self, AccessError> {
        let strong =
            text.len() >= SHORTEST_TOKEN && text.bytes().all(|byte| byte.is_ascii_graphic());
        strong
            .then(|| Self::of(text))
            .ok_or(AccessError::WeakToken(role))
    }

    /// Compares hashes, which takes the same time whatever the two texts share.
    fn is(&self, text: &str) -> bool {
        let (own, given) = (Sha256::digest(&*self.0), Sha256::digest(text));
        !text.is_empty() && bool::from(own[..].ct_eq(&given[..]))
    }

    /// What a signed-in browser keeps. Cookies go to every port of a host, so this is not the token
    /// and cannot be turned back into it; it stops working when the token changes.
    fn cookie(&self) -> String {
        let hash = Sha256::new()
            .chain_update("slackline dashboard session 1")
            .chain_update(&*self.0)
            .finalize();
        hash.iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}
