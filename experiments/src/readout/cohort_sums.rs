//! What each pass over the units keeps of one cohort.

use super::{
    Outlier, Span, Study, arm_sums::ArmSums, overlap::Edges, totals::is_rate, units::Entry,
};
use crate::{
    Metric,
    stats::{Cap, CapSurvey},
};

/// The first pass: what ordinary units look like, whatever their arm, and when each arm ran.
#[derive(Clone, Debug)]
pub(super) struct Survey {
    metrics: Vec<(Metric, CapSurvey)>,
    edges: Vec<Edges>,
}

impl Survey {
    pub fn new(study: &Study) -> Self {
        let e = study.experiment();
        let needed = e.metrics().filter(|&metric| study.needs(metric));
        Self {
            metrics: needed.map(|it| (it, CapSurvey::default())).collect(),
            edges: vec![Edges::default(); e.arms.len()],
        }
    }

    pub fn add(&mut self, study: &Study, arm: usize, entry: &Entry) {
        for (metric, survey) in &mut self.metrics {
            if let Some(observation) = entry.honest.observe(*metric) {
                survey.add(observation);
            }
        }
        let played = || entry.parts.iter().filter(|it| it.totals.commands() > 0.0);
        let first = played().map(|it| it.first_us).min();
        if let Some((first, last)) = first.zip(played().map(|it| it.last_us).max()) {
            self.edges[arm].add(first.max(study.span.since_us.unwrap_or(first)), last);
        }
    }

    /// Empty sums for the later passes over the cohort with this index.
    pub fn finish(&self, study: &Study, cohort: usize) -> CohortSums {
        let empty = ArmSums::new(study.experiment());
        let edges = |arm: usize| (&self.edges[arm], study.is_paused(cohort, arm));
        let shared = |arm: usize| {
            let needless = study.guardrails_only && study.is_paused(cohort, arm);
            let span = Edges::shared([arm, study.control].map(edges), study.span);
            Some(Shared {
                span: span.filter(|_| !needless)?,
                is_pause: edges(arm).1 || edges(study.control).1,
                pair: [empty.clone(), empty.clone()],
            })
        };
        let cap = |(metric, survey): &(Metric, CapSurvey)| (*metric, survey.cap());
        CohortSums {
            caps: self.metrics.iter().map(cap).collect(),
            shared: (0..self.edges.len()).map(shared).collect(),
            arms: vec![empty; self.edges.len()],
        }
    }
}

/// An arm and the control, over the time in which both ran.
#[derive(Clone, Debug)]
pub(super) struct Shared {
    pub span: Span,
    is_pause: bool,
    pair: [ArmSums; 2],
}

#[derive(Clone, Debug)]
pub(super) struct CohortSums {
    caps: Vec<(Metric, Cap)>,
    /// Over all the time that is read.
    pub arms: Vec<ArmSums>,
    /// For each arm that did not run for the same time as the control.
    pub shared: Vec<Option<Shared>>,
}

impl CohortSums {
    /// Takes a unit that was summed over `span`.
    pub fn add(&mut self, study: &Study, span: Span, arm: usize, entry: &Entry) {
        if span == study.span {
            return self.arms[arm].add(study, &self.caps, entry);
        }
        for (own, shared) in self.shared.iter_mut().enumerate() {
            let side = [own, study.control].iter().position(|&it| it == arm);
            if let Some((shared, side)) = shared.as_mut().filter(|it| it.span == span).zip(side) {
                shared.pair[side].add(study, &self.caps, entry);
            }
        }
    }

    /// The arm and the control, as they are compared on `metric`.
    pub fn pair(&self, study: &Study, arm: usize, metric: Metric) -> [&ArmSums; 2] {
        let whole = [&self.arms[arm], &self.arms[study.control]];
        self.cut_short(arm, metric).unwrap_or(whole)
    }

    /// The same, if they are compared over only a part of the time.
    pub fn cut_short(&self, arm: usize, metric: Metric) -> Option<[&ArmSums; 2]> {
        let shared = self.shared[arm].as_ref()?;
        // Unless a pause explains it, an arm's rows may have ended because its players left.
        // Cutting the control short too would hide just that.
        (shared.is_pause || is_rate(metric)).then(|| shared.pair.each_ref())
    }

    /// The unit as an outlier, if it is capped on the deciding metric or on a guardrail's.
    pub fn outlier(&self, study: &Study, entry: &Entry) -> Option<Outlier> {
        let e = study.experiment();
        let watched = e.guardrails.iter().map(|guardrail| guardrail.metric);
        [e.metric].into_iter().chain(watched).find_map(|metric| {
            let (_, cap) = self.caps.iter().find(|it| it.0 == metric)?;
            let (observation, part) = (entry.honest.observe(metric)?, entry.parts.first()?);
            Some(Outlier {
                excess: cap.excess(observation)?,
                unit: part.unit.clone(),
                arm: part.arm.clone(),
                cohort: part.cohort.clone(),
                metric,
                value: observation.own()?,
                weight: observation.denominator(),
                played_seconds: entry.honest.totals.value(Metric::PlayTime, e.prices())?,
            })
        })
    }
}
