//! Runs a page's SQL under its filters, all on one snapshot of the database.
//!
//! A statement names the shared pieces in braces, like `{totals}`, and every statement gets the
//! same parameters, listed in [`Reader::json`]. Nothing from a request ever becomes SQL.

mod filter;
mod phases;
mod pieces;
mod range;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use slackline_http::Problem;
use slackline_telemetry::Error;
use sqlx::{AssertSqlSafe, PgPool, Postgres, Transaction, types::Json};

pub(crate) use filter::{Filter, Params, Period, read_time};
pub(crate) use phases::Phases;
pub(crate) use range::{DAY, Grain, HOUR, MINUTE, Range};

/// Steps of less than a minute need the windows themselves, so they are for short, quiet ranges.
const MAX_RAW_RANGE: i64 = 15 * MINUTE;
/// The most windows that a page reads one by one.
const MAX_RAW_WINDOWS: i64 = 25_000;

// Plans are made afresh because most filters are NULL in any one request. Compiling them, or
// starting workers for them, takes longer than these queries do.
pub(crate) const BEGIN: &str =
    "BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ; SET LOCAL statement_timeout = '30s';
    SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off; SET LOCAL work_mem = '64MB';
    SET LOCAL max_parallel_workers_per_gather = 0";

/// A read-only transaction, and the filters that its statements see.
pub(crate) struct Reader {
    transaction: Transaction<'static, Postgres>,
    /// The database's clock, in seconds since 1970.
    pub now: i64,
    pub filter: Filter,
    pub range: Range,
    /// Of an extrapolated command, and of a predicted one.
    pub prices: [f64; 2],
    /// Where totals end, while servers still hold the calm rows of the minutes after it.
    settled: Option<i64>,
    /// Whether the hours that the range cuts through have too many windows to read.
    cuts_busy_hours: bool,
}

impl Reader {
    /// Refuses with a 404 if the filter names an experiment or a phase that does not exist.
    pub async fn begin(pool: &PgPool, mut filter: Filter) -> Result<Self, Problem> {
        let mut prices = phases::DEFAULT_PRICES;
        if let Some(name) = &mut filter.experiment {
            let phases = Phases::find(pool, name, filter.phase).await?;
            prices = phases.prices(filter.phase);
            *name = phases.experiment;
        }
        let mut transaction = pool.begin_with(BEGIN).await.map_err(Error::from)?;
        let now = sqlx::query_scalar("SELECT ceil(extract(epoch FROM now()))::bigint");
        let now = now.fetch_one(&mut *transaction).await;
        let now: i64 = now.map_err(Error::from)?;
        Ok(Self {
            transaction,
            now,
            filter,
            range: Range::covering(now - HOUR, now, Grain::Minute, 0),
            prices,
            settled: None,
            cuts_busy_hours: false,
        })
    }

    /// A reader on the filter's period, or on the default one.
    pub async fn open(pool: &PgPool, filter: Filter) -> Result<Self, Problem> {
        let mut reader = Self::begin(pool, filter).await?;
        reader.choose_range(Period::DEFAULT).await?;
        Ok(reader)
    }

    /// Runs a statement that returns one JSON value.
    pub async fn json<T>(&mut self, statement: &'static str) -> Result<T, Error>
    where
        T: DeserializeOwned + Send + Unpin + 'static,
    {
        let (range, filter) = (self.range, &self.filter);
        let time = |seconds| chrono::DateTime::from_timestamp(seconds, 0);
        let Json(value) = sqlx::query_scalar(AssertSqlSafe(pieces::expand(statement, range.grain)))
            .bind(time(range.from)) // $1
            .bind(time(range.to)) // $2
            .bind(range.step) // $3
            .bind(range.grain.name()) // $4
            .bind(filter.experiment.as_deref().unwrap_or("")) // $5; '' is the whole fleet
            .bind(
                filter
                    .experiment
                    .as_ref()
                    .and(filter.phase)
                    .map(u32::cast_signed),
            ) // $6
            .bind(&filter.platform) // $7
            .bind(&filter.region) // $8
            .bind(&filter.connection) // $9
            .bind(&filter.build) // $10
            .bind(filter.simulated) // $11
            .bind(&filter.player) // $12
            .bind(self.prices[0]) // $13
            .bind(self.prices[1]) // $14
            .bind(self.settled.and_then(time)) // $15
            .fetch_one(&mut *self.transaction)
            .await?;
        Ok(value)
    }

    /// Works out [`range`](Self::range) from the filter's period, or from `default` if it has none.
    /// A filter that names no source and no player is narrowed to people, if any played then.
    pub async fn choose_range(&mut self, default: Period) -> Result<(), Error> {
        let mut asked = self.filter.period.unwrap_or(default).bounds(self.now);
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
            let first = rows.map(|(first, _)| first).filter(|first| *first < to);
            let from = asked.0.or(first).unwrap_or(to - HOUR);
            (from, to.max(from + 1))
        };
        let (from, to) = close(rows, self.now);
        let sql = "SELECT to_json(windows_days) FROM retention";
        let finest = match from < self.now - (self.json::<i64>(sql).await? + 1) * DAY {
            true => Grain::Hour,
            false => Grain::Minute,
        };
        self.range = Range::covering(from, to, Grain::for_span(to - from).max(finest), 0);
        self.prefer_people().await?;
        let is_held = self.settle().await?;
        if self.range.grain != Grain::Minute {
            return Ok(());
        }
        let in_cut_hours = "SELECT to_json(coalesce(sum(windows), 0)) FROM time_totals
            WHERE grain = 'minute' AND experiment = '' AND (
                bucket >= $1 AND bucket < least($2, date_bin('1 hour', $1 + interval '59 minutes', 'epoch'))
                OR $2 < now() AND bucket >= greatest($1, date_bin('1 hour', $2, 'epoch')) AND bucket < $2)";
        self.cuts_busy_hours = self.json::<i64>(in_cut_hours).await? > MAX_RAW_WINDOWS;
        if is_held || to - from > MAX_RAW_RANGE {
            return Ok(());
        }

        // Unfiltered, since the index on time knows no filters.
        let windows = "SELECT to_json(coalesce(sum(windows), 0)) FROM time_totals
            WHERE grain = 'minute' AND experiment = '' AND bucket >= {lookback} AND bucket < $2";
        if self.json::<i64>(windows).await? > MAX_RAW_WINDOWS {
            return Ok(());
        }
        let seen: (Option<i64>, Option<i64>, Option<i64>) =
            self.json(include_str!("raw_steps.sql")).await?;
        if let (Some(first), Some(last), Some(usual @ ..MINUTE)) = seen {
            let (from, to) = close(Some((first, last)), self.now);
            self.range = Range::covering(from, to, Grain::Raw, usual);
        }
        Ok(())
    }

