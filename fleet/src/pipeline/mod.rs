//! From the tick to the destination: a bounded queue, a thread that spools, and one that ships.

mod ledger;
mod metrics;
mod shipper;
mod spooler;

use std::{
    path::Path,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
        mpsc::{SyncSender, sync_channel},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use slackline_rows::{Counts, Record, Sink};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::{
    Error,
    error::At,
    spool::{Spool, Tally},
};
use ledger::{Ledger, Loss};
pub use shipper::Destination;

/// The pipeline's bounds.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Records that can wait for the spool; 32,768 by default.
    pub queue: usize,
    /// The most that this process keeps on disk; 1 GiB by default.
    pub spool_bytes: u64,
    /// The longest that a record waits before it is written to disk; a second by default.
    pub flush_interval: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            queue: 32_768,
            spool_bytes: 1 << 30,
            flush_interval: Duration::from_secs(1),
        }
    }
}

/// Carries records to a [`Destination`] on threads of its own.
///
/// Dropping it writes what is queued to the spool, for the next process to deliver.
pub struct Pipeline {
    shared: Arc<Shared>,
    inlet: Arc<Inlet>,
    recovered: u64,
    spooler: Option<JoinHandle<()>>,
    shipper: Option<JoinHandle<()>>,
}

struct Shared {
    limits: Limits,
    ledger: Ledger,
    spool: Mutex<Spool>,
    /// Tells the shipper that the spool has something.
    spooled: Notify,
    /// Set once the last records are on their way, so that a retry should not wait long.
    finishing: AtomicBool,
    stop_shipping: CancellationToken,
}

impl Shared {
    fn spool(&self) -> MutexGuard<'_, Spool> {
        self.spool.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The tick's end of the queue. `None` in the queue ends the spooler.
struct Inlet {
    queue: SyncSender<Option<Record>>,
    shared: Arc<Shared>,
}

impl Sink for Inlet {
    fn offer(&self, record: Record) -> bool {
        let one = Tally::one(matches!(record, Record::Window(_)));
        self.shared.ledger.produce(one);
        let queued = self.queue.try_send(Some(record)).is_ok();
        if !queued {
            self.shared.ledger.lose(one, Loss::QueueFull);
        }
        queued
    }
}

impl Pipeline {
    /// Starts delivering, first whatever earlier processes left in `spool_folder`. Several
    /// processes can share the folder, if they share the destination.
    pub fn start(
        spool_folder: &Path,
        destination: impl Destination,
        limits: Limits,
    ) -> Result<Self, Error> {
        let spool = Spool::open(spool_folder, limits.spool_bytes)?;
        let recovered = spool.tally(false);
        let shared = Arc::new(Shared {
            limits,
            ledger: Ledger::default(),
            spool: Mutex::new(spool),
            spooled: Notify::new(),
            finishing: AtomicBool::new(false),
            stop_shipping: CancellationToken::new(),
        });
        shared.ledger.produce(recovered);
        shared.ledger.observe(&shared.spool());

        let (queue, records) = sync_channel(limits.queue.max(1));
        let inlet = Arc::new(Inlet {
            queue,
            shared: shared.clone(),
        });
        let mut pipeline = Self {
            shared,
            inlet,
            recovered: recovered.windows,
            spooler: None,
            shipper: None,
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let runtime = runtime.at("start the pipeline for", spool_folder)?;
        let spawn = |name: &str, work: Box<dyn FnOnce() + Send>| {
            let thread = thread::Builder::new().name(name.into()).spawn(work);
            thread.map(Some).at("start a thread for", spool_folder)
        };
        let shared = pipeline.shared.clone();
        pipeline.spooler = spawn("spooler", Box::new(move || spooler::run(&shared, records)))?;
        let shared = pipeline.shared.clone();
        pipeline.shipper = spawn(
            "shipper",
            Box::new(move || {
                runtime.block_on(shipper::run(&shared, &destination));
                // A request that hangs must not hold up the exit.
                runtime.shutdown_background();
            }),
        )?;
        Ok(pipeline)
    }

    /// Where the server hands records over. It never waits and never allocates.
    pub fn sink(&self) -> Arc<dyn Sink> {
        self.inlet.clone()
    }

    /// Counts window rows as dropped that were lost to a full queue before they came here.
    pub fn count_overflow(&self, windows: u64) {
        let tally = Tally { windows, others: 0 };
        self.shared.ledger.produce(tally);
        self.shared.ledger.lose(tally, Loss::QueueFull);
    }

    /// Where the window rows are.
    pub fn counts(&self) -> Counts {
        self.shared.ledger.windows()
    }

    /// How many of the produced window rows were found in the spool at the start.
    pub fn recovered(&self) -> u64 {
        self.recovered
    }

    /// Adds the `slackline_pipeline_…` series to `registry`.
    pub fn register(&self, registry: &prometheus::Registry) -> prometheus::Result<()> {
        registry.register(Box::new(metrics::Metrics::new(self.shared.clone())?))
    }

    /// Blocks until all that was offered is delivered, or `patience` passes with no progress.
    /// What is then still `waiting` is in the spool.
    pub fn finish(mut self, patience: Duration) -> Counts {
        self.stop_spooler();
        let ledger = &self.shared.ledger;
        let (mut waiting, mut since) = (ledger.waiting(), Instant::now());
        while waiting.total() > 0 && since.elapsed() < patience {
            thread::sleep(Duration::from_millis(5));
            if std::mem::replace(&mut waiting, ledger.waiting()) != waiting {
                since = Instant::now();
            }
        }
        self.stop_shipper();
        self.counts()
    }

    fn stop_spooler(&mut self) {
        if let Some(spooler) = self.spooler.take() {
            let _ = self.inlet.queue.send(None);
            let _ = spooler.join();
            self.shared.finishing.store(true, Ordering::Relaxed);
        }
    }

    fn stop_shipper(&mut self) {
        if let Some(shipper) = self.shipper.take() {
            self.shared.stop_shipping.cancel();
            let _ = shipper.join();
            let mut spool = self.shared.spool();
            self.shared.ledger.lose(spool.tally(true), Loss::SpoolFull);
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
