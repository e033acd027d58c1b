//! Delivers the spool's segments, and deletes each once the destination has confirmed it.

use std::{
    cell::Cell,
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

use futures_util::future::{join, join_all};

use super::{Shared, ledger::Loss};
use crate::{
    Client, Error, Receipt,
    error::blocking,
    spool::{Contents, Segment, Tally},
};

/// Segments on their way at once: one can be encoded while Postgres works on another.
pub(super) const LANES: usize = 2;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
const WARN_EVERY: Duration = Duration::from_secs(60);

/// Where a [`Pipeline`](crate::Pipeline) delivers.
pub trait Destination: Send + 'static {
    /// Stores JSON records, one a line. After an error it is given the same ones again.
    fn deliver(&self, lines: Vec<u8>) -> impl Future<Output = Result<Receipt, Error>>;

    /// Other work, which runs beside the deliveries and is dropped when they end.
    fn upkeep(&self) -> impl Future<Output = ()> {
        async {}
    }
}

impl Destination for Client {
    async fn deliver(&self, lines: Vec<u8>) -> Result<Receipt, Error> {
        let client = self.clone();
        blocking(move || client.send(&lines)).await
    }
}

struct Shipper<'a, D> {
    shared: &'a Shared,
    destination: &'a D,
    /// When we last warned of the present outage, if there is one.
    outage_warned: Cell<Option<Instant>>,
    refusal_warned: Cell<Option<Instant>>,
}

pub(super) async fn run(shared: &Shared, destination: &impl Destination) {
    let shipper = Shipper {
        shared,
        destination,
        outage_warned: Cell::new(None),
        refusal_warned: Cell::new(None),
    };
    let upkeep = (shared.stop_shipping).run_until_cancelled(destination.upkeep());
    join(join_all((0..LANES).map(|lane| shipper.lane(lane))), upkeep).await;
}

impl<D: Destination> Shipper<'_, D> {
    async fn lane(&self, lane: usize) {
        let Shared {
            ledger,
            stop_shipping: stop,
            spooled,
            ..
        } = self.shared;
        let mut retry = FIRST_RETRY;
        while !stop.is_cancelled() {
            let Some(segment) = self.shared.spool().take() else {
                stop.run_until_cancelled(spooled.notified()).await;
                continue;
            };
            ledger.observe_lane(lane, Some(segment.begun));
            let outcome = stop.run_until_cancelled(self.deliver(&segment)).await;
            {
                let mut spool = self.shared.spool();
                match outcome {
                    Some(Ok(())) => spool.remove(segment),
                    _ => spool.put_back(segment),
                }
                ledger.observe(&spool);
                ledger.observe_lane(lane, None);
            }
            let Some(Err(error)) = outcome else {
                retry = FIRST_RETRY;
                continue;
            };
            ledger.failures.fetch_add(1, Ordering::Relaxed);
            if is_due(&self.outage_warned) {
                tracing::warn!("rows wait in the spool: {error}");
            }
            stop.run_until_cancelled(self.rest(retry)).await;
            retry = LONGEST_RETRY.min(2 * retry);
        }
    }

    /// Waits half to all of `longest`, so that a fleet does not come back in step.
    async fn rest(&self, longest: Duration) {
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
        let Contents { lines, tally } = blocking(move || copy.read()).await?;
        let mut receipt = Receipt::default();
        if !lines.is_empty() {
            receipt = self.destination.deliver(lines).await?;
            if self.outage_warned.take().is_some() {
                tracing::warn!("rows are being stored again");
            }
        }

        let others = receipt.refused.saturating_sub(receipt.refused_windows);
        let stored = tally
            - Tally {
                windows: receipt.refused_windows,
                others,
            };
        let damaged = segment.tally - tally;
        let ledger = &self.shared.ledger;
        ledger.lose(tally - stored, Loss::Refused);
        ledger.lose(damaged, Loss::Damaged);
        ledger.store(stored);
        if let (Some(path), count @ 1..) = (segment.path(), damaged.total()) {
            tracing::warn!(
                "{} was torn or damaged, and {count} records are lost",
                path.display()
            );
        }
        if let Some(first) = receipt
            .refusals
            .first()
            .filter(|_| is_due(&self.refusal_warned))
        {
            tracing::warn!(
                "{} records were refused, the first because {}",
                receipt.refused,
                first.reason
            );
        }
        Ok(())
    }
}

fn is_due(warned: &Cell<Option<Instant>>) -> bool {
    let due = warned
        .get()
        .is_none_or(|warned| warned.elapsed() > WARN_EVERY);
    if due {
        warned.set(Some(Instant::now()));
    }
    due
}
