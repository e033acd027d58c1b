//! Who may read the pages, and who may change things through them.

use std::{net::SocketAddr, time::Duration};

use slackline_http::Secret;

use crate::sessions::Sessions;

/// The tokens that a dashboard asks for, and the browsers that have shown one.
#[derive(Clone, Debug)]
pub struct Access {
    /// Whether reading needs no token, which is only ever so on loopback.
    pub(crate) open: bool,
    view: Option<Secret>,
    pub(crate) admin: Option<Secret>,
    pub(crate) sessions: Sessions,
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
        "the {0} token must be at least 16 printable ASCII characters with no spaces; \
         `openssl rand -hex 16` makes a good one"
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
            sessions: Sessions::default(),
        }
    }

    /// For a listener on `address`. Off loopback, or with a `view` token, reading needs one of the
    /// two tokens. A change always needs `admin`. A blank token counts as none, since an unset
    /// variable is often left empty.
    ///
    /// # Errors
    ///
    /// If a token is weak, the two are the same, or one is needed and there is none.
    pub fn new(
        address: SocketAddr,
        view: Option<String>,
        admin: Option<String>,
    ) -> Result<Self, AccessError> {
        let parse = |text: Option<String>, role| {
            let text = text.filter(|text| !text.trim().is_empty());
            let secret = text.map(|text| text.parse::<Secret>());
            secret.transpose().or(Err(AccessError::WeakToken(role)))
        };
        let (view, admin) = (parse(view, "dashboard")?, parse(admin, "admin")?);
        let local = address.ip().to_canonical().is_loopback();
        match (&view, &admin) {
            (None, None) if !local => Err(AccessError::NoToken(address)),
            (Some(view), Some(admin)) if view.matches(admin.reveal()) => {
                Err(AccessError::SameTokens)
            }
            _ => Ok(Self {
                open: local && view.is_none(),
                view,
                admin,
                sessions: Sessions::default(),
            }),
        }
    }

    /// Ends a browser's session this long after it signed in, in place of a week.
    #[must_use]
    pub fn with_session_lifetime(mut self, lifetime: Duration) -> Self {
        self.sessions.lifetime = lifetime;
        self
    }

    /// The tokens that let their holder read.
    pub(crate) fn readers(&self) -> impl Iterator<Item = &Secret> {
        self.view.iter().chain(&self.admin)
    }
}
