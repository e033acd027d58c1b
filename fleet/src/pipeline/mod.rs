//! From the tick to the destination: a bounded queue, a thread that spools, and one that ships.

mod metrics;
mod shared;
mod shipper;
mod spooler;
mod stats;

use std::{
    path::Path,
    sync::{Arc, atomic::Ordering, mpsc::sync_channel},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use slackline_rows::{Counts, Sink};

use self::shared::Shared;
pub use self::{shared::Limits, shipper::Destination};
use crate::{Error, PathContext, spool::Spool, task::AsyncThread};

/// Carries records to a [`Destination`] on threads of its own, each at least once.
///
/// Dropping it writes what is queued to the spool, for the next process to deliver.
///
/// ```no_run
/// # fn example(record: slackline_rows::Record) -> Result<(), slackline_fleet::Error> {
/// use slackline_fleet::{Client, Limits, Pipeline};
///
/// let client = Client::new("https://ingest.example", "0123456789abcdef", None)?;
/// let pipeline = Pipeline::start("data/spool".as_ref(), client, Limits::default())?;
/// pipeline.sink().offer(record);
/// let counts = pipeline.finish(std::time::Duration::from_secs(3));
/// println!("{} rows wait for the next start", counts.waiting);
/// # Ok(()) }
/// ```
pub struct Pipeline {
    shared: Arc<Shared>,
    recovered: u64,
    spooler: Option<JoinHandle<()>>,
    shipper: Option<AsyncThread>,
}

impl Pipeline {
    /// Starts delivering, first whatever earlier processes left in `spool_folder`. Several
    /// processes can share the folder, if they share the database. Where the folder is in use, this
    /// may wait a few seconds for `destination` to say which database it leads to.
    ///
    /// # Errors
    ///
    /// [`Error::File`] if the folder cannot be used, [`Error::NewerSpool`] if a later version wrote
    /// it, and [`Error::Invalid`] if it belongs to another destination. A destination that is down
    /// is no error, unless its address is new to a folder in use: [`Error::UncheckedSpool`].
    pub fn start(
        spool_folder: &Path,
        destination: impl Destination,
        limits: Limits,
    ) -> Result<Self, Error> {
        let (queue, receiver) = sync_channel(limits.queue.max(1));
        let (report, opened) = sync_channel(1);
        let folder = spool_folder.to_owned();
        // The spool is opened there, since a destination's connections belong to one runtime.
        let shipper = AsyncThread::spawn("shipper", async move |stop| {
            let (addresses, id) = (destination.addresses(), shipper::database(&destination));
            match Spool::open(&folder, limits.spool_bytes, addresses, id).await {
                Err(error) => drop(report.send(Err(error))),
                Ok((spool, owner)) => {
                    let shared = Arc::new(Shared::new(limits, queue, spool));
                    let recovered = shared.stats.intervals().produced;
                    let _ = report.send(Ok((shared.clone(), recovered)));
                    shipper::run(&shared, &destination, owner, &stop).await;
                }
            }
        });
        let shipper = Some(shipper.at("start a thread for", spool_folder)?);
        let (shared, recovered) = opened.recv().map_err(|it| Error::Other(it.into()))??;
        let for_spooler = Arc::clone(&shared);
        let spooler = thread::Builder::new().name("spooler".into());
        let spooler = spooler.spawn(move || spooler::run(&for_spooler, receiver));
        Ok(Self {
            shared,
            recovered,
            spooler: Some(spooler.at("start a thread for", spool_folder)?),
            shipper,
        })
    }

    /// Where the server hands records over. It never waits and never allocates.
    pub fn sink(&self) -> Arc<dyn Sink> {
        self.shared.clone()
    }

    /// Where the interval rows are.
    pub fn counts(&self) -> Counts {
        self.shared.stats.intervals()
    }

    /// How many of the produced interval rows were found in the spool at the start.
    pub fn recovered(&self) -> u64 {
        self.recovered
    }

    /// Adds the `slackline_pipeline_…` series to `registry`.
    ///
    /// # Errors
    ///
    /// If the registry has them already.
    pub fn register(&self, registry: &prometheus::Registry) -> prometheus::Result<()> {
        registry.register(Box::new(metrics::Metrics(self.shared.clone())))
    }

    /// Blocks until all that was offered is delivered, or `timeout` passes with no progress.
    /// What is then still `waiting` is in the spool.
    pub fn finish(self, timeout: Duration) -> Counts {
        self.finish_unless(timeout, || false)
    }

    /// As [`finish`](Self::finish), but it also stops waiting once `is_interrupted` says so.
    pub fn finish_unless(mut self, timeout: Duration, is_interrupted: impl Fn() -> bool) -> Counts {
        self.stop_spooler();
        let stats = &self.shared.stats;
        let (mut waiting, mut since) = (stats.totals().waiting, Instant::now());
        while waiting.total() > 0 && since.elapsed() < timeout && !is_interrupted() {
            thread::sleep(Duration::from_millis(5));
            if std::mem::replace(&mut waiting, stats.totals().waiting) != waiting {
                since = Instant::now();
            }
        }
        self.stop_shipper();
        self.counts()
    }

    fn stop_spooler(&mut self) {
        if let Some(spooler) = self.spooler.take() {
            let _ = self.shared.queue.send(None);
            let _ = spooler.join();
            self.shared.finishing.store(true, Ordering::Relaxed);
        }
    }

    fn stop_shipper(&mut self) {
        if let Some(shipper) = self.shipper.take() {
            drop(shipper);
            let mut spool = self.shared.spool.lock();
            // What the disk had no room for ends with this process.
            for segment in spool.segments().filter(|segment| segment.path().is_none()) {
                self.shared.stats.spool_full.add(segment.records);
            }
            spool.release();
        }
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        self.stop_spooler();
        self.stop_shipper();
    }
}
