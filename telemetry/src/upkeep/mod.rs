//! Looking after the database: folding, retention and the read-only role.
//!
//! Folding and retention are [jobs](crate::jobs): ingest services, and servers that write straight
//! to the database, take turns at them.

mod retention;
mod status;

use std::time::{Duration, Instant};

use sqlx::PgPool;
use tokio::time::sleep;

pub use crate::roles::grant_reader;
use crate::{
    connection,
    jobs::Job,
    writer::{Writer, fold},
};
pub use retention::{
    Retention, archive, expire, keep_archiving, retention, set_retention, start_archiving,
    stop_archiving,
};
pub use status::{JobHealth, Status, status};

const FOLD_EVERY: Duration = Duration::from_secs(10);
const FOLDING: Job = Job {
    name: "folding",
    poll: Duration::from_secs(2),
    limit: Duration::from_secs(45),
    patience: Duration::from_secs(60),
};

/// Migrates as soon as the database is up, then folds and expires for ever.
pub(crate) async fn run(writer: &Writer, pool: &PgPool) {
    while connection::within(6 * FOLD_EVERY, writer.connect())
        .await
        .is_err()
    {
        sleep(Duration::from_secs(2)).await;
    }
    // A connection works only on the runtime that made it, and a pipeline has its own.
    let pool = connection::sibling(pool);
    let take_turn = |pool: PgPool| async move {
        let began = Instant::now();
        // Totals are exact before they are folded too, so storing a backlog comes first.
        let has_more = fold(&pool, || writer.has_backlog()).await?;
        // A fold's work grows with the players in it, not with their rows, so under load fewer
        // folds are cheaper.
        Ok(match has_more {
            true => Duration::ZERO,
            false => (3 * began.elapsed()).clamp(FOLD_EVERY, 6 * FOLD_EVERY),
        })
    };
    tokio::join!(
        FOLDING.run(&pool, take_turn),
        retention::JOB.run(&pool, retention::take_turn)
    );
}
