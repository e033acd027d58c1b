//! Takes a player out of every stored version of the experiments.

use std::collections::BTreeSet;

use slackline_experiments::hidden::{List, edit_players};
use sqlx::{Executor, PgConnection};

use super::{Author, Store, players::hide};
use crate::{Error, Pseudonyms};

/// Versions read at once. Each has up to 2 MiB.
const BATCH: i64 = 16;
/// A shorter id is not looked for in the reasons of changes, where it could be any word or number.
const MIN_ID_BYTES: usize = 4;

/// Removes one player from stored text.
struct Eraser {
    key: Pseudonyms,
    /// An id or a pseudonym.
    player: String,
    /// Every spelling of the player found so far: the id, the pseudonym or the hidden id.
    names: BTreeSet<String>,
}

impl Eraser {
    fn erase(&mut self, config: &str) -> Result<String, Error> {
        let (key, player) = (&self.key, self.player.as_str());
        let (pseudonym, hidden) = (key.of(player), hide(key, player));
        let erased = edit_players(config, |list, entry| {
            let is_theirs = match list {
                List::Testers => entry == player || entry == hidden || key.of(entry) == player,
                List::Recorded => entry == player || entry == pseudonym,
            };
            if is_theirs {
                self.names.insert(entry.to_owned());
            }
            (!is_theirs).then(|| entry.to_owned())
        });
        erased.map_err(Error::UnreadableExperiments)
    }

    /// Returns the last version that named the player.
    async fn erase_versions(
        &mut self,
        connection: &mut PgConnection,
    ) -> Result<Option<i64>, Error> {
        let read = "SELECT version, config, config_without_testers FROM stored_versions
                    WHERE version > $1 AND config ~ 'forced|record' ORDER BY version LIMIT $2";
        let write = "UPDATE stored_versions SET config = $2, config_without_testers = $3
                     WHERE version = $1";
        let (mut done, mut last) = (0, None);
        loop {
            let batch = sqlx::query_as::<_, (i64, String, String)>(read).bind(done);
            let batch = batch.bind(BATCH).fetch_all(&mut *connection).await?;
            if batch.is_empty() {
                return Ok(last);
            }
            for (version, config, public) in batch {
                let erased = self.erase(&config)?;
                if erased != config {
                    let write = sqlx::query(write).bind(version).bind(erased);
                    connection.execute(write.bind(self.erase(&public)?)).await?;
                    last = Some(version);
                }
                done = version;
            }
        }
    }

    async fn erase_files(&mut self, connection: &mut PgConnection) -> Result<(), Error> {
        let read = "SELECT name, config FROM applied_files WHERE config ~ 'forced|record'";
        let files = sqlx::query_as::<_, (String, String)>(read);
        for (name, config) in files.fetch_all(&mut *connection).await? {
            let write = sqlx::query("UPDATE applied_files SET config = $2 WHERE name = $1");
            let write = write.bind(name).bind(self.erase(&config)?);
            connection.execute(write).await?;
        }
        Ok(())
    }

    async fn erase_audit_trail(&self, connection: &mut PgConnection) -> Result<(), Error> {
        let sql = r"UPDATE stored_versions
            SET reason = regexp_replace(reason, word, '(forgotten)', 'g'),
                changes = array_replace(array_replace(changes,
                    '+ record: ' || $1, '+ record: (forgotten)'), '- record: ' || $1, '- record: (forgotten)')
            FROM concat('(?<![[:alnum:]])', regexp_replace($1, '[[:punct:]]', '\\\&', 'g'), '(?![[:alnum:]])') word
            WHERE strpos(reason || changes::text, $1) > 0";
        for name in self.names.iter().filter(|name| name.len() >= MIN_ID_BYTES) {
            connection.execute(sqlx::query(sql).bind(name)).await?;
        }
        Ok(())
    }
}

impl Store {
    /// Removes a player, given by id or by pseudonym, from the testers and the recorded players of
    /// every version and applied file, and from the audit trail.
    pub(crate) async fn forget(&self, player: &str) -> Result<(), Error> {
        let (mut transaction, newest) = self.lock(&Author::new("forget")).await?;
        let key = Pseudonyms::load(&mut *transaction).await?;
        let mut eraser = Eraser {
            names: BTreeSet::from([player.to_owned(), key.of(player)]),
            key,
            player: player.to_owned(),
        };
        if eraser.erase_versions(&mut transaction).await? == Some(newest.version) {
            // Servers rewrite their caches only for a new version.
            let again = "INSERT INTO stored_versions
                    (version, actor, action, reason, changes, experiments, config, config_without_testers)
                SELECT version + 1, 'forget', 'forget', '', ARRAY['- a forgotten player'], '{}',
                       config, config_without_testers
                FROM stored_versions ORDER BY version DESC LIMIT 1";
            transaction.execute(again).await?;
        }
        eraser.erase_files(&mut transaction).await?;
        eraser.erase_audit_trail(&mut transaction).await?;
        transaction.commit().await?;
        Ok(())
    }
}
