//! The Prometheus series of the sockets and the tick thread. `fleet` has those of the players.

use prometheus::{Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, Opts, Registry};
use slackline_fleet::{TICK_BUCKETS, register};

const DISCONNECT_REASONS: [&str; 5] = ["left", "timeout", "replaced", "refused", "shutdown"];

pub(crate) struct Metrics {
    pub(crate) registry: Registry,
    pub(crate) connects: IntCounter,
    pub(crate) packets_received: IntCounter,
    pub(crate) packets_sent: IntCounter,
    pub(crate) duration: Histogram,
    pub(crate) draining: IntGauge,
    pub(crate) overflow: IntCounterVec,
    disconnects: IntCounterVec,
    refused: IntCounterVec,
}

impl Metrics {
    pub(crate) fn new(registry: &Registry) -> prometheus::Result<Self> {
        let opts = |name: &str, help: &str| Opts::new(name, help).namespace("slackline");
        let counter = |name, help| register(registry, IntCounter::with_opts(opts(name, help)));
        let gauge = |name, help| register(registry, IntGauge::with_opts(opts(name, help)));
        let counters =
            |name, help, by| register(registry, IntCounterVec::new(opts(name, help), by));
        let histogram = |name, help| {
            let opts = HistogramOpts::from(opts(name, help)).buckets(TICK_BUCKETS.to_vec());
            register(registry, Histogram::with_opts(opts))
        };
        let metrics = Self {
            registry: registry.clone(),
            connects: counter("connects_total", "Connections accepted.")?,
            packets_received: counter("packets_received_total", "Authentic packets received.")?,
            packets_sent: counter("packets_sent_total", "Game packets sent.")?,
            duration: histogram("tick_duration_seconds", "How long a tick took.")?,
            draining: gauge("draining", "1 while the server is shutting down.")?,
            overflow: counters(
                "tick_overflow_total",
                "What the tick had no room to hand over.",
                &["kind"],
            )?,
            disconnects: counters("disconnects_total", "Connections ended.", &["reason"])?,
            refused: counters(
                "packets_refused_total",
                "Authentic packets not used.",
                &["reason"],
            )?,
        };
        // A counter that starts at zero shows its first increase to `rate`.
        for reason in DISCONNECT_REASONS {
            metrics.disconnects.with_label_values(&[reason]);
        }
        for reason in ["rate", "queue_full", "socket_full"] {
            metrics.refused(reason, 0);
        }
        for kind in ["window", "sample", "packet"] {
            metrics.overflow.with_label_values(&[kind]);
        }
        Ok(metrics)
    }

    pub(crate) fn disconnected(&self, reason: &'static str) {
        self.disconnects.with_label_values(&[reason]).inc();
    }

    pub(crate) fn refused(&self, reason: &'static str, packets: u64) {
        self.refused.with_label_values(&[reason]).inc_by(packets);
    }
}
