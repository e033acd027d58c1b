//! The client's half.

use std::mem::MaybeUninit;

use slackline_game::guest::{GuestClient, MAX_COMMANDS};
use slackline_throttle::{ClientTime, Offset, Timing};

use crate::{
    SlacklineMessage, SlacklinePacket, SlacklineStamp, SlacklineStatus, SlacklineTiming,
    SlacklineUpdate,
    arguments::{cleared, client_time, given},
    error::{Fused, failure, fence},
    options,
};

/// A client's command clock, for one connection. It starts no thread and opens nothing.
pub struct SlacklineClient(Fused<State>);

struct State {
    client: GuestClient,
    timing: Timing,
    stamps: Vec<SlacklineStamp>,
}

/// What a client is to do now.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct SlacklineFrame {
    /// To send, if `has_packet` is 1.
    pub packet: SlacklinePacket,
    /// The command clock minus the client's clock; 0 until it is playing.
    pub offset_us: i64,
    /// Under deadline pacing, when to call `slackline_client_advance` next, whatever the frames do.
    /// Otherwise `INT64_MAX`.
    pub next_deadline_us: i64,
    /// `packet.count` stamps, valid until the next call on this client.
    pub stamps: *const SlacklineStamp,
    /// How many of the packet's commands are new: the last ones. Make them from the controls now,
    /// and keep the newest `SLACKLINE_MAX_COMMANDS` by number, to repeat them.
    pub made: u32,
    /// 1 if there is a packet to send.
    pub has_packet: u16,
    /// 1 while the command clock is set and running.
    pub is_playing: u16,
}

/// Makes a client. `timing` must be the server's; null is the default.
///
/// Thread: any. Tick: no, it allocates.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_client_new(
    timing: Option<&SlacklineTiming>,
    client: Option<&mut MaybeUninit<*mut SlacklineClient>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    fence(error, || {
        let out = cleared("client", client)?;
        let timing = options::timing(timing)?;
        let state = State {
            client: GuestClient::new(timing),
            timing,
            stamps: Vec::with_capacity(MAX_COMMANDS),
        };
        *out = Box::into_raw(Box::new(SlacklineClient(Fused::new(state))));
        Ok(())
    })
}

/// Takes an update from the server. `now_us` is on the client's own monotonic clock, whose zero
/// may be anywhere. A server with another quantum or tick is `SLACKLINE_STATUS_INVALID`.
///
/// Thread: the client's. Tick: safe.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_client_receive(
    client: Option<&mut SlacklineClient>,
    now_us: i64,
    update: Option<&SlacklineUpdate>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    fence(error, || {
        given("client", client)?.0.with(|state| {
            let now = client_time("now_us", now_us)?;
            let update = given("update", update)?;
            update.check_timing(&state.timing)?;
            let taken = state.client.receive(now, &update.answer()?);
            taken.map_err(|why| failure!(Refused, "{why}"))
        })
    })
}

/// Moves the command clock on. Call it on every frame, and at `next_deadline_us`. It probes the
/// server until the clock is set, and again after a pause.
///
/// Thread: the client's. Tick: safe.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_client_advance(
    client: Option<&mut SlacklineClient>,
    now_us: i64,
    frame: Option<&mut MaybeUninit<SlacklineFrame>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    fence(error, || {
        let frame = given("frame", frame)?.write(SlacklineFrame {
            next_deadline_us: i64::MAX,
            ..SlacklineFrame::default()
        });
        given("client", client)?
            .0
            .with(|State { client, stamps, .. }| {
                if let Some((header, made)) = client.advance(client_time("now_us", now_us)?) {
                    stamps.clear();
                    stamps.extend(client.stamps().map(SlacklineStamp::new));
                    frame.packet = SlacklinePacket::new(&header, stamps.len());
                    (frame.has_packet, frame.made, frame.stamps) =
                        (1, made as u32, stamps.as_ptr());
                }
                let client = client.client();
                frame.is_playing = client.is_playing().into();
                frame.offset_us = client.offset().map_or(0, Offset::get);
                frame.next_deadline_us = client.next_deadline().map_or(i64::MAX, ClientTime::get);
                Ok(())
            })
    })
}

/// Frees a client. Null is allowed.
///
/// Thread: the client's. Tick: no, it frees memory.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_client_free(client: Option<Box<SlacklineClient>>) {
    let _ = fence(None, || {
        drop(client);
        Ok(())
    });
}
