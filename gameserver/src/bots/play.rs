//! The real game client between its frames and its link. It reads no clock and opens no socket.

use slackline_game::{Client, Pilot};
use slackline_throttle::ClientTime;

use super::{Bot, Link, link::InFlight};

/// One connection's play. Times are the host's, in microseconds.
pub(crate) struct Play {
    client: Client,
    pilot: Pilot,
    link: Link,
    up: InFlight,
    down: InFlight,
    /// The link and the frames count from here.
    began: i64,
    /// The client's wall clock less the host's. No two machines agree on the time.
    skew: i64,
    frame_rate: f64,
    frame: u64,
}

impl Play {
    pub(crate) fn new(bot: &Bot, now: i64) -> Self {
        Self {
            client: Client::new(),
            pilot: Pilot::new(bot.seed),
            link: bot.link.clone(),
            up: InFlight::default(),
            down: InFlight::default(),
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
    pub(crate) fn hear(&mut self, now: i64, packet: Vec<u8>) {
        self.down
            .send(now, self.link.down(now - self.began), packet);
    }

    /// Does all that is due, and gives `deliver` each packet that has reached the uplink's end.
    pub(crate) fn advance(&mut self, now: i64, mut deliver: impl FnMut(&[u8])) {
        while let Some((arrival, packet)) = self.down.arrived(now) {
            // A packet that the client cannot use is as good as lost.
            let _ = self
                .client
                .receive(ClientTime::new(arrival + self.skew), &packet);
        }
        let (wall, elapsed) = (ClientTime::new(now + self.skew), now - self.began);
        if now >= self.next_frame() {
            // Frames that the thread slept through are dropped, as a display drops them.
            self.frame = self
                .frame
                .max((elapsed as f64 * self.frame_rate / 1e6) as u64)
                + 1;
            let input = self.pilot.drive(wall, self.client.view());
            if let Some(packet) = self.client.frame(wall, input) {
                self.up.send(now, self.link.up(elapsed), packet.to_vec());
            }
        }
        if self
            .client
            .next_deadline()
            .is_some_and(|deadline| deadline <= wall)
            && let input = self.pilot.drive(wall, self.client.view())
            && let Some(packet) = self.client.deadline(wall, input)
        {
            self.up.send(now, self.link.up(elapsed), packet.to_vec());
        }
        while let Some((_, packet)) = self.up.arrived(now) {
            deliver(&packet);
        }
    }
}
