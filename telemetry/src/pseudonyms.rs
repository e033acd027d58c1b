//! The names under which the database knows players.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use sqlx::{PgExecutor, PgPool};

use crate::Error;

/// The database's key for pseudonyms, with which they can be worked out without asking it.
#[derive(Clone)]
pub struct Pseudonyms(Hmac<Sha256>);

impl Pseudonyms {
    /// Reads the key.
    ///
    /// # Errors
    ///
    /// If the database is down, or the role is the read-only one.
    pub async fn load(connection: impl PgExecutor<'_>) -> Result<Self, Error> {
        let key = sqlx::query_scalar::<_, Vec<u8>>("SELECT key FROM pseudonym_key");
        let hmac = Hmac::new_from_slice(&key.fetch_one(connection).await?);
        Ok(Self(hmac.expect("HMAC takes a key of any length")))
    }

    /// Gives the database `to` the key of `from`, so that a player has one pseudonym in both.
    ///
    /// # Errors
    ///
    /// If `to` holds players under another key, or either database fails.
    pub async fn copy_key(from: &PgPool, to: &PgPool) -> Result<(), Error> {
        let key = sqlx::query_scalar::<_, Vec<u8>>("SELECT key FROM pseudonym_key");
        let key = key.fetch_one(from).await?;
        let update = sqlx::query(
            "UPDATE pseudonym_key SET key = $1 WHERE key = $1 OR NOT EXISTS (
                SELECT FROM player_totals UNION ALL SELECT FROM exposed_players
                UNION ALL SELECT FROM recordings UNION ALL SELECT FROM outcomes
                UNION ALL SELECT FROM forgotten_players)",
        );
        if update.bind(key).execute(to).await?.rows_affected() == 0 {
            let problem = "this database already holds players, whose pseudonyms cannot be made \
                           again; copy the key only to a new database";
            return Err(Error::Invalid(problem.into()));
        }
        Ok(())
    }

    /// The same as the SQL function `pseudonym`.
    pub fn of(&self, id: &str) -> String {
        format!("{:032x}", u128::from_be_bytes(self.digest(id.as_bytes())))
    }

    /// Tells this database from others, and gives nothing of the key away. No player's id has a NUL.
    pub(crate) fn database_id(&self) -> String {
        self.of("\0database")
    }

    pub(crate) fn digest(&self, bytes: &[u8]) -> [u8; 16] {
        let digest = self.0.clone().chain_update(bytes).finalize().into_bytes();
        std::array::from_fn(|index| digest[index])
    }
}
