//! Compares who is missing from an arm's figures with who is missing from the control's.
//!
//! Figures come only from the play that happened and was stored. An arm that drives its worst-served
//! players away, or loses their rows, looks better for it.

use super::{Blocker, Study, arm_sums::ArmSums, cohort_sums::CohortSums, totals::is_rate};
use crate::{
    Metric,
    stats::{Arms, Comparison, Method, Sample},
};

/// The checks that can rule an arm out. In a cohort they share one 5% chance of doing so wrongly.
const CHECKS: usize = 7;

/// A difference that is significant at this confidence, at one look, holds a winner back for now.
const SUSPECTED: f64 = 0.995;

/// With enough players any difference is significant. Those below 0.1 points, or 1% of the play
/// time, are let pass.
const MIN_SHARE: f64 = 0.001;
const MIN_PLAY_TIME: f64 = 0.01;

/// Two-sided, so that a win which is reckoned another way must hold at 95% on one side.
const CONFIRMED: f64 = 0.9;

/// An arm and the control.
type Pair<'a> = [&'a Sample; 2];

/// A significant difference between an arm and the control.
struct Gap {
    /// Whether it holds however often one looks, and not only at this look.
    shown: bool,
    arm: f64,
    control: f64,
}

impl Gap {
    fn shares(&self) -> String {
        let [arm, control] = [self.arm, self.control].map(|share| share * 100.0);
        format!("{arm:.1}% against {control:.1}%")
    }

    fn is_more(&self) -> bool {
        self.arm > self.control + MIN_SHARE
    }

    fn is_apart(&self) -> bool {
        (self.arm - self.control).abs() > MIN_SHARE
    }

    fn blocker(self, check: &'static str, what: &str) -> Blocker {
        Blocker {
            check,
            shown: self.shown,
            reason: format!("{what} ({})", self.shares()),
        }
    }
}

/// All that keeps `arm` from being shipped. `effect` is its deciding metric against the control's.
pub(super) fn find(
    study: &Study,
    sums: &CohortSums,
    arm: usize,
    effect: &Comparison,
) -> Vec<Blocker> {
    let checks = Checks {
        study,
        present: sums.pair(study, arm, Metric::PlayTime),
        deciding: sums.pair(study, arm, study.experiment().metric),
    };
    let found = [
        checks.play_time(),
        checks.silent_ends(),
        checks.without_rows(),
        checks.without_value(),
        checks.rows_lost(),
        checks.flagged(effect),
        checks
            .outliers(effect)
            .or_else(|| checks.hidden_loss(sums, arm)),
        checks.weights(effect),
    ];
    found.into_iter().flatten().collect()
}

