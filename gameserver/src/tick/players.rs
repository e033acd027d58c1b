//! The game and its connected players. It reads no clock, so tests drive it in virtual time.

use std::sync::Arc;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_fleet::{Assigner, Player, Sampling};
use slackline_game::{ClientId, ServerConfig};
use slackline_rows::Subject;
use slackline_throttle::ServerTime;

use super::output::{Note, Notes, Shots, TickOutput};
use crate::{
    Options, StartError,
    net::{ConnectionId, Outbound},
    relay::Filler,
};

struct Connected {
    player: Arc<Player>,
    subject: Arc<Subject>,
    /// Uniform from 0 to 1. The connection is sampled when this is below the sample's rate.
    sample_key: f64,
}

pub(crate) struct Players {
    pub(crate) game: slackline_game::Server,
    pub(crate) output: TickOutput,
    /// By slot.
    connected: Vec<Option<Connected>>,
    assigner: Arc<Assigner>,
    /// Players in this slot and later ones may still have their arms from an earlier assigner.
    next_to_reassign: usize,
    options: Options,
    /// Makes match ids unique across the fleet, and across restarts.
    run: u64,
    random: ChaCha8Rng,
}

impl Players {
    pub(crate) fn new(
        options: &Options,
        assigner: Arc<Assigner>,
        slots: usize,
        seed: u64,
        now: ServerTime,
        (packets, notes): (Filler<Outbound>, Filler<Notes>),
    ) -> Result<Self, StartError> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let config = ServerConfig {
            max_players: slots,
            ..options.game
        };
        Ok(Self {
            game: slackline_game::Server::new(config, now)?,
            output: TickOutput {
                packets,
                notes,
                connections: vec![None; slots],
                shots: vec![Shots::default(); slots],
            },
            connected: (0..slots).map(|_| None).collect(),
            assigner,
            next_to_reassign: slots,
            options: options.clone(),
            run: random.random(),
            random,
        })
    }

    fn is_connected(&self, connection: ConnectionId) -> bool {
        self.output.connections[connection.slot as usize]
            .is_some_and(|(held, _)| held == connection)
    }

    /// Packets from a client that has not joined the game yet are dropped; it sends more.
    pub(crate) fn receive(&mut self, connection: ConnectionId, arrival: ServerTime, bytes: &[u8]) {
        if self.is_connected(connection)
            && let Err(why) =
                self.game
                    .receive(arrival, ClientId(connection.slot), bytes, &mut self.output)
        {
            self.output.notes.current.sample(Note::Refused(why.name()));
        }
    }

    pub(crate) fn join(&mut self, now: ServerTime, connection: ConnectionId, player: Arc<Player>) {
        let match_id = format!("{:016x}-{}", self.run, self.game.next_match().0);
        // Positive, so that the database shows the same number as a recording's file name, and
        // below 2^53, so that it survives a JSON reader that knows only floats.
        let session = self.random.random::<u64>() >> 11;
        let (policies, subject) = self.assigner.assign(&player, &match_id, session);
        if self
            .game
            .connect(now, ClientId(connection.slot), &policies)
            .is_err()
        {
            return self.output.packets.current.expelled.push(connection);
        }
        let (slot, subject) = (connection.slot as usize, Arc::new(subject));
        self.output
            .note(Note::Labelled(slot, policies.into(), subject.clone()));
        self.output.connections[slot] = Some((connection, Sampling::default()));
        self.connected[slot] = Some(Connected {
            player,
            subject,
            sample_key: self.random.random(),
        });
        self.update_sampling(slot);
    }

    pub(crate) fn leave(&mut self, now: ServerTime, connection: ConnectionId) {
        if self.is_connected(connection) {
            let slot = connection.slot as usize;
            self.game
                .disconnect(now, ClientId(connection.slot), &mut self.output);
            self.output.note(Note::Left(slot));
            self.output.connections[slot] = None;
            self.output.shots[slot] = Shots::default();
            self.connected[slot] = None;
        }
    }

    /// Players who join get their arms from `assigner` at once, and the others when
    /// [`reassign_one`](Self::reassign_one) reaches them.
    pub(crate) fn set_assigner(&mut self, assigner: Arc<Assigner>) {
        if !Arc::ptr_eq(&assigner, &self.assigner) {
            self.assigner = assigner;
            self.next_to_reassign = 0;
        }
    }

    /// Assigns one more player anew. False once all are up to date.
    pub(crate) fn reassign_one(&mut self, now: ServerTime) -> bool {
        let mut waiting = self
            .connected
            .iter_mut()
            .enumerate()
            .skip(self.next_to_reassign);
        let Some((slot, Some(it))) = waiting.find(|(_, it)| it.is_some()) else {
            self.next_to_reassign = self.connected.len();
            return false;
        };
        self.next_to_reassign = slot + 1;
        let (policies, subject) =
            self.assigner
                .assign(&it.player, &it.subject.match_id, it.subject.session);
        let client = ClientId(slot as u32);
        if *it.subject != subject || self.game.policies(client) != Some(&policies) {
            // This closes the open interval, which still gets the old labels.
            self.game
                .set_policies(now, client, &policies, &mut self.output);
            it.subject = Arc::new(subject);
            self.output
                .note(Note::Labelled(slot, policies.into(), it.subject.clone()));
        }
        self.update_sampling(slot);
        true
    }

    fn update_sampling(&mut self, slot: usize) {
        let (Some(it), Some((connection, before))) =
            (&self.connected[slot], self.output.connections[slot])
        else {
            return;
        };
        let mut sampling = self.options.sampler.sample(&it.player.id, it.sample_key);
        sampling.recorded |= self.assigner.records(&it.player.id);
        if sampling != before {
            let needs_packets = sampling.needs_packets();
            self.game
                .set_recording(ClientId(connection.slot), needs_packets, &mut self.output);
            self.output.connections[slot] = Some((connection, sampling));
            self.output.note(Note::Sampled(slot, sampling));
        }
    }

    /// Disconnects everyone, and hands over the last notes and packets.
    pub(crate) fn close(mut self, now: ServerTime) {
        for (connection, _) in self.output.connections.clone().into_iter().flatten() {
            self.leave(now, connection);
        }
        self.output.notes.finish();
        self.output.packets.finish();
    }
}
