//! All that is kept of one arm's units in one cohort, in memory that does not grow with them.

use std::collections::BTreeMap;

use super::{
    Study,
    headcount::Headcount,
    units::{Entry, Unit},
};
use crate::{
    Experiment, Metric,
    stats::{Cap, Observation, Sample, Tail},
};

/// The bins that the tails of all cohorts, arms and metrics share: about 40 MB.
const TAIL_BINS: usize = 400_000;

/// Platforms past this many in one arm are not compared with each other.
const MAX_PLATFORMS: usize = 64;

/// A server holds a calm player's play back for up to this long.
const UNSENT_SECONDS: f64 = 60.0;
/// A player whose last row began this recently may have play that is not stored yet.
const STILL_PLAYING_US: i64 = 180_000_000;

/// One metric's accumulators.
#[derive(Clone, Debug)]
pub(super) struct Measure {
    /// Of capped units.
    pub sample: Sample,
    pub uncapped: Sample,
    pub tail: Tail,
}

/// Each unit's share of something that keeps its play out of the figures, from 0 to 1.
#[derive(Clone, Debug, Default)]
pub(super) struct Missing {
    pub without_rows: Sample,
    /// Whether it has no value of the deciding metric.
    pub without_value: Sample,
    pub rows_lost: Sample,
    pub flagged: Sample,
    /// Whether the cap made its deciding metric look better.
    pub flattered: Sample,
}

/// The deciding metric, reckoned in other ways than the one that is reported.
#[derive(Clone, Debug, Default)]
pub(super) struct Alternatives {
    /// Each unit has the same weight.
    pub once: Sample,
    pub with_flagged: Sample,
    pub by_platform: BTreeMap<String, Sample>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct ArmSums {
    pub exposed: u64,
    pub without_rows: u64,
    /// Units with rows, not counting those whose players are all flagged.
    pub units: u64,
    /// Units with a flagged player.
    pub flagged: u64,
    /// Units whose deciding metric was capped.
    pub capped: u64,
    pub players: Headcount,
    pub commands: f64,
    /// A bound on the play that servers still hold: [`UNSENT_SECONDS`] for each unit still playing.
    pub unsent_seconds: f64,
    measures: Vec<(Metric, Measure)>,
    pub missing: Missing,
    pub alternatives: Alternatives,
}

impl ArmSums {
    pub fn new(e: &Experiment) -> Self {
        let tails = e.cohorts.len() * e.arms.len() * e.metrics().count();
        let empty = Measure {
            sample: Sample::default(),
            uncapped: Sample::default(),
            tail: Tail::with_bins((TAIL_BINS / tails).clamp(64, 4_096)),
        };
        Self {
            measures: e.metrics().map(|it| (it, empty.clone())).collect(),
            ..Self::default()
        }
    }

    pub fn measure(&self, metric: Metric) -> &Measure {
        let found = self.measures.iter().find(|it| it.0 == metric);
        &found.expect("an experiment names only its own metrics").1
    }

    /// Adds the unit to each metric that is in `caps`.
    pub fn add(&mut self, study: &Study, caps: &[(Metric, Cap)], entry: &Entry) {
        self.count(study, entry);
        let unit = &entry.honest;
        for &(metric, cap) in caps {
            if metric == study.experiment().metric && !study.guardrails_only {
                self.add_alternatives(study, cap, entry);
            }
            let measure = self.measures.iter_mut().find(|it| it.0 == metric);
            let Some(((_, measure), observation)) = measure.zip(unit.observe(metric)) else {
                continue;
            };
            measure.sample.add(cap.apply(observation));
            if !study.guardrails_only {
                measure.uncapped.add(observation);
                measure.tail.add(unit.values(metric));
            }
        }
    }

    fn count(&mut self, study: &Study, entry: &Entry) {
        let share = |is: bool| Observation::value(is.into());
        let whole = entry.with_flagged.as_ref().unwrap_or(&entry.honest);
        let is_flagged = entry.with_flagged.is_some();
        self.exposed += 1;
        self.without_rows += u64::from(!whole.has_rows());
        self.flagged += u64::from(is_flagged);
        self.missing.without_rows.add(share(!whole.has_rows()));
        self.missing.flagged.add(share(is_flagged));
        if !entry.honest.has_rows() {
            return;
        }
        let totals = &entry.honest.totals;
        self.units += 1;
        self.commands += totals.commands();
        let last_us = entry.parts.iter().map(|it| it.last_us).max();
        let age_us = study.now_us.zip(last_us).map(|(now, last)| now - last);
        if age_us.is_some_and(|age| age < STILL_PLAYING_US) {
            self.unsent_seconds += UNSENT_SECONDS;
        }
        let lost = Observation::value(totals.lost_share());
        self.missing.rows_lost.add(lost);
        let played = entry.parts.iter().filter(|it| it.totals.commands() > 0.0);
        played.for_each(|part| self.players.add(part));
    }

    fn add_alternatives(&mut self, study: &Study, cap: Cap, entry: &Entry) {
        let (e, unit, out) = (study.experiment(), &entry.honest, &mut self.alternatives);
        let whole = entry.with_flagged.as_ref().unwrap_or(unit);
        if let Some(observation) = whole.observe(e.metric) {
            out.with_flagged.add(cap.apply(observation));
        }
        let observation = unit.observe(e.metric);
        let has_none = observation.is_none_or(|it| it.own().is_none());
        self.missing
            .without_value
            .add(Observation::value(has_none.into()));
        let Some(observation) = observation else {
            return;
        };
        if let Some(once) = unit.observe_once(e.metric, |it| cap.apply(it)) {
            out.once.add(once);
        }
        let is_capped = cap.excess(observation).is_some();
        self.capped += u64::from(is_capped);
        let values = observation.own().zip(cap.apply(observation).own());
        let flatters =
            |(own, capped): (f64, f64)| e.metric.worsening(own - capped) > own.abs() * 1e-9;
        let flattered = is_capped && values.is_some_and(flatters);
        self.missing
            .flattered
            .add(Observation::value(flattered.into()));

        let mut platforms = Vec::from_iter(entry.parts.iter().map(|it| &it.platform));
        platforms.sort_unstable();
        platforms.dedup();
        for platform in platforms {
            if !out.by_platform.contains_key(platform) && out.by_platform.len() < MAX_PLATFORMS {
                out.by_platform.insert(platform.clone(), Sample::default());
            }
            let there = entry.parts.iter().filter(|it| it.platform == *platform);
            let observation = Unit::new(e, there.copied()).observe(e.metric);
            if let Some((sample, it)) = out.by_platform.get_mut(platform).zip(observation) {
                sample.add(cap.apply(it));
            }
        }
    }
}
