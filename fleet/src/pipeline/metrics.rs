//! The ledger as Prometheus series, read at each scrape so that they add up within it.

use std::sync::{Arc, atomic::Ordering};

use prometheus::{
    CounterVec, GaugeVec, Opts,
    core::{Collector, Desc},
    proto::MetricFamily,
};

use super::{Shared, ledger::Loss};
use crate::spool::Tally;

pub(super) struct Metrics {
    shared: Arc<Shared>,
    descriptions: Vec<Desc>,
}

impl Metrics {
    pub(super) fn new(shared: Arc<Shared>) -> prometheus::Result<Self> {
        let series = series(&shared)?;
        let descriptions = series
            .iter()
            .flat_map(|series| series.desc())
            .cloned()
            .collect();
        Ok(Self {
            shared,
            descriptions,
        })
    }
}

impl Collector for Metrics {
    fn desc(&self) -> Vec<&Desc> {
        self.descriptions.iter().collect()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let series = series(&self.shared).unwrap_or_default();
        series.iter().flat_map(|series| series.collect()).collect()
    }
}

fn series(shared: &Shared) -> prometheus::Result<Vec<Box<dyn Collector>>> {
    let options = |name: &str, help: &str| Opts::new(name, help).namespace("slackline_pipeline");
    let counter = |name, help, labels: &[&str]| CounterVec::new(options(name, help), labels);
    let gauge = |name, help, labels: &[&str]| GaugeVec::new(options(name, help), labels);
    let kinds = |tally: Tally| {
        [
            ("window", tally.windows as f64),
            ("other", tally.others as f64),
        ]
    };
    let (ledger, balance) = (&shared.ledger, shared.ledger.balance());
    let mut all: Vec<Box<dyn Collector>> = Vec::new();

    for (name, help, tally) in [
        (
            "produced_total",
            "Records offered, or found in the spool at the start.",
            balance.produced,
        ),
        (
            "stored_total",
            "Records that the destination has confirmed.",
            balance.stored,
        ),
    ] {
        let series = counter(name, help, &["kind"])?;
        for (kind, count) in kinds(tally) {
            series.with_label_values(&[kind]).inc_by(count);
        }
        all.push(Box::new(series));
    }
    let dropped = counter(
        "dropped_total",
        "Records that will never be stored.",
        &["kind", "reason"],
    )?;
    for (why, tally) in Loss::ALL.into_iter().zip(balance.lost) {
        for (kind, count) in kinds(tally) {
            dropped.with_label_values(&[kind, why.name()]).inc_by(count);
        }
    }
    let waiting = gauge("waiting", "Records in the queue or the spool.", &["kind"])?;
    for (kind, count) in kinds(balance.waiting) {
        waiting.with_label_values(&[kind]).set(count);
    }
    let failures = counter(
        "failures_total",
        "Deliveries that failed and were retried.",
        &[],
    )?;
    failures
        .with_label_values::<&str>(&[])
        .inc_by(ledger.failures.load(Ordering::Relaxed) as f64);
    all.extend([
        Box::new(dropped) as Box<dyn Collector>,
        Box::new(waiting),
        Box::new(failures),
    ]);

    let spool_bytes = ledger.spool_bytes.load(Ordering::Relaxed);
    for (name, help, value) in [
        (
            "lag_seconds",
            "How long the oldest record in the spool has waited.",
            ledger.lag().as_secs_f64(),
        ),
        ("spool_bytes", "The size of the spool.", spool_bytes as f64),
        (
            "spool_limit_bytes",
            "The size at which records are dropped.",
            shared.limits.spool_bytes as f64,
        ),
    ] {
        let series = gauge(name, help, &[])?;
        series.with_label_values::<&str>(&[]).set(value);
        all.push(Box::new(series));
    }
    Ok(all)
}
