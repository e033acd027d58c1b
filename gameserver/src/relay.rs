//! Passes a few preallocated buffers in a circle between two threads. The filling side never
//! waits and never allocates: when no empty buffer has come back, it keeps filling the one it has.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

const BUFFERS: usize = 4;

pub(crate) struct Filler<T> {
    pub(crate) current: T,
    empty: Receiver<T>,
    full: SyncSender<T>,
}

pub(crate) struct Drainer<T> {
    pub(crate) full: Receiver<T>,
    empty: SyncSender<T>,
}

pub(crate) fn relay<T>(make: impl Fn() -> T) -> (Filler<T>, Drainer<T>) {
    let (give_empty, empty) = sync_channel(BUFFERS);
    let (give_full, full) = sync_channel(BUFFERS);
    for _ in 1..BUFFERS {
        let _ = give_empty.try_send(make());
    }
    (
        Filler {
            current: make(),
            empty,
            full: give_full,
        },
        Drainer {
            full,
            empty: give_empty,
        },
    )
}

impl<T> Filler<T> {
    /// Hands the current buffer over, if there is an empty one to go on with.
    pub(crate) fn pass(&mut self) {
        if let Ok(empty) = self.empty.try_recv() {
            // There is room for every buffer, so this fails only when the other side has ended.
            let _ = self
                .full
                .try_send(std::mem::replace(&mut self.current, empty));
        }
    }

    /// Hands the last buffer over and ends the relay.
    pub(crate) fn finish(self) {
        let _ = self.full.try_send(self.current);
    }
}

impl<T> Drainer<T> {
    pub(crate) fn give_back(&self, emptied: T) {
        let _ = self.empty.try_send(emptied);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stalled_reader_loses_nothing_and_blocks_nobody() {
        let (mut filler, drainer) = relay(Vec::new);
        for item in 0..100 {
            filler.current.push(item);
            filler.pass();
        }
        filler.finish();
        let read: Vec<i32> = drainer.full.iter().flatten().collect();
        assert_eq!(read, (0..100).collect::<Vec<_>>());
    }
}
