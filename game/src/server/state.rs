//! The authoritative server: many matches, fed packets and ticks by a host.

use slackline_session::{Config, ConfigError, Policies, TickClock, codec::Writer};
use slackline_throttle::{Micros, ServerTime};

use super::config::ServerConfig;
use super::course::MatchState;
use super::host::{ClientId, Host, JoinError, MatchId, Refused, TickReport};
use super::{matches::Match, seat::Seat};
use crate::arena::Body;

/// The server's state machine. [`receive`](Self::receive) and [`tick`](Self::tick) never allocate.
///
/// Its clock is the host's: any that starts at or above zero and does not run backward.
pub struct Server {
    config: ServerConfig,
    session_config: Config,
    clock: TickClock,
    /// An entry is `None` once its match has emptied, and is then used for the next.
    matches: Vec<Option<Match>>,
    next_match: u64,
    /// Each client's place in `matches`, and its seat there.
    places: Box<[Option<(usize, usize)>]>,
    players: usize,
    /// The next tick takes a snapshot if it is this one or later.
    next_snapshot: i64,
    writer: Writer,
}

impl Server {
    /// A server with no players, whose first tick is the first after `now`.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn new(config: ServerConfig, now: ServerTime) -> Result<Self, ConfigError> {
        let session_config = config.validate()?;
        Ok(Self {
            session_config,
            clock: TickClock::new(&session_config, now),
            matches: Vec::new(),
            next_match: config.first_match,
            places: vec![None; config.max_players].into(),
            players: 0,
            next_snapshot: 0,
            writer: Writer::default(),
            config,
        })
    }

    /// How many clients are connected.
    pub fn players(&self) -> usize {
        self.players
    }

    /// How many matches have players.
    pub fn matches(&self) -> usize {
        self.matches.iter().flatten().count()
    }

    /// The match that the next client will join, for assigning it to an arm by match.
    pub fn next_match(&self) -> MatchId {
        self.vacancy()
            .map_or(MatchId(self.next_match), |(_, _, id)| id)
    }

    fn vacancy(&self) -> Option<(usize, usize, MatchId)> {
        self.matches.iter().enumerate().find_map(|(index, game)| {
            let game = game.as_ref()?;
            Some((index, game.free_seat()?, game.id))
        })
    }

    /// Seats a client in the first match with room, or in a new one.
    ///
    /// # Errors
    /// If its slot is taken, or beyond the server's size.
    pub fn connect(
        &mut self,
        now: ServerTime,
        client: ClientId,
        policies: &Policies,
    ) -> Result<MatchId, JoinError> {
        match self.places.get(client.0 as usize) {
            None => {
                return Err(JoinError::Full {
                    client: client.0,
                    max_players: self.places.len(),
                });
            }
            Some(Some(_)) => return Err(JoinError::Taken(client.0)),
            Some(None) => {}
        }
        let (index, seat, id) = self.vacancy().unwrap_or_else(|| {
            let id = MatchId(self.next_match);
            self.next_match = self.next_match.wrapping_add(1);
            (
                self.matches
                    .iter()
                    .position(Option::is_none)
                    .unwrap_or(self.matches.len()),
                0,
                id,
            )
        });
        if index == self.matches.len() {
            self.matches.push(None);
        }
        let game = self.matches[index].get_or_insert_with(|| Match::new(id, &self.config));
        game.seat(seat, Seat::new(client, &self.session_config, policies, now));
        self.places[client.0 as usize] = Some((index, seat));
        self.players += 1;
        Ok(id)
    }

    /// Removes a client, after handing over its open interval and the rest of its recording.
    pub fn disconnect(&mut self, now: ServerTime, client: ClientId, host: &mut impl Host) {
        let place = self
            .places
            .get_mut(client.0 as usize)
            .and_then(Option::take);
        let Some((index, seat)) = place else { return };
        let Some(game) = &mut self.matches[index] else {
            return;
        };
        if let Some(mut seat) = game.seats[seat].take() {
            seat.session.close(now);
            seat.report(host);
            self.players -= 1;
        }
        if game.seats.iter().all(Option::is_none) {
            self.matches[index] = None;
        }
    }

    /// Changes a client's policies; its clocks slew to the new targets. The open interval is handed
    /// over first, even if the policies are the same, so change the client's labels afterwards.
    pub fn set_policies(
        &mut self,
        now: ServerTime,
        client: ClientId,
        policies: &Policies,
        host: &mut impl Host,
    ) {
        if let Some(seat) = find(&mut self.matches, &self.places, client) {
            seat.session.set_policies(now, policies);
            seat.report(host);
        }
    }

    /// Starts or stops handing a client's packets and ticks to the host.
    pub fn set_recording(&mut self, client: ClientId, on: bool, host: &mut impl Host) {
        if let Some(seat) = find(&mut self.matches, &self.places, client) {
            seat.session.set_recording(on);
            seat.report(host);
        }
    }

    /// A player's committed state.
    pub fn body(&self, client: ClientId) -> Option<Body> {
        Some(self.seat(client)?.body)
    }

    /// A player's policies.
    pub fn policies(&self, client: ClientId) -> Option<&Policies> {
        Some(self.seat(client)?.session.policies())
    }

    fn seat(&self, client: ClientId) -> Option<&Seat> {
        let (index, seat) = (*self.places.get(client.0 as usize)?)?;
        self.matches[index].as_ref()?.seats[seat].as_ref()
    }

    /// The committed state of a player's whole match.
    pub fn match_state(&self, client: ClientId) -> Option<MatchState> {
        let (index, _) = (*self.places.get(client.0 as usize)?)?;
        Some(self.matches[index].as_ref()?.match_state())
    }

    /// Puts a player at rest, in full health, so many millimetres east and north of the centre.
    pub fn place(&mut self, client: ClientId, x: i32, y: i32) {
        let Some(&Some((index, seat))) = self.places.get(client.0 as usize) else {
            return;
        };
        if let Some(game) = &mut self.matches[index] {
            game.place(seat, x, y);
        }
    }

    /// Takes a packet that came at `now`. Stamp it when it comes, not when the tick reads it.
    /// A repeated or outdated packet is dropped without an error.
    ///
    /// # Errors
    /// If the packet is refused. Count that, and carry on.
    pub fn receive(
        &mut self,
        now: ServerTime,
        client: ClientId,
        bytes: &[u8],
        host: &mut impl Host,
    ) -> Result<(), Refused> {
        let seat = find(&mut self.matches, &self.places, client).ok_or(Refused::NotConnected)?;
        let result = seat.session.handle_datagram(now, bytes);
        seat.report(host);
        Ok(result?)
    }

    /// When to call [`tick`](Self::tick) next.
    pub fn next_tick(&self) -> ServerTime {
        self.clock.next_tick()
    }

    /// Runs every tick that is due, then sends each client its target and, at the set rate, a
    /// snapshot. Feed in the packets that have come first.
    pub fn tick(&mut self, now: ServerTime, host: &mut impl Host) -> TickReport {
        let lateness = (now - self.next_tick()).max(Micros::ZERO);
        let (mut steps, mut newest) = (0, None);
        while let Some(tick) = self.clock.poll(now) {
            for game in self.matches.iter_mut().flatten() {
                game.step(tick, &self.config, host);
            }
            steps += 1;
            newest = Some(tick.number);
        }
        if let Some(tick) = newest {
            self.broadcast(tick, host);
        }
        let hitch = self.session_config.is_hitch(lateness);
        TickReport {
            steps,
            lateness,
            hitch,
        }
    }

    fn broadcast(&mut self, tick: i64, host: &mut impl Host) {
        let snapshot = tick >= self.next_snapshot;
        if snapshot {
            let every = i64::from(self.config.snapshot_ticks);
            self.next_snapshot = (tick / every + 1) * every;
        }
        for game in self.matches.iter_mut().flatten() {
            if snapshot {
                game.take_snapshot(tick, &self.config);
            }
            game.send(tick, &mut self.writer, host);
        }
    }
}

fn find<'a>(
    matches: &'a mut [Option<Match>],
    places: &[Option<(usize, usize)>],
    client: ClientId,
) -> Option<&'a mut Seat> {
    let (index, seat) = (*places.get(client.0 as usize)?)?;
    matches[index].as_mut()?.seats[seat].as_mut()
}
