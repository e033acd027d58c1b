//! A server, and simulated players on simulated links in virtual time.

use std::{
    collections::VecDeque,
    ffi::{CStr, CString, c_char},
    mem::MaybeUninit,
    net::TcpListener,
    ptr::null,
    slice,
    time::{Duration, Instant},
};

use slackline_c::{SlacklineStatus as Status, *};
use slackline_rows::Record;
use tempfile::TempDir;

pub type Error<'a> = Option<&'a mut MaybeUninit<SlacklineMessage>>;

pub const CLIENT_ZERO: i64 = -77_000_000;

pub fn text(pointer: *const c_char) -> String {
    unsafe { CStr::from_ptr(pointer) }.to_str().unwrap().into()
}

#[track_caller]
pub fn on_tick<T>(call: impl FnOnce() -> T) -> T {
    let mut result = None;
    let heap = allocation_counter::measure(|| result = Some(call()));
    let (made, net) = (heap.count_total, heap.count_current);
    assert!(made == 0 && net == 0, "{made} allocations, {net} kept");
    result.unwrap()
}

/// What a call wrote, or its status and message.
pub fn attempt<T>(
    call: impl FnOnce(Option<&mut MaybeUninit<T>>, Error) -> Status,
) -> Result<T, (Status, String)> {
    let (mut out, mut error) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    match call(Some(&mut out), Some(&mut error)) {
        Status::Ok => Ok(unsafe { out.assume_init() }),
        status => Err((
            status,
            text(unsafe { error.assume_init_ref() }.text.as_ptr()),
        )),
    }
}

#[track_caller]
pub fn wait_for(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed().as_secs() < 120, "still waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn timing(quantum_us: i64, tick_us: i64) -> SlacklineTiming {
    let usual = attempt(|out, error| on_tick(|| slackline_timing_default(out, error))).unwrap();
    SlacklineTiming {
        quantum_us,
        tick_us,
        max_lead_us: usual.max_lead_us.max(5 * quantum_us),
        ..usual
    }
}

pub fn options(timing: &SlacklineTiming) -> SlacklineServerOptions {
    SlacklineServerOptions {
        size: size_of::<SlacklineServerOptions>() as u32,
        command_bytes: size_of::<i64>() as u32,
        name: c"test".as_ptr(),
        timing,
        ..Default::default()
    }
}

pub fn info(id: &CStr) -> SlacklinePlayerInfo {
    SlacklinePlayerInfo {
        size: size_of::<SlacklinePlayerInfo>() as u32,
        simulated: 1,
        id: id.as_ptr(),
        ..Default::default()
    }
}

pub struct Server(pub Option<Box<SlacklineServer>>, SlacklineTiming);

impl Server {
    pub fn start(options: &SlacklineServerOptions) -> Result<Self, (Status, String)> {
        let made = attempt(|out, error| unsafe { slackline_server_start(options, out, error) })?;
        Ok(unsafe { Self(Some(Box::from_raw(made)), *options.timing) })
    }

    pub fn with_policy(timing: SlacklineTiming, policy: &str) -> Self {
        let policy = CString::new(policy).unwrap();
        let mut options = options(&timing);
        options.default_policy = policy.as_ptr();
        Self::start(&options).unwrap()
    }

    pub fn set(&self, file: impl AsRef<[u8]>) -> Result<(), (Status, String)> {
        let (server, file) = (self.0.as_deref(), file.as_ref());
        attempt(|_, error| unsafe {
            slackline_server_set_experiments(server, file.as_ptr().cast(), file.len(), error)
        })
    }

    pub fn counts(&self) -> SlacklineCounts {
        attempt(|out, error| on_tick(|| slackline_server_counts(self.0.as_deref(), out, error)))
            .unwrap()
    }

    pub fn join(&self, info: &SlacklinePlayerInfo) -> Result<Player, (Status, String)> {
        let server = self.0.as_deref();
        let made =
            attempt(|out, error| unsafe { slackline_player_join(server, info, 0, out, error) })?;
        let client = attempt(|out, error| slackline_client_new(Some(&self.1), out, error))?;
        Ok(Player {
            handle: Some(unsafe { Box::from_raw(made) }),
            client: unsafe { Box::from_raw(client) },
            timing: self.1,
            now: 0,
            delay: 30_000,
            frame: 4_000,
            is_cut_off: false,
            max_bytes: None,
            largest_packet: 0,
            fastest_rate: 1.0,
            jumps: 0,
            clock_rate: 1.0,
            next_frame: 0,
            deadline: i64::MAX,
            uplink: VecDeque::with_capacity(1024),
            update: None,
            history: [0; 256],
        })
    }

