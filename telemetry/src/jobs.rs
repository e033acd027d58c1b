//! Work that one process at a time does for the whole fleet, such as guardrails and retention.
//!
//! Turns and the last success are kept in the database. The view `job_health` says which jobs have
//! stopped, and [`health`](crate::health) makes that a metric and a failed readiness check.

use std::time::{Duration, Instant};

use sqlx::PgPool;
use tokio::time::{sleep, timeout};

use crate::{
    Error,
    connection::{sibling, within},
    schema::{self, Migrate},
};

/// How long a process that dies in its turn holds up the next one. A live one renews it.
const LEASE: Duration = Duration::from_secs(20);
/// For taking, renewing or ending a turn.
const BOOKKEEPING_TIMEOUT: Duration = Duration::from_secs(10);
/// A turn may take this many times as long as the last one did.
const GROWTH: u32 = 4;
/// But no more than this many times its job's `limit`.
const MAX_GROWTH: u32 = 60;

/// A background job.
#[derive(Clone, Copy, Debug)]
pub struct Job {
    /// Its name in `job_health` and in the metrics.
    pub name: &'static str,
    /// How often to ask for the turn, and so how soon a failed one is tried again.
    pub poll: Duration,
    /// When to give up on a turn. After a long turn, the next one is given longer.
    pub limit: Duration,
    /// The job counts as stopped once a success is overdue by this much.
    pub patience: Duration,
}

impl Job {
    /// Takes turns with the fleet's other processes, and never returns.
    ///
    /// `work` gets new connections for each turn, so that one that has gone silent spoils only that
    /// turn. It returns how long the whole fleet should wait before the next.
    pub async fn run<F>(self, pool: &PgPool, mut work: impl FnMut(PgPool) -> F)
    where
        F: Future<Output = Result<Duration, Error>>,
    {
        let mut last_problem = String::new();
        loop {
            let mut wait = self.poll;
            match self.take_turn(pool, &mut work).await {
                Ok(None) => {}
                Ok(Some(rest)) => (wait, last_problem) = (wait.min(rest), String::new()),
                Err(error) if error.to_string() == last_problem => {}
                Err(error) => {
                    tracing::warn!(
                        "the job `{}` failed, and will be retried: {error}",
                        self.name
                    );
                    last_problem = error.to_string();
                }
            }
            sleep(wait.max(Duration::from_millis(50))).await;
        }
    }

    /// `None` if it is not our turn.
    async fn take_turn<F>(
        self,
        pool: &PgPool,
        work: &mut impl FnMut(PgPool) -> F,
    ) -> Result<Option<Duration>, Error>
    where
        F: Future<Output = Result<Duration, Error>>,
    {
        let Some((turn, last_took)) = within(BOOKKEEPING_TIMEOUT, self.claim(pool)).await? else {
            return Ok(None);
        };
        let last_took = Duration::try_from_secs_f64(last_took).unwrap_or_default();
        let limit = (GROWTH * last_took).clamp(self.limit, MAX_GROWTH * self.limit);
        let (own, began) = (sibling(pool), Instant::now());
        let checked = async {
            schema::prepare(&mut *own.acquire().await?, Migrate::Never).await?;
            work(own.clone()).await
        };
        let outcome = tokio::select! {
            outcome = timeout(limit, checked) => outcome.unwrap_or(Err(Error::TimedOut(limit))),
            never = self.keep_lease(pool, turn) => never,
        };
        let ended = within(
            BOOKKEEPING_TIMEOUT,
            self.end(pool, turn, began.elapsed(), &outcome),
        )
        .await;
        let _ = timeout(Duration::from_secs(1), own.close()).await;
        outcome.and_then(|rest| ended.map(|()| Some(rest)))
    }

    /// The turn's number, and the seconds that the last one took.
    async fn claim(self, pool: &PgPool) -> Result<Option<(i64, f64)>, Error> {
        // The first condition spares the row a lock, and the log a write, when the turn is not due.
        let claim = sqlx::query_as(
            "INSERT INTO jobs (name, next_at, overdue_at)
             SELECT $1, now() + $2 * interval '1 second', now() + $3 * interval '1 second'
             WHERE NOT EXISTS (SELECT FROM jobs WHERE name = $1 AND clock_timestamp() BETWEEN changed_at AND next_at)
             ON CONFLICT (name) DO UPDATE SET turn = jobs.turn + 1, changed_at = now(), next_at = excluded.next_at
             WHERE clock_timestamp() NOT BETWEEN jobs.changed_at AND jobs.next_at
             RETURNING turn, took_seconds",
        );
        let claim = claim.bind(self.name).bind(LEASE.as_secs_f64());
        let claim = claim.bind(self.patience.as_secs_f64());
        Ok(claim.fetch_optional(pool).await?)
    }

    async fn keep_lease<T>(self, pool: &PgPool, turn: i64) -> T {
        loop {
            sleep(LEASE / 4).await;
            let renew = sqlx::query(
                "UPDATE jobs SET changed_at = now(), next_at = now() + $3 * interval '1 second'
                 WHERE name = $1 AND turn = $2",
            );
            let renew = renew.bind(self.name).bind(turn).bind(LEASE.as_secs_f64());
            let _ = timeout(BOOKKEEPING_TIMEOUT, renew.execute(pool)).await;
        }
    }

    async fn end(
        self,
        pool: &PgPool,
        turn: i64,
        took: Duration,
        outcome: &Result<Duration, Error>,
    ) -> Result<(), Error> {
        let rest = *outcome.as_ref().unwrap_or(&self.poll);
        // A new number, so that a renewal that is still on its way changes nothing.
        let end = sqlx::query(
            "UPDATE jobs SET turn = turn + 1, changed_at = now(), next_at = now() + $3 * interval '1 second',
                 took_seconds = $4, problem = $6,
                 succeeded_at = CASE WHEN $6 IS NULL THEN now() ELSE succeeded_at END,
                 overdue_at = CASE WHEN $6 IS NULL THEN now() + $5 * interval '1 second' ELSE overdue_at END
             WHERE name = $1 AND turn = $2",
        );
        let end = end.bind(self.name).bind(turn).bind(rest.as_secs_f64());
        let overdue = rest + 2 * took + self.patience;
        let end = end.bind(took.as_secs_f64()).bind(overdue.as_secs_f64());
        let problem = outcome.as_ref().err().map(Error::to_string);
        end.bind(problem).execute(pool).await?;
        Ok(())
    }
}
