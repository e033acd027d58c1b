//! Which stored player a name stands for, and who is being recorded.

use serde_json::Value;
use slackline_experiments::hidden::{List, edit_players};
use slackline_http::Problem;
use slackline_telemetry::{Error, query::pseudonym};
use sqlx::PgPool;

/// The pages' lists show this many characters of a pseudonym.
const SHORT_PSEUDONYM: usize = 12;

/// The pseudonym of a player who has rows or is on the list to be recorded. `given` is a real id, a
/// pseudonym, or the start of one.
pub(super) async fn identify(pool: &PgPool, given: &str) -> Result<String, Problem> {
    let given_is_hex = given.bytes().all(|byte| byte.is_ascii_hexdigit());
    let may_be_pseudonym = given_is_hex && (SHORT_PSEUDONYM..=32).contains(&given.len());
    let mut found = Vec::new();
    if may_be_pseudonym {
        found = known_with_prefix(pool, &given.to_ascii_lowercase()).await?;
    }
    if found.is_empty() {
        match pseudonym(pool, given).await {
            Ok(name) => found = known_with_prefix(pool, &name).await?,
            Err(cause) if !cause.is_forbidden() => return Err(cause.into()),
            Err(_) if may_be_pseudonym => {}
            Err(_) => {
                return Err(Problem::bad_input(
                    "this dashboard's database role cannot look up real ids; give the player's pseudonym",
                ));
            }
        }
    }
    match &found[..] {
        [name] => Ok(name.clone()),
        [] => Err(Problem::not_found(format!(
            "no such player: nothing is stored for {given:?}. Check the id and its letter case; a new \
             player's first row can take a minute"
        ))),
        _ => Err(Problem::bad_input(format!(
            "several pseudonyms start with {given}; give more of it"
        ))),
    }
}

/// Enough of the pseudonyms that start with `prefix` to tell none, one and several apart.
async fn known_with_prefix(pool: &PgPool, prefix: &str) -> Result<Vec<String>, Problem> {
    // `g` sorts after every hexadecimal digit.
    let sql = "SELECT DISTINCT player FROM (
            SELECT ARRAY[min(player), max(player)] FROM player_totals WHERE player BETWEEN $1 AND $1 || 'g'
            UNION ALL SELECT ARRAY[min(player), max(player)] FROM recordings WHERE player BETWEEN $1 AND $1 || 'g'
            UNION ALL SELECT ARRAY[min(player), max(player)] FROM exposures WHERE player BETWEEN $1 AND $1 || 'g'
        ) e(ends), unnest(ends) player WHERE player IS NOT NULL";
    let stored = sqlx::query_scalar(sql).bind(prefix).fetch_all(pool).await;
    let mut found: Vec<String> = stored.map_err(Error::from)?;
    if found.is_empty() {
        found = listed(pool).await?;
        found.retain(|name| name.starts_with(prefix));
    }
    Ok(found)
}

/// The pseudonyms that the servers are told to record. The read-only role may see these.
pub(super) async fn listed(pool: &PgPool) -> Result<Vec<String>, Problem> {
    let sql = "SELECT config FROM experiment_versions ORDER BY version DESC LIMIT 1";
    let config = sqlx::query_scalar(sql).fetch_optional(pool).await;
    let config: Option<String> = config.map_err(Error::from)?;
    let mut players = Vec::new();
    let visited = edit_players(&config.unwrap_or_default(), |list, player| {
        players.extend(matches!(list, List::Recorded).then(|| player.to_owned()));
        Some(player.to_owned())
    });
    visited.map_err(Problem::failed)?;
    Ok(players)
}

/// For each of `players`, what has really been recorded of them.
pub(super) async fn recording_states(pool: &PgPool, players: &[String]) -> Result<Value, Error> {
    let states = sqlx::query_scalar(include_str!("sql/recording_states.sql"));
    Ok(states.bind(players).fetch_one(pool).await?)
}
