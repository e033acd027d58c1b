//! From a client's request to its proof that it has the token's keys and is at its address.

use std::{collections::HashMap, sync::Arc};

use slackline_fleet::Player;

use super::{
    admission::Admission,
    sockets::{Route, Sockets},
    tokens::{LIFETIME_SECONDS, Tokens},
    wire::{CHALLENGE_BYTES, Keys, Kind, MAX_DATAGRAM_BYTES},
};
use crate::{metrics::Metrics, user_data};

/// A client that was sent a challenge.
pub(super) struct Applicant {
    pub(super) player: Player,
    pub(super) keys: Keys,
    token: u64,
    /// Random, so only a client that receives at its address can repeat it.
    challenge: [u8; CHALLENGE_BYTES],
    expires: i64,
}

pub(super) struct Handshakes {
    /// At most one for each token. A route may have a connection too, if its client restarted.
    applicants: HashMap<Route, Applicant>,
    /// Numbers challenges and denials. It starts at 2⁶³, since a connection counts from 0 under the
    /// same key.
    sequence: u64,
    sockets: Arc<Sockets>,
    tokens: Arc<Tokens>,
    admission: Arc<Admission>,
    metrics: Arc<Metrics>,
}

impl Handshakes {
    pub(super) fn new(
        sockets: Arc<Sockets>,
        tokens: Arc<Tokens>,
        admission: Arc<Admission>,
        metrics: Arc<Metrics>,
    ) -> Self {
        Self {
            applicants: HashMap::new(),
            sequence: 1 << 63,
            sockets,
            tokens,
            admission,
            metrics,
        }
    }

    /// Answers a good request with a challenge, or with a denial if there is no room.
    pub(super) fn handle_request(
        &mut self,
        route: Route,
        datagram: &mut [u8],
        now: i64,
    ) -> Option<()> {
        let request = self.tokens.accept(route, datagram, now)?;
        let mut challenge = [0; CHALLENGE_BYTES];
        match self.applicants.get(&route) {
            // A client repeats its request, and answers whichever challenge comes first.
            Some(earlier) if earlier.token == request.token => challenge = earlier.challenge,
            _ => getrandom::fill(&mut challenge).ok()?,
        }
        let applicant = Applicant {
            player: user_data::from_user_data(&request.user_data)?,
            keys: request.keys,
            token: request.token,
            challenge,
            expires: now + i64::from(LIFETIME_SECONDS) * 1_000_000,
        };
        if self.admission.check(&applicant.player.id).is_ok() {
            self.send(route, &applicant.keys, Kind::Challenge, &challenge);
            self.applicants.insert(route, applicant);
        } else {
            self.deny(route, &applicant);
        }
        Some(())
    }

    /// Gives a client that repeated its challenge and for whom there is room, and spends its token.
    pub(super) fn handle_response(
        &mut self,
        route: Route,
        datagram: &mut [u8],
        now: i64,
    ) -> Option<Applicant> {
        let applicant = self.applicants.get(&route)?;
        if applicant.keys.open(datagram)?.1 != applicant.challenge {
            return None;
        }
        let applicant = self.applicants.remove(&route)?;
        if self.admission.check(&applicant.player.id).is_err() {
            self.deny(route, &applicant);
            // The denial may be lost, and the response then comes again.
            self.applicants.insert(route, applicant);
            return None;
        }
        self.tokens.spend(applicant.token, now).then_some(applicant)
    }

    pub(super) fn forget_expired(&mut self, now: i64) {
        self.applicants.retain(|_, it| it.expires > now);
    }

    fn deny(&mut self, route: Route, applicant: &Applicant) {
        self.send(route, &applicant.keys, Kind::Denied, &[]);
        self.metrics.disconnected("refused");
    }

    fn send(&mut self, route: Route, keys: &Keys, kind: Kind, body: &[u8]) {
        self.sequence += 1;
        let buffer = &mut [0; MAX_DATAGRAM_BYTES];
        self.sockets
            .send(route, keys.seal(kind, self.sequence, body, buffer));
    }
}
