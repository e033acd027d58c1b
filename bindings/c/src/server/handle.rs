//! A game server's place in the fleet: its experiments, its telemetry and their threads.

use std::{
    ffi::{c_char, c_void},
    fs::File,
    mem::MaybeUninit,
    path::Path,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use slackline_experiments::{Config, MAX_FILE_BYTES, name_by_content};
use slackline_fleet::{
    Client, Limits, ModelFiles, Pipeline, Sampler, Server, ServerOptions, Status,
};
use slackline_session::Micros;
use slackline_throttle::PolicySpec;

use super::warnings;
use crate::{
    SlacklineMessage, SlacklineServerOptions, SlacklineStatus,
    arguments::{
        MAX_NUMBER, array, cleared, copy_out, labels, non_null, required_label, sized, text, within,
    },
    codec::MAX_COMMAND_BYTES,
    error::{CallResult, Failure, failure, guard},
    timing,
};

impl From<slackline_fleet::Error> for Failure {
    fn from(error: slackline_fleet::Error) -> Self {
        match error {
            slackline_fleet::Error::Invalid(_) => failure!(Invalid, "{error}"),
            _ => failure!(System, "{error}"),
        }
    }
}

/// A game server's place in the fleet. One serves a whole process, whatever its matches and threads.
pub struct SlacklineServer {
    pub(crate) fleet: Server,
    pub(crate) command_bytes: usize,
    pub(crate) has_world_clock: bool,
    is_following: bool,
    /// For experiments that the game gives as text.
    models: Mutex<ModelFiles>,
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
    fn new(
        Status {
            version,
            players,
            rows,
        }: Status,
    ) -> Self {
        Self {
            version,
            players,
            produced: rows.produced,
            stored: rows.stored,
            waiting: rows.waiting,
            dropped: rows.dropped,
        }
    }
}

fn read_experiments(bytes: &[u8]) -> CallResult<Config> {
    Config::from_bytes(bytes).map_err(|cause| failure!(Invalid, "the experiments: {cause}"))
}

fn load_policy(name: &str, text: &str) -> CallResult<PolicySpec> {
    let loaded = text
        .parse::<PolicySpec>()
        .and_then(|it| it.load_model(File::open));
    let loaded = loaded.map(name_by_content);
    loaded.map_err(|why| failure!(Invalid, "{name}: {why}"))
}

unsafe fn read_config(options: &SlacklineServerOptions) -> CallResult<slackline_session::Config> {
    // SAFETY: the caller's pointer is valid or null.
    let timing = timing::read(unsafe { options.timing.as_ref() })?;
    let mut config = match timing.extrapolate == 0 && timing.quantum == timing.tick {
        true => slackline_session::Config::one_step_per_tick(timing)?,
        false => slackline_session::Config::new(timing)?,
    };
    if options.row_us != 0 {
        let length = within("options.row_us", options.row_us, 100_000..=3_600_000_000)?;
        config = config.with_interval(Micros::new(length))?;
    }
    if options.hitch_us != 0 {
        let limit = within("options.hitch_us", options.hitch_us, 1000..=1_000_000)?;
        config = config.with_hitch(Micros::new(limit))?;
    }
    let ticks = within("options.snapshot_ticks", options.snapshot_ticks, 0..=60)?;
    Ok(config.with_snapshot_ticks(ticks.max(1))?)
}

unsafe fn read_sampler(options: &SlacklineServerOptions) -> CallResult<Sampler> {
    let (ids, id_count) = (options.record_players, options.record_player_count);
    let max_shadows = Sampler::MAX_SHADOWS as u32;
    // SAFETY: the caller's pointers are valid or null.
    let (record_players, shadows) = unsafe {
        (
            labels("options.record_players", ids, id_count, 10_000)?,
            labels(
                "options.shadows",
                options.shadows,
                options.shadow_count,
                max_shadows,
            )?,
        )
    };
    let shadows = shadows.iter().map(|it| load_policy("options.shadows", it));
    let mut sampler = Sampler {
        record_share: options.record_share,
        record_players,
        shadows: shadows.collect::<Result<_, _>>()?,
        ..Sampler::default()
    };
    if options.shadow_share != 0.0 {
        sampler.shadow_share = options.shadow_share;
    }
    match sampler.problem([
        "options.record_share",
        "options.shadow_share",
        "options.shadows",
    ]) {
        Some(problem) => Err(failure!(Invalid, "{problem}")),
        None => Ok(sampler),
    }
}

unsafe fn read_options(options: &SlacklineServerOptions) -> CallResult<ServerOptions> {
    // SAFETY: the caller's pointers are valid or null.
    let (name, config, policy, sampler, folder) = unsafe {
        (
            required_label("options.name", options.name)?,
            read_config(options)?,
            text("options.default_policy", options.default_policy)?,
            read_sampler(options)?,
            text("options.record_folder", options.record_folder)?,
        )
    };
    let mut read = ServerOptions {
        sampler,
        record_dir: folder.map(Into::into),
        ..ServerOptions::new(name, config)
    };
    read.info.has_fixed_rows = options.row_us != 0;
    read.info.has_world_clock = options.snapshot_ticks > 0;
    if let Some(text) = policy {
        read.info.default_policy = load_policy("options.default_policy", text)?;
    }
    if options.record_bytes != 0 {
        read.record_limit = options.record_bytes;
    }
    Ok(read)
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
        let (read, ingest, experiments) = unsafe {
            (
                read_options(options)?,
                read_ingest(options)?,
                text("options.experiments", options.experiments)?,
            )
        };
        let experiments = experiments.map(|text| read_experiments(text.as_bytes()));
        let experiments = experiments.transpose()?;
        let command_bytes = within(
            "options.command_bytes",
            options.command_bytes,
            0..=MAX_COMMAND_BYTES,
        )?;
        let mut limits = Limits::default();
        if options.spool_bytes != 0 {
            limits.spool_bytes =
                within("options.spool_bytes", options.spool_bytes, 1024..=1 << 60)?;
        }
        let (mut pipeline, mut source) = (None, None);
        if let Some((client, folder)) = ingest {
            let is_followed = options.experiments.is_null();
            source = is_followed.then(|| (client.source(&read.info.name), folder));
            pipeline = Some(Pipeline::start(&folder.join("spool"), client, limits)?);
        }
        let mut server = Self {
            has_world_clock: read.info.has_world_clock,
            fleet: Server::start(read, pipeline)?,
            command_bytes: command_bytes as usize,
            is_following: source.is_some(),
            models: Mutex::default(),
        };
        if let Some(experiments) = experiments {
            server.set_experiments(experiments);
        }
        if let Some((source, folder)) = source {
            server.fleet.follow(source, folder)?;
        }
        Ok(server)
    }

    fn set_experiments(&self, experiments: Config) {
        let mut models = self.models.lock().unwrap_or_else(PoisonError::into_inner);
        self.fleet.set_experiments(models.load_or_warn(experiments));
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
        let server = unsafe { SlacklineServer::start(&sized("options", options)?) }?;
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
        if server.is_following {
            return Err(failure!(
                Invalid,
                "this server follows the ingest service; start it with options.experiments to give \
                 it your own"
            ));
        }
        within("file_bytes", file_bytes, 0..=MAX_FILE_BYTES)?;
        // SAFETY: the caller gives that many bytes.
        let bytes = unsafe { array("file", file.cast::<u8>(), file_bytes) }?;
        server.set_experiments(read_experiments(bytes)?);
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
        server
            .fleet
            .note_tick(lateness, within("matches", matches, 0..=1_000_000)?);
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
        let fleet = &non_null("server", server)?.fleet;
        let now = SlacklineCounts::new(fleet.status());
        non_null("counts", counts)?.write(now);
        Ok(())
    })
}

/// Writes the server's metrics into `text`, in Prometheus's text format and with no NUL at the end,
/// for your own `/metrics` route. `length` gets their length. If that is over `capacity`, nothing
/// is written and the status is `SLACKLINE_STATUS_INVALID`: call again with more room.
///
/// Thread: any. Tick: no, it allocates.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn slackline_server_metrics(
    server: Option<&SlacklineServer>,
    text: *mut c_char,
    capacity: usize,
    length: Option<&mut MaybeUninit<usize>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        let length = non_null("length", length)?.write(0);
        let metrics = non_null("server", server)?.fleet.metrics()?;
        // SAFETY: the caller gives `capacity` bytes.
        unsafe { copy_out(metrics.as_bytes(), text.cast(), capacity, length) }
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
        let fleet = non_null("server", server)?.fleet;
        let status = fleet.stop(Duration::from_millis(patience_ms.into()));
        *non_null("counts", counts)? = SlacklineCounts::new(status);
        Ok(())
    });
}
