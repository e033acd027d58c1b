//! Runs a page's SQL under its filters, all on one snapshot of the database.
//!
//! A statement names the shared pieces in braces, like `{totals}`, and every statement gets the
//! same parameters, listed in [`Reader::json`]. Nothing from a request ever becomes SQL.

mod filter;
mod range;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, PgPool, Postgres, Transaction, types::Json};

use crate::error::Problem;
pub(crate) use filter::{Filter, Params, Period};
pub(crate) use range::{DAY, Grain, HOUR, MINUTE, Range};

/// Steps of less than a minute need the windows themselves, so they are for short, quiet ranges.
const LONGEST_RAW_RANGE: i64 = 15 * MINUTE;
const MOST_RAW_WINDOWS: i64 = 25_000;

/// Milliseconds of buffering that a starved command is worth, unless an experiment says otherwise.
pub(crate) const DEFAULT_PRICE: f64 = 500.0;

// Plans are made afresh because most filters are NULL in any one request. Compiling them, or
// starting workers for them, takes longer than these queries do.
pub(crate) const BEGIN: &str =
    "BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ; SET LOCAL statement_timeout = '30s';
    SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off; SET LOCAL work_mem = '64MB';
    SET LOCAL max_parallel_workers_per_gather = 0";

const MATCHES: &str = "($7 IS NULL OR platform = $7) AND ($8 IS NULL OR region = $8)
    AND ($9 IS NULL OR connection = $9) AND ($10 IS NULL OR build = $10) AND ($11 IS NULL OR simulated = $11)";

/// The experiment filter on raw rows, which keep all enrollments but the first as JSON.
const ENROLLED: &str = "($5 = '' OR experiment = $5
    OR other_enrollments @> jsonb_build_array(jsonb_build_object('experiment', $5)))";

const SUMS: [&str; 15] = [
    "played_us",
    "away_us",
    "commands",
    "extrapolated",
    "predicted",
    "mispredictions",
    "buffering_us",
    "offset_moved_us",
    "blamed_network",
    "blamed_client",
    "blamed_server",
    "world_us",
    "world_extrapolated_us",
    "world_frames",
    "world_buffering_us",
];

const SIGNAL_KINDS: [&str; 6] = [
    "steady", "noisy", "periodic", "spiky", "stepping", "drifting",
];

/// A share of no commands is NULL, never zero.
const MEASURES: &str = "sum(commands) AS commands,
    sum(extrapolated + predicted)::float8 / nullif(sum(commands), 0) AS starved_share,
    sum(extrapolated)::float8 / nullif(sum(commands), 0) AS extrapolated_share,
    sum(predicted)::float8 / nullif(sum(commands), 0) AS predicted_share,
    sum(buffering_us)::float8 / 1000 / nullif(sum(commands), 0) AS buffering_ms,
    (sum(buffering_us)::float8 / 1000 + $13 * sum(extrapolated + predicted)) / nullif(sum(commands), 0) AS cost_ms,
    sum(offset_moved_us)::float8 / nullif(sum(played_us), 0) AS dilation";

/// A read-only transaction, and the filters that its statements see.
pub(crate) struct Reader {
    transaction: Transaction<'static, Postgres>,
    /// The database's clock, in seconds since 1970.
    pub now: i64,
    pub filter: Filter,
    pub range: Range,
    pub price: f64,
}

impl Reader {
    pub async fn begin(pool: &PgPool, filter: Filter) -> Result<Self, Problem> {
        let mut transaction = pool.begin_with(BEGIN).await?;
        let now = sqlx::query_scalar("SELECT ceil(extract(epoch FROM now()))::bigint")
            .fetch_one(&mut *transaction)
            .await?;
        let range = Range::covering(now - HOUR, now, Grain::Minute, 0);
        Ok(Self {
            transaction,
            now,
            filter,
            range,
            price: DEFAULT_PRICE,
        })
    }

