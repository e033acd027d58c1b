//! Whether a connection is being worked on, or is waiting for its peer to send or to read.

use std::{
    pin::Pin,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::Instant,
};

use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};

pub(crate) struct Activity {
    /// When the wait for the peer began; `None` while we work on a request.
    waiting_since: Mutex<Option<Instant>>,
    /// How many of the listener's connections are being worked on.
    working: Arc<AtomicUsize>,
}

impl Activity {
    pub(crate) fn new(working: Arc<AtomicUsize>) -> Self {
        let waiting_since = Mutex::new(Some(Instant::now()));
        Self {
            waiting_since,
            working,
        }
    }

    /// Since when we have waited for the peer, if we are waiting.
    pub(crate) fn waiting_since(&self) -> Option<Instant> {
        *self
            .waiting_since
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn work(&self) {
        self.set(None);
    }

    pub(crate) fn wait(&self, waiting_since: Instant) {
        self.set(Some(waiting_since));
    }

    fn set(&self, new: Option<Instant>) {
        let mut waiting_since = self
            .waiting_since
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        match (std::mem::replace(&mut *waiting_since, new), new) {
            (Some(_), None) => self.working.fetch_add(1, Relaxed),
            (None, Some(_)) => self.working.fetch_sub(1, Relaxed),
            _ => 0,
        };
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.wait(Instant::now());
    }
}

/// A request's body. While a route waits for more of it, the connection counts as waiting.
pub(crate) struct WatchedBody {
    pub(crate) body: Incoming,
    pub(crate) activity: Arc<Activity>,
    /// The wait counts from the request's start, so that a trickle does not renew it.
    pub(crate) began: Instant,
}

impl Body for WatchedBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(context);
        self.activity.set(frame.is_pending().then_some(self.began));
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
