//! Keeps a server on the fleet's newest experiments, or on the last good ones.
//!
//! It polls. Unlike a subscription, that works through proxies and connection poolers, and cannot
//! miss a change.

mod cache;
mod file;
mod ingest;
mod source;
mod upstream;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    time::Duration,
};

use slackline_experiments::Config;
use tokio::{sync::watch, time::sleep};
use tracing::warn;

pub use self::source::{Snapshot, Source, read_experiments};
use self::{
    cache::Cache,
    file::watch_file,
    upstream::{Answer, Upstream},
};
use crate::{Error, ModelFiles, PathContext, blocking, task::AsyncThread};

/// How a server follows the experiments.
#[derive(Clone, Debug)]
pub struct FollowOptions {
    /// The file that keeps the last good experiments.
    pub cache: PathBuf,
    /// An experiment file, applied at the start and whenever it changes.
    pub file: Option<PathBuf>,
    /// The mean time between two polls.
    pub interval: Duration,
    /// Its defaults and promotions serve until there is a first version, as when a new server
    /// cannot reach its source. Its experiments enrol nobody, since they may have been stopped.
    pub start_with: Option<Config>,
}

impl FollowOptions {
    /// For a server on the database or on a `file` alone: it polls every second.
    pub fn new(data_folder: &Path, file: Option<PathBuf>) -> Self {
        Self {
            cache: data_folder.join("experiments.cache.toml"),
            file,
            interval: Duration::from_secs(1),
            start_with: None,
        }
    }

    /// For a server behind the ingest service: it polls every two seconds. Its cache has a name of
    /// its own, so that a later start on a file alone does not inherit the fleet's experiments.
    pub fn for_ingest(data_folder: &Path) -> Self {
        Self {
            cache: data_folder.join("experiments.ingest.json"),
            file: None,
            interval: Duration::from_secs(2),
            start_with: None,
        }
    }
}

/// Follows `source` in a task that ends when the last receiver is dropped. With no source it
/// follows only the file.
///
/// The first value comes from the source if that answers within three seconds, and otherwise from
/// the cache. Later failures are logged as warnings, and the last good value stays. It also stays
/// if the source's database is empty or another one, until an operator makes a change there.
///
/// ```no_run
/// # async fn example() -> Result<(), slackline_fleet::Error> {
/// use slackline_fleet::{Client, FollowOptions, follow};
///
/// let client = Client::new("https://ingest.example", "0123456789abcdef", None)?;
/// let options = FollowOptions::for_ingest("data".as_ref());
/// let mut experiments = follow(Some(client.source("eu-1")), options).await?;
/// while experiments.changed().await.is_ok() {
///     println!("now at version {}", experiments.borrow().version);
/// }
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// [`Error::Invalid`] if the experiment file or one of its models cannot be read or is refused.
pub async fn follow(
    source: Option<Box<dyn Source>>,
    options: FollowOptions,
) -> Result<watch::Receiver<Snapshot>, Error> {
    let watch = |path| watch_file(path, options.interval);
    let file = options.file.as_deref().map(watch).transpose()?;
    let saved = Cache::load(&options.cache).unwrap_or_else(|cause| {
        warn!("{} is ignored: {cause}", options.cache.display());
        Cache::default()
    });
    let mut follower = Follower {
        source: source.map(Upstream::new),
        options,
        current: saved.clone(),
        saved,
        file,
        models: ModelFiles::default(),
        pending: None,
        cache_failing: false,
    };
    follower.update().await?;
    let (sender, receiver) = watch::channel(follower.with_models().await);
    tokio::spawn(async move {
        tokio::select! {
            () = sender.closed() => {}
            () = follower.run(&sender) => {}
        }
    });
    Ok(receiver)
}

/// [`follow`] on a thread of its own, for a server with no async runtime. Dropping this stops the
/// thread and waits for it.
pub struct FollowerThread {
    _thread: AsyncThread,
}

impl FollowerThread {
    /// Follows the ingest service, whose [`source`](crate::Client::source) this takes, and calls
    /// `on_change` on that thread with each version. Blocks until the first call has returned.
    ///
    /// The variable `SLACKLINE_START_WITH` may name a file to [start with](FollowOptions::start_with).
    ///
    /// # Errors
    ///
    /// [`Error::File`] if the thread cannot be started, and [`Error::Invalid`] if that file is refused.
    pub fn start(
        source: Box<dyn Source>,
        data_folder: &Path,
        mut on_change: impl FnMut(Snapshot) + Send + 'static,
    ) -> Result<Self, Error> {
        let mut options = FollowOptions::for_ingest(data_folder);
        if let Some(path) = std::env::var_os("SLACKLINE_START_WITH").filter(|it| !it.is_empty()) {
            let path = Path::new(&path);
            options.start_with = Some(ModelFiles::beside(path).load(read_experiments(path)?)?);
        }
        let (started, has_started) = mpsc::channel();
        let work = async move {
            // It fails only over a file, and there is none.
            let mut versions = follow(Some(source), options).await.ok()?;
            versions.mark_changed();
            while versions.changed().await.is_ok() {
                let snapshot = versions.borrow_and_update().clone();
                on_change(snapshot);
                let _ = started.send(());
            }
            Some(())
        };
        let thread = AsyncThread::spawn("slackline-follow", async |stop| {
            stop.run_until_cancelled(work).await;
        });
        let _thread = thread.at("start a thread for", data_folder)?;
        let _ = has_started.recv();
        Ok(Self { _thread })
    }
}

