//! What the database does about a version that a server runs and that it does not have.
//!
//! If it signed the version, it was restored from an older backup, and it takes the version over.
//! If not, it is empty or another database, and the server keeps the version until an operator acts.

use slackline_experiments::Config;
use slackline_fleet::{Snapshot, protocol::Document};
use sqlx::{Executor, PgConnection};

use super::{
    Author, Outcome, Store, phases,
    publish::{Audience, is_signed},
    write::append,
};
use crate::{Error, Pseudonyms};

/// The most versions of other databases that are noted. Whoever has an ingest token can send one.
const MAX_KEPT: i64 = 100;

/// What the database knows of a version.
struct Standing {
    /// It is stored, an operator has released it, or it or a later one was recovered.
    is_settled: bool,
    /// It is noted as one that servers keep.
    is_kept: bool,
    /// An operator has made a change here since it was made.
    has_acted: bool,
    /// An operator or a server's experiment file has made one.
    has_changed: bool,
}

impl Store {
    /// See [`slackline_fleet::Source::hand_back`].
    pub(crate) async fn take_back(
        &self,
        held: &Document,
        audience: Audience,
    ) -> Result<Option<Document>, Error> {
        // A whole fleet may ask at once, and must not queue before an operator for the lock.
        let known = standing(&mut *self.pool.acquire().await?, held).await?;
        if !known.is_settled && !self.settle(held, known.is_kept).await? {
            return Ok(None);
        }
        Ok(self.publish(audience, None).await?.map(|it| it.document))
    }

    /// Returns whether the server may now follow this database.
    async fn settle(&self, held: &Document, is_kept: bool) -> Result<bool, Error> {
        let is_signed = is_signed(held, &Pseudonyms::load(&self.pool).await?);
        if is_kept && !is_signed {
            return Ok(false);
        }
        let missing = Snapshot::try_from(held).map_err(Error::invalid)?;
        let (mut transaction, before) = self.lock(&Author::new("recovery")).await?;
        let known = standing(&mut transaction, held).await?;
        // With no version at all, a restore may still be under way.
        let state = match is_signed && before.version > 0 {
            _ if known.is_settled => return Ok(true),
            true => "recovered",
            false if known.has_acted => return Ok(true),
            false => "kept",
        };
        let note = "INSERT INTO missing_versions SELECT $1, $2, $3
                    WHERE $3 <> 'kept' OR (SELECT count(*) FROM missing_versions WHERE state = 'kept') < $4
                    ON CONFLICT (time_us, version) DO UPDATE SET state = $3";
        let note = sqlx::query(note).bind(held.time_us().unwrap_or(0));
        let note = note.bind(held.version).bind(state).bind(MAX_KEPT);
        if transaction.execute(note).await?.rows_affected() == 0 {
            return Ok(false);
        }
        let is_recovered = state == "recovered";
        if is_recovered {
            recover(&mut transaction, &before, &missing, known.has_changed).await?;
        }
        phases::reserve(&mut transaction, &missing.config, is_recovered).await?;
        transaction.commit().await?;
        Ok(is_recovered)
    }
}

async fn standing(connection: &mut PgConnection, held: &Document) -> Result<Standing, Error> {
    let sql = "SELECT
        EXISTS (SELECT FROM stored_versions WHERE version = $2 AND extract(epoch FROM time) * 1e6 = $1)
        OR EXISTS (SELECT FROM missing_versions
                   WHERE state = 'released' AND (time_us, version) = (coalesce($1, 0), $2)
                       OR state = 'recovered' AND time_us >= $1 AND version >= $2),
        EXISTS (SELECT FROM missing_versions
                WHERE state = 'kept' AND (time_us, version) = (coalesce($1, 0), $2)),
        EXISTS (SELECT FROM operator_versions WHERE extract(epoch FROM time) * 1e6 > $1),
        EXISTS (SELECT FROM stored_versions WHERE extract(epoch FROM time) * 1e6 > $1
                    AND action NOT IN ('recover', 'forget') AND actor <> 'guardrail')";
    let query = sqlx::query_as(sql).bind(held.time_us()).bind(held.version);
    let (is_settled, is_kept, has_acted, has_changed) = query.fetch_one(connection).await?;
    Ok(Standing {
        is_settled,
        is_kept,
        has_acted,
        has_changed,
    })
}

/// Appends the version that joins `before` and `lost`.
async fn recover(
    connection: &mut PgConnection,
    before: &Snapshot,
    lost: &Snapshot,
    has_changed: bool,
) -> Result<(), Error> {
    let joined = before.config.recovered(&lost.config, has_changed);
    let mut config: Config = joined.map_err(Error::invalid)?;
    phases::mark_complete(connection).await?;
    for e in config.experiments().to_vec() {
        // A simulation since the restore may have taken the number.
        if before.config.experiment(&e.name).map(|old| old.phase) != Some(e.phase) {
            let free = phases::next(connection, &e.name).await?;
            config.set_phase(&e.name, e.phase.max(free));
        }
    }
    let outcome = Outcome {
        version: before.version.max(lost.version) + 1,
        changes: before.config.diff(&config),
        note: None,
        config: config.into(),
    };
    let reason = format!(
        "The database had lost version {}, as after a restore, and a server handed it back. Version \
         {} keeps its kill switch, pauses and promotions; `slackline experiment history` shows them.",
        lost.version, outcome.version
    );
    tracing::warn!("{reason}");
    let author = Author::new("recovery").because(reason);
    append(connection, &before.config, &outcome, "recover", &author).await
}
