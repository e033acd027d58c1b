//! Keeps real ids out of the list of recorded players, which the read-only role can see.

use slackline_experiments::{Change, Config};
use sqlx::PgConnection;

use crate::control::Error;

/// An id can look like a pseudonym, and is then told from one by having rows under its own.
const PSEUDONYM: &str = "
    SELECT CASE WHEN $1 ~ '^[0123456789abcdef]{32}$'
                     AND NOT EXISTS (SELECT FROM player_totals WHERE player = hidden)
                THEN $1 ELSE hidden END
    FROM pseudonym($1) hidden";

/// `change`, with the player's pseudonym if it names one by id.
pub(super) async fn by_pseudonym(
    connection: &mut PgConnection,
    before: &Config,
    change: &Change,
) -> Result<Change, Error> {
    let mut change = change.clone();
    if let Change::Record { player, .. } = &mut change
        && !before.records(player)
    {
        if player.trim().is_empty() || player.contains('\0') {
            let problem = "the player must be an id or a pseudonym, not empty and without NUL";
            return Err(Error::Refused(problem.into()));
        }
        let ask = sqlx::query_scalar(PSEUDONYM).bind(player.clone());
        *player = ask.fetch_one(connection).await?;
    }
    Ok(change)
}
