//! Tests of the tick's side and the reporter together, with no socket, thread or clock.

mod agreement;
mod churn;
mod shots;

use std::sync::{Arc, Mutex};

use slackline_fleet::Assigner;
use slackline_rows::Record;
use slackline_throttle::ServerTime;

use crate::{
    Bot, Options,
    bots::client::BotClient,
    net::{ConnectionId, Outbound},
    relay::{Drainer, relay},
    reporting::ReporterThread,
    shared::Shared,
    tick::{Notes, Players},
};

struct Rig {
    players: Players,
    reporter: ReporterThread,
    to_send: Drainer<Outbound>,
    to_write: Drainer<Notes>,
    records: Arc<Mutex<Vec<Record>>>,
    now: ServerTime,
}

impl Rig {
    fn new(options: &Options, experiments: &str) -> Self {
        let experiments: slackline_experiments::Config = experiments.parse().unwrap();
        let assigner = Assigner::new(options.info(), experiments);
        let shared = Arc::new(Shared::new(options, assigner).unwrap());
        let (slots, now) = (options.max_players, ServerTime::ZERO);
        let (packets, to_send) = relay(|| Outbound::for_slots(slots));
        let (notes, to_write) = relay(|| Notes::for_slots(slots));
        let records = Arc::new(Mutex::new(Vec::new()));
        let players =
            Players::new(options, shared.assigner(), slots, 1, now, (packets, notes)).unwrap();
        let reporter = ReporterThread::new(options, slots, shared, records.clone()).unwrap();
        Self {
            players,
            reporter,
            to_send,
            to_write,
            records,
            now,
        }
    }

    fn write_notes(&mut self) {
        self.players.output.notes.pass();
        for mut notes in self.to_write.full.try_iter() {
            self.reporter.drain(&mut notes);
            self.to_write.give_back(notes);
        }
    }

    /// Seats `bot`, lets it play for `millis` and leave, and returns all that was written.
    fn play(&mut self, bot: &Bot, millis: i64) -> Vec<Record> {
        let connection = ConnectionId { slot: 0, serial: 0 };
        self.players
            .join(self.now, connection, Arc::new(bot.player().clone()));
        let mut play = BotClient::new(bot, self.now.get());
        let end = self.now.get() + 1_000 * millis;
        while self.now.get() < end {
            let now = ServerTime::new(play.next_event())
                .min(self.players.game.next_tick())
                .max(self.now);
            self.now = now;
            play.advance(now.get(), |packet| {
                self.players.receive(connection, now, packet)
            });
            if now == self.players.game.next_tick() {
                self.players.game.tick(now, &mut self.players.output);
                self.players.output.packets.pass();
                for mut sent in self.to_send.full.try_iter() {
                    sent.packets()
                        .for_each(|(_, packet)| play.receive(now.get(), packet.to_vec()));
                    sent.clear();
                    self.to_send.give_back(sent);
                }
                self.write_notes();
            }
        }
        self.players.leave(self.now, connection);
        self.write_notes();
        std::mem::take(&mut self.records.lock().unwrap())
    }
}
