//! The client's half.

use std::{ffi::c_void, mem::MaybeUninit};

use slackline_session::{
    Advance, ClientSession, ClientTime, Feedback, InputPacket, MAX_COMMANDS, Pacing, Probe,
    Settings, Stamped, codec::Writer,
};

use crate::{
    SlacklineMessage, SlacklinePacket, SlacklineStamp, SlacklineStatus, SlacklineTiming,
    SlacklineUpdate,
    arguments::{array, cleared, client_time, non_null, within},
    codec::{self, MAX_COMMAND_BYTES},
    error::{CallResult, Poisonable, failure, guard},
    timing,
};

/// A client's command clock, for one connection. It starts no thread and opens nothing.
pub struct SlacklineClient(pub(crate) Poisonable<State>);

pub(crate) struct State {
    pub session: ClientSession<()>,
    /// The server's if it sends them. Otherwise they are made here, from the caller's timing and
    /// from the pacing and slew in the newest update. Their revisions are counted here in any case.
    settings: Settings,
    /// The revision of the server's newest settings; 0 for none.
    pub server_revision: u32,
    newest_tick: i64,
    /// The last advance, and its packet if it had one.
    advance: Option<Advance>,
    packet: Option<InputPacket<'static, usize>>,
    stamps: Vec<SlacklineStamp>,
    /// The packet's commands by their index, while it is encoded.
    indexes: Vec<Stamped<usize>>,
}

impl State {
    /// Takes the server's settings, unless it has these or newer ones.
    pub fn adopt(&mut self, now: ClientTime, new: Settings) -> CallResult {
        let server_revision = new.revision;
        if server_revision > self.server_revision {
            let mut settings = Settings {
                revision: self.settings.revision.saturating_add(1),
                timing: self.settings.timing,
                ..new
            };
            settings.timing.slew = new.timing.slew;
            self.session
                .handle_feedback(now, &Feedback::Settings(settings.clone()))?;
            (self.settings, self.server_revision) = (settings, server_revision);
        }
        Ok(())
    }

    fn advance(&mut self, now_us: i64, frame: &mut SlacklineFrame) -> CallResult {
        let advance = self.session.advance(client_time("now_us", now_us)?, |_| ());
        let packet = self.session.poll_packet();
        self.stamps.clear();
        if let Some(InputPacket::Commands(_, commands)) = packet {
            self.stamps.extend(commands.iter().map(SlacklineStamp::new));
        }
        let revision = self.server_revision;
        // An update stands in for a snapshot: it too shows that the packet left after its tick.
        let update_ack = (self.newest_tick >= 0).then_some(self.newest_tick);
        self.packet = packet.map(|packet| match packet {
            InputPacket::Probe(probe) => InputPacket::Probe(Probe { revision, ..probe }),
            InputPacket::Commands(mut header, _) => {
                (header.revision, header.snapshot_ack) =
                    (revision, header.snapshot_ack.or(update_ack));
                InputPacket::Commands(header, &[])
            }
        });
        let count = self.stamps.len() as u32;
        let shown = self.packet.map(|it| SlacklinePacket {
            count,
            ..SlacklinePacket::new(&it)
        });
        self.advance = Some(advance);
        let clock = self.session.clock();
        let paced = clock.filter(|_| self.settings.pacing == Pacing::Deadline);
        *frame = SlacklineFrame {
            packet: shown.unwrap_or_default(),
            offset_us: clock.map_or(0, |clock| clock.offset().get()),
            next_deadline_us: paced.map_or(i64::MAX, |clock| clock.next_deadline().get()),
            stamps: self.stamps.as_ptr(),
            made: advance.count.min(self.stamps.len()) as u32,
            has_packet: self.packet.is_some().into(),
            is_playing: clock.is_some().into(),
        };
        Ok(())
    }

    /// Writes the last frame's packet, whose commands lie in `commands` with `size` bytes each.
    fn encode(&mut self, commands: &[u8], size: usize, max_bytes: usize) -> CallResult<Writer> {
        let mut writer = Writer::default();
        let Some(packet) = self.packet else {
            return Ok(writer);
        };
        self.indexes.clear();
        for (index, stamp) in self.stamps.iter().enumerate() {
            self.indexes.push(stamp.on(index)?);
        }
        let packet = match packet {
            InputPacket::Commands(header, _) => InputPacket::Commands(header, &self.indexes),
            probe => probe,
        };
        let bytes = |&index: &usize| &commands[index * size..][..size];
        let encoded = packet.encode(&mut writer, max_bytes, |index, previous, out| {
            codec::encode(bytes(index), previous.map(bytes), out);
        });
        encoded.map_err(|why| failure!(Invalid, "{why}"))?;
        Ok(writer)
    }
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

/// The command clock after a frame: what a rollback engine steers its simulation by.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct SlacklineClock {
    /// How fast it runs against the wall clock: 1 on target, and at most the slew away from 1.
    pub rate: f64,
    /// When the next command falls due, on the client's clock; `INT64_MAX` until it is playing.
    pub next_command_us: i64,
    /// 1 if it was set in one step on this frame, at the start or after a pause. The numbers of new
    /// commands then do not follow on from earlier ones, so drop what was predicted from those.
    pub jumped: u32,
    /// Unused.
    pub reserved: u32,
}

