//! The thread that empties the queue into the spool.

use std::{
    sync::mpsc::{Receiver, RecvTimeoutError},
    time::{Duration, Instant},
};

use slackline_rows::Record;

use super::{Shared, ledger::Loss};
use crate::spool::{Frame, MAX_BATCH_BYTES, Tally, Trouble};

/// A frame is written early once it has this much JSON.
const FRAME_BYTES: usize = 2 << 20;
/// Leaves room in a batch for the segment that such a record ends.
const MAX_RECORD_BYTES: usize = MAX_BATCH_BYTES / 2;
const WARN_EVERY: Duration = Duration::from_secs(60);

struct Spooler<'a> {
    shared: &'a Shared,
    lines: Vec<u8>,
    tally: Tally,
    warned: Option<Instant>,
}

pub(super) fn run(shared: &Shared, queue: Receiver<Option<Record>>) {
    let mut spooler = Spooler {
        shared,
        lines: Vec::new(),
        tally: Tally::default(),
        warned: None,
    };
    let mut oldest: Option<Instant> = None;
    let interval = shared.limits.flush_interval;
    loop {
        let next = match oldest {
            Some(oldest) => queue.recv_timeout(interval.saturating_sub(oldest.elapsed())),
            None => queue.recv().map_err(RecvTimeoutError::from),
        };
        match next {
            Ok(Some(record)) => spooler.push(record),
            Err(RecvTimeoutError::Timeout) => {}
            Ok(None) | Err(RecvTimeoutError::Disconnected) => break,
        }
        let waited = oldest.get_or_insert_with(Instant::now).elapsed();
        if waited >= interval || spooler.lines.len() >= FRAME_BYTES {
            spooler.flush();
            oldest = None;
        }
    }
    // From here on an offer fails, and is counted as dropped.
    let late: Vec<_> = queue
        .try_iter()
        .take(shared.limits.queue)
        .flatten()
        .collect();
    drop(queue);
    for record in late {
        spooler.push(record);
        if spooler.lines.len() >= FRAME_BYTES {
            spooler.flush();
        }
    }
    spooler.flush();
}

impl Spooler<'_> {
    fn push(&mut self, mut record: Record) {
        if let Record::Health(health) = &mut record {
            health.rows = self.shared.ledger.windows();
        }
        // Cuts overlong names now. What cannot be repaired goes on, to be set aside with its reason.
        let _ = record.repair();
        let one = Tally::one(matches!(record, Record::Window(_)));
        let start = self.lines.len();
        let written = serde_json::to_writer(&mut self.lines, &record);
        if written.is_err() || self.lines.len() - start > MAX_RECORD_BYTES {
            self.lines.truncate(start);
            self.shared.ledger.lose(one, Loss::Refused);
            return self.warn(format_args!(
                "dropped a record of over {} MiB",
                MAX_RECORD_BYTES >> 20
            ));
        }
        self.lines.push(b'\n');
        self.tally = self.tally + one;
    }

    fn flush(&mut self) {
        let tally = std::mem::take(&mut self.tally);
        if tally.total() == 0 {
            return;
        }
        let shared = self.shared;
        let outcome = Frame::new(&self.lines, tally)
            .map_err(Trouble::Lost)
            .and_then(|frame| {
                let mut spool = shared.spool();
                let outcome = spool.append(frame);
                shared.ledger.observe(&spool);
                outcome
            });
        self.lines.clear();
        shared.spooled.notify_one();
        match outcome {
            Ok(()) => {}
            Err(Trouble::InMemory(cause)) => self.warn(format_args!(
                "cannot write to the spool ({cause}); rows wait in memory, where a kill loses them"
            )),
            Err(Trouble::Lost(cause)) => {
                shared.ledger.lose(tally, Loss::SpoolFull);
                self.warn(format_args!(
                    "dropping rows: cannot write to the spool ({cause})"
                ));
            }
            Err(Trouble::AtLimit) => {
                shared.ledger.lose(tally, Loss::SpoolFull);
                let limit = shared.limits.spool_bytes;
                self.warn(format_args!(
                    "dropping rows: the spool is at its limit of {limit} bytes; bring the \
                     database back, or raise --spool-limit"
                ));
            }
        }
    }

    fn warn(&mut self, message: std::fmt::Arguments) {
        if self
            .warned
            .is_none_or(|warned| warned.elapsed() > WARN_EVERY)
        {
            self.warned = Some(Instant::now());
            tracing::warn!("{message}");
        }
    }
}
