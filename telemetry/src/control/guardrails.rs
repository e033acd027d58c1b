//! Pauses arms that are shown to do harm.

use std::time::{Duration, Instant};

use slackline_experiments::{Change, Experiment, State};

use super::{Author, Outcome, Query, Store};
use crate::{Error, connection::within};

/// After a check, the next waits this many times as long as it took. So a large experiment is
/// checked less often, and does not occupy the database.
const IDLE_FACTOR: u32 = 5;

/// A server that dies in the middle of its check holds up the next one for this long at most.
const LEASE: Duration = Duration::from_secs(60);

impl Store {
    /// Checks every running experiment once, and pauses each harmful arm in the cohorts where it
    /// does harm. Returns the changes made.
    pub async fn enforce_guardrails(&self) -> Result<Vec<Outcome>, Error> {
        let mut current = self.current().await?;
        let config = current.config.clone();
        let (mut outcomes, mut failure) = (Vec::new(), None);
        let watched = |e: &&Experiment| e.state() == State::Running && !e.guardrails.is_empty();
        for experiment in config.experiments().iter().filter(watched) {
            // One experiment that cannot be read must not leave the others unguarded.
            let harms = self.harms(experiment).await.unwrap_or_else(|error| {
                failure = Some(error);
                Vec::new()
            });
            for (pause, reason) in harms {
                let mut author = Author::new("guardrail").because(&reason);
                // The evidence may not hold for a configuration that has changed meanwhile.
                author.if_version = Some(current.version);
                let outcome = match self.change(&[pause], &author).await {
                    Err(Error::Stale { .. }) => return Ok(outcomes),
                    other => other?,
                };
                tracing::warn!("a guardrail paused an arm of {}: {reason}", experiment.name);
                current.version = outcome.version;
                outcomes.push(outcome);
            }
        }
        failure.map_or(Ok(outcomes), Err)
    }

    async fn harms(&self, experiment: &Experiment) -> Result<Vec<(Change, String)>, Error> {
        let mut query = Query::new(&experiment.name);
        query.phase = Some(experiment.phase);
        let mut harms = Vec::new();
        let evidence = self.evidence(&query).await?;
        for cohort in evidence.iter().flat_map(|it| &it.readout.cohorts) {
            for arm in cohort.arms.iter().filter(|arm| !arm.paused) {
                let Some(harm) = &arm.harm else { continue };
                let pause = Change::Pause {
                    experiment: experiment.name.clone(),
                    arm: Some(arm.arm.clone()),
                    cohort: Some(cohort.cohort.clone()),
                };
                let reason = format!("in cohort {}, {} {harm}", cohort.cohort, arm.arm);
                harms.push((pause, reason));
            }
        }
        Ok(harms)
    }

    /// Checks the guardrails if no other server has done so within `every`.
    async fn take_guardrail_turn(&self, every: Duration) -> Result<(), Error> {
        let claim = "UPDATE guardrail_turn SET next_at = now() + make_interval(secs => $1) WHERE next_at <= now()";
        let claim = sqlx::query(claim).bind(LEASE.as_secs_f64());
        if claim.execute(&self.pool).await?.rows_affected() == 0 {
            return Ok(());
        }
        let began = Instant::now();
        let checked = self.enforce_guardrails().await;
        let rest = every.max(began.elapsed() * IDLE_FACTOR).as_secs_f64();
        let release = "UPDATE guardrail_turn SET next_at = now() + make_interval(secs => $1)";
        sqlx::query(release).bind(rest).execute(&self.pool).await?;
        checked.map(drop)
    }

    /// Takes turns with the fleet's other processes to [enforce](Self::enforce_guardrails) the
    /// guardrails about once `every` so long; zero leaves it to the others. It never returns.
    pub async fn watch_guardrails(&self, every: Duration) {
        if every.is_zero() {
            return std::future::pending().await;
        }
        let mut failing = false;
        loop {
            tokio::time::sleep((every / 4).max(Duration::from_millis(50))).await;
            // Only a connection that has died unnoticed takes this long.
            let turn = within(10 * LEASE, self.take_guardrail_turn(every)).await;
            if let (Err(error), false) = (&turn, failing) {
                tracing::warn!("the guardrails cannot be checked: {error}");
            }
            failing = turn.is_err();
        }
    }
}
