//! Has Postgres sum a phase's players, and fetches them a few thousand at a time.

use chrono::{DateTime, Utc};
use slackline_experiments::{
    Metric,
    readout::{PlayerTotals, Reader, Span, Study, Totals, scope::Scope},
};
use sqlx::{AssertSqlSafe, PgPool, Postgres, Row, Transaction, postgres::PgRow, types::Json};

use super::query::Query;
use crate::Error;

/// Every join is of whole sets of players, so it is made by hash. With stale statistics the planner
/// would take the sets for small, and join them in quadratic time or sort them again for each join.
const BEGIN: &str = "BEGIN READ ONLY; SET LOCAL work_mem = '64MB'; SET LOCAL jit = off;
    SET LOCAL enable_nestloop = off; SET LOCAL enable_mergejoin = off;
    SET LOCAL cursor_tuple_fraction = 1; SET LOCAL plan_cache_mode = force_custom_plan";

const FETCH: &str = "FETCH 4096 FROM players";

/// Other tasks get a turn after this many players, which take about a millisecond.
const PER_TURN: usize = 128;

/// The players of one phase.
pub(super) struct Players<'a> {
    query: &'a Query,
    scope: &'a Scope,
    /// The outcomes' declarations, if they are needed.
    outcomes: Option<serde_json::Value>,
    needs_return: bool,
}

impl<'a> Players<'a> {
    pub fn new(query: &'a Query, scope: &'a Scope, study: &Study) -> Self {
        let (experiment, needs) = (study.experiment(), |metric| study.needs(metric));
        let needs_outcomes = experiment.outcomes.iter().any(|it| needs(it.metric()));
        Self {
            query,
            scope,
            outcomes: needs_outcomes.then(|| serde_json::json!(experiment.outcomes)),
            // A simulation's players have the same names in every run, and never really return.
            needs_return: needs(Metric::NextDayReturn) && scope.began_us.is_some(),
        }
    }

    /// Opens a cursor on their sums over `span`.
    pub async fn summed_over(&self, pool: &PgPool, span: Span) -> Result<Cursor, Error> {
        let time = |us: Option<i64>| us.and_then(DateTime::from_timestamp_micros);
        let (scope, question) = (self.scope, &self.scope.question);
        let mut request = sqlx::query(AssertSqlSafe(statement(span))).persistent(false);
        request = request.bind(&question.experiment);
        request = request.bind(time(span.since_us)).bind(time(span.until_us));
        request = request.bind(scope.phase as i32).bind(scope.simulated);
        for value in self.query.attributes() {
            request = request.bind(value);
        }
        request = request.bind(time(scope.began_us)).bind(self.needs_return);
        request = request.bind(self.outcomes.as_ref().map(Json));
        request = request.bind(time(question.since_us));
        request = request.bind(time(question.until_us));
        let mut transaction = pool.begin_with(BEGIN).await?;
        request.execute(&mut *transaction).await?;
        Ok(Cursor(transaction))
    }
}

/// players.sql, with its lists spelt out.
fn statement(span: Span) -> String {
    let each = |pattern: &str| {
        let items = Totals::COLUMNS.iter().map(|it| pattern.replace('@', it));
        Vec::from_iter(items).join(", ")
    };
    // The function would first copy all of the view's rows.
    let totals = match span == Span::default() {
        true => "(SELECT * FROM player_totals WHERE grain = 'all' AND experiment = $1)",
        false => "player_totals_between($1, $2, $3)",
    };
    let wanted = "phase = $4 AND simulated = $5
        AND ($6 IS NULL OR platform = $6) AND ($7 IS NULL OR region = $7)
        AND ($8 IS NULL OR connection = $8) AND ($9 IS NULL OR build = $9)";
    include_str!("players.sql")
        .replace("{labels}", "unit, cohort, player, arm, platform, forced")
        .replace("{totals}", totals)
        .replace("{wanted}", wanted)
        .replace("{columns}", &each("@"))
        .replace("{zeros}", &each("0"))
        .replace("{sums}", &each("sum(@::float8)"))
}

/// Players whom Postgres has summed and sorted, and keeps until this is dropped.
pub(super) struct Cursor(Transaction<'static, Postgres>);

impl Cursor {
    /// Gives `reader` all of them, from the first.
    pub async fn feed(&mut self, reader: &mut Reader) -> Result<(), Error> {
        self.run("MOVE ABSOLUTE 0 IN players").await?;
        loop {
            let rows = self.run(FETCH).await?;
            if rows.is_empty() {
                return Ok(());
            }
            for turn in rows.chunks(PER_TURN) {
                for row in turn {
                    reader.add(player(row)?);
                }
                tokio::task::yield_now().await;
            }
        }
    }

    async fn run(&mut self, sql: &'static str) -> Result<Vec<PgRow>, sqlx::Error> {
        let query = sqlx::query(sql).persistent(false);
        query.fetch_all(&mut *self.0).await
    }
}

fn player(row: &PgRow) -> Result<PlayerTotals, sqlx::Error> {
    let numbers = |at: usize| {
        row.try_get::<Option<Vec<f64>>, _>(at)
            .map(Option::unwrap_or_default)
    };
    let time = |at: usize| {
        row.try_get::<DateTime<Utc>, _>(at)
            .map(|it| it.timestamp_micros())
    };
    let outcomes = numbers(11)?.into_iter().zip(numbers(12)?);
    Ok(PlayerTotals {
        unit: row.try_get(0)?,
        cohort: row.try_get(1)?,
        player: row.try_get(2)?,
        arm: row.try_get(3)?,
        platform: row.try_get(4)?,
        forced: row.try_get(5)?,
        first_us: time(6)?,
        last_us: time(7)?,
        totals: Totals::new(&numbers(8)?),
        earlier: Totals::new(&numbers(9)?),
        returned: row.try_get(10)?,
        outcomes: outcomes.map(Into::into).collect(),
    })
}