struct Follower {
    source: Option<Upstream>,
    options: FollowOptions,
    current: Cache,
    /// What the cache file holds.
    saved: Cache,
    /// The experiment file, as it was last read.
    file: Option<watch::Receiver<Config>>,
    models: ModelFiles,
    /// A good experiment file that the source has not stored yet.
    pending: Option<Config>,
    cache_failing: bool,
}

impl Follower {
    async fn run(mut self, sender: &watch::Sender<Snapshot>) {
        loop {
            // Jitter of an eighth either way keeps a fleet's servers from polling in step.
            let random = f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX);
            sleep(self.options.interval.mul_f64(0.875 + random / 4.0)).await;
            let before = self.current.snapshot.clone();
            if let Err(refusal) = self.update().await {
                warn!("{refusal}; the running configuration stays");
            }
            if before != self.current.snapshot {
                sender.send_replace(self.with_models().await);
            }
        }
    }

    /// `current` as this server runs it. Version 0.1.0 stored only the paths of models.
    async fn with_models(&mut self) -> Snapshot {
        let Snapshot {
            version,
            mut config,
        } = self.current.snapshot.clone();
        if let Some(start) = &self.options.start_with
            && self.current.snapshot == Snapshot::default()
        {
            config = start.defaults_only().into();
        }
        let mut models = std::mem::take(&mut self.models);
        let load = move || (models.load_or_warn(Config::clone(&config)).into(), models);
        let config;
        (config, self.models) = blocking(load).await;
        Snapshot { version, config }
    }

    /// Brings `current` and the cache up to date. Fails only if the pending file is refused.
    async fn update(&mut self) -> Result<(), Error> {
        if let Some(file) = &mut self.file
            && file.has_changed().unwrap_or(false)
        {
            self.pending = Some(file.borrow_and_update().clone());
        }
        let applied = self.poll().await;
        self.save().await;
        applied.map_err(|refusal| {
            self.pending = None;
            let path = self.options.file.clone().unwrap_or_default();
            Error::Invalid(format!("{}: {refusal}", path.display()))
        })
    }

    /// The error says why the pending file was refused.
    async fn poll(&mut self) -> Result<(), String> {
        let name = self.options.file.as_deref().and_then(Path::file_name);
        let name = name.unwrap_or_default().to_string_lossy().into_owned();
        let file = self.pending.as_ref().map(|file| (&*name, file));
        let answer = match &mut self.source {
            Some(source) => source.poll(&mut self.current, file).await?,
            None => Answer::Outage,
        };
        if answer != Answer::Followed {
            self.apply_locally()?;
        }
        if let Some(stored) = self.pending.take_if(|_| answer != Answer::Outage) {
            self.current.file = stored;
        }
        Ok(())
    }

    /// Applies the pending file to this server alone, which also lets an operator change it during
    /// an outage. The file stays pending, for the source to store when it is back.
    fn apply_locally(&mut self) -> Result<(), String> {
        let (snapshot, applied) = (&mut self.current.snapshot, &mut self.current.file);
        if let Some(file) = self.pending.as_ref().filter(|file| *file != applied) {
            let changes = file.changes_since(applied, &snapshot.config);
            let changed = snapshot.config.changed(&changes);
            snapshot.config = Arc::new(changed.map_err(|refusal| refusal.to_string())?);
            // With a source, only the source numbers the versions.
            snapshot.version += i64::from(self.source.is_none());
            *applied = file.clone();
        }
        Ok(())
    }

    async fn save(&mut self) {
        if self.saved == self.current {
            return;
        }
        let (cache, path) = (self.current.clone(), self.options.cache.clone());
        match blocking(move || cache.save(&path).at("write", &path).map(|()| cache)).await {
            Ok(cache) => (self.saved, self.cache_failing) = (cache, false),
            Err(_) if std::mem::replace(&mut self.cache_failing, true) => {}
            Err(error) => warn!("{error}; a restart in an outage would lose the experiments"),
        }
    }
}
