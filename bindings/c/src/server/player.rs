//! The server's half, for one player.

use std::{ffi::c_void, mem::MaybeUninit};

use slackline_session::{Cheat, codec::MAX_PACKET};

use super::{assignment::read_player, connection::Connection};
use crate::{
    SlacklineAssignment, SlacklineMessage, SlacklinePacket, SlacklinePlayerInfo, SlacklineServer,
    SlacklineStamp, SlacklineStatus, SlacklineTick,
    arguments::{array, cleared, copy_out, non_null, server_time, within},
    error::{Poisonable, guard},
    packet::refused,
};

/// From `slackline_player_flags`: the client's clock runs more than 2% fast.
pub const SLACKLINE_FLAG_FAST_CLOCK: u32 = 1;
/// From `slackline_player_flags`: its command numbers do not fit the clock and offset that it reports.
pub const SLACKLINE_FLAG_FALSE_OFFSET: u32 = 2;

/// One client on the server: its input buffer, its throttle and its rows.
pub struct SlacklinePlayer(pub(crate) Poisonable<Connection>);

/// Adds a player and assigns their arms. `now_us` is on the server's monotonic clock, which starts
/// at or above 0. Players of different matches may each use their match's clock.
///
/// Thread: any. Tick: no, it allocates; call it between ticks or on another thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn slackline_player_join(
    server: Option<&SlacklineServer>,
    info: *const SlacklinePlayerInfo,
    now_us: i64,
    player: Option<&mut MaybeUninit<*mut SlacklinePlayer>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        let out = cleared("player", player)?;
        let (server, now) = (non_null("server", server)?, server_time("now_us", now_us)?);
        // SAFETY: the caller's pointers are valid or null.
        let (player, match_id) = unsafe { read_player(info) }?;
        let connection = Connection::new(server, server.fleet.join(player, &match_id, now)?, now);
        *out = Box::into_raw(Box::new(SlacklinePlayer(Poisonable::new(connection))));
        Ok(())
    })
}

/// Takes a client's packet, with `packet->count` stamps and as many commands of `command_bytes`
/// each. Stamp `arrival_us` when the packet comes, not when the tick reads it, and give packets in
/// that order. A repeated or outdated packet is dropped with no error. Commands with no probe before
/// them, and a clock in the wrong unit, are `SLACKLINE_STATUS_REFUSED`.
///
/// Thread: the player's. Tick: safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn slackline_player_receive(
    player: Option<&mut SlacklinePlayer>,
    arrival_us: i64,
    packet: Option<&SlacklinePacket>,
    stamps: *const SlacklineStamp,
    commands: *const c_void,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        non_null("player", player)?.0.with(|connection| {
            let arrival = server_time("arrival_us", arrival_us)?;
            // SAFETY: as the caller's.
            unsafe { connection.receive(arrival, non_null("packet", packet)?, stamps, commands) }
        })
    })
}

/// As `slackline_player_receive`, for the `length` bytes that `slackline_client_encode` wrote. For
/// the count of mispredictions, commands act alike if their bytes are equal, and all zeros stand still.
///
/// Thread: the player's. Tick: safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn slackline_player_receive_bytes(
    player: Option<&mut SlacklinePlayer>,
    arrival_us: i64,
    bytes: *const u8,
    length: usize,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        within("length", length, 0..=MAX_PACKET).map_err(refused)?;
        // SAFETY: the caller gives that many bytes.
        let bytes = unsafe { array("bytes", bytes, length) }?;
        let arrival = server_time("arrival_us", arrival_us)?;
        non_null("player", player)?
            .0
            .with(|connection| connection.receive_bytes(arrival, bytes))
    })
}

/// Runs every tick that is due at `now_us`, the true time of the call. Give it the packets that
/// have come first. A late call is a hitch: it is caught up, and not held against the link.
/// After a stall of over a second, the missed ticks and their slots are skipped. A clock that has
/// counted milliseconds for three seconds is `SLACKLINE_STATUS_INVALID`.
///
/// Thread: the player's. Tick: safe, also when a row closes or the player changes arm.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_player_tick(
    player: Option<&mut SlacklinePlayer>,
    now_us: i64,
    tick: Option<&mut MaybeUninit<SlacklineTick>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        let out = non_null("tick", tick)?.write(SlacklineTick::default());
        non_null("player", player)?
            .0
            .with(|connection| connection.tick(server_time("now_us", now_us)?, out))
    })
}

/// Gives the player's policy and arms.
///
/// Thread: the player's. Tick: safe.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_player_assignment(
    player: Option<&mut SlacklinePlayer>,
    assignment: Option<&mut MaybeUninit<SlacklineAssignment>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        let out = non_null("assignment", assignment)?.write(SlacklineAssignment::default());
        non_null("player", player)?.0.with(|connection| {
            *out = connection.labels.show(connection.handle.subject());
            Ok(())
        })
    })
}

/// Gives what the client has done on this connection that an honest one cannot, as of the last
/// tick: `SLACKLINE_FLAG_…`, or 0. It gains no time by either. Its rows are flagged too.
///
/// Thread: the player's. Tick: safe.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_player_flags(
    player: Option<&mut SlacklinePlayer>,
    flags: Option<&mut MaybeUninit<u32>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        let flags = non_null("flags", flags)?.write(0);
        non_null("player", player)?.0.with(|connection| {
            for cheat in connection.handle.cheats() {
                *flags |= match cheat {
                    Cheat::FastClock => SLACKLINE_FLAG_FAST_CLOCK,
                    Cheat::FalseOffset => SLACKLINE_FLAG_FALSE_OFFSET,
                };
            }
            Ok(())
        })
    })
}

/// Panics inside the library, as a bug would. Use it to test your handling of
/// `SLACKLINE_STATUS_PANIC`, and that your way of linking lets the library catch one.
///
/// Thread: the player's. Tick: no, a panic allocates and prints to standard error.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_player_provoke_panic(
    player: Option<&mut SlacklinePlayer>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        let player = non_null("player", player)?;
        player.0.with(|_| panic!("this panic was asked for"))
    })
}

/// Closes the player's last row, at their last tick, and frees them. Null is allowed.
///
/// Thread: the player's. Tick: no, it frees memory, though it waits for nothing.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_player_leave(player: Option<Box<SlacklinePlayer>>) {
    let _ = guard(None, || {
        non_null("player", player)?.0.with(|connection| {
            connection.close();
            Ok(())
        })
    });
}

/// On a server with `snapshot_ticks`, call it after each tick, and send the `length` bytes to the
/// client, unreliably. They name its world policy, and take at most 1,200 bytes. `length` is 0 once
/// the client has acked them, until its arm changes.
///
/// Thread: the player's. Tick: safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn slackline_player_settings(
    player: Option<&mut SlacklinePlayer>,
    bytes: *mut u8,
    capacity: usize,
    length: Option<&mut MaybeUninit<usize>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        let length = non_null("length", length)?.write(0);
        non_null("player", player)?.0.with(|connection| {
            // SAFETY: the caller gives `capacity` bytes.
            unsafe {
                copy_out(
                    connection.encode_settings().bytes(),
                    bytes,
                    capacity,
                    length,
                )
            }
        })
    })
}
