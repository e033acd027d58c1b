//! The world clock, which says at what server time a client draws the other players.

use std::mem::MaybeUninit;

use slackline_session::{Feedback, Rejected, codec::MAX_PACKET};

use crate::{
    SlacklineClient, SlacklineMessage, SlacklineStatus,
    arguments::{MAX_NUMBER, array, client_time, non_null, within},
    error::{failure, guard},
    packet::refused,
};

/// Where the world clock stands on a frame.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct SlacklineWorld {
    /// The server time at which to draw the others. The snapshot of tick `k` is at `k × tick_us`.
    pub time_us: i64,
    /// How far the newest snapshot is ahead of that. Below 0, extrapolate.
    pub buffered_us: i64,
    /// 0 until the settings and a snapshot have come, and after a pause until the next snapshot.
    pub is_running: u32,
    /// Unused.
    pub reserved: u32,
}

/// Takes the `length` bytes that `slackline_player_settings` wrote.
///
/// Thread: the client's. Tick: no, it allocates. They come only on joining and on a change of arm.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn slackline_client_receive_settings(
    client: Option<&mut SlacklineClient>,
    now_us: i64,
    bytes: *const u8,
    length: usize,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        non_null("client", client)?.0.with(|state| {
            within("length", length, 0..=MAX_PACKET).map_err(refused)?;
            // SAFETY: the caller gives that many bytes.
            let bytes = unsafe { array("bytes", bytes, length) }?;
            match Feedback::decode(bytes).map_err(Rejected::from)?.0 {
                Feedback::Settings(settings) => {
                    state.adopt(client_time("now_us", now_us)?, settings)
                }
                _ => Err(failure!(Refused, "the bytes are not a server's settings")),
            }
        })
    })
}

/// Says that your snapshot of the server's tick `tick` arrived at `now_us`. Snapshots that come
/// before the settings are not counted.
///
/// Thread: the client's. Tick: safe, but for the first after the settings, which allocates.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_client_snapshot(
    client: Option<&mut SlacklineClient>,
    now_us: i64,
    tick: i64,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        non_null("client", client)?.0.with(|state| {
            let now = client_time("now_us", now_us)?;
            let tick = within("tick", tick, 0..=MAX_NUMBER).map_err(refused)?;
            if state.server_revision > 0 {
                state.session.handle_snapshot(now, tick);
            }
            Ok(())
        })
    })
}

/// Moves the world clock on to the frame at `now_us`. Call it once for each frame that you draw.
///
/// Thread: the client's. Tick: safe.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_client_world(
    client: Option<&mut SlacklineClient>,
    now_us: i64,
    world: Option<&mut MaybeUninit<SlacklineWorld>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        let world = non_null("world", world)?.write(SlacklineWorld::default());
        non_null("client", client)?.0.with(|state| {
            if let Some(time) = state.session.advance_world(client_time("now_us", now_us)?) {
                world.time_us = time.get();
                world.buffered_us = state.session.world_buffered().map_or(0, |it| it.get());
                world.is_running = 1;
            }
            Ok(())
        })
    })
}
