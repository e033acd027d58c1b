//! Players' ids in a form that a server can match and cannot read.
//!
//! Servers behind the ingest service get testers and recorded players in this form. A server knows
//! the id of a player who joins, so it can hide that in the same way and compare.
//!
//! ```
//! use slackline_experiments::{Config, Player, hidden::hide};
//!
//! let tester = hide("0badcafe", "ann");
//! let file = format!(
//!     "[[experiment]]\nname = 'e'\narm = [{{ name = 'a' }}, {{ name = 'b', forced = ['{tester}'] }}]"
//! );
//! assert!(file.parse::<Config>()?.assign(&Player::new("ann")).enrollments[0].forced);
//! # Ok::<(), slackline_experiments::Error>(())
//! ```

use sha2::{Digest, Sha256};
use toml::{Table, Value};

use crate::Error;

const PREFIX: &str = "hidden:";
const DIGEST_DIGITS: usize = 16;

/// `hidden:SALT:DIGEST`, with the first 16 hex digits of the SHA-256 of `SALT:ID`.
pub fn hide(salt: &str, id: &str) -> String {
    let digest = Sha256::digest(format!("{salt}:{id}"));
    let digest = u64::from_be_bytes(std::array::from_fn(|at| digest[at]));
    format!("{PREFIX}{salt}:{digest:0DIGEST_DIGITS$x}")
}

/// The salt of an id that [`hide`] made, and `None` for any other text.
pub fn salt_of(entry: &str) -> Option<&str> {
    let (salt, digest) = entry.strip_prefix(PREFIX)?.split_once(':')?;
    (digest.len() == DIGEST_DIGITS).then_some(salt)
}

/// Whether `list` has `id` in hidden form.
pub(crate) fn has_hidden(list: &[String], id: &str) -> bool {
    // A list's entries share a salt, so this hashes once.
    let mut own = String::new();
    list.iter().any(|entry| {
        salt_of(entry).is_some_and(|salt| {
            if salt_of(&own) != Some(salt) {
                own = hide(salt, id);
            }
            own == *entry
        })
    })
}

/// A place where an experiment file names players.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    /// An arm's `forced`, which has real ids.
    Testers,
    /// The file's `record`, which has pseudonyms.
    Recorded,
}

/// A stored experiment file in which each player is replaced by what `edit` returns, or removed if
/// that is `None`. It checks no other key, so it also takes the files of later versions.
///
/// # Errors
/// If `text` is not TOML.
pub fn edit_players(
    text: &str,
    mut edit: impl FnMut(List, &str) -> Option<String>,
) -> Result<String, Error> {
    // The whole error would quote the line, which may name a player.
    let unreadable = |cause: toml::de::Error| Error::new("", cause.message());
    let mut file: Table = text.parse().map_err(unreadable)?;
    let mut is_changed = false;
    let mut visit = |list, entries: Option<&mut Value>| {
        if let Some(Value::Array(entries)) = entries {
            let edited = entries.iter().filter_map(|it| edit(list, it.as_str()?));
            let edited = Vec::from_iter(edited.map(Value::String));
            is_changed |= edited != *entries;
            *entries = edited;
        }
    };
    visit(List::Recorded, file.get_mut("record"));
    for experiment in items(file.get_mut("experiment")) {
        for arm in items(experiment.get_mut("arm")) {
            visit(List::Testers, arm.get_mut("forced"));
        }
    }
    Ok(match is_changed {
        true => file.to_string(),
        false => text.to_owned(),
    })
}

fn items(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    list.and_then(Value::as_array_mut).into_iter().flatten()
}
