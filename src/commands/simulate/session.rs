//! One simulated player's session, as the rows that a server would have sent.

use std::sync::Arc;

use slackline_gameserver::Rules;
use slackline_replay::run::{Observer, Runner, Settings};
use slackline_rows::{Counters, Exposure, Record, Window};
use slackline_throttle::{Fate, Micros, Offset, Pacing, PolicySpec};

use super::crowd::Member;

const ROW_US: i64 = 10_000_000;

/// What all sessions of a run share.
pub struct Stage {
    pub rules: Rules,
    pub default: PolicySpec,
    pub server: String,
    pub began_us: i64,
    pub length: Micros,
}

/// Counts a run's events into rows. Those past the last row are left out.
struct Meter {
    rows: Vec<Counters>,
    offset: Option<Offset>,
}

impl Meter {
    fn row(&mut self, time: Micros) -> Option<&mut Counters> {
        self.rows.get_mut((time.get().max(0) / ROW_US) as usize)
    }
}

impl Observer for Meter {
    fn packet(&mut self, time: Micros, offset: Offset, delay: Option<Micros>) {
        let moved = offset - self.offset.replace(offset).unwrap_or(offset);
        let Some(row) = self.row(time) else { return };
        row.offset_moved_us += moved.get().unsigned_abs();
        row.packets += u32::from(delay.is_some());
        row.packets_lost += u32::from(delay.is_none());
    }

    fn command(&mut self, due: Micros, fate: Fate) {
        let Some(row) = self.row(due) else { return };
        match fate {
            Fate::OnTime { waited } => row.count_on_time(waited.get()),
            Fate::Extrapolated => row.count_extrapolated(),
            _ => row.count_predicted(),
        }
    }
}

impl Stage {
    pub fn play(&self, member: &Member<'_>) -> anyhow::Result<Vec<Record>> {
        let (policies, mut subject) =
            self.rules
                .assign(&member.player, &member.match_id, &self.default);
        (subject.server, subject.session) = (self.server.clone(), member.number.into());
        let subject = Arc::new(subject);

        let mut settings = Settings::default();
        if policies.deadline_pacing {
            settings.pacing = Pacing::Deadline;
        }
        let mut runner = Runner::new(&policies.command, &settings, member.trace.floor())?;
        let starts = || (0..self.length.get()).step_by(ROW_US as usize);
        let mut meter = Meter {
            rows: vec![Counters::default(); starts().count()],
            offset: None,
        };
        let frames =
            (0..).map(|frame: u32| Micros::from_ms(f64::from(frame) * 1e3 / member.frame_rate));
        for now in frames.take_while(|now| *now < self.length) {
            runner.frame(
                now,
                |sent| member.trace.fate_looped(member.start + sent),
                &mut meter,
            );
        }

        let exposures = subject
            .enrollments
            .iter()
            .map(|place| Exposure::new(subject.clone(), self.began_us, place.clone()).into());
        let windows = starts()
            .zip(meter.rows)
            .zip(0..)
            .map(|((start, mut counters), sequence)| {
                // The simulated client and server never stall.
                counters.blamed_network = counters.starved();
                counters.played_us = ROW_US.min(self.length.get() - start).unsigned_abs();
                Window::new(subject.clone(), sequence, self.began_us + start, counters).into()
            });
        Ok(exposures.chain(windows).collect())
    }
}
