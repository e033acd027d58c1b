//! The tick's thread: it keeps its own deadline, and does all that allocates between two ticks.

mod output;
mod players;
mod wait;

use std::{
    collections::VecDeque,
    io::Write,
    os::unix::net::UnixStream,
    sync::{Arc, atomic::Ordering::Relaxed, mpsc::Receiver},
    thread,
};

pub(crate) use output::{Note, Notes, Shots};
pub(crate) use players::Players;
use slackline_fleet::{Player, TickSample};
use slackline_throttle::{ServerTime, Timing};
use wait::{Progress, Wait};

use crate::{
    clock::Clock,
    net::{ConnectionId, Inbound},
    shared::Shared,
};

/// The thread wakes this early and takes in packets, so that few are left at the deadline.
const HEAD_START_MICROS: i64 = 1_000;
/// How long a tick waits for a stalled network thread before it runs without it.
const MAX_WAIT_MICROS: i64 = 250_000;
/// Joins, leaves and changes of arm stop this long after a tick, and go on after the next.
const UPKEEP_MICROS: i64 = 4_000;
/// Joins and leaves that wait for that time. When more come, they are served at once.
const MAX_PENDING: usize = 4_096;

pub(crate) struct Ticker {
    players: Players,
    timing: Timing,
    inbound: Receiver<Inbound>,
    /// A connection that came, with its player, or went.
    pending: VecDeque<(ConnectionId, Option<Arc<Player>>)>,
    shared: Arc<Shared>,
    clock: Clock,
}

impl Ticker {
    pub(crate) fn new(
        players: Players,
        timing: Timing,
        inbound: Receiver<Inbound>,
        shared: Arc<Shared>,
    ) -> Self {
        Self {
            players,
            timing,
            inbound,
            pending: VecDeque::with_capacity(MAX_PENDING),
            clock: shared.clock,
            shared,
        }
    }

    /// Ticks until the server stops. A byte written to `waker` wakes the network thread.
    pub(crate) fn run(mut self, mut waker: UnixStream) {
        while !self.shared.is_stopping.load(Relaxed) {
            let deadline = self.players.game.next_tick();
            thread::sleep(self.clock.until(deadline.get() - HEAD_START_MICROS));
            let now = self.receive_until(deadline);

            let tick = self.players.game.tick(now, &mut self.players.output);
            self.players.output.packets.pass();
            let _ = waker.write(&[0]);

            let done = self.clock.now();
            let sample = TickSample {
                at: now,
                lateness: tick.lateness,
                hitch: tick.hitch,
                matches: self.players.game.matches() as u32,
            };
            let notes = &mut self.players.output.notes.current;
            notes.sample(Note::Tick(sample, done - now));
            self.shared.ticked(done);
            self.upkeep(done.get() + UPKEEP_MICROS);
            self.players.output.notes.pass();
        }
        self.players.close(self.clock.now());
    }

    /// Takes in every packet that arrived before the latest slot that is due, and returns the
    /// tick's time.
    ///
    /// Waiting for the network thread's watermark means that a packet stamped before its deadline is
    /// never counted as late, and that a stall of that thread shows as the hitch that it is.
    fn receive_until(&mut self, deadline: ServerTime) -> ServerTime {
        let give_up = self.clock.micros() + MAX_WAIT_MICROS;
        let mut wait = Wait::new(deadline, self.timing.tick);
        let mut timeout = give_up;
        while self.clock.micros() < give_up {
            match self.inbound.recv_timeout(self.clock.until(timeout)) {
                Ok(Inbound::Packet(connection, arrival, bytes)) => {
                    self.players.receive(connection, arrival, &bytes)
                }
                Ok(Inbound::Joined(connection, player)) => self.queue(connection, Some(player)),
                Ok(Inbound::Left(connection)) => self.queue(connection, None),
                Ok(Inbound::ReadUntil(read)) => {
                    let now = self.clock.now();
                    match wait.on_watermark(read, now) {
                        Progress::Complete => return now,
                        // A timeout in the past: empty the queue, and then stop.
                        Progress::Lagging => timeout = 0,
                        Progress::Incomplete => {}
                    }
                }
                Err(_) => break,
            }
        }
        thread::sleep(self.clock.until(deadline.get()));
        self.clock.now()
    }

    fn queue(&mut self, connection: ConnectionId, player: Option<Arc<Player>>) {
        if self.pending.len() == MAX_PENDING {
            self.serve_pending();
        }
        self.pending.push_back((connection, player));
    }

    fn serve_pending(&mut self) -> bool {
        match self.pending.pop_front() {
            Some((connection, Some(player))) => {
                self.players.join(self.clock.now(), connection, player)
            }
            Some((connection, None)) => self.players.leave(self.clock.now(), connection),
            None => return false,
        }
        true
    }

    fn upkeep(&mut self, until: i64) {
        if let Some(assigner) = self.shared.try_assigner() {
            self.players.set_assigner(assigner);
        }
        // Both in each round, so that a stream of joins cannot hold up a kill switch.
        while self.serve_pending() | self.players.reassign_one(self.clock.now()) {
            if self.clock.micros() >= until {
                break;
            }
        }
    }
}
