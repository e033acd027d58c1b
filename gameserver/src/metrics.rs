//! Prometheus metrics. Every label comes from a closed set, so players add no series.

use std::{collections::HashSet, sync::Arc};

use prometheus::{
    CounterVec, Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts,
    Registry, core::Collector,
};
use slackline_rows::{Counters, Subject};

/// Platforms are named by tokens; those past this many share the label `other`.
const MAX_PLATFORMS: usize = 16;
const TICK_BUCKETS: [f64; 12] = [
    0.0001, 0.00025, 0.0005, 0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.064, 0.25, 1.0,
];
const DISCONNECT_REASONS: [&str; 5] = ["left", "timeout", "replaced", "refused", "shutdown"];
const ARM: &[&str] = &["experiment", "arm", "platform"];

pub(crate) struct Metrics {
    pub(crate) registry: Registry,
    pub(crate) connects: IntCounter,
    pub(crate) packets_received: IntCounter,
    pub(crate) packets_sent: IntCounter,
    pub(crate) ticks: IntCounter,
    pub(crate) hitches: IntCounter,
    pub(crate) lateness: Histogram,
    pub(crate) duration: Histogram,
    pub(crate) matches: IntGauge,
    pub(crate) draining: IntGauge,
    pub(crate) overflow: IntCounterVec,
    disconnects: IntCounterVec,
    refused: IntCounterVec,
    players: IntGaugeVec,
    commands: IntCounterVec,
    starved: IntCounterVec,
    blamed: IntCounterVec,
    mispredictions: IntCounterVec,
    buffering: CounterVec,
    arm_players: IntGaugeVec,
    arm_commands: IntCounterVec,
    arm_starved: IntCounterVec,
    arm_buffering: CounterVec,
}

fn register<C: Collector + Clone + 'static>(
    registry: &Registry,
    made: prometheus::Result<C>,
) -> prometheus::Result<C> {
    let collector = made?;
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}

