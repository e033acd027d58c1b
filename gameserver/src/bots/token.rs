//! Fetches connect tokens over HTTP.

use std::{collections::HashMap, net::SocketAddr, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use netcode::CONNECT_TOKEN_BYTES;

use super::BotError;
use crate::http::Granted;
use slackline_fleet::{Error, Player, Trust};
use slackline_http::Secret;

const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_RESPONSE_BYTES: u64 = 64 << 10;
const NO_TOKEN: &str = "the answer is no connect token; is this a game server?";

pub(super) struct Token {
    pub bytes: [u8; CONNECT_TOKEN_BYTES],
    /// The first UDP address that it lists.
    pub server: SocketAddr,
}

impl Token {
    fn parse(body: &[u8]) -> Option<Self> {
        let granted: Granted = serde_json::from_slice(body).ok()?;
        let bytes = BASE64_STANDARD.decode(granted.token).ok()?;
        let (bytes, server) = (bytes.try_into().ok()?, *granted.addresses.first()?);
        Some(Self { bytes, server })
    }
}

pub(super) struct TokenClient {
    /// By server.
    agents: HashMap<String, ureq::Agent>,
    secret: Option<Secret>,
}

impl TokenClient {
    /// It uses no proxy, since the game's packets cannot.
    pub fn new(servers: &[String], secret: Option<Secret>, trust: &Trust) -> Result<Self, Error> {
        let mut agents = HashMap::new();
        for server in servers {
            let config = trust.agent(server)?.timeout_global(Some(TIMEOUT));
            agents.insert(server.clone(), config.build().new_agent());
        }
        Ok(Self { agents, secret })
    }

    pub fn fetch(&self, server: &str, player: &Player) -> Result<Token, BotError> {
        let url = format!("{}/token", server.trim_end_matches('/'));
        let mut post = self.agents[server].post(&url);
        if let Some(secret) = &self.secret {
            post = post.header("Authorization", format!("Bearer {}", secret.reveal()));
        }
        let response = post.send_json(player).and_then(|response| {
            let (head, body) = response.into_parts();
            let body = body.into_with_config().limit(MAX_RESPONSE_BYTES);
            Ok((head.status, body.read_to_vec()?))
        });
        let (may_pass, why) = match response {
            Err(error) => (true, error.to_string()),
            Ok((status, body)) if status.is_success() => match Token::parse(&body) {
                Some(token) => return Ok(token),
                None => (false, NO_TOKEN.to_owned()),
            },
            Ok((status, body)) => {
                let json: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
                let why = json["error"].as_str().map(str::to_owned);
                (status.is_server_error(), why.unwrap_or(status.to_string()))
            }
        };
        Err(match may_pass {
            true => BotError::Unavailable { url, why },
            false => BotError::Refused { url, why },
        })
    }
}