    pub fn stop(&mut self) -> SlacklineCounts {
        let mut counts = MaybeUninit::uninit();
        slackline_server_stop(self.0.take(), 0, Some(&mut counts));
        unsafe { counts.assume_init() }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Has an ingest service that takes connections and never answers. `change` sets further options.
pub fn cut_off_server(
    timing: SlacklineTiming,
    change: impl FnOnce(&mut SlacklineServerOptions),
) -> (Server, TcpListener, TempDir) {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let folder = TempDir::new().unwrap();
    let url = CString::new(format!("http://{}", silent.local_addr().unwrap())).unwrap();
    let path = CString::new(folder.path().to_str().unwrap()).unwrap();
    let mut options = options(&timing);
    (options.ingest_url, options.data_folder) = (url.as_ptr(), path.as_ptr());
    options.ingest_token = c"0123456789abcdef".as_ptr();
    options.experiments = c"".as_ptr();
    change(&mut options);
    (Server::start(&options).unwrap(), silent, folder)
}

/// What a server that has stopped left in the spool of its data `folder`.
pub fn spooled(folder: &TempDir) -> Vec<Record> {
    let mut records = Vec::new();
    for file in std::fs::read_dir(folder.path().join("spool/0")).unwrap() {
        let lines = slackline_fleet::spool::salvage(&std::fs::read(file.unwrap().path()).unwrap());
        let each = serde_json::Deserializer::from_slice(&lines).into_iter::<Record>();
        records.extend(each.map(Result::unwrap));
    }
    records
}

/// The sums over the interval rows among `records`.
pub fn totals(records: &[Record]) -> slackline_rows::Counters {
    let mut sum = slackline_rows::Counters::default();
    for record in records {
        if let Record::Window(row) = record {
            sum.merge(&row.counters);
        }
    }
    sum
}

struct Datagram {
    arrival: i64,
    packet: SlacklinePacket,
    stamps: [SlacklineStamp; 255],
    commands: [i64; 255],
    /// The same as the library encodes it, and its length.
    bytes: ([u8; 1200], usize),
}

/// What command `number` holds.
pub fn payload(number: i64) -> i64 {
    number * 7 + 1
}

/// Both ends of a connection whose uplink takes `delay`, and whose downlink takes no time.
pub struct Player {
    pub handle: Option<Box<SlacklinePlayer>>,
    pub client: Box<SlacklineClient>,
    pub now: i64,
    pub delay: i64,
    pub frame: i64,
    pub next_frame: i64,
    pub is_cut_off: bool,
    /// If set, packets travel as bytes, and have at most so many.
    pub max_bytes: Option<usize>,
    pub largest_packet: usize,
    pub fastest_rate: f64,
    pub jumps: u32,
    /// How fast the client's clock runs.
    pub clock_rate: f64,
    pub deadline: i64,
    timing: SlacklineTiming,
    uplink: VecDeque<Datagram>,
    update: Option<SlacklineUpdate>,
    history: [i64; 256],
}

impl Player {
    fn run_client(&mut self, at: i64) {
        let (client, now) = (
            &mut *self.client,
            (at as f64 * self.clock_rate) as i64 + CLIENT_ZERO,
        );
        if let Some(update) = self.update.take() {
            let status =
                on_tick(|| slackline_client_receive(Some(client), now, Some(&update), None));
            assert_eq!(status, Status::Ok);
        }
        let advance = |out: Option<&mut _>, error: Error| {
            on_tick(|| slackline_client_advance(Some(client), now, out, error))
        };
        let frame: SlacklineFrame = attempt(advance).unwrap();
        self.deadline = frame
            .next_deadline_us
            .saturating_sub(CLIENT_ZERO)
            .max(at + 1);
        let mut datagram = Datagram {
            arrival: at + self.delay,
            packet: frame.packet,
            stamps: [SlacklineStamp::default(); 255],
            commands: [0; 255],
            bytes: ([0; 1200], 0),
        };
        for nth in 0..frame.packet.count as usize {
            let number = frame.packet.first + nth as i64;
            let kept = &mut self.history[number as usize % 256];
            if nth as u32 >= frame.packet.count - frame.made {
                assert_ne!(*kept, payload(number), "a command is made twice");
                *kept = payload(number);
            }
            (datagram.stamps[nth], datagram.commands[nth]) =
                (unsafe { *frame.stamps.add(nth) }, *kept);
        }
        let clock: SlacklineClock = attempt(|out, error| {
            on_tick(|| slackline_client_clock(Some(&mut self.client), out, error))
        })
        .unwrap();
        assert!(clock.next_command_us > now);
        assert_eq!(clock.next_command_us == i64::MAX, frame.is_playing == 0);
        self.fastest_rate = self.fastest_rate.max(clock.rate);
        self.jumps += clock.jumped;
        if let Some(limit) = self.max_bytes {
            let (commands, bytes) = (
                datagram.commands.as_ptr().cast(),
                datagram.bytes.0.as_mut_ptr(),
            );
            let client = Some(&mut *self.client);
            let length = attempt(|out, error| {
                on_tick(|| unsafe {
                    slackline_client_encode(client, commands, 8, bytes, limit, out, error)
                })
            });
            datagram.bytes.1 = length.unwrap();
            self.largest_packet = self.largest_packet.max(datagram.bytes.1);
        }
        if frame.has_packet == 1 && !self.is_cut_off {
            self.uplink.push_back(datagram);
        }
    }

    /// Runs the next tick, `late` after it is due. Nothing in here allocates.
    pub fn tick(&mut self, late: i64) -> (SlacklineTick, &[SlacklineStep]) {
        self.now = (self.now / self.timing.tick_us + 1) * self.timing.tick_us + late;
        while self.next_frame.min(self.deadline) <= self.now {
            let at = self.next_frame.min(self.deadline);
            self.next_frame += if at == self.next_frame { self.frame } else { 0 };
            self.run_client(at);
        }
        let (handle, now) = (self.handle.as_deref_mut().unwrap(), self.now);
        while let Some(it) = self.uplink.pop_front_if(|it| it.arrival <= now) {
            let (stamps, commands) = (it.stamps.as_ptr(), it.commands.as_ptr().cast());
            let status = on_tick(|| unsafe {
                if let (bytes, length @ 1..) = &it.bytes {
                    let (handle, bytes) = (Some(&mut *handle), bytes.as_ptr());
                    return slackline_player_receive_bytes(
                        handle, it.arrival, bytes, *length, None,
                    );
                }
                slackline_player_receive(
                    Some(handle),
                    it.arrival,
                    Some(&it.packet),
                    stamps,
                    commands,
                    None,
                )
            });
            assert_eq!(status, Status::Ok);
        }
        let tick =
            attempt(|out, error| on_tick(|| slackline_player_tick(Some(handle), now, out, error)));
        let tick: SlacklineTick = tick.unwrap();
        self.update = (tick.has_update == 1)
            .then_some(tick.update)
            .or(self.update);
        let steps = unsafe { slice::from_raw_parts(tick.steps, tick.step_count as usize) };
        for step in steps {
            match step.source {
                SlacklineSource::Still => assert_eq!(step.command, null()),
                _ => assert_eq!(
                    unsafe { *step.command.cast::<i64>() },
                    payload(step.command_number)
                ),
            }
        }
        (tick, steps)
    }

    /// Plays for `micros`, and gives every step and the last tick.
    pub fn play(&mut self, micros: i64) -> (Vec<SlacklineStep>, SlacklineTick) {
        let (end, mut all) = (self.now + micros, Vec::new());
        loop {
            let (tick, steps) = self.tick(0);
            all.extend_from_slice(steps);
            if self.now >= end {
                return (all, tick);
            }
        }
    }

    /// The policy, and each experiment's arm as `experiment=arm`.
    pub fn assignment(&mut self) -> (String, Vec<String>) {
        let handle = self.handle.as_deref_mut();
        let given =
            attempt(|out, error| on_tick(|| slackline_player_assignment(handle, out, error)));
        let given: SlacklineAssignment = given.unwrap();
        let places =
            unsafe { slice::from_raw_parts(given.enrollments, given.enrollment_count as usize) };
        let arm = |place: &SlacklineEnrollment| text(place.experiment) + "=" + &text(place.arm);
        (text(given.policy), places.iter().map(arm).collect())
    }

    pub fn play_until_reassigned(&mut self) {
        wait_for("a new arm", || self.tick(0).0.reassigned == 1);
    }
}

impl Drop for Player {
    fn drop(&mut self) {
        slackline_player_leave(self.handle.take());
    }
}
