//! Delivers the spool's segments, and deletes each once the destination has confirmed it.

use std::{
    cell::RefCell,
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

use futures_util::future::{join_all, join3};
use tokio_util::sync::CancellationToken;

use super::{
    shared::{Shared, Warnings},
    stats::LANES,
};
use crate::{
    Error, blocking,
    protocol::Receipt,
    spool::{Owner, RecordCount, Segment},
};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(5);

/// Where a [`Pipeline`](crate::Pipeline) delivers.
pub trait Destination: Send + 'static {
    /// Stores JSON records, one a line. After an error it is given the same ones again.
    /// It is also given an empty batch, for the sake of the receipt's database id.
    fn deliver(&self, lines: Vec<u8>) -> impl Future<Output = Result<Receipt, Error>>;

    /// Where it is, with no secret: this is kept beside the spool, and shown in errors.
    fn addresses(&self) -> Vec<String>;

    /// Other work, which runs beside the deliveries and is dropped when they end.
    fn upkeep(&self) -> impl Future<Output = ()> {
        async {}
    }
}

struct Shipper<'a, D> {
    shared: &'a Shared,
    destination: &'a D,
    owner: RefCell<Owner>,
    outages: Warnings,
    refusals: Warnings,
}

/// Asks `destination` for the id of its database.
pub(super) async fn database(destination: &impl Destination) -> Result<Option<String>, Error> {
    Ok(destination.deliver(Vec::new()).await?.database)
}

pub(super) async fn run(
    shared: &Shared,
    destination: &impl Destination,
    owner: Owner,
    stop: &CancellationToken,
) {
    let shipper = Shipper {
        shared,
        destination,
        owner: owner.into(),
        outages: Warnings::default(),
        refusals: Warnings::default(),
    };
    let lanes = join_all((0..LANES).map(|lane| shipper.lane(lane, stop)));
    // Learns the database's id now, since an outage may begin before the first receipt brings it.
    let identify = stop.run_until_cancelled(async {
        let id = database(destination).await.unwrap_or_default();
        shipper.owner.borrow_mut().learn(id);
    });
    let upkeep = stop.run_until_cancelled(destination.upkeep());
    join3(lanes, identify, upkeep).await;
}

impl<D: Destination> Shipper<'_, D> {
    /// Delivers one segment after another, with exponential backoff after a failure.
    async fn lane(&self, lane: usize, stop: &CancellationToken) {
        let (stats, spool) = (&self.shared.stats, &self.shared.spool);
        let mut retry = FIRST_RETRY;
        while !stop.is_cancelled() {
            let Some(mut segment) = spool.lock().take() else {
                let spooled = self.shared.spooled.notified();
                stop.run_until_cancelled(spooled).await;
                continue;
            };
            stats.observe_lane(lane, Some(segment.created));
            let outcome = stop.run_until_cancelled(self.deliver(&segment)).await;
            if let Some(Err(Error::Status {
                status: 400 | 413, ..
            })) = outcome
            {
                segment.rejections += 1;
                retry = LONGEST_RETRY;
            }
            {
                let mut spool = spool.lock();
                match outcome {
                    Some(Ok(())) => spool.remove(segment),
                    _ => spool.put_back(segment),
                }
                stats.observe(&spool);
                stats.observe_lane(lane, None);
            }
            let Some(Err(error)) = outcome else {
                retry = FIRST_RETRY;
                continue;
            };
            stats.failed_deliveries.fetch_add(1, Ordering::Relaxed);
            let warning = format!("rows wait in the spool: {error}");
            self.outages.warn(warning);
            stop.run_until_cancelled(self.back_off(retry)).await;
            retry = LONGEST_RETRY.min(2 * retry);
        }
    }

    /// Waits half to all of `longest`, so that a fleet does not come back in step.
    async fn back_off(&self, longest: Duration) {
        let share = f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX);
        let end = Instant::now() + longest.mul_f64(0.5 + share / 2.0);
        loop {
            tokio::time::sleep(FIRST_RETRY).await;
            if Instant::now() >= end || self.shared.finishing.load(Ordering::Relaxed) {
                return;
            }
        }
    }

    async fn deliver(&self, segment: &Segment) -> Result<(), Error> {
        let copy = segment.clone();
        let (lines, records) = blocking(move || copy.read()).await?;
        let mut receipt = Receipt::default();
        if !lines.is_empty() {
            receipt = self.destination.deliver(lines).await?;
            self.owner.borrow_mut().learn(receipt.database.take());
            if self.outages.0.take().is_some() {
                tracing::warn!("rows are being stored again");
            }
        }

        let others = receipt.refused.saturating_sub(receipt.refused_windows);
        let stored = records - RecordCount::new(receipt.refused_windows, others);
        let damaged = segment.records - records;
        let stats = &self.shared.stats;
        stats.refused.add(records - stored);
        stats.damaged.add(damaged);
        stats.stored.add(stored);
        if let (Some(path), count @ 1..) = (segment.path(), damaged.total()) {
            let path = path.display();
            tracing::warn!("{path} was torn or damaged, and {count} records are lost");
        }
        if let Some(first) = receipt.refusals.first() {
            let (count, reason) = (receipt.refused, &first.reason);
            let warning = format!("{count} records were refused, the first because {reason}");
            self.refusals.warn(warning);
        }
        Ok(())
    }
}
