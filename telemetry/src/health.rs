//! Whether a process can do its work on the database: a readiness check, and metrics of the jobs.

use std::{sync::Arc, time::Duration};

use axum::routing::{MethodRouter, get};
use parking_lot::Mutex;
use prometheus::{GaugeVec, Opts, Registry, TextEncoder};
use slackline_http::{Health, Problem};
use sqlx::PgPool;
use tokio::time::sleep;

use crate::{
    Error,
    connection::within,
    schema::{self, Migrate},
};

const REFRESH_EVERY: Duration = Duration::from_secs(5);
const NO_ANSWER: &str = "the database does not answer";

/// Why this role cannot store rows here, if it cannot.
const OBSTACLE: &str = "SELECT CASE
    WHEN pg_is_in_recovery() THEN 'the database is a standby'
    WHEN current_setting('transaction_read_only')::boolean THEN 'the database is read-only'
    ELSE (SELECT format('the database''s role lacks %s on %s', needed, relname)
          FROM pg_class, unnest('{SELECT, INSERT}'::text[]) needed
          WHERE pg_table_is_visible(oid) AND relkind IN ('r', 'p') AND NOT relispartition
              AND (relname ~ '^(windows|exposures|recordings|shadow_scores|server_health|outcomes|set_aside|jobs)$|^pending_.*_totals$'
                   OR relname IN ('pseudonym_key', 'forgotten_players', 'retention') AND needed = 'SELECT')
              AND NOT has_table_privilege(oid, needed)
          ORDER BY relname, needed LIMIT 1) END";

/// Watches the database and its [jobs](crate::jobs). Clones share their metrics.
#[derive(Clone)]
pub struct Monitor {
    pool: PgPool,
    stopped: GaugeVec,
    last_success: GaugeVec,
}

impl Monitor {
    /// The pool need not be connected yet.
    pub fn new(pool: PgPool) -> Self {
        let gauges = |name: &str, help: &str| {
            let options = Opts::new(format!("slackline_job_{name}"), help);
            GaugeVec::new(options, &["name"]).expect("the names are valid")
        };
        Self {
            pool,
            stopped: gauges(
                "stopped",
                "1 while a background job is overdue in the whole fleet",
            ),
            last_success: gauges(
                "last_success_timestamp_seconds",
                "When it last succeeded, or 0",
            ),
        }
    }

    /// Adds the metrics, which [`run`](Self::run) keeps fresh.
    ///
    /// # Errors
    ///
    /// If the registry has them already.
    pub fn register(&self, registry: &Registry) -> prometheus::Result<()> {
        registry.register(Box::new(self.stopped.clone()))?;
        registry.register(Box::new(self.last_success.clone()))
    }

    /// A route with only these metrics, in Prometheus's format.
    pub fn metrics(&self) -> MethodRouter {
        let registry = Registry::new();
        self.register(&registry).expect("the registry is empty");
        get(async move || {
            let text = TextEncoder::new().encode_to_string(&registry.gather());
            text.map_err(Problem::failed)
        })
    }

    /// Never returns.
    pub async fn run(&self) {
        loop {
            if within(2 * REFRESH_EVERY, self.stopped_jobs())
                .await
                .is_err()
            {
                // With no word from the database, nothing shows that the jobs are running.
                self.stopped.with_label_values(&["database"]).set(1.0);
            }
            sleep(REFRESH_EVERY).await;
        }
    }

    /// A route that gives 503 and the cause unless rows can be stored and no job has stopped.
    /// Anyone may ask it, at any rate.
    pub fn readiness(&self) -> MethodRouter {
        let shared = Arc::new((self.clone(), Health::default(), Mutex::new(String::new())));
        get(async move || {
            let (monitor, health, cause) = &*shared;
            let check = async {
                *cause.lock() = NO_ANSWER.into();
                // Other errors may say where the database is.
                let found = match monitor.obstacle().await {
                    Ok(None) => return Ok(()),
                    Ok(Some(obstacle)) => obstacle,
                    Err(Error::Schema(problem)) => problem,
                    Err(error) if error.is_forbidden() => {
                        "the database's role lacks a right".into()
                    }
                    Err(_) => NO_ANSWER.into(),
                };
                *cause.lock() = found;
                Err(())
            };
            let passed = health.passes(check).await.then_some("ok\n");
            passed.ok_or_else(|| Problem::unavailable(cause.lock().clone()))
        })
    }

    async fn obstacle(&self) -> Result<Option<String>, Error> {
        schema::prepare(&mut *self.pool.acquire().await?, Migrate::Never).await?;
        let obstacle: Option<String> = sqlx::query_scalar(OBSTACLE).fetch_one(&self.pool).await?;
        if obstacle.is_some() {
            return Ok(obstacle);
        }
        let stopped = self.stopped_jobs().await?.join(", ");
        let advice = "`slackline database status` says why";
        Ok((!stopped.is_empty()).then(|| format!("stopped: {stopped}; {advice}")))
    }

    /// Also sets the metrics.
    async fn stopped_jobs(&self) -> Result<Vec<String>, Error> {
        let jobs = sqlx::query_as(
            "SELECT job, is_stopped, coalesce(extract(epoch FROM succeeded_at), 0)::float8
             FROM job_health ORDER BY job",
        );
        let jobs: Vec<(String, bool, f64)> = jobs.fetch_all(&self.pool).await?;
        self.stopped.reset();
        self.last_success.reset();
        for (name, is_stopped, time) in &jobs {
            self.stopped
                .with_label_values(&[name])
                .set(u8::from(*is_stopped).into());
            self.last_success.with_label_values(&[name]).set(*time);
        }
        Ok(jobs.into_iter().filter(|it| it.1).map(|it| it.0).collect())
    }
}
