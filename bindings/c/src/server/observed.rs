//! A player whose client runs none of Slackline's code.

use std::{ffi::c_char, mem::MaybeUninit};

use slackline_fleet::ObservedPlayer;
use slackline_session::{Micros, Response};

use super::{
    assignment::{Labels, read_player},
    clock_check::ClockCheck,
};
use crate::{
    SlacklineAssignment, SlacklineMessage, SlacklinePlayerInfo, SlacklineServer, SlacklineStatus,
    arguments::{MAX_NUMBER, cleared, non_null, server_time, text, within},
    error::{Poisonable, failure, guard},
    packet::number,
};

/// One unchanged client of your game: measured, and steered if you say how it obeys hints.
pub struct SlacklineObserved(Poisonable<State>);

struct State {
    player: ObservedPlayer,
    clock: ClockCheck,
    labels: Labels,
}

/// What to tell a client that has sent an input.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct SlacklineHint {
    /// How much earlier the client should send. Below 0, how much later.
    pub shift_us: i64,
    /// What to put in your own message, so that it does: milliseconds left, inputs buffered, or 1
    /// for faster and -1 for slower.
    pub value: i64,
    /// 1 to send `value`. With 0, send what your game would have sent.
    pub has_hint: u32,
    /// Unused.
    pub reserved: u32,
}

/// Adds a player whose client is your game's own. The server's `quantum_us` must be your tick.
///
/// With a null `client` the player is only observed: their policy is `game`, and they join no
/// experiment that would steer. Otherwise it says how the client obeys hints, as `--client` does,
/// for example `time-left:aim=10`; an arm or the experiments' default may then steer.
///
/// Thread: any. Tick: no, it allocates.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn slackline_observed_join(
    server: Option<&SlacklineServer>,
    info: *const SlacklinePlayerInfo,
    client: *const c_char,
    now_us: i64,
    player: Option<&mut MaybeUninit<*mut SlacklineObserved>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        let out = cleared("player", player)?;
        let (server, now) = (non_null("server", server)?, server_time("now_us", now_us)?);
        // SAFETY: the caller's pointers are valid or null.
        let ((player, match_id), client) = unsafe { (read_player(info)?, text("client", client)?) };
        let response = client.map(str::parse::<Response>).transpose();
        let response = response.map_err(|why| failure!(Invalid, "client: {why}"))?;
        let state = State {
            player: server.fleet.observe(player, &match_id, response, now)?,
            clock: ClockCheck::new(now),
            labels: Labels::new(),
        };
        *out = Box::into_raw(Box::new(SlacklineObserved(Poisonable::new(state))));
        Ok(())
    })
}

/// Takes one input: when it arrived, the tick that it is for, and the time that was left until that
/// tick, which is negative if it came late. A tick with no input is not late, and an input that
/// comes again counts once. `hint` may be null if the player is only observed.
///
/// Thread: the player's. Tick: safe, also when a row closes or the player changes arm.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_observed_input(
    player: Option<&mut SlacklineObserved>,
    arrival_us: i64,
    tick: i64,
    slack_us: i64,
    hint: Option<&mut MaybeUninit<SlacklineHint>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        let out = hint.map(|hint| hint.write(SlacklineHint::default()));
        non_null("player", player)?.0.with(|state| {
            let arrival = server_time("arrival_us", arrival_us)?;
            state.clock.check("arrival_us", arrival)?;
            // The client names the tick, and the slack follows from that.
            let (tick, slack) = (number("tick", tick)?, number("slack_us", slack_us)?);
            match (state.player.input(arrival, tick, Micros::new(slack)), out) {
                (None, _) => {}
                (Some(hint), Some(out)) => {
                    (out.shift_us, out.value, out.has_hint) = (hint.shift.get(), hint.value, 1);
                }
                (Some(_), None) => {
                    return Err(failure!(Null, "hint is null, and this player is steered"));
                }
            }
            Ok(())
        })
    })
}

/// States an RTT of the connection, if your game measures it; the smallest counts. Steering
/// and shadow policies assume 60 ms otherwise.
///
/// Thread: the player's. Tick: safe.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_observed_rtt(
    player: Option<&mut SlacklineObserved>,
    rtt_us: i64,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        non_null("player", player)?.0.with(|state| {
            state
                .player
                .set_rtt(Micros::new(within("rtt_us", rtt_us, 0..=MAX_NUMBER)?));
            Ok(())
        })
    })
}

/// Gives the player's policy and arms.
///
/// Thread: the player's. Tick: safe.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_observed_assignment(
    player: Option<&mut SlacklineObserved>,
    assignment: Option<&mut MaybeUninit<SlacklineAssignment>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        let out = non_null("assignment", assignment)?.write(SlacklineAssignment::default());
        non_null("player", player)?.0.with(|state| {
            *out = state.labels.show(state.player.subject());
            Ok(())
        })
    })
}

/// Closes the player's last row, and frees them. Null is allowed.
///
/// Thread: the player's. Tick: no, it frees memory, though it waits for nothing.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_observed_leave(player: Option<Box<SlacklineObserved>>) {
    let _ = guard(None, || {
        drop(player);
        Ok(())
    });
}
