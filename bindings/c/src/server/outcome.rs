//! A game's own outcomes.

use std::{ffi::c_char, mem::MaybeUninit};

use slackline_fleet::{Outcome, outcome_now};

use crate::{
    SlacklineMessage, SlacklineServer, SlacklineStatus,
    arguments::{label, non_null, required_label, text},
    error::guard,
};

/// Reports a value of your own, such as a purchase, dated now. It is of a `player`, of a match, or
/// of a player in a match, so either id may be null. The player need not have joined. Every call
/// counts, except that calls with the same `id`, which may be null, count once. With no ingest
/// service the value is checked and then dropped, as rows are.
///
/// Thread: any. Tick: no, it allocates; but it never waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn slackline_server_send_outcome(
    server: Option<&SlacklineServer>,
    player: *const c_char,
    match_id: *const c_char,
    name: *const c_char,
    value: f64,
    id: *const c_char,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        let server = non_null("server", server)?;
        // SAFETY: the caller's pointers are valid or null.
        let outcome = unsafe {
            let player = text("player", player)?.unwrap_or_default();
            Outcome {
                match_id: label("match_id", match_id)?.unwrap_or_default(),
                id: text("id", id)?.unwrap_or_default().to_owned(),
                ..outcome_now(player, required_label("name", name)?, value)
            }
        };
        Ok(server.fleet.send_outcome(outcome)?)
    })
}
