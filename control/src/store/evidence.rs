//! Reads one phase's players from the roll-ups, for reports and guardrails alike.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use futures_util::TryStreamExt;
use slackline_experiments::{
    Config, Unit,
    readout::{Play, Readout, Study, Totals},
    stats::Method,
};
use sqlx::{AssertSqlSafe, Row};

use super::{Phase, PhaseState, Store};
use crate::Error;

/// The most players in one readout; each takes about 700 bytes.
const MAX_PLAYS: usize = 5_000_000;

/// Which rows to read, and how. `None` lets everything through.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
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
#[non_exhaustive]
pub struct Evidence {
    /// The phase that was read.
    pub phase: u32,
    /// All phases, in order.
    pub phases: Vec<u32>,
    /// Its stored record. Without one, arms and cohorts are taken from the rows.
    pub stored: Option<Phase>,
    /// Where the stored phase stands now.
    pub state: Option<PhaseState>,
    /// Whether the players are bots or simulated.
    pub simulated: bool,
    /// Each player's sums.
    pub plays: Vec<Play>,
    /// The statistics and verdicts.
    pub readout: Readout,
}

/// Grouping players by hash, in memory, is several times as fast as sorting their texts.
const BEGIN: &str = "BEGIN READ ONLY; SET LOCAL work_mem = '64MB'; SET LOCAL enable_sort = off;
    SET LOCAL jit = off; SET LOCAL plan_cache_mode = force_custom_plan";

/// The rows of one arm in one phase, from one kind of player.
struct Extent {
    phase: u32,
    simulated: bool,
    by_match: bool,
    arm: String,
    policy: String,
    first: DateTime<Utc>,
    last: DateTime<Utc>,
}

impl Store {
    /// Reads and analyses one phase. `None` if no such experiment is stored or has rows.
    pub async fn evidence(&self, query: &Query) -> Result<Option<Evidence>, Error> {
        let name = &query.experiment;
        let (all, extents) = tokio::try_join!(self.phases(Some(name)), self.extents(name))?;
        let mut phases: Vec<_> = all
            .iter()
            .map(|p| p.phase)
            .chain(extents.iter().map(|e| e.phase))
            .collect();
        phases.sort_unstable();
        phases.dedup();
        let Some(&latest) = phases.last() else {
            return Ok(None);
        };
        let is_simulation = |phase| all.iter().any(|p| p.phase == phase && p.simulation);
        let played = extents
            .iter()
            .map(|e| e.phase)
            .filter(|&phase| !is_simulation(phase));
        let phase = query.phase.or(played.max()).unwrap_or(latest);
        if !phases.contains(&phase) {
            return Err(Error::Refused(format!(
                "experiment {name:?} has no phase {phase}; it has {phases:?}"
            )));
        }
        let kinds = extents
            .iter()
            .filter(|e| e.phase == phase)
            .map(|e| e.simulated);
        let simulated = query
            .simulated
            .or(kinds.min())
            .unwrap_or(is_simulation(phase));
        let alike = || extents.iter().filter(|e| e.simulated == simulated);
        let own: Vec<_> = alike().filter(|e| e.phase == phase).collect();
        // Play in an earlier phase was under the same arms, so it would bias CUPED.
        // So would that of an earlier simulation, whose players have the same names.
        let live = |e: &&Extent| !is_simulation(phase) && !is_simulation(e.phase);
        let began = alike().filter(live).map(|e| e.first).min();
        let (mut plays, earlier) = tokio::try_join!(
            self.plays(query, phase, simulated),
            self.earlier(name, phase, simulated, began)
        )?;
        for play in &mut plays {
            play.earlier = earlier.get(&play.player).copied().unwrap_or_default();
        }
        let elapsed = elapsed_seconds(&own, query).filter(|_| !is_simulation(phase));
        let stored = all.iter().find(|p| p.phase == phase).cloned();
        let config = match &stored {
            Some(stored) => stored.definition.clone(),
            None => infer(name, phase, &extents, &plays),
        };
        let state = match &stored {
            Some(stored) => Some(self.state(stored).await?),
            None => None,
        };
        let query = query.clone();
        let read =
            move || read(&config, &query, state, elapsed, &plays).map(|readout| (readout, plays));
        let finished = tokio::task::spawn_blocking(read).await;
        let (readout, plays) = finished.map_err(|cause| sqlx::Error::Io(cause.into()))??;
        Ok(Some(Evidence {
            phase,
            phases,
            stored,
            state,
            simulated,
            plays,
            readout,
        }))
    }