    /// Runs a statement that returns one JSON value.
    pub async fn json<T: DeserializeOwned + Send + Unpin + 'static>(
        &mut self,
        statement: &'static str,
    ) -> Result<T, Problem> {
        let (range, filter) = (self.range, &self.filter);
        let time = |seconds| chrono::DateTime::from_timestamp(seconds, 0);
        let Json(value) = sqlx::query_scalar(AssertSqlSafe(spell_out(statement, range.grain)))
            .bind(time(range.from)) // $1
            .bind(time(range.to)) // $2
            .bind(range.step) // $3
            .bind(range.grain.name()) // $4
            .bind(filter.experiment.as_deref().unwrap_or("")) // $5; '' is the whole fleet
            .bind(filter.phase.filter(|_| filter.experiment.is_some())) // $6
            .bind(&filter.platform) // $7
            .bind(&filter.region) // $8
            .bind(&filter.connection) // $9
            .bind(&filter.build) // $10
            .bind(filter.simulated) // $11
            .bind(&filter.player) // $12
            .bind(self.price) // $13
            .fetch_one(&mut *self.transaction)
            .await?;
        Ok(value)
    }

    /// Runs a statement over another range than the page's.
    pub async fn json_over<T: DeserializeOwned + Send + Unpin + 'static>(
        &mut self,
        range: Range,
        statement: &'static str,
    ) -> Result<T, Problem> {
        let own = std::mem::replace(&mut self.range, range);
        let value = self.json(statement).await;
        self.range = own;
        value
    }

    /// Works out [`range`](Self::range) from the filter's period, or from `usual` if it has none.
    pub async fn settle(&mut self, usual: Period) -> Result<(), Problem> {
        let mut asked = self.filter.period.unwrap_or(usual).bounds(self.now);
        let rows = match (self.filter.period, asked) {
            (Some(_), (Some(_), Some(_))) => None,
            _ => self.extent().await?,
        };
        // The first minutes of a new database fill the charts, instead of a sliver of the hour.
        if self.filter.period.is_none() && rows.is_some_and(|(first, _)| Some(first) > asked.0) {
            asked.0 = None;
        }
        let close = |rows: Option<(i64, i64)>, now: i64| {
            let to = asked.1.or(rows.map(|(_, last)| last)).unwrap_or(now);
            let from = asked
                .0
                .or(rows.map(|(first, _)| first).filter(|first| *first < to))
                .unwrap_or(to - HOUR);
            (from, to.max(from + 1))
        };
        let (from, to) = close(rows, self.now);
        let kept_days: i64 = self
            .json("SELECT to_json(windows_days) FROM retention")
            .await?;
        let finest = if from < self.now - (kept_days + 1) * DAY {
            Grain::Hour
        } else {
            Grain::Minute
        };
        self.range = Range::covering(from, to, Grain::for_span(to - from).max(finest), 0);
        if self.range.grain != Grain::Minute || to - from > LONGEST_RAW_RANGE {
            return Ok(());
        }

        // Unfiltered, since the index on time knows no filters.
        let windows: i64 = self
            .json(
                "SELECT to_json(coalesce(sum(windows), 0)) FROM time_totals
                   WHERE grain = 'minute' AND experiment = '' AND bucket >= $1 AND bucket < $2",
            )
            .await?;
        if windows > MOST_RAW_WINDOWS {
            return Ok(());
        }
        // A step shorter than a window would show gaps where there are none. Windows end on a
        // tick, so one of 5 s may last 5.008 s.
        let seen: (Option<i64>, Option<i64>, Option<i64>) = self
            .json("SELECT json_build_array(floor(extract(epoch FROM min(time)))::bigint,
                       floor(extract(epoch FROM max(time)))::bigint + 1, ceil(max(played_us + away_us) / 1e6 - 0.1)::bigint)
                   FROM windows WHERE time >= $1 AND time < $2")
            .await?;
        if let (Some(first), Some(last), Some(longest @ ..MINUTE)) = seen {
            let (from, to) = close(Some((first, last)), self.now);
            self.range = Range::covering(from, to, Grain::Raw, longest);
        }
        Ok(())
    }

    /// The time that figures over players cover. Their roll-up is by the hour, and cutting through
    /// a busy hour would mean reading all of its windows.
    pub fn range_for_players(&self) -> Range {
        let Range {
            from, to, grain, ..
        } = self.range;
        if grain == Grain::Minute {
            Range::covering(from, to, Grain::Hour, 0)
        } else {
            self.range
        }
    }

    /// Runs a statement that returns an object, and adds the range that it covers.
    pub async fn page(&mut self, statement: &'static str) -> Result<Value, Problem> {
        let mut page: Value = self.json(statement).await?;
        page["range"] = json!(self.range);
        Ok(page)
    }

    /// From the first minute with rows to the end of the last, found by narrowing days down.
    async fn extent(&mut self) -> Result<Option<(i64, i64)>, Problem> {
        const ENDS: &str = "SELECT json_build_array(extract(epoch FROM min(bucket))::bigint, extract(epoch FROM max(bucket))::bigint)
            FROM time_totals WHERE grain = $4 AND {scope} AND bucket >= $1 AND bucket < $2";
        let over = |grain, from, to| Range {
            from,
            to,
            step: 1,
            grain,
        };
        let days: (Option<i64>, Option<i64>) =
            self.json_over(over(Grain::Day, 0, 1 << 36), ENDS).await?;
        let (Some(mut first), Some(mut last)) = days else {
            return Ok(None);
        };
        let mut end = last + DAY;
        for (coarse, fine) in [(DAY, Grain::Hour), (HOUR, Grain::Minute)] {
            // Minutes expire before hours do; then the hour stands.
            let (start, _): (Option<i64>, Option<i64>) = self
                .json_over(over(fine, first, first + coarse), ENDS)
                .await?;
            let (_, finish): (Option<i64>, Option<i64>) =
                self.json_over(over(fine, last, end), ENDS).await?;
            first = start.unwrap_or(first);
            (last, end) = finish.map_or((last, end), |bucket| (bucket, bucket + fine.seconds()));
        }
        Ok(Some((first, end)))
    }
}

