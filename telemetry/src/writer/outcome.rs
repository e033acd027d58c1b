//! What the database may know of an outcome.

use slackline_rows::Outcome;

use crate::Pseudonyms;

/// Replaces the player's id with its pseudonym, and `id` with the key that tells a value that was
/// sent again from a new one. That key is hashed too, since a sender's id may hold the player's.
pub(crate) fn conceal(outcome: &mut Outcome, pseudonyms: &Pseudonyms) {
    // Adding zero turns -0 into 0.
    let content = (outcome.time_us, (outcome.value + 0.0).to_bits());
    let content = outcome.id.is_empty().then_some(content);
    let scope = (&outcome.experiment, outcome.phase);
    let identity = serde_json::json!([outcome.player, outcome.id, content, scope]);
    outcome.id = pseudonyms.of(&identity.to_string());
    if !outcome.player.is_empty() {
        outcome.player = pseudonyms.of(&outcome.player);
    }
}