    /// Bots and simulations would otherwise be mixed into what people got. The other filters are
    /// left out, so that changing one never changes who is shown.
    async fn prefer_people(&mut self) -> Result<(), Error> {
        if self.filter.simulated.is_none() && self.filter.player.is_none() {
            let sql = "SELECT to_json(EXISTS (SELECT FROM time_totals
                WHERE grain = $4 AND {scope} AND bucket >= $1 AND bucket < $2 AND NOT simulated))";
            self.filter.simulated = self.json::<bool>(sql).await?.then_some(false);
        }
        Ok(())
    }

    /// A calm player's row comes when its minute is over, so until then that minute holds mostly bad
    /// rows. This leaves it out, unless there is nothing else, and says whether rows are being held.
    async fn settle(&mut self) -> Result<bool, Error> {
        let (is_held, settled) = self
            .json("SELECT json_build_array($2 > settled, CASE WHEN $2 > settled AND EXISTS (
                       SELECT FROM time_totals WHERE grain = 'minute' AND {scope} AND bucket >= $1 AND bucket < settled)
                       THEN extract(epoch FROM settled)::bigint END)
                   FROM settled_until() settled")
            .await?;
        self.settled = settled;
        Ok(is_held)
    }

    /// The time that figures over players cover. Their roll-up is by the hour, and cutting through
    /// an hour means reading its windows, so a range that cuts a busy one is widened to whole hours.
    pub fn range_for_players(&self) -> Range {
        match self.range.grain {
            Grain::Minute if self.cuts_busy_hours => {
                Range::covering(self.range.from, self.range.to, Grain::Hour, 0)
            }
            _ => self.range,
        }
    }

    /// Runs a statement that returns an object, and adds its range and the prices in its costs.
    pub async fn page(&mut self, statement: &'static str) -> Result<Value, Error> {
        let mut page: Value = self.json(statement).await?;
        page["range"] = json!(self.range);
        page["extrapolation_price"] = json!(self.prices[0]);
        page["price"] = json!(self.prices[1]);
        Ok(page)
    }

    /// From the first minute with rows to the end of the last, found by narrowing days down.
    /// This replaces the reader's range.
    pub async fn extent(&mut self) -> Result<Option<(i64, i64)>, Error> {
        let Some((mut first, mut last)) = self.ends(Grain::Day, 0, 1 << 36).await? else {
            return Ok(None);
        };
        let mut end = last + DAY;
        for (coarse, fine) in [(DAY, Grain::Hour), (HOUR, Grain::Minute)] {
            // Minutes expire before hours do; then the hour stands.
            if let Some((bucket, _)) = self.ends(fine, first, first + coarse).await? {
                first = bucket;
            }
            if let Some((_, bucket)) = self.ends(fine, last, end).await? {
                (last, end) = (bucket, bucket + fine.seconds());
            }
        }
        Ok(Some((first, end)))
    }

    /// The first and the last bucket that have rows. This replaces the reader's range.
    async fn ends(
        &mut self,
        grain: Grain,
        from: i64,
        to: i64,
    ) -> Result<Option<(i64, i64)>, Error> {
        (self.range.grain, self.range.from, self.range.to) = (grain, from, to);
        let sql = "SELECT json_build_array(extract(epoch FROM min(bucket))::bigint, extract(epoch FROM max(bucket))::bigint)
            FROM time_totals WHERE grain = $4 AND {scope} AND ($11 IS NULL OR simulated = $11) AND bucket >= $1 AND bucket < $2";
        let (first, last): (Option<i64>, _) = self.json(sql).await?;
        Ok(first.zip(last))
    }
}
