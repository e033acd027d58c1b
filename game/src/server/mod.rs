//! The authoritative server: many matches, fed packets and ticks by a host.

mod blame;
mod clock;
mod config;
mod course;
mod guard;
mod host;
mod ledger;
mod matches;
mod meter;
mod recorder;
mod rewind;
mod sequence;
pub(crate) mod session;
mod shape;

use slackline_throttle::{Micros, Offset, ServerTime};

use self::clock::Clock;
pub(crate) use self::config::default_world_policy;
pub use self::config::{ConfigError, Policies, ServerConfig};
pub use self::course::Picture;
pub use self::host::{
    Cheat, ClientId, Commit, Host, JoinError, MatchId, Refused, Source, Tick, Window,
};
use self::matches::{Match, Seat};
use self::session::Session;
use crate::arena::Body;
use crate::wire::{Command, MAX_COMMANDS, Up, Writer};

/// The server's state machine. [`receive`](Self::receive) and [`tick`](Self::tick) never allocate.
///
/// Its clock is the host's: any that starts at or above zero and does not run backward.
pub struct Server {
    config: ServerConfig,
    clock: Clock,
    /// An entry is `None` once its match has emptied, and is then used for the next.
    matches: Vec<Option<Match>>,
    next_match: u64,
    /// Each client's place in `matches`, and its seat there.
    places: Box<[Option<(usize, usize)>]>,
    players: usize,
    /// The next tick takes a snapshot if it is this one or later.
    next_snapshot: i64,
    /// Ticks from this one on were skipped, and no call of `tick` has said so yet.
    skipped_from: Option<ServerTime>,
    commands: Vec<Command>,
    made_with: Vec<Offset>,
    writer: Writer,
}

impl Server {
    /// A server with no players, whose first tick is the first after `now`.
    pub fn new(config: ServerConfig, now: ServerTime) -> Result<Self, ConfigError> {
        config.check()?;
        Ok(Self {
            clock: Clock::new(config.timing.tick, config.hitch, now),
            matches: Vec::new(),
            next_match: config.first_match,
            places: vec![None; config.max_players].into(),
            players: 0,
            next_snapshot: 0,
            skipped_from: None,
            commands: Vec::with_capacity(MAX_COMMANDS),
            made_with: Vec::with_capacity(MAX_COMMANDS),
            writer: Writer::new(),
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
        game.seat(
            seat,
            client,
            Session::new(client, &self.config, now, policies),
        );
        self.places[client.0 as usize] = Some((index, seat));
        self.players += 1;
        Ok(id)
    }

    /// Removes a client, after handing over its open window and the rest of its recording.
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
            seat.session.set_recording(false, host);
            seat.session.close(now, host);
            self.players -= 1;
        }
        if game.seats.iter().all(Option::is_none) {
            self.matches[index] = None;
        }
    }

    /// Changes a client's policies; its clocks slew to the new targets. The open window is handed
    /// over first, even if the policies are the same, so change the client's labels afterwards.
    pub fn set_policies(
        &mut self,
        now: ServerTime,
        client: ClientId,
        policies: &Policies,
        host: &mut impl Host,
    ) {
        if let Some(seat) = find(&mut self.matches, &self.places, client) {
            seat.session.set_policies(now, policies, host);
        }
    }

    /// Starts or stops handing a client's packets and ticks to the host.
    pub fn set_recording(&mut self, client: ClientId, on: bool, host: &mut impl Host) {
        if let Some(seat) = find(&mut self.matches, &self.places, client) {
            seat.session.set_recording(on, host);
        }
    }

    /// A player's committed state.
    pub fn body(&self, client: ClientId) -> Option<Body> {
        let (index, seat) = (*self.places.get(client.0 as usize)?)?;
        Some(self.matches[index].as_ref()?.seats[seat].as_ref()?.body)
    }

    /// The committed state of a player's whole match.
    pub fn picture(&self, client: ClientId) -> Option<Picture> {
        let (index, _) = (*self.places.get(client.0 as usize)?)?;
        Some(self.matches[index].as_ref()?.picture())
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
    pub fn receive(
        &mut self,
        now: ServerTime,
        client: ClientId,
        bytes: &[u8],
        host: &mut impl Host,
    ) -> Result<(), Refused> {
        self.notice_stall(now);
        let seat = find(&mut self.matches, &self.places, client).ok_or(Refused::NotConnected)?;
        match Up::read(bytes, &mut self.commands)? {
            Up::Probe(probe) => seat.session.probe(now, &probe, host),
            Up::Commands(head) => {
                self.made_with.clear();
                self.made_with
                    .extend(self.commands.iter().map(|command| command.made_with));
                let commands = (&self.commands[..], &self.made_with[..]);
                seat.session
                    .commands(now, &head, commands, self.clock.hitch, host)
            }
        }
    }

    /// When to call [`tick`](Self::tick) next.
    pub fn next_tick(&self) -> ServerTime {
        self.clock.time(self.clock.next)
    }

    /// Runs every tick that is due, then sends each client its target and, at the set rate, a
    /// snapshot. Feed in the packets that have come first.
    pub fn tick(&mut self, now: ServerTime, host: &mut impl Host) -> Tick {
        self.notice_stall(now);
        let lateness =
            (now - self.skipped_from.take().unwrap_or(self.next_tick())).max(Micros::ZERO);
        let mut steps = 0;
        while self.next_tick() <= now {
            let at = self.next_tick();
            for game in self.matches.iter_mut().flatten() {
                game.step(at, &self.config, self.clock.hitch, host);
            }
            self.clock.next += 1;
            steps += 1;
        }
        if steps > 0 {
            self.broadcast(self.clock.next - 1, host);
        }
        Tick {
            steps,
            lateness,
            hitch: self.clock.is_hitch(lateness),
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
            game.send(tick, &self.config, &mut self.writer, host);
        }
    }

    fn notice_stall(&mut self, now: ServerTime) {
        let due = self.next_tick();
        if self.clock.notice(now) {
            self.skipped_from.get_or_insert(due);
            let at = self.next_tick();
            for game in self.matches.iter_mut().flatten() {
                game.seats
                    .iter_mut()
                    .flatten()
                    .for_each(|seat| seat.session.skip_to(at));
            }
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
