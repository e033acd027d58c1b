//! A game server's place in the fleet: its experiments, its telemetry and their threads.

use std::{
    ffi::{c_char, c_void},
    fs::File,
    mem::MaybeUninit,
    path::Path,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::Ordering,
        mpsc::{Sender, channel},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use rtrb::{Producer, RingBuffer};
use slackline_experiments::{Config, MAX_FILE_BYTES, name_by_content};
use slackline_fleet::{Assigner, Client, FollowerThread, Limits, Pipeline, ServerInfo, TickSample};
use slackline_rows::Counts;
use slackline_session::Micros;
use slackline_throttle::PolicySpec;

use crate::{
    SlacklineMessage, SlacklineServerOptions, SlacklineStatus,
    arguments::{MAX_NUMBER, array, cleared, non_null, required_label, sized, text, within},
    error::{CallResult, failure, guard},
    options::{self, MAX_COMMAND_BYTES},
    reporting::{self, PlayerReporter},
    shared::Shared,
    warnings,
};

/// How many ticks can wait for the reporter thread: a second of the fastest.
const MAX_WAITING_TICKS: usize = 1024;

/// A game server's place in the fleet. One serves a whole process, whatever its matches and threads.
pub struct SlacklineServer {
    pub(crate) shared: Arc<Shared>,
    /// To the reporter thread, which ends when this is dropped.
    pub(crate) joins: Sender<PlayerReporter>,
    reporter: JoinHandle<()>,
    pub(crate) pipeline: Option<Arc<Pipeline>>,
    ticks: Mutex<Producer<TickSample>>,
    follower: Option<FollowerThread>,
}

/// How a server is doing. The rows produced are always those stored, waiting and dropped.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct SlacklineCounts {
    /// The version of the experiments: the fleet's, or the count of texts given. 0 is none.
    pub version: i64,
    /// Players who have joined and not left, as of some 20 ms ago.
    pub players: u64,
    /// Rows closed, or found in the spool at the start.
    pub produced: u64,
    /// Rows that the database has committed.
    pub stored: u64,
    /// Rows in memory or in the spool.
    pub waiting: u64,
    /// Rows lost to a full queue or spool, or refused as unusable.
    pub dropped: u64,
}

impl SlacklineCounts {
    fn new(shared: &Shared, rows: Counts) -> Self {
        Self {
            version: shared.version.load(Ordering::Relaxed),
            players: shared.players.load(Ordering::Relaxed),
            produced: rows.produced,
            stored: rows.stored,
            waiting: rows.waiting,
            dropped: rows.dropped,
        }
    }
}

fn read_config(shared: &Shared, bytes: &[u8]) -> CallResult<Arc<Config>> {
    let config = Config::from_bytes(bytes);
    let config = config.map_err(|cause| failure!(Invalid, "the experiments: {cause}"))?;
    let mut models = shared.models.lock().unwrap_or_else(PoisonError::into_inner);
    Ok(Arc::new(models.load_or_warn(config)))
}

unsafe fn read_shared(options: &SlacklineServerOptions) -> CallResult<Shared> {
    // SAFETY: the caller's pointers are valid or null.
    let (name, timing, policy) = unsafe {
        (
            required_label("options.name", options.name)?,
            options.timing.as_ref(),
            text("options.default_policy", options.default_policy)?,
        )
    };
    let timing = options::timing(timing)?;
    let mut info = ServerInfo {
        has_world_clock: false,
        ..ServerInfo::new(name, timing)
    };
    if let Some(text) = policy {
        let loaded = text
            .parse::<PolicySpec>()
            .and_then(|it| it.load_model(File::open))
            .map(name_by_content);
        info.default_policy =
            loaded.map_err(|why| failure!(Invalid, "options.default_policy: {why}"))?;
    }
    let mut config = match timing.extrapolate == 0 && timing.quantum == timing.tick {
        true => slackline_session::Config::one_step_per_tick(timing),
        false => slackline_session::Config::new(timing),
    };
    if options.row_us != 0 {
        let length = within("options.row_us", options.row_us, 100_000..=3_600_000_000)?;
        config = config.and_then(|it| it.with_interval(Micros::new(length)));
    }
    if options.hitch_us != 0 {
        let limit = within("options.hitch_us", options.hitch_us, 1000..=1_000_000)?;
        config = config.and_then(|it| it.with_hitch(Micros::new(limit)));
    }
    let command_bytes = within(
        "options.command_bytes",
        options.command_bytes,
        0..=MAX_COMMAND_BYTES,
    )?;
    Ok(Shared {
        assigner: Mutex::new(Arc::new(Assigner::new(info.clone(), Config::default()))),
        info,
        config: config.map_err(|why| failure!(Invalid, "options.timing: {why}"))?,
        command_bytes: command_bytes as usize,
        started: Instant::now(),
        models: Mutex::default(),
        version: 0.into(),
        players: 0.into(),
        overflow: 0.into(),
    })
}

