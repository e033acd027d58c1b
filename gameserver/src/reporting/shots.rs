//! The demo game's own outcomes: each player's `shots` and `hits`.

use slackline_fleet::declared_outcomes;
use slackline_rows::{Record, Subject};

use crate::{shared::Shared, tick::Shots};

/// Outcomes are kept far longer than rows, so they are summed over this long before they are sent.
const SEND_EVERY_US: i64 = 30_000_000;

/// One connection's shots since they were last sent.
#[derive(Default)]
pub(super) struct UnsentShots {
    shots: Shots,
    /// When the first of them was reported.
    since_us: i64,
}

impl UnsentShots {
    /// Adds the shots of the interval that began at `time_us`. Says whether it is time to send.
    pub(super) fn add(&mut self, shots: Shots, time_us: i64) -> bool {
        if self.shots.fired == 0 {
            self.since_us = time_us;
        }
        self.shots.fired += shots.fired;
        self.shots.hit += shots.hit;
        time_us - self.since_us >= SEND_EVERY_US
    }

    pub(super) fn send(
        &mut self,
        subject: &Subject,
        shared: &Shared,
        put: &mut impl FnMut(Record),
    ) {
        let Shots { fired, hit } = std::mem::take(&mut self.shots);
        if fired > 0 {
            let values = [("shots", fired.into()), ("hits", hit.into())];
            let assigner = shared.assigner();
            let outcomes =
                declared_outcomes(assigner.experiments(), subject, self.since_us, &values);
            outcomes.into_iter().map(Record::Outcome).for_each(put);
        }
    }
}
