//! How a game reports outcomes of its own.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use slackline_experiments::Config;
use slackline_rows::{Outcome, Record, Subject};

use crate::{Error, Pipeline, calendar::unix_us};

/// A player's value, dated now. No two that a process makes have the same time, so equal values
/// all count, while one that is sent twice counts once.
pub fn outcome_now(player: impl Into<String>, name: impl Into<String>, value: f64) -> Outcome {
    static LAST_US: AtomicI64 = AtomicI64::new(0);
    let now_us = unix_us();
    // A step back of over a second is a clock that was set right, and is followed.
    let next = |last_us: i64| match last_us - now_us {
        0..1_000_000 => last_us + 1,
        _ => now_us,
    };
    let (Ok(last_us) | Err(last_us)) = LAST_US.fetch_update(Relaxed, Relaxed, |it| Some(next(it)));
    Outcome {
        time_us: Some(next(last_us)),
        ..Outcome::new(player, name, value)
    }
}

impl Pipeline {
    /// Hands an outcome over without waiting. It travels with the rows, and through the same spool.
    ///
    /// ```no_run
    /// # fn example(pipeline: slackline_fleet::Pipeline) -> Result<(), slackline_fleet::Error> {
    /// use slackline_fleet::{Outcome, outcome_now};
    ///
    /// pipeline.send_outcome(outcome_now("4711", "spend", 4.99))?;
    /// pipeline.send_outcome(Outcome { match_id: "eu-17".into(), ..outcome_now("", "abandoned", 1.0) })?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if the database would refuse it, and [`Error::QueueFull`] if it was dropped.
    pub fn send_outcome(&self, outcome: Outcome) -> Result<(), Error> {
        let mut record = Record::Outcome(outcome);
        (record.repair()).map_err(|why| Error::Invalid(why.to_string()))?;
        (self.sink().offer(record).then_some(())).ok_or(Error::QueueFull)
    }
}

/// Outcomes for those of a connection's `values`, by name, that its experiments declare. Each counts
/// only in that experiment's present phase, so bots that come back under the same names start afresh.
pub fn declared_outcomes(
    config: &Config,
    subject: &Subject,
    time_us: i64,
    values: &[(&str, f64)],
) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    for enrollment in &subject.enrollments {
        let experiment = config.experiment(&enrollment.experiment);
        let declared = experiment.map_or(&[][..], |it| &it.outcomes);
        for &(name, value) in values {
            let mut names = declared.iter().flat_map(|it| it.value_names());
            if names.any(|it| it.eq_ignore_ascii_case(name)) {
                outcomes.push(Outcome {
                    match_id: subject.match_id.clone(),
                    time_us: Some(time_us),
                    experiment: enrollment.experiment.clone(),
                    phase: enrollment.phase,
                    ..Outcome::new(&subject.player, name, value)
                });
            }
        }
    }
    outcomes
}