/// The ingest service and the data folder, if the server is to use one.
unsafe fn read_ingest<'a>(
    options: &SlacklineServerOptions,
) -> CallResult<Option<(Client, &'a Path)>> {
    // SAFETY: the caller's pointers are valid or null.
    let read = |name, pointer: *const c_char| unsafe { text(name, pointer) };
    let Some(url) = read("options.ingest_url", options.ingest_url)? else {
        return Ok(None);
    };
    let needed = |name, pointer| {
        read(name, pointer)?.ok_or_else(|| failure!(Null, "{name} is needed with an ingest_url"))
    };
    let token = needed("options.ingest_token", options.ingest_token)?;
    let folder = needed("options.data_folder", options.data_folder)?;
    let roots = read("options.ingest_ca", options.ingest_ca)?;
    let client = Client::new(url, token.trim(), roots.map(str::as_bytes))?;
    Ok(Some((client, Path::new(folder))))
}

impl SlacklineServer {
    unsafe fn start(options: &SlacklineServerOptions) -> CallResult<Self> {
        warnings::collect();
        // SAFETY: the caller's pointers are valid or null.
        let (shared, ingest, experiments) = unsafe {
            (
                Arc::new(read_shared(options)?),
                read_ingest(options)?,
                text("options.experiments", options.experiments)?,
            )
        };
        let mut limits = Limits::default();
        if options.spool_bytes != 0 {
            limits.spool_bytes =
                within("options.spool_bytes", options.spool_bytes, 1024..=1 << 60)?;
        }
        if let Some(text) = experiments {
            shared.set_experiments(read_config(&shared, text.as_bytes())?, None);
        }

        let (mut pipeline, mut follower) = (None, None);
        if let Some((client, folder)) = ingest {
            let started = Pipeline::start(&folder.join("spool"), client.clone(), limits)?;
            pipeline = Some(Arc::new(started));
            if options.experiments.is_null() {
                let (source, shared) = (client.source(&shared.info.name), shared.clone());
                follower = Some(FollowerThread::start(source, folder, move |snapshot| {
                    shared.set_experiments(snapshot.config, Some(snapshot.version));
                })?);
            }
        }
        let (ticks, read_ticks) = RingBuffer::new(MAX_WAITING_TICKS);
        let (joins, read_joins) = channel();
        let reporter = thread::Builder::new()
            .name("slackline-report".into())
            .spawn({
                let (shared, pipeline) = (shared.clone(), pipeline.clone());
                move || reporting::run(&shared, pipeline.as_deref(), &read_joins, read_ticks)
            });
        let ticks = Mutex::new(ticks);
        // Some systems allocate a mutex when it is first locked.
        drop(ticks.lock());
        Ok(Self {
            shared,
            joins,
            reporter: reporter
                .map_err(|cause| failure!(System, "cannot start a thread: {cause}"))?,
            pipeline,
            ticks,
            follower,
        })
    }
}

