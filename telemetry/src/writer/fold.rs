//! Folds the pending totals, several lanes at once and a short transaction at a time.
//!
//! The SQL function `fold_piece` does the work. Nothing here outlives a transaction, so it runs
//! behind a pooler, and a turn that is cut short keeps what it has folded.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use sqlx::{Executor, PgPool};

use crate::Error;

/// The lanes of `fold_piece`: one for the totals over time, and eight for the players'.
const LANES: i32 = 9;
/// How many connections fold at once.
const WORKERS: usize = 4;
/// A quarter of a second's work.
const PIECE_ROWS: i32 = 2_000;
/// No piece is begun after this long.
const TURN: Duration = Duration::from_secs(10);
/// The code of a statement that was cancelled, as by `statement_timeout`.
const CANCELLED: &str = "57014";

/// A lane that may have pending rows.
struct Lane {
    number: i32,
    piece_rows: i32,
}

/// Folds for up to about [`TURN`], and returns whether more is waiting.
///
/// While `should_yield` says so, it folds little more than one piece in a turn.
pub(crate) async fn fold(pool: &PgPool, should_yield: impl Fn() -> bool) -> Result<bool, Error> {
    let lane = |number| Lane {
        number,
        piece_rows: PIECE_ROWS,
    };
    let lanes = Mutex::new(VecDeque::from_iter((0..LANES).map(lane)));
    // A few players need only one connection.
    let sql = "SELECT EXISTS (SELECT FROM pending_player_totals OFFSET $1)";
    let is_busy = sqlx::query_scalar(sql).bind(i64::from(PIECE_ROWS));
    let workers = if !should_yield() && is_busy.fetch_one(pool).await? {
        WORKERS
    } else {
        1
    };
    let end = Instant::now() + TURN;
    try_join_all((0..workers).map(|_| work(pool, &lanes, end, &should_yield))).await?;
    vacuum(pool).await?;
    Ok(!lanes.into_inner().is_empty())
}

/// Folds a piece of one lane after another, and puts back each lane that may have more.
async fn work(
    pool: &PgPool,
    lanes: &Mutex<VecDeque<Lane>>,
    end: Instant,
    should_yield: &impl Fn() -> bool,
) -> Result<(), Error> {
    let next = || (Instant::now() < end).then(|| lanes.lock().pop_front())?;
    while let Some(mut lane) = next() {
        let piece = sqlx::query_scalar::<_, i32>("SELECT fold_piece($1, $2)");
        let piece = piece.bind(lane.number).bind(lane.piece_rows);
        match piece.fetch_one(pool).await.map_err(Error::from) {
            Ok(folded) if folded < lane.piece_rows => continue,
            Ok(_) => {}
            Err(error) if error.has_code(&[CANCELLED]) && lane.piece_rows > 1 => {
                lane.piece_rows = (lane.piece_rows / 4).max(1);
            }
            Err(error) => return Err(error),
        }
        lanes.lock().push_back(lane);
        while should_yield() && Instant::now() < end {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
    Ok(())
}

/// The views read the pending tables whole, and autovacuum comes by only once a minute. It is
/// left to that if this role does not own them, or is given too little time.
async fn vacuum(pool: &PgPool) -> Result<(), Error> {
    let owns = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class
        WHERE oid = 'pending_player_totals'::regclass";
    if !sqlx::query_scalar::<_, bool>(owns).fetch_one(pool).await? {
        return Ok(());
    }
    let vacuum = "VACUUM (SKIP_LOCKED) pending_time_totals, pending_player_totals";
    match pool.execute(vacuum).await.map_err(Error::from) {
        Err(error) if !error.has_code(&[CANCELLED]) => Err(error),
        _ => Ok(()),
    }
}
