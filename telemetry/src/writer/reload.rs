//! Offers the records that were set aside for their time to the writer again.

use slackline_rows::Record;
use sqlx::PgPool;

use super::times::{MAX_OLD_DAYS, PASSING_REASONS};
use crate::Error;

/// Records read at once. So few cannot pass a batch's limit on old days, and be set aside again.
const PAGE: i64 = MAX_OLD_DAYS as i64;

/// `store` returns the positions, from 1, of the records that it has set aside again.
pub(super) async fn reload<F>(pool: &PgPool, store: impl Fn(Vec<Record>) -> F) -> Result<u64, Error>
where
    F: Future<Output = Result<Vec<usize>, Error>>,
{
    let (mut after, mut loaded) = (Vec::new(), 0);
    loop {
        let page = sqlx::query_as(
            "SELECT digest, record FROM set_aside
             WHERE digest > $1 AND reason ~ $2 AND record IS NOT NULL ORDER BY digest LIMIT $3",
        );
        let page = page.bind(&after).bind(PASSING_REASONS).bind(PAGE);
        let page: Vec<(Vec<u8>, String)> = page.fetch_all(pool).await?;
        let Some((last, _)) = page.last() else {
            return Ok(loaded);
        };
        after = last.clone();
        // An earlier version kept only the start of a long record.
        let read = |(digest, text): (_, String)| Some((digest, serde_json::from_str(&text).ok()?));
        let (digests, records): (Vec<Vec<u8>>, Vec<Record>) =
            page.into_iter().filter_map(read).unzip();
        let again = store(records).await?;
        let stored = (1..).zip(digests).filter(|(line, _)| !again.contains(line));
        let delete = sqlx::query("DELETE FROM set_aside WHERE digest = ANY ($1)");
        let delete = delete.bind(Vec::from_iter(stored.map(|(_, digest)| digest)));
        loaded += delete.execute(pool).await?.rows_affected();
    }
}