/// Starts a server's background threads. It follows the ingest service's experiments, unless
/// `options->experiments` is given. If the service does not answer within three seconds, it starts
/// with the last good experiments from the data folder, and rows wait there.
///
/// Thread: any. Tick: no, it blocks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn slackline_server_start(
    options: *const SlacklineServerOptions,
    server: Option<&mut MaybeUninit<*mut SlacklineServer>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        let out = cleared("server", server)?;
        // SAFETY: the caller's pointers are valid or null.
        let server = unsafe { SlacklineServer::start(sized("options", options)?) }?;
        *out = Box::into_raw(Box::new(server));
        Ok(())
    })
}

/// Replaces the experiments with an experiment file's bytes, up to 1 MiB, on a server that does
/// not follow the ingest service's. Players move on a tick soon after. If the file is refused,
/// the last good one stays.
///
/// Thread: any. Tick: no, it allocates, and waits up to 2 s for models that are named by path.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn slackline_server_set_experiments(
    server: Option<&SlacklineServer>,
    file: *const c_void,
    file_bytes: usize,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        let server = non_null("server", server)?;
        if server.follower.is_some() {
            return Err(failure!(
                Invalid,
                "this server follows the ingest service; start it with options.experiments to give \
                 it your own"
            ));
        }
        within("file_bytes", file_bytes, 0..=MAX_FILE_BYTES)?;
        // SAFETY: the caller gives that many bytes.
        let bytes = unsafe { array("file", file.cast::<u8>(), file_bytes) }?;
        let config = read_config(&server.shared, bytes)?;
        server.shared.set_experiments(config, None);
        Ok(())
    })
}

/// Reports one tick for the dashboard's Fleet page: how late it began, and the matches running.
/// Of two threads that report in the same instant, one is not counted.
///
/// Thread: any. Tick: safe.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_server_note_tick(
    server: Option<&SlacklineServer>,
    lateness_us: i64,
    matches: u32,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        let server = non_null("server", server)?;
        let lateness = Micros::new(within(
            "lateness_us",
            lateness_us,
            -MAX_NUMBER..=MAX_NUMBER,
        )?);
        let sample = TickSample {
            at: server.shared.uptime(),
            lateness,
            hitch: server.shared.config.is_hitch(lateness),
            matches: within("matches", matches, 0..=1_000_000)?,
        };
        if let Ok(mut ticks) = server.ticks.try_lock() {
            let _ = ticks.push(sample);
        }
        Ok(())
    })
}

/// Says how the server is doing.
///
/// Thread: any. Tick: safe.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_server_counts(
    server: Option<&SlacklineServer>,
    counts: Option<&mut MaybeUninit<SlacklineCounts>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        let server = non_null("server", server)?;
        let rows = server.pipeline.as_deref().map(Pipeline::counts);
        let now = SlacklineCounts::new(&server.shared, rows.unwrap_or_default());
        non_null("counts", counts)?.write(now);
        Ok(())
    })
}

/// Delivers the last rows and frees the server. It gives up once `patience_ms` pass with no
/// progress; what then waits is in the spool, for the next start. `counts` gets the final counts.
/// It and `server` may be null.
///
/// Let players leave first. One who has not still works, but makes no more rows.
///
/// Thread: any, once no other call on this server is running. Tick: no, it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_server_stop(
    server: Option<Box<SlacklineServer>>,
    patience_ms: u32,
    counts: Option<&mut MaybeUninit<SlacklineCounts>>,
) {
    let counts = counts.map(|counts| counts.write(SlacklineCounts::default()));
    let _ = guard(None, || {
        let server = *non_null("server", server)?;
        drop(server.joins);
        let _ = server.reporter.join();
        let pipeline = server.pipeline.and_then(Arc::into_inner);
        let patience = Duration::from_millis(patience_ms.into());
        let rows = pipeline.map(|pipeline| pipeline.finish(patience));
        drop(server.follower);
        *non_null("counts", counts)? =
            SlacklineCounts::new(&server.shared, rows.unwrap_or_default());
        Ok(())
    });
}
