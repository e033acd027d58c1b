//! The names under which the database knows players.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

pub struct Pseudonyms(Hmac<Sha256>);

impl Pseudonyms {
    pub async fn load(pool: &sqlx::PgPool) -> anyhow::Result<Self> {
        let key: Vec<u8> = sqlx::query_scalar("SELECT key FROM pseudonym_key")
            .fetch_one(pool)
            .await?;
        Ok(Self(Hmac::new_from_slice(&key)?))
    }

    /// The same as the SQL function `pseudonym`.
    pub fn of(&self, id: &str) -> String {
        let digest = self.0.clone().chain_update(id).finalize().into_bytes();
        digest[..16]
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect()
    }
}
