//! Whether a connection is being worked on, or is waiting for its peer to send or to read.

use std::{sync::Arc, time::Instant};

use axum::body::Body;
use futures_util::{StreamExt, stream::poll_fn};
use hyper::body::Incoming;
use parking_lot::Mutex;

pub(crate) struct Activity {
    /// When the wait for the peer began; `None` while we work on a request.
    waiting_since: Mutex<Option<Instant>>,
    /// How many of the listener's connections are being worked on.
    working: Arc<Mutex<usize>>,
}

impl Activity {
    pub(crate) fn new(working: Arc<Mutex<usize>>) -> Arc<Self> {
        let waiting_since = Mutex::new(Some(Instant::now()));
        Arc::new(Self {
            waiting_since,
            working,
        })
    }

    /// Since when we have waited for the peer, if we are waiting.
    pub(crate) fn waiting_since(&self) -> Option<Instant> {
        *self.waiting_since.lock()
    }

    pub(crate) fn set_waiting_since(&self, new: Option<Instant>) {
        let mut waiting_since = self.waiting_since.lock();
        match (std::mem::replace(&mut *waiting_since, new), new) {
            (Some(_), None) => *self.working.lock() += 1,
            (None, Some(_)) => *self.working.lock() -= 1,
            _ => {}
        }
    }

    /// A request's body. While a route waits for more of it, the connection counts as waiting.
    /// The wait counts from when the request `began`, so that a trickle does not renew it.
    pub(crate) fn watch(self: Arc<Self>, body: Incoming, began: Instant) -> Body {
        let mut chunks = Body::new(body).into_data_stream();
        Body::from_stream(poll_fn(move |context| {
            let chunk = chunks.poll_next_unpin(context);
            self.set_waiting_since(chunk.is_pending().then_some(began));
            chunk
        }))
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.set_waiting_since(Some(Instant::now()));
    }
}
