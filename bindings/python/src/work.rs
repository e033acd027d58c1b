//! Long work, on threads of its own, while the caller's thread stays open to Ctrl-C.

use std::{
    ops::ControlFlow,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
        mpsc::{self, RecvTimeoutError},
    },
    time::Duration,
};

use pyo3::{exceptions::PyRuntimeError, prelude::*};

const POLL: Duration = Duration::from_millis(50);

/// How many threads to use, 0 for one a core, and the progress callback.
#[derive(FromPyObject)]
pub struct Workers(usize, Option<Py<PyAny>>);

/// What the work and its caller know of each other.
#[derive(Default)]
pub struct Progress {
    done: AtomicU64,
    total: AtomicU64,
    is_abandoned: AtomicBool,
}

impl Progress {
    /// Breaks once nobody waits for the result.
    pub fn wanted(&self) -> ControlFlow<()> {
        match self.is_abandoned.load(Relaxed) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }

    /// Counts one of `total` runs.
    pub fn step(&self, total: u64) -> ControlFlow<()> {
        self.total.store(total, Relaxed);
        self.done.fetch_add(1, Relaxed);
        self.wanted()
    }
}

impl Workers {
    /// Waits for `work` without the GIL. An exception from a signal's handler or from the progress
    /// callback comes out at once; the runs under way then finish unseen, and no more start.
    pub fn run<T: Send + 'static>(
        self,
        work: impl FnOnce(&Progress) -> PyResult<T> + Send + 'static,
    ) -> PyResult<T> {
        let Self(threads, callback) = self;
        // rayon's global pool would have no threads in a child of `fork`.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
        let pool = pool.thread_name(|_| "slackline".into());
        let pool = pool.panic_handler(drop).build();
        let pool = pool.map_err(|cause| PyRuntimeError::new_err(cause.to_string()))?;
        let progress = Arc::new(Progress::default());
        let (sender, mut receiver) = mpsc::channel();
        let shared = progress.clone();
        pool.spawn(move || drop(sender.send(work(&shared))));

        let mut reported = 0;
        let mut poll = |py: Python<'_>| {
            py.check_signals()?;
            let done = progress.done.load(Relaxed);
            if let Some(callback) = callback.as_ref().filter(|_| done > reported) {
                reported = done;
                callback.call1(py, (done, progress.total.load(Relaxed)))?;
            }
            PyResult::Ok(())
        };
        Python::attach(|py| {
            loop {
                // A receiver is `Send` but not `Sync`, so only a unique borrow may leave the GIL.
                let unique = &mut receiver;
                let received = py.detach(move || unique.recv_timeout(POLL));
                poll(py).inspect_err(|_| progress.is_abandoned.store(true, Relaxed))?;
                match received {
                    Ok(result) => return result,
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => {
                        let bug = "slackline panicked, which is a bug; see standard error";
                        return Err(PyRuntimeError::new_err(bug));
                    }
                }
            }
        })
    }
}
