//! The thread that empties the queue into the spool.

use std::{
    sync::mpsc::{Receiver, RecvTimeoutError},
    time::Instant,
};

use slackline_rows::Record;

use super::shared::{Shared, Warnings};
use crate::spool::{AppendError, Frame, MAX_BATCH_BYTES, RecordCount};

/// A frame is written early once it has this much JSON.
const FRAME_BYTES: usize = 2 << 20;
/// Half a batch, so that a nearly full segment plus one such record still fits in a request.
const MAX_RECORD_BYTES: usize = MAX_BATCH_BYTES / 2;

struct Spooler<'a> {
    shared: &'a Shared,
    lines: Vec<u8>,
    records: RecordCount,
    warnings: Warnings,
}

pub(super) fn run(shared: &Shared, queue: Receiver<Option<Record>>) {
    let mut spooler = Spooler {
        shared,
        lines: Vec::new(),
        records: RecordCount::default(),
        warnings: Warnings::default(),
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
        if waited >= interval {
            spooler.flush();
            oldest = None;
        }
    }
    // From here on an offer fails, and is counted as dropped.
    let late: Vec<_> = queue.try_iter().take(shared.limits.queue).collect();
    drop(queue);
    late.into_iter().flatten().for_each(|it| spooler.push(it));
    spooler.flush();
}

impl Spooler<'_> {
    fn push(&mut self, mut record: Record) {
        if let Record::Health(health) = &mut record {
            health.rows = self.shared.stats.intervals();
        }
        // Cuts overlong names now. What cannot be repaired goes on, to be set aside with its reason.
        let _ = record.repair();
        let one = RecordCount::one(&record);
        let start = self.lines.len();
        let written = serde_json::to_writer(&mut self.lines, &record);
        if written.is_err() || self.lines.len() - start > MAX_RECORD_BYTES {
            self.lines.truncate(start);
            self.shared.stats.refused.add(one);
            let warning = format!("dropped a record of over {} MiB", MAX_RECORD_BYTES >> 20);
            return self.warnings.warn(warning);
        }
        self.lines.push(b'\n');
        self.records = self.records + one;
        if self.lines.len() >= FRAME_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let records = std::mem::take(&mut self.records);
        if records.total() == 0 {
            return;
        }
        let shared = self.shared;
        let frame = Frame::new(&self.lines, records).map_err(AppendError::Lost);
        let mut spool = shared.spool.lock();
        let outcome = frame.and_then(|frame| spool.append(frame));
        shared.stats.observe(&spool);
        drop(spool);
        self.lines.clear();
        shared.spooled.notify_one();
        let Err(error) = outcome else { return };
        if !matches!(error, AppendError::InMemory(_)) {
            shared.stats.spool_full.add(records);
        }
        self.warnings.warn(error);
    }
}
