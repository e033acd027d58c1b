//! Blocking work inside async code, and async work on a thread of its own.

use std::{io, thread};

use tokio_util::sync::CancellationToken;

/// Runs `work` on tokio's blocking pool. A panic in it carries on in the caller.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let joined = tokio::task::spawn_blocking(work).await;
    match joined.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// A thread with its own runtime, so that the caller needs none. Dropping this cancels the token
/// that the work was given, and waits for the work to return.
pub(crate) struct AsyncThread {
    stop: CancellationToken,
    thread: Option<thread::JoinHandle<()>>,
}

impl AsyncThread {
    pub(crate) fn spawn(
        name: &str,
        work: impl AsyncFnOnce(CancellationToken) + Send + 'static,
    ) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let stop = CancellationToken::new();
        let stopped = stop.clone();
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            runtime.block_on(work(stopped));
            // A request that hangs must not hold up the exit.
            runtime.shutdown_background();
        })?;
        Ok(Self {
            stop,
            thread: Some(thread),
        })
    }
}

impl Drop for AsyncThread {
    fn drop(&mut self) {
        self.stop.cancel();
        let _ = self.thread.take().map(thread::JoinHandle::join);
    }
}
