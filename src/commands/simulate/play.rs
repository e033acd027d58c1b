//! Plays one simulated player, and gives the records that a server would have sent.

use std::sync::Arc;

use slackline_fleet::{Assigner, Calendar, Reporter, declared_outcomes};
use slackline_replay::run::{Observer, Runner, Settings};
use slackline_rows::Record;
use slackline_session::Event;
use slackline_throttle::{Fate, Micros, ServerTime, Timing};

use super::{behaviour::Behaviour, players::SimulatedPlayer};

/// What all players of a run share.
pub struct Simulation {
    pub assigner: Assigner,
    pub timing: Timing,
    pub calendar: Calendar,
    pub length: Micros,
    /// The starved time after which the average player quits. `None` if nobody does.
    pub mean_patience: Option<Micros>,
}

struct Session {
    reporter: Reporter,
    behaviour: Behaviour,
    records: Vec<Record>,
}

impl Observer for Session {
    fn command(&mut self, _due: Micros, fate: Fate) {
        self.behaviour.handle_command(fate);
    }

    fn event(&mut self, event: Event) {
        (self.reporter).handle_event(event, &mut |record| self.records.push(record));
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
            interval: Micros::millis(5_000),
            ..Settings::default()
        };
        let mut runner = Runner::new(&policies.command, &settings, it.link.up.floor())?;
        let mut session = Session {
            reporter: Reporter::new(Arc::new(subject), self.calendar),
            behaviour: Behaviour::new(it.seed, self.mean_patience, settings.timing.quantum),
            records: Vec::new(),
        };
        let mut end = self.length;
        let frames =
            (0..).map(|frame: u32| Micros::from_ms(f64::from(frame) * 1e3 / it.frame_rate));
        for now in frames.take_while(|now| *now < self.length) {
            runner.frame(now, |sent| it.link.up.delay(sent), &mut session);
            if session.behaviour.has_quit() {
                end = now;
                break;
            }
        }
        runner.finish(end, &mut session);

        let Behaviour { shots, hits, .. } = session.behaviour;
        let mut values = vec![("shots", shots.into()), ("hits", hits.into())];
        if self.mean_patience.is_some() {
            values.push(("retained", (end == self.length).into()));
        }
        let (config, subject) = (self.assigner.experiments(), session.reporter.subject());
        let time_us = self.calendar.unix_us(ServerTime::ZERO + end);
        let outcomes = declared_outcomes(config, subject, time_us, &values);
        let mut records = session.records;
        session.reporter.finish(&mut |record| records.push(record));
        records.extend(outcomes.into_iter().map(Record::Outcome));
        Ok(records)
    }
}
