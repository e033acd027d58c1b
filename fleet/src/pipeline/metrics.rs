//! The pipeline's Prometheus series. A scrape reads all counters once, so its figures add up.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use prometheus::{
    Counter, Gauge, Opts,
    core::{Collector, Desc},
    proto::MetricFamily,
};

use super::shared::Shared;

#[rustfmt::skip]
const SERIES: [(&str, &str); 8] = [
    ("produced_total", "Records offered, or found in the spool at the start."),
    ("stored_total", "Records that the destination has confirmed."),
    ("waiting", "Records in the queue or the spool."),
    ("dropped_total", "Records that will never be stored."),
    ("failures_total", "Deliveries that failed and were retried."),
    ("lag_seconds", "How long the oldest record in the spool has waited."),
    ("spool_bytes", "The size of the spool."),
    ("spool_limit_bytes", "The size at which records are dropped."),
];

pub(super) struct Metrics(pub(super) Arc<Shared>);

impl Collector for Metrics {
    /// None, since the series are made anew for each scrape.
    fn desc(&self) -> Vec<&Desc> {
        Vec::new()
    }

    /// One family for each sample. The registry merges those of one name.
    fn collect(&self) -> Vec<MetricFamily> {
        let (stats, limit) = (&self.0.stats, self.0.limits.spool_bytes);
        let totals = stats.totals();
        let [
            produced,
            stored,
            waiting,
            dropped,
            failures,
            lag,
            size,
            size_limit,
        ] = SERIES.map(|(name, help)| Opts::new(name, help).namespace("slackline_pipeline"));
        let mut samples = vec![
            (failures, stats.failed_deliveries.load(Relaxed) as f64),
            (lag, stats.lag().as_secs_f64()),
            (size, stats.spool_bytes.load(Relaxed) as f64),
            (size_limit, limit as f64),
        ];
        let states = [produced, stored, waiting].into_iter();
        let by_state = states.zip([totals.produced, totals.stored, totals.waiting]);
        let by_reason = (totals.dropped)
            .map(|(reason, records)| (dropped.clone().const_label("reason", reason), records));
        for (series, records) in by_state.chain(by_reason) {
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
