//! The pipeline's Prometheus series. A scrape reads all counters once, so its figures add up.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use prometheus::{
    Counter, Gauge, Opts,
    core::{Collector, Desc},
    proto::MetricFamily,
};

use super::shared::Shared;

pub(super) struct Metrics(pub(super) Arc<Shared>);

impl Collector for Metrics {
    /// None, since the series are made anew for each scrape.
    fn desc(&self) -> Vec<&Desc> {
        Vec::new()
    }

    /// One family for each sample. The registry merges those of one name.
    fn collect(&self) -> Vec<MetricFamily> {
        let Shared { stats, limits, .. } = &*self.0;
        let totals = stats.totals();
        let named = |name: &str, help: &str| Opts::new(name, help).namespace("slackline_pipeline");
        let produced = named(
            "produced_total",
            "Records offered, or found in the spool at the start.",
        );
        let stored = named(
            "stored_total",
            "Records that the destination has confirmed.",
        );
        let waiting = named("waiting", "Records in the queue or the spool.");
        let dropped = named("dropped_total", "Records that will never be stored.");
        let failures = named("failures_total", "Deliveries that failed and were retried.");
        let lag = named(
            "lag_seconds",
            "How long the oldest record in the spool has waited.",
        );
        let size = named("spool_bytes", "The size of the spool.");
        let limit = named(
            "spool_limit_bytes",
            "The size at which records are dropped.",
        );

        let mut samples = vec![
            (failures, stats.failed_deliveries.load(Relaxed) as f64),
            (lag, stats.lag().as_secs_f64()),
            (size, stats.spool_bytes.load(Relaxed) as f64),
            (limit, limits.spool_bytes as f64),
        ];
        let by_state = [
            (produced, totals.produced),
            (stored, totals.stored),
            (waiting, totals.waiting),
        ];
        let by_reason = (totals.dropped)
            .map(|(reason, records)| (dropped.clone().const_label("reason", reason), records));
        for (series, records) in by_state.into_iter().chain(by_reason) {
            for (kind, count) in [("window", records.intervals), ("other", records.others)] {
                samples.push((series.clone().const_label("kind", kind), count as f64));
            }
        }
        samples.into_iter().flat_map(sample).flatten().collect()
    }
}

/// By Prometheus's convention a counter's name ends in `_total`, and a gauge's does not.
fn sample((series, value): (Opts, f64)) -> prometheus::Result<Vec<MetricFamily>> {
    if series.name.ends_with("_total") {
        let counter = Counter::with_opts(series)?;
        counter.inc_by(value);
        return Ok(counter.collect());
    }
    let gauge = Gauge::with_opts(series)?;
    gauge.set(value);
    Ok(gauge.collect())
}
