//! Stores the small batches of many servers in one transaction.
//!
//! In most seconds a server has only a few rows, and a transaction costs as much as fifty rows.

use std::time::Duration;

use slackline_fleet::protocol::Receipt;
use tokio::{
    sync::{Mutex, oneshot},
    time::{Instant, sleep_until},
};

use super::batch::records;

/// The shortest time from the start of one group to the next, in which batches gather.
const GATHER: Duration = Duration::from_millis(50);
/// The largest batch that is worth gathering.
pub(crate) const MAX_SMALL_BYTES: usize = 128 << 10;
/// The most bytes that wait for a group.
const MAX_WAITING_BYTES: usize = 4 << 20;

/// JSON lines that wait to be stored, and for each batch among them its count and its sender.
#[derive(Default)]
struct Waiting {
    lines: Vec<u8>,
    batches: Vec<(u64, oneshot::Sender<Receipt>)>,
}

/// Gathers batches whose unknown keys are ignored.
#[derive(Default)]
pub(super) struct Group {
    waiting: parking_lot::Mutex<Waiting>,
    /// Locked by the caller that writes a group. It holds the earliest start of the next group.
    turn: Mutex<Option<Instant>>,
}

impl Group {
    /// Stores `lines` together with other callers'. `None` means that they must be stored on their
    /// own: the group was full, or failed, or had a record that was a duplicate or refused.
    ///
    /// `write` stores all of a group's lines or none, and gives the database's id if it did.
    pub async fn store<F: Future<Output = Option<String>>>(
        &self,
        lines: &[u8],
        write: impl FnOnce(Vec<u8>) -> F,
    ) -> Option<Receipt> {
        let mut receipt = self.join(lines)?;
        let mut turn = tokio::select! {
            biased;
            receipt = &mut receipt => return receipt.ok(),
            turn = self.turn.lock() => turn,
        };
        if let Some(next) = turn.filter(|&next| next > Instant::now()) {
            sleep_until(next).await;
        }
        *turn = Some(Instant::now() + GATHER);
        let Waiting { lines, batches } = std::mem::take(&mut *self.waiting.lock());
        let database = write(lines).await?;
        for (stored, sender) in batches {
            let _ = sender.send(Receipt {
                stored,
                database: Some(database.clone()),
                ..Receipt::default()
            });
        }
        receipt.await.ok()
    }

    fn join(&self, lines: &[u8]) -> Option<oneshot::Receiver<Receipt>> {
        let records = records(lines).count() as u64;
        let mut waiting = self.waiting.lock();
        if waiting.lines.len() + lines.len() > MAX_WAITING_BYTES {
            return None;
        }
        let (sender, receipt) = oneshot::channel();
        waiting.lines.extend_from_slice(lines);
        waiting.lines.push(b'\n');
        waiting.batches.push((records, sender));
        Some(receipt)
    }
}
