//! Plays one simulated player, and gives the records that a server would have sent.

use std::sync::Arc;

use slackline_fleet::{Assigner, Calendar, Reporter};
use slackline_replay::run::{Observer, Runner, Settings};
use slackline_rows::Record;
use slackline_session::Event;
use slackline_throttle::{Micros, Timing};

use super::players::SimulatedPlayer;

/// What all players of a run share.
pub struct Simulation {
    pub assigner: Assigner,
    pub timing: Timing,
    pub calendar: Calendar,
    pub length: Micros,
}

struct Records(Reporter, Vec<Record>);

impl Observer for Records {
    fn event(&mut self, event: Event) {
        self.0
            .handle_event(event, &mut |record| self.1.push(record));
    }
}

impl Simulation {
    pub fn play(&self, it: &SimulatedPlayer) -> anyhow::Result<Vec<Record>> {
        let (policies, subject) = self
            .assigner
            .assign(&it.player, &it.match_id, it.number.into());
        let settings = Settings {
            timing: policies.apply(self.timing),
            pacing: policies.pacing(),
            ..Settings::default()
        };
        let mut runner = Runner::new(&policies.command, &settings, it.link.up.floor())?;
        let mut records = Records(Reporter::new(Arc::new(subject), self.calendar), Vec::new());
        let frames =
            (0..).map(|frame: u32| Micros::from_ms(f64::from(frame) * 1e3 / it.frame_rate));
        for now in frames.take_while(|now| *now < self.length) {
            runner.frame(now, |sent| it.link.up.delay(sent), &mut records);
        }
        runner.finish(self.length, &mut records);
        Ok(records.1)
    }
}
