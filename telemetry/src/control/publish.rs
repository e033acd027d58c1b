//! The newest version, as servers get it.

use slackline_fleet::protocol::{Document, Lineage};

use super::{Store, players};
use crate::{Error, Pseudonyms};

/// A server that has missed more versions than this asks whether its own is among them.
const LINEAGE_VERSIONS: i64 = 32;

/// Who gets a document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Audience {
    /// A process that could read the real ids in the database anyway.
    Database,
    /// Whoever has an ingest token.
    Ingest,
}

pub(crate) struct Published {
    /// It stays text, since servers may be newer than the ingest service and read what it cannot.
    pub document: Document,
    /// Has the version's time in it, since a restored database may use a number again.
    pub etag: String,
    pub key: Pseudonyms,
    /// The recorded players whom a server behind ingest cannot match yet.
    pub unmatched: Vec<String>,
}

impl Store {
    /// The newest version, unless its ETag is `known`.
    pub(crate) async fn publish(
        &self,
        audience: Audience,
        known: Option<&str>,
    ) -> Result<Option<Published>, Error> {
        let sql = "SELECT version, config, etag,
                ARRAY(SELECT (extract(epoch FROM time) * 1e6)::bigint FROM stored_versions
                      ORDER BY version DESC LIMIT $2),
                (SELECT warning FROM experiment_warnings LIMIT 1)
            FROM ((SELECT version, config, time FROM stored_versions ORDER BY version DESC LIMIT 1)
                  UNION ALL SELECT 0, '', 'epoch' ORDER BY version DESC LIMIT 1) newest,
                format('\"%s-%s-%s\"', version, extract(epoch FROM time),
                       (SELECT count(*) FROM recorded_players)) etag
            WHERE etag IS DISTINCT FROM $1";
        let newest = sqlx::query_as::<_, (i64, String, String, Vec<i64>, Option<String>)>(sql);
        let newest = newest.bind(known).bind(LINEAGE_VERSIONS);
        let newest = newest.fetch_optional(&self.pool).await?;
        let Some((version, config, etag, times_us, warning)) = newest else {
            return Ok(None);
        };
        let key = Pseudonyms::load(&self.pool).await?;
        let (config, unmatched) = match audience {
            Audience::Database => (config, Vec::new()),
            Audience::Ingest => players::hide_all(&self.pool, &key, &config).await?,
        };
        let lineage = Some(Lineage {
            signature: signature(&key, version, times_us.first().copied(), &config),
            times_us,
            warning,
        });
        Ok(Some(Published {
            document: Document {
                version,
                config,
                lineage,
            },
            etag,
            key,
            unmatched,
        }))
    }
}

/// Whether a database with this key published `document`. A restore keeps the key.
pub(super) fn is_signed(document: &Document, key: &Pseudonyms) -> bool {
    let right = signature(key, document.version, document.time_us(), &document.config);
    // Compares digests of the two, so that the time taken says nothing about the right one.
    let stated = document.lineage.as_ref();
    stated.is_some_and(|it| key.of(&it.signature) == key.of(&right))
}

fn signature(key: &Pseudonyms, version: i64, time_us: Option<i64>, config: &str) -> String {
    // No id has a NUL, so a sender cannot get a signature in the form of a pseudonym.
    key.of(&format!("\0{version} {} {config}", time_us.unwrap_or(0)))
}
