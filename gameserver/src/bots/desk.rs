//! Fetches connect tokens over HTTP for the bots, which never wait for one themselves.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        mpsc::{Receiver, SyncSender},
    },
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use netcode::CONNECT_TOKEN_BYTES;
use ureq::tls::TlsConfig;

use super::{BotError, Tally};
use crate::{Player, Secret, http::Granted};

const PATIENCE: Duration = Duration::from_secs(3);
const MAX_ANSWER_BYTES: u64 = 64 << 10;

pub(super) struct Pass {
    pub(super) token: Box<[u8; CONNECT_TOKEN_BYTES]>,
    pub(super) server: SocketAddr,
}

/// A bot's request. The reply channel closes unanswered when there is no token to be had.
pub(super) struct Request {
    pub(super) server: Arc<str>,
    pub(super) player: Player,
    pub(super) reply: SyncSender<Pass>,
}

pub(super) fn serve(requests: Receiver<Request>, secret: Option<Secret>, tally: &Tally) {
    #[allow(
        deprecated,
        reason = "sqlx brings ring already, and aws-lc would add a long C build"
    )]
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .build();
    // The game's packets go straight to the server, so its token comes the same way.
    let config = ureq::Agent::config_builder()
        .proxy(None)
        .tls_config(tls)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(PATIENCE));
    let agent = config.build().new_agent();
    for request in requests {
        if tally.is_stopping() {
            return;
        }
        match fetch(&agent, &request, secret.as_ref()) {
            Ok(pass) => drop(request.reply.try_send(pass)),
            Err(error) => tally.report(error),
        }
    }
}

fn fetch(
    agent: &ureq::Agent,
    request: &Request,
    secret: Option<&Secret>,
) -> Result<Pass, BotError> {
    let url = format!("{}/token", request.server.trim_end_matches('/'));
    let unavailable = |why: String| BotError::Unavailable {
        url: url.clone(),
        why,
    };
    let refused = |why: String| BotError::Refused {
        url: url.clone(),
        why,
    };
    let mut post = agent.post(&url);
    if let Some(secret) = secret {
        post = post.header("Authorization", format!("Bearer {}", secret.reveal()));
    }
    let mut answer = post
        .send_json(&request.player)
        .map_err(|error| unavailable(error.to_string()))?;
    let status = answer.status();
    let body = answer
        .body_mut()
        .with_config()
        .limit(MAX_ANSWER_BYTES)
        .read_to_vec();
    let body = body.map_err(|error| unavailable(error.to_string()))?;
    if !status.is_success() {
        let said = serde_json::from_slice::<serde_json::Value>(&body).unwrap_or_default();
        let why = said["error"]
            .as_str()
            .map_or(status.to_string(), str::to_owned);
        return Err(if status.is_server_error() {
            unavailable(why)
        } else {
            refused(why)
        });
    }
    let pass = serde_json::from_slice(&body)
        .ok()
        .and_then(|granted: Granted| {
            let token = BASE64_STANDARD
                .decode(granted.token)
                .ok()?
                .try_into()
                .ok()?;
            Some(Pass {
                token,
                server: *granted.addresses.first()?,
            })
        });
    pass.ok_or_else(|| refused("the answer is no connect token; is this a game server?".into()))
}