struct Checks<'a> {
    study: &'a Study,
    /// The arm and the control, as they are compared on who was there.
    present: [&'a ArmSums; 2],
    /// And as they are on the deciding metric.
    deciding: [&'a ArmSums; 2],
}

impl Checks<'_> {
    /// Longer play is no fault in itself. If it biases the metric, [`Self::weights`] says so.
    fn play_time(&self) -> Option<Blocker> {
        let gap = self.gap(self.present.map(|it| &it.measure(Metric::PlayTime).sample))?;
        let shortfall = gap.control * (1.0 - MIN_PLAY_TIME) - gap.arm;
        // A calmer arm's rows come later, which must not rule it out in its first minutes.
        let unsent = self.present[0].unsent_seconds / self.present[0].exposed as f64;
        let percent = 100.0 * (1.0 - gap.arm / gap.control);
        let [arm, control] = [gap.arm, gap.control].map(|it| Metric::PlayTime.scale().format(it));
        (shortfall > 0.0).then(|| Blocker {
            check: "play_time",
            shown: gap.shown && shortfall > unsent,
            reason: format!("has {percent:.0}% less play time ({arm} against {control} a player)"),
        })
    }

    /// A link that dies takes the rest of its bad play out of the figures, which flatters only the
    /// arm that has more such ends.
    fn silent_ends(&self) -> Option<Blocker> {
        let gap = self.gap(
            self.present
                .map(|it| &it.measure(Metric::SilentEnds).sample),
        );
        let gap = gap.filter(Gap::is_more)?;
        Some(gap.blocker("silent_ends", "has more sessions that end in silence"))
    }

    /// Nothing is known of these units, so a difference in either direction may hide anything.
    fn without_rows(&self) -> Option<Blocker> {
        let gap = self.gap(self.present.map(|it| &it.missing.without_rows));
        let units = self.study.experiment().unit.plural();
        let what = format!("differs in the {units} that were exposed and have no rows");
        Some(gap.filter(Gap::is_apart)?.blocker("without_rows", &what))
    }

    /// An outcome may leave out those who gave no value, and an arm's unhappy players may give none.
    fn without_value(&self) -> Option<Blocker> {
        let e = self.study.experiment();
        e.outcome_index(e.metric)?;
        let gap = self.gap(self.deciding.map(|it| &it.missing.without_value));
        let what = format!(
            "differs in the {} that have no value of {}",
            e.unit.plural(),
            e.metric
        );
        Some(gap.filter(Gap::is_apart)?.blocker("without_value", &what))
    }

    fn rows_lost(&self) -> Option<Blocker> {
        let gap = self.gap(self.present.map(|it| &it.missing.rows_lost));
        let what = "differs in the rows that were lost on their way to the database";
        Some(gap.filter(Gap::is_apart)?.blocker("rows_lost", what))
    }

    /// An arm may get its worst-served players flagged. Real cheats may also fall unevenly, so this
    /// blocks only a win that needs the flagged to be left out.
    fn flagged(&self, effect: &Comparison) -> Option<Blocker> {
        let gap = self.gap(self.deciding.map(|it| &it.missing.flagged))?;
        let all = self.reckon(self.deciding.map(|it| &it.alternatives.with_flagged));
        let what = "looks better only without the players flagged as cheats, whose share differs";
        self.undoes(&all, effect)
            .then(|| gap.blocker("flagged", what))
    }

    /// A cap must not hide an arm that ruins the game for a few.
    fn outliers(&self, effect: &Comparison) -> Option<Blocker> {
        let gap = self.gap(self.deciding.map(|it| &it.missing.flattered));
        let gap = gap.filter(|gap| gap.arm > gap.control)?;
        let metric = self.study.experiment().metric;
        let raw = self.reckon(self.deciding.map(|it| &it.measure(metric).uncapped));
        let what = "looks better only with its outliers capped, and has more of them";
        self.undoes(&raw, effect)
            .then(|| gap.blocker("outliers", what))
    }

    /// Nor may it hide a loss that lies in a few units, as when an arm drives the big spenders away.
    /// One or two accounts never make a significant difference, however large they are.
    fn hidden_loss(&self, sums: &CohortSums, arm: usize) -> Option<Blocker> {
        let e = self.study.experiment();
        let guarded = e.guardrails.iter().map(|it| (it.metric, it.limit));
        let mut watched = [(e.metric, 0.0)].into_iter().chain(guarded);
        watched.find_map(|(metric, limit)| {
            let measures = sums
                .pair(self.study, arm, metric)
                .map(|it| it.measure(metric));
            let [arm, control] = measures.map(|it| it.sample.value());
            let capped_loss = metric.worsening(arm? - control?);
            let gap = self.gap(measures.map(|it| &it.uncapped))?;
            let loss = metric.worsening(gap.arm - gap.control);
            let [_, worsens] = metric.better().verbs();
            (loss > limit && capped_loss <= limit).then(|| Blocker {
                check: "outliers",
                shown: false,
                reason: format!(
                    "{worsens} {metric} by {} when its outliers are not capped",
                    metric.format_difference(loss)
                ),
            })
        })
    }

    /// A mean over all play also moves when the arm changes who plays for how long, while a mean
    /// over units does not.
    fn weights(&self, effect: &Comparison) -> Option<Blocker> {
        let e = self.study.experiment();
        let once = self.reckon(self.deciding.map(|it| &it.alternatives.once));
        // Short visits make this estimate noisy, and noise alone is no reason to wait.
        let best = e
            .metric
            .worsening(once.ci_low?)
            .min(e.metric.worsening(once.ci_high?));
        let falls_short = best > e.metric.worsening(effect.difference?);
        let (metric, unit) = (e.metric, e.unit);
        let change = metric.format_difference(once.difference?);
        let cause = match is_rate(metric) {
            true => "play time differs",
            false => "some weigh more than others",
        };
        (falls_short && self.undoes(&once, effect)).then(|| Blocker {
            check: "weights",
            shown: false,
            reason: format!(
                "looks better only because {cause} (with each {unit} counted once, {metric} changes \
                 by {change})"
            ),
        })
    }

    /// Whether `effect` is a win, and `other`, which reckons the same another way, is none.
    fn undoes(&self, other: &Comparison, effect: &Comparison) -> bool {
        let metric = self.study.experiment().metric;
        let wins = |it: &Comparison| {
            let is_gain = |end: Option<f64>| end.is_some_and(|end| metric.worsening(end) < 0.0);
            is_gain(it.ci_low) && is_gain(it.ci_high)
        };
        wins(effect) && !wins(other)
    }

    /// Compares another form of the deciding metric, at the lower confidence that confirms a win.
    fn reckon(&self, pair: Pair) -> Comparison {
        self.compare(
            pair,
            one_look(CONFIRMED.min(self.study.method.confidence())),
        )
    }

    fn compare(&self, [arm, control]: Pair, method: Method) -> Comparison {
        let arms = Arms {
            samples: vec![control.clone(), arm.clone()],
            control: 0,
            min_units: self.study.experiment().min_units.into(),
        };
        arms.means(method).swap_remove(1)
    }

    /// `None` unless the arms differ significantly, at every look or at this one.
    fn gap(&self, pair: Pair) -> Option<Gap> {
        let e = self.study.experiment();
        let (arm, control) = (pair[0].value()?, pair[1].value()?);
        let differs = |method: Method| {
            let p_value = self.compare(pair, method).p_value;
            p_value.is_some_and(|p| method.rejects(p))
        };
        let shown = differs(Method::sequential().among(CHECKS * (e.arms.len() - 1)));
        (shown || differs(one_look(SUSPECTED))).then_some(Gap {
            shown,
            arm,
            control,
        })
    }
}

fn one_look(confidence: f64) -> Method {
    let usual = Method::fixed_horizon();
    usual.with_confidence(confidence).unwrap_or(usual)
}
