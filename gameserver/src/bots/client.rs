//! The real game client, a pilot and a simulated link. It reads no clock and opens no socket.

use slackline_game::{Client, Pilot};
use slackline_replay::{DelayLine, Link};
use slackline_throttle::{ClientTime, Micros};

use super::Bot;

/// Packets in flight in one direction: over half a minute of a client at 240 frames a second.
const MAX_IN_FLIGHT: usize = 8_192;
/// A packet that is this overdue at the uplink's end, in microseconds, was held by a stop of the
/// bots' own process.
const MAX_OVERDUE: i64 = 1_000_000;

/// A bot for the length of one connection. Times are the host's, in microseconds.
pub(crate) struct BotClient {
    client: Client,
    pilot: Pilot,
    link: Link,
    up: DelayLine<Vec<u8>, i64>,
    down: DelayLine<Vec<u8>, i64>,
    /// The link and the frames count from here.
    began: i64,
    /// The client's wall clock minus the host's. No two machines agree on the time.
    skew: i64,
    frame_rate: f64,
    frame: u64,
}

impl BotClient {
    pub(crate) fn new(bot: &Bot, now: i64) -> Self {
        Self {
            client: Client::new(),
            pilot: Pilot::new(bot.seed),
            link: bot.link.clone(),
            up: DelayLine::new(MAX_IN_FLIGHT),
            down: DelayLine::new(MAX_IN_FLIGHT),
            began: now,
            skew: (bot.seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as i64,
            frame_rate: bot.frame_rate,
            frame: 0,
        }
    }

    pub(crate) fn is_playing(&self) -> bool {
        self.client.is_playing()
    }

    fn next_frame(&self) -> i64 {
        self.began + (self.frame as f64 * 1e6 / self.frame_rate).ceil() as i64
    }

    /// When [`advance`](Self::advance) next has something to do. A packet on the downlink matters
    /// only once the client acts, and keeps its own stamp until then.
    pub(crate) fn next_event(&self) -> i64 {
        let deadline = self.client.next_deadline().map(|at| at.get() - self.skew);
        [deadline, self.up.next_arrival()]
            .into_iter()
            .flatten()
            .fold(self.next_frame(), i64::min)
    }

    /// Puts a packet from the server on the downlink.
    pub(crate) fn receive(&mut self, now: i64, packet: Vec<u8>) {
        if let Some(delay) = self.link.down.delay(Micros::new(now - self.began)) {
            self.down.send(now + delay.get(), packet);
        }
    }

    /// Does all that is due, and gives `deliver` each packet that has reached the uplink's end.
    pub(crate) fn advance(&mut self, now: i64, mut deliver: impl FnMut(&[u8])) {
        while let Some((arrival, packet)) = self.down.receive(now) {
            // A packet that the client cannot use is as good as lost.
            let arrival = ClientTime::new(arrival + self.skew);
            let _ = self.client.receive(arrival, &packet);
        }
        let (wall, elapsed) = (ClientTime::new(now + self.skew), now - self.began);
        let is_frame_due = now >= self.next_frame();
        let mut send = |packet: Option<&[u8]>| {
            if let Some((packet, delay)) = packet.zip(self.link.up.delay(Micros::new(elapsed))) {
                self.up.send(now + delay.get(), packet.to_vec());
            }
        };
        if is_frame_due {
            // Frames that the thread slept through are dropped, as a display drops them.
            let current = (elapsed as f64 * self.frame_rate / 1e6) as u64;
            self.frame = self.frame.max(current) + 1;
            let input = self.pilot.drive(wall, self.client.view());
            send(self.client.frame(wall, input));
        }
        if self.client.next_deadline().is_some_and(|at| at <= wall) {
            let input = self.pilot.drive(wall, self.client.view());
            send(self.client.deadline(wall, input));
        }
        while let Some((arrival, packet)) = self.up.receive(now) {
            // A real link does not freeze with the machine. Delivered now, the packet would have the
            // server blame the network for the start of the freeze.
            if now - arrival < MAX_OVERDUE {
                deliver(&packet);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use slackline_fleet::Player;

    use super::*;

    #[test]
    fn a_packet_that_was_on_its_way_when_the_process_froze_is_not_delivered_seconds_late() {
        let link = Link::steady(Micros::millis(30), Micros::millis(30));
        let bot = Bot::new(Player::new("ann"), link, 1);
        for (wakes_at, expected) in [(100_000, 1), (4_000_000, 0)] {
            let (mut client, mut delivered) = (BotClient::new(&bot, 0), 0);
            for now in [0, wakes_at] {
                client.advance(now, |_| delivered += 1);
            }
            assert_eq!(delivered, expected);
        }
    }
}
