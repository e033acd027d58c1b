//! What one run of the demo left in the database.

use anyhow::Context;
use serde::Serialize;
use slackline_analysis::report::{self, Query};
use slackline_experiments::{Config, State};
use sqlx::PgPool;

/// What `--format json` prints.
#[derive(Serialize)]
pub struct Results {
    pub rows_produced: u64,
    pub rows_stored: u64,
    arms: Vec<Arm>,
}

#[derive(Serialize)]
struct Arm {
    arm: String,
    policy: String,
    players: i64,
    commands: i64,
    starved_share: f64,
    buffering_ms: f64,
}

const ROWS: &str = "SELECT count(*) FROM player_windows WHERE server = $1";
const ARMS: &str = "
    SELECT arm, policy, count(DISTINCT player), sum(commands)::bigint,
           sum(starved)::float8 / sum(commands)::float8,
           sum(buffering_us)::float8 / 1000 / sum(commands)::float8
    FROM player_windows WHERE server = $1 AND arm IS NOT NULL AND commands > 0
    GROUP BY arm, policy ORDER BY array_position($2, arm), policy";

/// Each run's server has a name of its own, so earlier runs are left out.
pub async fn query(
    pool: &PgPool,
    server: &str,
    config: &Config,
    rows_produced: u64,
) -> anyhow::Result<Results> {
    let arms = config
        .experiments()
        .iter()
        .flat_map(|experiment| &experiment.arms);
    let order: Vec<_> = arms.map(|arm| arm.name.as_str()).collect();
    let failed = "cannot read the results back from the database";
    let stored: i64 = sqlx::query_scalar(ROWS)
        .bind(server)
        .fetch_one(pool)
        .await
        .context(failed)?;
    let arms = sqlx::query_as(ARMS)
        .bind(server)
        .bind(order)
        .fetch_all(pool)
        .await
        .context(failed)?;
    let arm = |(arm, policy, players, commands, starved_share, buffering_ms)| Arm {
        arm,
        policy,
        players,
        commands,
        starved_share,
        buffering_ms,
    };
    Ok(Results {
        rows_produced,
        rows_stored: stored as u64,
        arms: arms.into_iter().map(arm).collect(),
    })
}

/// The text of `slackline report` for this run's phase of each experiment.
pub async fn report(pool: &PgPool, config: &Config) -> anyhow::Result<String> {
    let mut texts = Vec::new();
    let all = config.experiments().iter();
    for experiment in all.filter(|experiment| experiment.state() == State::Running) {
        let mut query = Query::new(&experiment.name);
        query.phase = Some(experiment.phase);
        let report = report::load(pool, &query).await?;
        texts.extend(report.map(|report| report.summary().to_string()));
    }
    Ok(texts.join("\n").trim_end().to_owned())
}
