//! Tests of the tick's table and the scribe together, with no socket, thread or clock.

mod agreement;
mod churn;

use std::sync::{Arc, Mutex};

use slackline_rows::Record;
use slackline_throttle::ServerTime;

use crate::{
    Bot, Options, Rules,
    bots::play::Play,
    net::{Outbound, Seat},
    relay::{Drainer, relay},
    scribe::Scribe,
    server::Shared,
    tick::{Notes, Table},
};

struct Rig {
    table: Table,
    scribe: Scribe,
    to_send: Drainer<Outbound>,
    to_write: Drainer<Notes>,
    records: Arc<Mutex<Vec<Record>>>,
    now: ServerTime,
}

impl Rig {
    fn new(options: &Options, experiments: &str) -> Self {
        let rules = Rules::new(
            experiments
                .parse::<slackline_experiments::Config>()
                .unwrap(),
        );
        let shared = Arc::new(Shared::new(options, rules).unwrap());
        let (slots, now) = (options.max_players, ServerTime::ZERO);
        let (packets, to_send) = relay(|| Outbound::for_slots(slots));
        let (notes, to_write) = relay(|| Notes::for_slots(slots));
        let records = Arc::new(Mutex::new(Vec::new()));
        let table = Table::new(options, shared.rules(), slots, 1, now, (packets, notes)).unwrap();
        let scribe = Scribe::new(options, slots, shared, records.clone()).unwrap();
        Self {
            table,
            scribe,
            to_send,
            to_write,
            records,
            now,
        }
    }

    fn write_notes(&mut self) {
        self.table.outlet.notes.pass();
        for mut notes in self.to_write.full.try_iter() {
            self.scribe.write(&mut notes);
            self.to_write.give_back(notes);
        }
    }

    /// Seats `bot`, lets it play for `millis` and leave, and returns all that was written.
    fn play(&mut self, bot: &Bot, millis: i64) -> Vec<Record> {
        let seat = Seat { slot: 0, serial: 0 };
        self.table
            .join(self.now, seat, Arc::new(bot.player().clone()));
        let mut play = Play::new(bot, self.now.get());
        let end = self.now.get() + 1_000 * millis;
        while self.now.get() < end {
            let now = ServerTime::new(play.next_event())
                .min(self.table.game.next_tick())
                .max(self.now);
            self.now = now;
            play.advance(now.get(), |packet| self.table.receive(seat, now, packet));
            if now == self.table.game.next_tick() {
                self.table.game.tick(now, &mut self.table.outlet);
                self.table.outlet.packets.pass();
                for mut sent in self.to_send.full.try_iter() {
                    sent.packets()
                        .for_each(|(_, packet)| play.hear(now.get(), packet.to_vec()));
                    sent.clear();
                    self.to_send.give_back(sent);
                }
                self.write_notes();
            }
        }
        self.table.leave(self.now, seat);
        self.write_notes();
        std::mem::take(&mut self.records.lock().unwrap())
    }
}
