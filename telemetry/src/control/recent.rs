//! Reads the recent past of a phase, for guardrails and reports.
//!
//! In a large fleet it reads only each arm's sums over time, which do not grow with the players.
//! It has Postgres sum single units only where an arm seems harmful, and takes a bounded sample.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use futures_util::TryStreamExt;
use slackline_experiments::{
    Experiment, Metric,
    guardrail::{Harm, Lookback, seems_harmful, watches_recent_past},
    readout::Totals,
};
use sqlx::{AssertSqlSafe, PgConnection};

use super::Store;
use crate::Error;

/// With at most this many rows of the whole fleet in a window, units are read whatever the sums say.
const FEW_ROWS: f64 = 50_000.0;
/// The sample's size in one arm of a cohort.
const MAX_UNITS_AN_ARM: usize = 5_000;
/// Its size in all arms and cohorts together.
const MAX_UNITS: usize = 200_000;

const BEGIN: &str = "BEGIN READ ONLY; SET LOCAL work_mem = '64MB'; SET LOCAL jit = off;
    SET LOCAL plan_cache_mode = force_custom_plan";
const IN_PHASE: &str = "experiment = $1 AND phase = $2 AND simulated = $3 AND NOT forced";

/// The rows of one phase from one time on.
struct Window<'a> {
    experiment: &'a Experiment,
    simulated: bool,
    lookback: Lookback,
    since: DateTime<Utc>,
    /// From then to the end of the newest row's minute.
    seconds: f64,
}

impl Store {
    /// The arms that are shown to do harm over any of `lookbacks`, each once. These end at the
    /// phase's newest row, so neither a delay in delivery nor the database's clock moves them.
    /// `simulated` picks bots or people; by default people, if the phase has any.
    pub async fn recent_harms(
        &self,
        experiment: &Experiment,
        simulated: Option<bool>,
        lookbacks: &[Lookback],
    ) -> Result<Vec<Harm>, Error> {
        let mut harms = Vec::new();
        if !watches_recent_past(experiment) {
            return Ok(harms);
        }
        let mut transaction = self.pool.begin_with(BEGIN).await?;
        if let Some((simulated, Some(latest))) =
            newest(&mut transaction, experiment, simulated).await?
        {
            for &lookback in lookbacks {
                let start = lookback.start(latest.timestamp());
                let window = Window {
                    experiment,
                    simulated,
                    lookback,
                    since: DateTime::from_timestamp(start, 0).unwrap_or(latest),
                    seconds: (latest.timestamp() + 60 - start) as f64,
                };
                for harm in window.harms(&mut transaction).await? {
                    if !harms
                        .iter()
                        .any(|it: &Harm| (&it.cohort, &it.arm) == (&harm.cohort, &harm.arm))
                    {
                        harms.push(harm);
                    }
                }
            }
        }
        transaction.commit().await?;
        Ok(harms)
    }
}

/// Whether bots are read, and the last minute that they or the people have rows in. Rows from a
/// clock that is ahead do not count as the newest.
async fn newest(
    connection: &mut PgConnection,
    experiment: &Experiment,
    simulated: Option<bool>,
) -> Result<Option<(bool, Option<DateTime<Utc>>)>, Error> {
    // From the day to the hour to the minute, so that it reads few rows however old the phase is.
    let rows = "time_totals WHERE experiment = $1 AND phase = $2 AND bucket <= $4";
    let sql = format!(
        "SELECT bots, (
             SELECT max(bucket) FROM {rows} AND simulated = bots AND grain = 'minute' AND bucket >= (
                 SELECT max(bucket) FROM {rows} AND simulated = bots AND grain = 'hour' AND bucket >= day))
         FROM (SELECT simulated AS bots, max(bucket) AS day FROM {rows}
                   AND grain = 'day' AND simulated = coalesce($3, simulated)
               GROUP BY simulated ORDER BY simulated LIMIT 1) last"
    );
    let query = sqlx::query_as(AssertSqlSafe(sql)).bind(&experiment.name);
    let query = query.bind(experiment.phase as i32).bind(simulated);
    let now = DateTime::<Utc>::from(std::time::SystemTime::now());
    Ok(query.bind(now).fetch_optional(connection).await?)
}