/// Makes a client. `timing` must have the server's quantum and tick; null is the default.
///
/// Thread: any. Tick: no, it allocates.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_client_new(
    timing: Option<&SlacklineTiming>,
    client: Option<&mut MaybeUninit<*mut SlacklineClient>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        let out = cleared("client", client)?;
        let settings = Settings {
            revision: 1,
            timing: timing::read(timing)?,
            pacing: Pacing::Frame,
            snapshot_ticks: 1,
            world_policy: "none".into(),
            user_data: [0; 2],
        };
        let mut session = ClientSession::new();
        session.handle_feedback(Default::default(), &Feedback::Settings(settings.clone()))?;
        let state = State {
            session,
            settings,
            server_revision: 0,
            newest_tick: -1,
            advance: None,
            packet: None,
            stamps: Vec::with_capacity(MAX_COMMANDS),
            indexes: Vec::with_capacity(MAX_COMMANDS),
        };
        *out = Box::into_raw(Box::new(SlacklineClient(Poisonable::new(state))));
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
    guard(error, || {
        non_null("client", client)?.0.with(|state| {
            let now = client_time("now_us", now_us)?;
            let update = non_null("update", update)?;
            update.check_timing(&state.settings.timing)?;
            state.session.handle_feedback(now, &update.read()?)?;
            if update.tick > state.newest_tick {
                state.newest_tick = update.tick;
                if state.server_revision == 0
                    && let Some(settings) = update.revise(&state.settings)
                {
                    state
                        .session
                        .handle_feedback(now, &Feedback::Settings(settings.clone()))?;
                    state.settings = settings;
                }
            }
            Ok(())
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
    guard(error, || {
        let frame = non_null("frame", frame)?.write(SlacklineFrame {
            next_deadline_us: i64::MAX,
            ..SlacklineFrame::default()
        });
        non_null("client", client)?
            .0
            .with(|state| state.advance(now_us, frame))
    })
}

/// Describes the command clock as the last `slackline_client_advance` left it.
///
/// Thread: the client's. Tick: safe.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_client_clock(
    client: Option<&mut SlacklineClient>,
    clock: Option<&mut MaybeUninit<SlacklineClock>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        non_null("client", client)?.0.with(|state| {
            non_null("clock", clock)?.write(SlacklineClock {
                rate: state.advance.map_or(1.0, |it| it.rate),
                next_command_us: state.session.poll_timeout().map_or(i64::MAX, |it| it.get()),
                jumped: state.advance.is_some_and(|it| it.jumped).into(),
                reserved: 0,
            });
            Ok(())
        })
    })
}

/// Writes the last frame's packet, its stamps and `commands` into `bytes`, for
/// `slackline_player_receive_bytes`. `commands` holds the packet's `count` commands, oldest first, of
/// `command_bytes` each, with any padding zeroed. `length` is 0 if the frame had no packet.
///
/// It writes at most `capacity` bytes, and at most 1,200, leaving out the oldest commands if it must.
/// If not even the newest fits, that is `SLACKLINE_STATUS_INVALID`.
///
/// Thread: the client's. Tick: safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn slackline_client_encode(
    client: Option<&mut SlacklineClient>,
    commands: *const c_void,
    command_bytes: u32,
    bytes: *mut u8,
    capacity: usize,
    length: Option<&mut MaybeUninit<usize>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        let length = non_null("length", length)?.write(0);
        let bytes = non_null("bytes", std::ptr::NonNull::new(bytes))?;
        let size = within("command_bytes", command_bytes, 0..=MAX_COMMAND_BYTES)? as usize;
        non_null("client", client)?.0.with(|state| {
            // SAFETY: the caller gives one command for each stamp.
            let commands = unsafe { array("commands", commands.cast(), state.stamps.len() * size) };
            let writer = state.encode(commands?, size, capacity)?;
            *length = writer.bytes().len();
            // SAFETY: the caller gives `capacity` bytes, and the packet is no longer.
            unsafe { bytes.as_ptr().copy_from(writer.bytes().as_ptr(), *length) };
            Ok(())
        })
    })
}

/// Frees a client. Null is allowed.
///
/// Thread: the client's. Tick: no, it frees memory.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_client_free(client: Option<Box<SlacklineClient>>) {
    let _ = guard(None, || {
        drop(client);
        Ok(())
    });
}