impl Metrics {
    pub(crate) fn new(registry: &Registry) -> prometheus::Result<Self> {
        let opts = |name: &str, help: &str| Opts::new(name, help).namespace("slackline");
        let counter = |name, help| register(registry, IntCounter::with_opts(opts(name, help)));
        let gauge = |name, help| register(registry, IntGauge::with_opts(opts(name, help)));
        let counters =
            |name, help, by| register(registry, IntCounterVec::new(opts(name, help), by));
        let gauges = |name, help, by| register(registry, IntGaugeVec::new(opts(name, help), by));
        let sums = |name, help, by| register(registry, CounterVec::new(opts(name, help), by));
        let histogram = |name, help| {
            let opts = HistogramOpts::from(opts(name, help)).buckets(TICK_BUCKETS.to_vec());
            register(registry, Histogram::with_opts(opts))
        };
        let platform: &[&str] = &["platform"];
        let metrics = Self {
            registry: registry.clone(),
            connects: counter("connects_total", "Connections accepted.")?,
            packets_received: counter("packets_received_total", "Authentic packets received.")?,
            packets_sent: counter("packets_sent_total", "Game packets sent.")?,
            ticks: counter("ticks_total", "Ticks run.")?,
            hitches: counter(
                "hitches_total",
                "Ticks late enough to be blamed on the server.",
            )?,
            lateness: histogram(
                "tick_lateness_seconds",
                "How long after its deadline a tick began.",
            )?,
            duration: histogram("tick_duration_seconds", "How long a tick took.")?,
            matches: gauge("matches", "Matches running.")?,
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
            players: gauges("players", "Players connected.", platform)?,
            commands: counters("commands_total", "Commands that fell due.", platform)?,
            starved: counters(
                "starved_commands_total",
                "Commands that had not arrived when they were due.",
                &["platform", "fate"],
            )?,
            blamed: counters(
                "blamed_commands_total",
                "Starved commands by their cause.",
                &["platform", "blame"],
            )?,
            mispredictions: counters(
                "mispredictions_total",
                "Predicted commands that differed from the real one.",
                platform,
            )?,
            buffering: sums(
                "buffering_seconds_total",
                "Time that commands waited.",
                platform,
            )?,
            arm_players: gauges("arm_players", "Players connected, by arm.", ARM)?,
            arm_commands: counters("arm_commands_total", "Commands that fell due, by arm.", ARM)?,
            arm_starved: counters(
                "arm_starved_commands_total",
                "Starved commands, by arm.",
                ARM,
            )?,
            arm_buffering: sums(
                "arm_buffering_seconds_total",
                "Time that commands waited, by arm.",
                ARM,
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

/// Counts players and their intervals, and keeps the label sets closed while doing so.
pub(crate) struct Series {
    metrics: Arc<Metrics>,
    platforms: HashSet<String>,
    arms: HashSet<[String; 3]>,
}

impl Series {
    pub(crate) fn new(metrics: Arc<Metrics>) -> Self {
        Self {
            metrics,
            platforms: HashSet::new(),
            arms: HashSet::new(),
        }
    }

    fn platform<'a>(&self, subject: &'a Subject) -> &'a str {
        if self.platforms.contains(&subject.platform) {
            &subject.platform
        } else {
            "other"
        }
    }

    pub(crate) fn enter(&mut self, subject: &Subject) {
        if self.platforms.len() < MAX_PLATFORMS {
            self.platforms.insert(subject.platform.clone());
        }
        let platform = self.platform(subject);
        for enrollment in &subject.enrollments {
            self.arms.insert([
                enrollment.experiment.clone(),
                enrollment.arm.clone(),
                platform.to_owned(),
            ]);
        }
        self.count_players(subject, 1);
        self.count(subject, &Counters::default());
    }

    pub(crate) fn leave(&self, subject: &Subject) {
        self.count_players(subject, -1);
    }

    fn count_players(&self, subject: &Subject, change: i64) {
        let platform = self.platform(subject);
        self.metrics
            .players
            .with_label_values(&[platform])
            .add(change);
        for enrollment in &subject.enrollments {
            let arm = [&enrollment.experiment, &enrollment.arm, platform];
            self.metrics.arm_players.with_label_values(&arm).add(change);
        }
    }

    pub(crate) fn count(&self, subject: &Subject, counters: &Counters) {
        let (metrics, platform) = (&self.metrics, self.platform(subject));
        let add = |to: &IntCounterVec, labels: &[&str], count: u32| {
            to.with_label_values(labels).inc_by(count.into());
        };
        let buffering = counters.buffering_us as f64 / 1e6;
        add(&metrics.commands, &[platform], counters.commands);
        for (metric, kind, count) in [
            (&metrics.starved, "extrapolated", counters.extrapolated),
            (&metrics.starved, "predicted", counters.predicted),
            (&metrics.blamed, "network", counters.blamed_network),
            (&metrics.blamed, "client", counters.blamed_client),
            (&metrics.blamed, "server", counters.blamed_server),
        ] {
            add(metric, &[platform, kind], count);
        }
        add(
            &metrics.mispredictions,
            &[platform],
            counters.mispredictions,
        );
        metrics
            .buffering
            .with_label_values(&[platform])
            .inc_by(buffering);
        for enrollment in &subject.enrollments {
            let arm = [&enrollment.experiment, &enrollment.arm, platform];
            add(&metrics.arm_commands, &arm, counters.commands);
            add(&metrics.arm_starved, &arm, counters.starved());
            metrics
                .arm_buffering
                .with_label_values(&arm)
                .inc_by(buffering);
        }
    }

    /// Removes the series of arms that have no players and that `is_configured` does not know,
    /// so that a long-lived server does not collect every experiment it ever ran.
    pub(crate) fn retire(&mut self, is_configured: impl Fn(&str, &str) -> bool) {
        let metrics = &self.metrics;
        self.arms.retain(|arm| {
            let stays = is_configured(&arm[0], &arm[1])
                || metrics.arm_players.with_label_values(arm).get() > 0;
            if !stays {
                let _ = metrics.arm_players.remove_label_values(arm);
                let _ = metrics.arm_commands.remove_label_values(arm);
                let _ = metrics.arm_starved.remove_label_values(arm);
                let _ = metrics.arm_buffering.remove_label_values(arm);
            }
            stays
        });
    }
}
