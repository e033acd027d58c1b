//! The Prometheus series of a server's ticks and players. Every label comes from a closed set, so
//! players add no series.

use std::collections::HashSet;

use prometheus::{
    CounterVec, Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts,
    Registry, core::Collector,
};
use slackline_rows::{Counters, Subject};

use crate::TickSample;

/// The buckets of a histogram of a tick's times, in seconds.
pub const TICK_BUCKETS: [f64; 12] = [
    0.0001, 0.00025, 0.0005, 0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.064, 0.25, 1.0,
];
/// Platforms are named by the game; those past this many share the label `other`.
const MAX_PLATFORMS: usize = 16;
const ARM: &[&str] = &["experiment", "arm", "platform"];

pub(super) struct Series {
    ticks: IntCounter,
    hitches: IntCounter,
    lateness: Histogram,
    matches: IntGauge,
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
    /// The labels that are in use.
    platforms: HashSet<String>,
    arms: HashSet<[String; 3]>,
}

/// Adds a collector that was just `made` to `registry`, and gives it back.
///
/// # Errors
/// If it could not be made, or the registry has its name already.
pub fn register<C: Collector + Clone + 'static>(
    registry: &Registry,
    made: prometheus::Result<C>,
) -> prometheus::Result<C> {
    let collector = made?;
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}

impl Series {
    pub(super) fn new(registry: &Registry) -> prometheus::Result<Self> {
        let opts = |name: &str, help: &str| Opts::new(name, help).namespace("slackline");
        let counter = |name, help| register(registry, IntCounter::with_opts(opts(name, help)));
        let gauge = |name, help| register(registry, IntGauge::with_opts(opts(name, help)));
        let counters =
            |name, help, by| register(registry, IntCounterVec::new(opts(name, help), by));
        let gauges = |name, help, by| register(registry, IntGaugeVec::new(opts(name, help), by));
        let sums = |name, help, by| register(registry, CounterVec::new(opts(name, help), by));
        let lateness = opts(
            "tick_lateness_seconds",
            "How long after its deadline a tick began.",
        );
        let lateness = HistogramOpts::from(lateness).buckets(TICK_BUCKETS.to_vec());
        let platform: &[&str] = &["platform"];
        Ok(Self {
            ticks: counter("ticks_total", "Ticks run.")?,
            hitches: counter(
                "hitches_total",
                "Ticks late enough to be blamed on the server.",
            )?,
            lateness: register(registry, Histogram::with_opts(lateness))?,
            matches: gauge("matches", "Matches running.")?,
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
            platforms: HashSet::new(),
            arms: HashSet::new(),
        })
    }

    pub(super) fn tick(&self, tick: TickSample) {
        self.ticks.inc();
        self.hitches.inc_by(tick.hitch.into());
        self.lateness.observe(tick.lateness.ms() / 1e3);
        self.matches.set(tick.matches.into());
    }

    fn platform<'a>(&self, subject: &'a Subject) -> &'a str {
        if self.platforms.contains(&subject.platform) {
            &subject.platform
        } else {
            "other"
        }
    }

    pub(super) fn enter(&mut self, subject: &Subject) {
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

    pub(super) fn leave(&self, subject: &Subject) {
        self.count_players(subject, -1);
    }

    fn count_players(&self, subject: &Subject, change: i64) {
        let platform = self.platform(subject);
        self.players.with_label_values(&[platform]).add(change);
        for enrollment in &subject.enrollments {
            let arm = [&enrollment.experiment, &enrollment.arm, platform];
            self.arm_players.with_label_values(&arm).add(change);
        }
    }

    pub(super) fn count(&self, subject: &Subject, counters: &Counters) {
        let platform = self.platform(subject);
        let add = |to: &IntCounterVec, labels: &[&str], count: u32| {
            to.with_label_values(labels).inc_by(count.into());
        };
        let buffering = counters.buffering_us as f64 / 1e6;
        add(&self.commands, &[platform], counters.commands);
        for (metric, kind, count) in [
            (&self.starved, "extrapolated", counters.extrapolated),
            (&self.starved, "predicted", counters.predicted),
            (&self.blamed, "network", counters.blamed_network),
            (&self.blamed, "client", counters.blamed_client),
            (&self.blamed, "server", counters.blamed_server),
        ] {
            add(metric, &[platform, kind], count);
        }
        add(&self.mispredictions, &[platform], counters.mispredictions);
        self.buffering
            .with_label_values(&[platform])
            .inc_by(buffering);
        for enrollment in &subject.enrollments {
            let arm = [&enrollment.experiment, &enrollment.arm, platform];
            add(&self.arm_commands, &arm, counters.commands);
            add(&self.arm_starved, &arm, counters.starved());
            self.arm_buffering.with_label_values(&arm).inc_by(buffering);
        }
    }

    /// Removes the series of arms that have no players and that `is_configured` does not know,
    /// so that a long-lived server does not collect every experiment it ever ran.
    pub(super) fn retire(&mut self, is_configured: impl Fn(&str, &str) -> bool) {
        self.arms.retain(|arm| {
            let stays = is_configured(&arm[0], &arm[1])
                || self.arm_players.with_label_values(arm).get() > 0;
            if !stays {
                let _ = self.arm_players.remove_label_values(arm);
                let _ = self.arm_commands.remove_label_values(arm);
                let _ = self.arm_starved.remove_label_values(arm);
                let _ = self.arm_buffering.remove_label_values(arm);
            }
            stays
        });
    }
}
