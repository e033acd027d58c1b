//! Reads one phase's players from the roll-ups, for reports and guardrails alike.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use futures_util::TryStreamExt;
use slackline_experiments::{
    readout::{
        PlayerTotals, Readout, Totals,
        scope::{Extent, Question, Scope},
    },
    stats::Method,
};
use slackline_fleet::blocking;
use sqlx::{AssertSqlSafe, Row, types::Json};

use super::{PhaseState, Store};
use crate::Error;

/// The most players in one readout; each takes about 700 bytes.
const MAX_PLAYS: usize = 5_000_000;

/// Which rows to read, and how. `None` lets everything through.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// The experiment's name.
    pub experiment: String,
    /// By default the latest that the fleet has rows for, or else the latest.
    pub phase: Option<u32>,
    /// Windows that began at or after this time.
    pub since: Option<DateTime<Utc>>,
    /// Windows that began before this time.
    pub until: Option<DateTime<Utc>>,
    /// One platform. Here and in the next three, letter case is ignored.
    pub platform: Option<String>,
    /// One region.
    pub region: Option<String>,
    /// One connection type.
    pub connection: Option<String>,
    /// One build.
    pub build: Option<String>,
    /// Bots and simulations, or people; never both. By default people, if the phase has any.
    pub simulated: Option<bool>,
    /// Another arm to compare with than the experiment's control.
    pub control: Option<String>,
    /// Sequential at 95% by default.
    pub method: Method,
}

impl Query {
    /// All of one experiment's default phase.
    pub fn new(experiment: impl Into<String>) -> Self {
        Self {
            experiment: experiment.into(),
            phase: None,
            since: None,
            until: None,
            platform: None,
            region: None,
            connection: None,
            build: None,
            simulated: None,
            control: None,
            method: Method::sequential(),
        }
    }
}

/// One phase's players, and what they show.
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
    /// Each player's sums.
    pub plays: Vec<PlayerTotals>,
    /// The statistics and verdicts.
    pub readout: Readout,
}

/// Grouping players by hash, in memory, is several times as fast as sorting their texts.
const BEGIN: &str = "BEGIN READ ONLY; SET LOCAL work_mem = '64MB'; SET LOCAL enable_sort = off;
    SET LOCAL jit = off; SET LOCAL plan_cache_mode = force_custom_plan";