    async fn extents(&self, experiment: &str) -> Result<Vec<Extent>, Error> {
        let sql = "SELECT phase, simulated, arm, bool_or(by_match), max(policy), min(first_time), max(last_time) \
                   FROM player_totals WHERE grain = 'all' AND experiment = $1 AND $1 <> '' \
                   GROUP BY phase, simulated, arm ORDER BY arm";
        let rows: Vec<(i32, _, _, _, _, _, _)> = sqlx::query_as(sql)
            .bind(experiment)
            .fetch_all(&self.pool)
            .await?;
        let extents = rows.into_iter().map(
            |(phase, simulated, arm, by_match, policy, first, last)| Extent {
                phase: phase.unsigned_abs(),
                simulated,
                by_match,
                arm,
                policy,
                first,
                last,
            },
        );
        Ok(extents.collect())
    }

    /// A player who was exposed and left no rows comes back with sums of zero.
    async fn plays(&self, query: &Query, phase: u32, simulated: bool) -> Result<Vec<Play>, Error> {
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
        let Query {
            experiment,
            since,
            until,
            platform,
            region,
            connection,
            build,
            ..
        } = query;
        let request = sqlx::query(AssertSqlSafe(sql))
            .bind(experiment)
            .bind(since)
            .bind(until);
        let request = request.bind(phase as i32).bind(simulated);
        let mut transaction = self.pool.begin_with(BEGIN).await?;
        // Rows are stored trimmed and in lower case.
        let folded = |value: &Option<String>| value.as_ref().map(|it| it.trim().to_lowercase());
        let mut rows = request
            .bind(folded(platform))
            .bind(folded(region))
            .bind(folded(connection))
            .bind(folded(build))
            .fetch(&mut *transaction);
        let mut plays = Vec::new();
        while let Some(row) = rows.try_next().await? {
            if plays.len() == MAX_PLAYS {
                return Err(Error::Refused(format!(
                    "the phase has over {MAX_PLAYS} players, which is the limit; narrow it by time, platform or region"
                )));
            }
            let mut play = Play::default();
            (play.unit, play.player) = (row.try_get(0)?, row.try_get(1)?);
            (play.arm, play.cohort) = (row.try_get(2)?, row.try_get(3)?);
            (play.platform, play.forced) = (row.try_get(4)?, row.try_get(5)?);
            play.totals = Totals::new(&row.try_get::<Vec<f64>, _>(6)?);
            plays.push(play);
        }
        Ok(plays)
    }

    /// The players' sums over the whole hours of the two weeks before `began`.
    async fn earlier(
        &self,
        experiment: &str,
        phase: u32,
        simulated: bool,
        began: Option<DateTime<Utc>>,
    ) -> Result<HashMap<String, Totals>, Error> {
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
            .bind(experiment)
            .bind(phase as i32)
            .bind(simulated)
            .bind(began);
        let entry = |(player, sums): (String, Vec<f64>)| (player, Totals::new(&sums));
        Ok(request
            .fetch(&self.pool)
            .map_ok(entry)
            .try_collect()
            .await?)
    }
}

fn sums() -> String {
    let sums: Vec<_> = Totals::COLUMNS
        .iter()
        .map(|column| format!("sum({column}::float8)"))
        .collect();
    format!("ARRAY[{}]", sums.join(", "))
}

fn elapsed_seconds(extents: &[&Extent], query: &Query) -> Option<f64> {
    let first = extents.iter().map(|e| e.first).min()?;
    let last = extents.iter().map(|e| e.last).max()?;
    let span = last.min(query.until.unwrap_or(last)) - first.max(query.since.unwrap_or(first));
    Some(span.as_seconds_f64()).filter(|seconds| *seconds > 0.0)
}

fn infer(name: &str, phase: u32, extents: &[Extent], plays: &[Play]) -> Config {
    let own = || extents.iter().filter(|e| e.phase == phase);
    let unit = if own().any(|e| e.by_match) {
        Unit::Match
    } else {
        Unit::Player
    };
    let arms = own().map(|e| (e.arm.as_str(), e.policy.as_str()));
    let cohorts = plays
        .iter()
        .filter(|play| !play.forced)
        .map(|play| play.cohort.as_str());
    Config::inferred(name, unit, arms, cohorts)
}

fn read(
    config: &Config,
    query: &Query,
    state: Option<PhaseState>,
    elapsed: Option<f64>,
    plays: &[Play],
) -> Result<Readout, Error> {
    let name = &query.experiment;
    let unknown = || {
        let arms = config.experiments().iter().flat_map(|e| &e.arms);
        let arms: Vec<_> = arms.map(|arm| arm.name.as_str()).collect();
        let control = query.control.as_deref().unwrap_or_default();
        Error::Refused(format!(
            "experiment {name:?} has no arm {control:?}; it has {}",
            arms.join(", ")
        ))
    };
    let mut study = Study::new(config, name).ok_or_else(unknown)?;
    study.control = query.control.as_deref().unwrap_or(study.control);
    study.method = query.method;
    study.elapsed_seconds = elapsed;
    study.halted = state.and_then(PhaseState::halted);
    study.read(plays).ok_or_else(unknown)
}