impl Window<'_> {
    async fn harms(&self, connection: &mut PgConnection) -> Result<Vec<Harm>, Error> {
        let (cohorts, min_players) = self.cohorts_to_read(connection).await?;
        if cohorts.is_empty() {
            return Ok(Vec::new());
        }
        let e = self.experiment;
        let (rows, flagged) = match self.lookback.is_hourly() {
            true => (
                "player_totals WHERE grain = 'hour' AND bucket >= $4",
                "flagged_windows > 0",
            ),
            false => ("experiment_windows WHERE time >= $4", "flagged"),
        };
        let sql = format!(
            "SELECT cohort, arm, sums FROM (
                 SELECT cohort, arm, {sums} AS sums,
                        row_number() OVER (PARTITION BY cohort, arm ORDER BY key_of(unit)) AS place
                 FROM {rows} AND {IN_PHASE} AND cohort = ANY ($5) AND arm = ANY ($6) AND player < $8
                 GROUP BY cohort, arm, unit HAVING NOT bool_or({flagged})) units
             WHERE place <= $7",
            sums = sums()
        );
        let sample_size = (MAX_UNITS / (cohorts.len() * e.arms.len())).min(MAX_UNITS_AN_ARM);
        let sample_size = sample_size.max(e.min_units as usize);
        let names = Vec::from_iter(e.arms.iter().map(|arm| arm.name.clone()));
        let query = self.query(sql).bind(&cohorts).bind(names);
        let query = query
            .bind(sample_size as i64)
            .bind(pseudonym_bound(sample_size as f64 / min_players));
        let mut units = HashMap::<_, Vec<_>>::new();
        let mut rows = query.fetch(connection);
        while let Some((cohort, arm, sums)) = rows.try_next().await? {
            units
                .entry((cohort, arm))
                .or_default()
                .push(Totals::new(&sums));
        }
        let harms = |cohort: &String| {
            self.lookback
                .harms(e, cohort, &self.arms(&mut units, cohort))
        };
        Ok(cohorts.iter().flat_map(harms).collect())
    }

    /// The cohorts whose units must be read: all in a small fleet, or else those where an arm seems
    /// harmful. Also how many players the smallest of their arms had at once, on average.
    async fn cohorts_to_read(
        &self,
        connection: &mut PgConnection,
    ) -> Result<(Vec<String>, f64), Error> {
        let grain = if self.lookback.is_hourly() {
            "hour"
        } else {
            "minute"
        };
        let rows = format!("time_totals WHERE grain = '{grain}' AND bucket >= $4");
        let sql = format!(
            "SELECT cohort, arm, {} FROM {rows} AND {IN_PHASE} GROUP BY cohort, arm
             UNION ALL SELECT '', '', ARRAY[coalesce(sum(windows), 0)::float8] FROM {rows} AND experiment = ''",
            sums()
        );
        let (mut is_small, mut totals) = (false, HashMap::new());
        for (cohort, arm, sums) in self.query(sql).fetch_all(connection).await? {
            if let [fleet_rows] = sums[..] {
                is_small = fleet_rows <= FEW_ROWS;
            } else {
                totals.insert((cohort, arm), Totals::new(&sums));
            }
        }
        let (e, mut cohorts, mut min_seconds) = (self.experiment, Vec::new(), None);
        for cohort in e.cohort_names() {
            let arms = self.arms(&mut totals, cohort);
            if is_small || seems_harmful(e, cohort, &arms) {
                let with_rows = arms.iter().filter(|arm| arm.commands() > 0.0);
                let played = with_rows.filter_map(|arm| arm.value(Metric::PlayTime, e.prices()));
                min_seconds = played.chain(min_seconds).reduce(f64::min);
                cohorts.push(cohort.to_owned());
            }
        }
        Ok((cohorts, min_seconds.unwrap_or(0.0) / self.seconds))
    }

    fn query(&self, sql: String) -> SumsQuery {
        let query = sqlx::query_as(AssertSqlSafe(sql)).bind(self.experiment.name.clone());
        let query = query.bind(self.experiment.phase as i32);
        query.bind(self.simulated).bind(self.since)
    }

    /// Takes one cohort's entries, in the order of the experiment's arms.
    fn arms<T: Default>(&self, all: &mut HashMap<(String, String), T>, cohort: &str) -> Vec<T> {
        let keys = self
            .experiment
            .arms
            .iter()
            .map(|arm| (cohort.to_owned(), arm.name.clone()));
        keys.map(|key| all.remove(&key).unwrap_or_default())
            .collect()
    }
}

/// The text below which at least `share` of all pseudonyms sort. Summing only those players spares
/// Postgres most of its work. It moves in halves, so that one look reads the same players as the last.
fn pseudonym_bound(share: f64) -> String {
    match (-share.log2()).clamp(0.0, 16.0) as u32 {
        0 => "g".to_owned(),
        halvings => format!("{:04x}", 0x1_0000 >> halvings),
    }
}

/// Its rows are a cohort, an arm and sums.
type SumsQuery = sqlx::query::QueryAs<
    'static,
    sqlx::Postgres,
    (String, String, Vec<f64>),
    sqlx::postgres::PgArguments,
>;

/// The sums of [`Totals::COLUMNS`], with 0 for the counts of rows, which no guardrail is made of.
fn sums() -> String {
    let sum = |&column: &&str| match column {
        "windows" | "rows_lost" | "flagged_windows" => "0".to_owned(),
        _ => format!("sum({column}::float8)"),
    };
    let sums = Vec::from_iter(Totals::COLUMNS.iter().map(sum));
    format!("ARRAY[{}]", sums.join(", "))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_bound_keeps_at_least_its_share_of_pseudonyms() {
        let shares = [f64::INFINITY, 0.6, 0.5, 0.2, 1.0 / 64.0, 0.0];
        let bounds = ["g", "g", "8000", "4000", "0400", "0001"];
        assert_eq!(shares.map(super::pseudonym_bound), bounds);
    }
}