fn spell_out(statement: &str, grain: Grain) -> String {
    fn each<T: std::fmt::Display>(names: impl IntoIterator<Item = T>, pattern: &str) -> String {
        let parts = names
            .into_iter()
            .map(|name| pattern.replace('@', &name.to_string()));
        parts.collect::<Vec<_>>().join(", ")
    }
    let totals = match grain {
        Grain::Raw => format!(
            "(SELECT * FROM (
                SELECT time AS bucket, e.experiment, e.phase, e.arm, e.forced, policy, platform, region, connection, build,
                       simulated, 1 AS windows, {}, {}, histogram
                FROM windows w, scopes(w.experiment, w.phase, w.arm, w.cohort, w.forced, w.by_match, other_enrollments) e
                WHERE time >= $1 AND time < $2) raw WHERE {{scope}} AND {{matches}})",
            each(SUMS, "@"),
            each(SIGNAL_KINDS, "(signal_kind = '@')::integer AS @_windows"),
        ),
        _ => "(SELECT * FROM time_totals WHERE grain = $4 AND bucket >= $1 AND bucket < $2 AND {scope} AND {matches})".to_owned(),
    };
    let bins = each(1..=slackline_rows::Histogram::BINS, "sum(histogram[@])");
    [
        ("{totals}", totals.as_str()),
        ("{scope}", "experiment = $5 AND ($6 IS NULL OR phase = $6)"),
        ("{matches}", MATCHES),
        ("{enrolled}", ENROLLED),
        (
            "{step}",
            "date_bin($3 * interval '1 second', bucket, 'epoch')",
        ),
        ("{time}", "extract(epoch FROM step)::bigint AS time"),
        ("{sums}", &each(SUMS, "sum(@) AS @")),
        (
            "{kinds}",
            &each(SIGNAL_KINDS, "sum(@_windows) AS @_windows"),
        ),
        // Several times as fast as histogram_sum, which calls a function for every row.
        ("{histogram}", &format!("ARRAY[{bins}]::bigint[]")),
        ("{measures}", MEASURES),
    ]
    .into_iter()
    .fold(statement.to_owned(), |text, (name, piece)| {
        text.replace(name, piece)
    })
}
