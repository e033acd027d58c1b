//! Pauses arms that are shown to do harm.
//!
//! Two jobs take turns across the fleet. One checks the last minutes, which is cheap at any size.
//! The other reads every player of the phase, and so comes round less often in a large fleet.

use std::{
    future::poll_fn,
    pin::pin,
    task::ready,
    time::{Duration, Instant},
};

use slackline_experiments::{
    Change, Experiment, State,
    guardrail::{Harm, Lookback},
};
use sqlx::PgPool;

use super::{Author, Outcome, Query, Store};
use crate::{Error, jobs::Job};

/// Bad play is stored at once and calm play when its minute ends, so a phase's first rows overstate
/// a difference several times over. Until it has settled, its limits are this many times as high.
const UNSETTLED_FACTOR: f64 = 6.0;

/// How much of a phase a check reads.
#[derive(Clone, Copy)]
enum Check {
    LastMinutes,
    /// The whole phase, and each [`Lookback`].
    Everything,
}

impl Store {
    /// Checks every running experiment once, over its whole phase and its recent past, and pauses
    /// each harmful arm in the cohorts where it does harm. Returns the changes made.
    pub async fn enforce_guardrails(&self) -> Result<Vec<Outcome>, Error> {
        self.enforce(Check::Everything).await
    }

    /// Takes turns with the fleet's other processes to [enforce](Self::enforce_guardrails) the
    /// guardrails about once `every` so long; zero leaves it to the others. It never returns.
    pub async fn watch_guardrails(&self, every: Duration) {
        if every.is_zero() {
            return std::future::pending().await;
        }
        // After a check, the next waits at least `idle_factor` times as long as it took.
        let run = |name, check, idle_factor: u32, limit: Duration| {
            let job = Job {
                name,
                poll: (every / 4).max(Duration::from_millis(50)),
                limit,
                patience: 2 * limit,
            };
            job.run(&self.pool, move |pool: PgPool| async move {
                let began = Instant::now();
                gently(Store::new(pool).enforce(check)).await?;
                Ok(every.max(began.elapsed() * idle_factor))
            })
        };
        tokio::join!(
            run("guardrails", Check::LastMinutes, 2, Duration::from_secs(30)),
            run(
                "guardrails_phase",
                Check::Everything,
                10,
                Duration::from_secs(300)
            ),
        );
    }

    async fn enforce(&self, check: Check) -> Result<Vec<Outcome>, Error> {
        let config = self.current().await?.config;
        let (mut outcomes, mut failure) = (Vec::new(), None);
        let watched = |e: &&Experiment| e.state() == State::Running && !e.guardrails.is_empty();
        for experiment in config.experiments().iter().filter(watched) {
            // One experiment that cannot be read must not leave the others unguarded.
            let harms = self.harms(experiment, check).await.unwrap_or_else(|error| {
                failure = Some(error);
                Vec::new()
            });
            for harm in harms {
                outcomes.extend(self.pause(experiment, harm).await?);
            }
        }
        failure.map_or(Ok(outcomes), Err)
    }

    async fn harms(&self, experiment: &Experiment, check: Check) -> Result<Vec<Harm>, Error> {
        if self.is_unsettled(experiment).await? {
            let mut lenient = experiment.clone();
            lenient
                .guardrails
                .iter_mut()
                .for_each(|it| it.limit *= UNSETTLED_FACTOR);
            let mut harms = self
                .recent_harms(&lenient, None, &Lookback::ALL[..1])
                .await?;
            for harm in &mut harms {
                harm.reason += " (limits are higher in a phase's first minutes)";
            }
            return Ok(harms);
        }
        if let Check::LastMinutes = check {
            return self
                .recent_harms(experiment, None, &Lookback::ALL[..1])
                .await;
        }
        let mut query = Query::new(&experiment.name);
        (query.phase, query.guardrails_only) = (Some(experiment.phase), true);
        let mut harms = Vec::new();
        let evidence = self.evidence(&query).await?;
        for cohort in evidence.iter().flat_map(|it| &it.readout.cohorts) {
            for arm in cohort.arms.iter().filter(|arm| !arm.paused) {
                harms.extend(arm.harm.clone().map(|reason| Harm {
                    cohort: cohort.cohort.clone(),
                    arm: arm.arm.clone(),
                    reason,
                }));
            }
        }
        Ok(harms)
    }

    /// Whether servers are holding calm rows, and the phase has under three complete minutes.
    async fn is_unsettled(&self, experiment: &Experiment) -> Result<bool, Error> {
        let sql = "SELECT isfinite(settled) AND NOT EXISTS (
                SELECT FROM time_totals WHERE grain = 'minute' AND experiment = $1 AND phase = $2
                    AND bucket < settled - interval '3 minutes')
            FROM settled_until() settled";
        let query = sqlx::query_scalar(sql).bind(&experiment.name);
        Ok(query
            .bind(experiment.phase as i32)
            .fetch_one(&self.pool)
            .await?)
    }

    /// Does nothing if the experiment has changed since it was `judged` in a way that matters.
    async fn pause(&self, judged: &Experiment, harm: Harm) -> Result<Option<Outcome>, Error> {
        let Harm {
            cohort,
            arm,
            reason,
        } = harm;
        let current = self.current().await?;
        let still_holds = current.config.experiment(&judged.name).is_some_and(|e| {
            (e.phase, &e.control, &e.guardrails)
                == (judged.phase, &judged.control, &judged.guardrails)
                && e.state() != State::Stopped
        });
        if !still_holds {
            return Ok(None);
        }
        let mut author =
            Author::new("guardrail").because(format!("in cohort {cohort}, {arm} {reason}"));
        author.if_version = Some(current.version);
        let pause = Change::Pause {
            experiment: judged.name.clone(),
            arm: Some(arm),
            cohort: Some(cohort),
        };
        match self.change(&[pause], &author).await {
            Ok(outcome) if !outcome.changes.is_empty() => {
                tracing::warn!(
                    "a guardrail paused an arm of {}: {}",
                    judged.name,
                    author.reason
                );
                Ok(Some(outcome))
            }
            Ok(_) | Err(Error::Stale { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// Runs `work` on at most a quarter of one core, since a game may be running in this process.
async fn gently<T>(work: impl Future<Output = T>) -> T {
    let (mut work, mut rest) = (pin!(work), pin!(tokio::time::sleep(Duration::ZERO)));
    let mut owed = Duration::ZERO;
    poll_fn(|context| {
        ready!(rest.as_mut().poll(context));
        let began = Instant::now();
        let progress = work.as_mut().poll(context);
        owed += 3 * began.elapsed();
        // A timer cannot keep a much shorter rest.
        if owed > Duration::from_millis(5) {
            rest.as_mut()
                .reset((Instant::now() + std::mem::take(&mut owed)).into());
        }
        progress
    })
    .await
}