impl Store {
    /// Reads and analyses one phase. `None` if no such experiment is stored or has rows.
    pub async fn evidence(&self, query: &Query) -> Result<Option<Evidence>, Error> {
        let name = &query.experiment;
        let (all, extents) = tokio::try_join!(self.phases(Some(name)), self.extents(name))?;
        let question = Question {
            experiment: name.clone(),
            phase: query.phase,
            simulated: query.simulated,
            since_us: query.since.map(|time| time.timestamp_micros()),
            until_us: query.until.map(|time| time.timestamp_micros()),
            control: query.control.clone(),
        };
        let kinds: Vec<_> = all.iter().map(|p| (p.phase, p.simulation)).collect();
        let scope = Scope::of(question, &kinds, extents);
        let Some(scope) = scope.map_err(Error::invalid)? else {
            return Ok(None);
        };
        let (mut plays, earlier) =
            tokio::try_join!(self.plays(query, &scope), self.earlier(name, &scope))?;
        for play in &mut plays {
            play.earlier = earlier.get(&play.player).copied().unwrap_or_default();
        }
        let stored = all.into_iter().find(|p| p.phase == scope.phase);
        let state = match &stored {
            Some(stored) => Some(self.state(stored).await?),
            None => None,
        };
        let method = query.method;
        blocking(move || {
            let definition = stored.as_ref().map(|stored| &stored.definition);
            let readout = scope.read(definition.zip(state), method, &plays);
            Ok(Some(Evidence {
                readout: readout.map_err(Error::invalid)?,
                phase: scope.phase,
                phases: scope.phases,
                state,
                simulated: scope.simulated,
                plays,
            }))
        })
        .await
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

    /// A player who was exposed and left no rows comes back with sums of zero.
    async fn plays(&self, query: &Query, scope: &Scope) -> Result<Vec<PlayerTotals>, Error> {
        let labels = "unit, player, arm, cohort, platform, forced";
        let wanted = "phase = $4 AND simulated = $5 AND platform = coalesce($6, platform)
             AND region = coalesce($7, region) AND connection = coalesce($8, connection)
             AND build = coalesce($9, build)";
        // Single exposures are read only for a player who has some on both sides of the range.
        let sql = format!(
            "SELECT {labels}, {sums} FROM (
                 SELECT {labels}, {columns} FROM player_totals_between($1, $2, $3) WHERE {wanted}
                 UNION ALL
                 SELECT {labels}, {zeros} FROM exposed_players p
                 WHERE experiment = $1 AND {wanted}
                     AND last_time >= coalesce($2, '-infinity') AND first_time < coalesce($3, 'infinity')
                     AND ($2 IS NULL OR $3 IS NULL OR first_time >= $2 OR last_time < $3 OR (
                         SELECT true FROM exposures e
                         WHERE (e.player, e.experiment, e.arm, e.cohort, e.platform, e.forced)
                                 = (p.player, $1, p.arm, p.cohort, p.platform, p.forced)
                             AND (NOT e.by_match OR e.match_id = p.unit)
                             AND time >= $2 AND time < $3 AND {wanted} LIMIT 1))
             ) seen GROUP BY {labels}",
            sums = sums(),
            columns = Totals::COLUMNS.join(", "),
            zeros = vec!["0"; Totals::COLUMNS.len()].join(", "),
        );
        let mut request = sqlx::query(AssertSqlSafe(sql)).bind(&query.experiment);
        request = request.bind(query.since).bind(query.until);
        request = request.bind(scope.phase as i32).bind(scope.simulated);
        for value in [
            &query.platform,
            &query.region,
            &query.connection,
            &query.build,
        ] {
            // Rows are stored trimmed and in lower case.
            request = request.bind(value.as_ref().map(|it| it.trim().to_lowercase()));
        }
        let mut transaction = self.pool.begin_with(BEGIN).await?;
        let mut rows = request.fetch(&mut *transaction);
        let mut plays = Vec::new();
        while let Some(row) = rows.try_next().await? {
            if plays.len() == MAX_PLAYS {
                return Err(Error::Invalid(format!(
                    "the phase has over {MAX_PLAYS} players, which is the limit; narrow it by time, platform or region"
                )));
            }
            plays.push(PlayerTotals {
                unit: row.try_get(0)?,
                player: row.try_get(1)?,
                arm: row.try_get(2)?,
                cohort: row.try_get(3)?,
                platform: row.try_get(4)?,
                forced: row.try_get(5)?,
                totals: Totals::new(&row.try_get::<Vec<f64>, _>(6)?),
                earlier: Totals::default(),
            });
        }
        Ok(plays)
    }

    /// The players' sums over the whole hours of the two weeks before the experiment began.
    async fn earlier(&self, name: &str, scope: &Scope) -> Result<HashMap<String, Totals>, Error> {
        let sql = format!(
            "SELECT player, {} FROM player_totals
             WHERE grain = 'hour' AND experiment = '' AND simulated = $3
                 AND bucket BETWEEN $4 - interval '336 hours' AND $4 - interval '1 hour'
                 AND player IN (SELECT player FROM player_totals
                                WHERE grain = 'all' AND experiment = $1 AND phase = $2)
             GROUP BY player LIMIT {MAX_PLAYS}",
            sums()
        );
        let request = sqlx::query_as(AssertSqlSafe(sql))
            .bind(name)
            .bind(scope.phase as i32)
            .bind(scope.simulated)
            .bind(scope.began_us.and_then(DateTime::from_timestamp_micros));
        let entry = |(player, sums): (String, Vec<f64>)| (player, Totals::new(&sums));
        let entries = request.fetch(&self.pool).map_ok(entry);
        Ok(entries.try_collect().await?)
    }
}

fn sums() -> String {
    let columns = Totals::COLUMNS.iter();
    let sums = Vec::from_iter(columns.map(|column| format!("sum({column}::float8)")));
    format!("ARRAY[{}]", sums.join(", "))
}
