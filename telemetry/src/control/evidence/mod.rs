//! Reads one phase from the roll-ups, for reports and guardrails alike.
//!
//! Postgres sums and sorts the players, and they stream through a [`Reader`], so the memory that
//! this process takes does not grow with them.

mod players;
mod query;

use std::time::UNIX_EPOCH;

use chrono::DateTime;
use slackline_experiments::{
    guardrail::Lookback,
    readout::{
        Reader, Readout, Span,
        scope::{Extent, MAX_NAMES, PhaseState, Question, Scope},
    },
};
use slackline_fleet::blocking;
use sqlx::types::Json;

use self::players::Players;
pub use self::query::Query;
use super::Store;
use crate::Error;

const HOUR_US: i64 = 3_600_000_000;

/// What one phase's players show.
#[derive(Clone, Debug, PartialEq)]
pub struct Evidence {
    /// The phase that was read.
    pub phase: u32,
    /// All phases, in order.
    pub phases: Vec<u32>,
    /// Where the stored phase stands now. Without one, arms and cohorts are taken from the rows.
    pub state: Option<PhaseState>,
    /// Whether the players are bots or simulated.
    pub simulated: bool,
    /// The statistics and verdicts.
    pub readout: Readout,
}

impl Store {
    /// Reads and analyses one phase. `None` if no such experiment is stored or has rows.
    ///
    /// # Errors
    /// If the query names a phase or an arm that the experiment lacks, or the database fails.
    pub async fn evidence(&self, query: &Query) -> Result<Option<Evidence>, Error> {
        let name = &query.experiment;
        let (all, extents) = tokio::try_join!(self.phases(Some(name)), self.extents(name))?;
        let asked = Span {
            since_us: query.since.map(|time| time.timestamp_micros()),
            until_us: query.until.map(|time| time.timestamp_micros()),
        };
        let span = self.readable(name, asked, [0, HOUR_US]).await?;
        let question = Question {
            experiment: name.clone(),
            phase: query.phase,
            simulated: query.simulated,
            since_us: span.since_us,
            until_us: span.until_us,
            control: query.control.clone(),
            narrowed: query.attributes().iter().any(Option::is_some),
        };
        let kinds: Vec<_> = all.iter().map(|p| (p.phase, p.simulation)).collect();
        let scope = Scope::of(question, &kinds, extents);
        let Some(scope) = scope.map_err(Error::invalid)? else {
            return Ok(None);
        };
        let stored = all.into_iter().find(|p| p.phase == scope.phase);
        let (state, cohorts) = match &stored {
            Some(stored) => (Some(self.state(stored).await?), Vec::new()),
            None => (None, self.cohorts(&scope).await?),
        };
        let definition = stored.as_ref().map(|stored| &stored.definition);
        let study = scope.study(definition.zip(state), query.method, &cohorts);
        let mut study = study.map_err(Error::invalid)?;
        study.guardrails_only = query.guardrails_only;
        if state != Some(PhaseState::Simulated) {
            study.now_us = UNIX_EPOCH.elapsed().ok().map(|it| it.as_micros() as i64);
        }
        // A range that has an end does not ask about now.
        if let Some(e) = definition.and_then(|it| it.experiment(name))
            && query.until.is_none()
            && query.control.as_ref().is_none_or(|it| *it == e.control)
        {
            study.harms = self
                .recent_harms(e, Some(scope.simulated), &Lookback::ALL)
                .await?;
        }

        let players = Players::new(query, &scope, &study);
        let mut reader = Reader::new(study);
        // The first two passes are over the whole span, and share one summing.
        let mut cursor = players.summed_over(&self.pool, span).await?;
        while let Some(part) = reader.next_pass() {
            if part != span {
                // Ends the transaction, so that no call holds one connection while it waits for
                // another.
                drop(cursor);
                let part = self.readable(name, part, [HOUR_US, 0]).await?;
                cursor = players.summed_over(&self.pool, part).await?;
            }
            cursor.feed(&mut reader).await?;
        }
        drop(cursor);
        let mut readout = blocking(move || reader.finish()).await;
        readout.widened = (span != asked).then_some(span);
        Ok(Some(Evidence {
            readout,
            phase: scope.phase,
            phases: scope.phases,
            state,
            simulated: scope.simulated,
        }))
    }

    /// An hour whose raw rows have expired cannot be cut in two. A bound of `span` that lies within
    /// one moves to its start plus that bound's `shift_us`, which is 0 or an hour.
    async fn readable(&self, name: &str, span: Span, shift_us: [i64; 2]) -> Result<Span, Error> {
        let has_expired = "SELECT
            EXISTS (SELECT FROM time_totals WHERE grain = 'hour' AND experiment = $1 AND bucket = $2)
            AND NOT EXISTS (SELECT FROM player_windows WHERE time >= $2 AND time < $2 + interval '1 hour')";
        let mut bounds = [span.since_us, span.until_us];
        for (bound, shift_us) in bounds.iter_mut().zip(shift_us) {
            let Some(time_us) = bound.filter(|time_us| time_us % HOUR_US != 0) else {
                continue;
            };
            let hour_us = time_us - time_us.rem_euclid(HOUR_US);
            let query = sqlx::query_scalar::<_, bool>(has_expired).bind(name);
            let query = query.bind(DateTime::from_timestamp_micros(hour_us));
            if query.fetch_one(&self.pool).await? {
                *bound = Some(hour_us + shift_us);
            }
        }
        let [since_us, until_us] = bounds;
        Ok(Span { since_us, until_us })
    }

    async fn extents(&self, experiment: &str) -> Result<Vec<Extent>, Error> {
        let sql = "SELECT coalesce(json_agg(extent ORDER BY arm), '[]') FROM (
            SELECT phase, simulated, arm, bool_or(by_match) AS by_match, max(policy) AS policy,
                (extract(epoch FROM min(first_time)) * 1e6)::bigint AS first_us,
                (extract(epoch FROM max(last_time)) * 1e6)::bigint AS last_us
            FROM player_totals WHERE grain = 'all' AND experiment = $1 AND $1 <> ''
            GROUP BY phase, simulated, arm) extent";
        let query = sqlx::query_scalar(sql).bind(experiment);
        let Json(extents) = query.fetch_one(&self.pool).await?;
        Ok(extents)
    }

    /// The cohorts that rows name, for a phase that is not stored.
    async fn cohorts(&self, scope: &Scope) -> Result<Vec<String>, Error> {
        let sql = "SELECT DISTINCT cohort FROM time_totals
            WHERE grain = 'day' AND experiment = $1 AND phase = $2 AND simulated = $3 AND NOT forced
            ORDER BY cohort LIMIT $4";
        let query = sqlx::query_scalar(sql).bind(&scope.question.experiment);
        let query = query.bind(scope.phase as i32).bind(scope.simulated);
        Ok(query.bind(MAX_NAMES as i64).fetch_all(&self.pool).await?)
    }
}
