//! Whose turn it is on a connection: ours to work, or the peer's to send or to read.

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

pub(crate) struct Turn {
    /// `None` while it is ours.
    since: Mutex<Option<Instant>>,
    /// On how many of the listener's connections it is ours.
    working: Arc<AtomicUsize>,
}

impl Turn {
    pub(crate) fn new(working: Arc<AtomicUsize>) -> Self {
        let since = Mutex::new(Some(Instant::now()));
        Self { since, working }
    }

    /// Since when we have waited for the peer, if we are waiting.
    pub(crate) fn since(&self) -> Option<Instant> {
        *self.since.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn work(&self) {
        self.set(None);
    }

    pub(crate) fn wait(&self, since: Instant) {
        self.set(Some(since));
    }

    fn set(&self, new: Option<Instant>) {
        let mut since = self.since.lock().unwrap_or_else(PoisonError::into_inner);
        match (std::mem::replace(&mut *since, new), new) {
            (Some(_), None) => self.working.fetch_add(1, Relaxed),
            (None, Some(_)) => self.working.fetch_sub(1, Relaxed),
            _ => 0,
        };
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.wait(Instant::now());
    }
}

/// A request's body. While a route waits for more of it, the turn is the peer's.
pub(crate) struct Awaited {
    pub(crate) body: Incoming,
    pub(crate) turn: Arc<Turn>,
    /// The wait counts from the request's start, so that a trickle does not renew it.
    pub(crate) began: Instant,
}

impl Body for Awaited {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(context);
        self.turn.set(frame.is_pending().then_some(self.began));
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
