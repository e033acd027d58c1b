//! The tick's thread: it keeps its own deadline, and does all that allocates between two ticks.

mod outlet;
mod table;
mod wait;

use std::{
    collections::VecDeque,
    io::Write,
    os::unix::net::UnixStream,
    sync::{Arc, mpsc::Receiver},
    thread,
    time::Duration,
};

pub(crate) use outlet::{Note, Notes, TickNote, Watch};
use slackline_throttle::ServerTime;
pub(crate) use table::Table;
use wait::{Heard, Wait};

use crate::{
    Player,
    clock::Clock,
    net::{Inbound, Seat},
    server::Shared,
};

/// The thread wakes this early and takes in packets, so that few are left at the deadline.
const HEAD_START_MICROS: i64 = 1_000;
/// How long a tick waits for a stalled network thread before it runs without it.
const PATIENCE_MICROS: i64 = 250_000;
/// Joins, leaves and changes of arm stop this long after a tick, and go on after the next.
const CHORES_MICROS: i64 = 4_000;
/// Joins and leaves that wait for that time. When more come, they are served at once.
const LOBBY: usize = 4_096;

pub(crate) struct Ticker {
    table: Table,
    inbound: Receiver<Inbound>,
    /// A connection that came, with its player, or went.
    lobby: VecDeque<(Seat, Option<Arc<Player>>)>,
    shared: Arc<Shared>,
    clock: Clock,
}

impl Ticker {
    pub(crate) fn new(table: Table, inbound: Receiver<Inbound>, shared: Arc<Shared>) -> Self {
        Self {
            table,
            inbound,
            lobby: VecDeque::with_capacity(LOBBY),
            clock: shared.clock,
            shared,
        }
    }

    /// Ticks until the server stops. A byte written to `bell` wakes the network thread.
    pub(crate) fn run(mut self, mut bell: UnixStream) {
        while !self.shared.is_stopping() {
            let deadline = self.table.game.next_tick();
            thread::sleep(self.clock.until(deadline.get() - HEAD_START_MICROS));
            let now = self.take_in(deadline);

            let tick = self.table.game.tick(now, &mut self.table.outlet);
            self.table.outlet.packets.pass();
            let _ = bell.write(&[0]);

            let done = self.clock.now();
            let span = |micros: i64| Duration::from_micros(micros.max(0) as u64);
            self.table.outlet.notes.current.sample(Note::Tick(TickNote {
                at: now,
                lateness: span(tick.lateness.get()),
                duration: span((done - now).get()),
                hitch: tick.hitch,
                matches: self.table.game.matches(),
            }));
            self.shared.ticked(done);
            self.chores(done.get() + CHORES_MICROS);
            self.table.outlet.notes.pass();
        }
        self.table.close(self.clock.now());
    }

    /// Takes in every packet that arrived before the latest slot that is due, and returns the
    /// tick's time.
    ///
    /// Waiting for the network thread's word means that a packet stamped before its deadline is
    /// never counted as late, and that a stall of that thread shows as the hitch that it is.
    fn take_in(&mut self, deadline: ServerTime) -> ServerTime {
        let give_up = self.clock.micros() + PATIENCE_MICROS;
        let mut wait = Wait::new(deadline, self.table.interval);
        let mut patience = give_up;
        while self.clock.micros() < give_up {
            match self.inbound.recv_timeout(self.clock.until(patience)) {
                Ok(Inbound::Packet(seat, arrival, bytes)) => {
                    self.table.receive(seat, arrival, &bytes)
                }
                Ok(Inbound::Joined(seat, player)) => self.queue(seat, Some(player)),
                Ok(Inbound::Left(seat)) => self.queue(seat, None),
                Ok(Inbound::ReadUntil(read)) => {
                    let now = self.clock.now();
                    match wait.hear(read, now) {
                        Heard::All => return now,
                        Heard::Enough => patience = 0,
                        Heard::TooLittle => {}
                    }
                }
                Err(_) => break,
            }
        }
        thread::sleep(self.clock.until(deadline.get()));
        self.clock.now()
    }

    fn queue(&mut self, seat: Seat, player: Option<Arc<Player>>) {
        if self.lobby.len() == LOBBY {
            self.serve_lobby();
        }
        self.lobby.push_back((seat, player));
    }

    fn serve_lobby(&mut self) -> bool {
        match self.lobby.pop_front() {
            Some((seat, Some(player))) => self.table.join(self.clock.now(), seat, player),
            Some((seat, None)) => self.table.leave(self.clock.now(), seat),
            None => return false,
        }
        true
    }

    fn chores(&mut self, until: i64) {
        if let Some(rules) = self.shared.rules_if_free() {
            self.table.follow(rules);
        }
        // Both in each round, so that a stream of joins cannot hold up a kill switch.
        while self.serve_lobby() | self.table.reassign_one(self.clock.now()) {
            if self.clock.micros() >= until {
                break;
            }
        }
    }
}
