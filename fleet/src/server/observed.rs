//! A player whose client runs none of Slackline's code.

use std::time::Instant;

use slackline_rows::Subject;
use slackline_session::{
    Config, Event, Hint, Micros, ObservedSession, PreparedPolicies, Response, ServerTime,
};

use super::handle::{Joined, PlayerHandle, Session};

impl Session for ObservedSession {
    fn swap_policies(&mut self, now: ServerTime, prepared: &mut PreparedPolicies) {
        self.swap_policies(now, prepared);
    }

    fn poll_event(&mut self) -> Option<Event> {
        self.poll_event()
    }

    fn close(&mut self, now: ServerTime) {
        self.close(now);
    }
}

/// One client of a game that has shipped, from [`Server::observe`](crate::Server::observe). Its
/// inputs feed rows, metrics, recordings and shadow policies. Dropping it closes its last row.
///
/// # Example
/// ```no_run
/// use slackline_fleet::{Client, Player, Server, ServerOptions};
/// use slackline_session::{Config, Micros, ServerTime, Timing};
///
/// let mut timing = Timing::default();
/// (timing.quantum, timing.tick) = (Micros::millis(20), Micros::millis(20));
/// let options = ServerOptions::new("eu-1", Config::new(timing)?);
/// let ingest = Client::new("https://ingest.example", "0123456789abcdef", None)?;
/// let server = Server::connect(options, ingest, "data".as_ref())?;
///
/// // With `None` for the client's response, the player is only observed.
/// let response = Some("time-left:aim=10".parse()?);
/// let mut player = server.observe(Player::new("ann"), "match-7", response, ServerTime::ZERO)?;
///
/// // For each input:
/// let (arrival, tick, slack_ms) = (ServerTime::new(988_000), 50, 12);
/// let hint = player.input(arrival, tick, Micros::millis(slack_ms));
/// let time_left_to_send = hint.map_or(slack_ms, |hint| hint.value);
///
/// drop(player);
/// server.stop(std::time::Duration::from_secs(3));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ObservedPlayer {
    session: ObservedSession,
    handle: PlayerHandle,
    /// The newest arrival, and when we were told of it.
    now: ServerTime,
    heard: Instant,
}

impl ObservedPlayer {
    pub(super) fn new(
        config: &Config,
        response: Option<Response>,
        joined: Joined,
        now: ServerTime,
    ) -> Self {
        let mut session = ObservedSession::new(config, response, &joined.policies);
        session.set_recording(joined.needs_packets);
        let handle = joined.handle;
        Self {
            session,
            handle,
            now,
            heard: Instant::now(),
        }
    }

    /// Takes the input for the game's `tick`, which came at `arrival` with `slack` left until that
    /// tick. A negative slack is late. This neither allocates nor waits.
    ///
    /// Returns the hint to send, or `None` where the game should send its own.
    pub fn input(&mut self, arrival: ServerTime, tick: i64, slack: Micros) -> Option<Hint> {
        (self.now, self.heard) = (self.now.max(arrival), Instant::now());
        self.handle.reassign(arrival, &mut self.session);
        let hint = self.session.handle_input(arrival, tick, slack);
        self.handle.forward(arrival, &mut self.session);
        hint
    }

    /// See [`ObservedSession::set_rtt`].
    pub fn set_rtt(&mut self, rtt: Micros) {
        self.session.set_rtt(rtt);
    }

    /// The player's policy, arms and other labels, as of the last input.
    pub fn subject(&self) -> &Subject {
        self.handle.subject()
    }
}

impl Drop for ObservedPlayer {
    fn drop(&mut self) {
        // A long silence before the player leaves counts as a session that ended in silence.
        let silence = Micros::millis(self.heard.elapsed().as_millis() as i64);
        self.handle.close(self.now + silence, &mut self.session);
    }
}
