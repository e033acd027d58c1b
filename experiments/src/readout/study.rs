//! An experiment, and how to analyse it.

use super::Span;
use crate::{Config, Experiment, Metric, harm::Harm, stats::Method};

/// One phase of an experiment, ready to be [read](Self::read).
#[derive(Clone, Debug)]
pub struct Study {
    /// Holds this experiment alone.
    pub(super) config: Config,
    /// The index of the arm that the others are compared with.
    pub(super) control: usize,
    /// False if nothing says which arm is the control, so that no verdict can be given.
    pub(super) control_known: bool,
    /// Whether only some platform, region, connection or build is read.
    pub(super) narrowed: bool,
    pub(super) has_bots_and_people: bool,
    /// The times that are read.
    pub span: Span,
    /// By default sequential. Guardrails are sequential whatever this says.
    pub method: Method,
    /// Saves the work that no guardrail needs. Only each running arm's `harm` is then complete.
    pub guardrails_only: bool,
    /// Harms in the [recent past](crate::guardrail), which sums over the whole phase may not show.
    pub harms: Vec<Harm>,
    /// How long the phase has taken to enrol its units, for saying how much longer it needs.
    pub elapsed_seconds: Option<f64>,
    /// The present time in microseconds since 1970, if servers may still be sending rows.
    pub now_us: Option<i64>,
    /// Why the phase enrols nobody now, such as "The experiment is paused".
    pub halted: Option<&'static str>,
}

impl Study {
    /// The experiment called `name`, against `control` or else its own control. `None` if `config`
    /// has no such experiment or arm.
    pub fn new(config: &Config, name: &str, control: Option<&str>) -> Option<Self> {
        let experiment = config.experiment(name)?;
        let control = control.unwrap_or(&experiment.control);
        Some(Self {
            config: config.only(name),
            control: experiment.arms.iter().position(|arm| arm.name == control)?,
            control_known: true,
            narrowed: false,
            has_bots_and_people: false,
            span: Span::default(),
            method: Method::sequential(),
            guardrails_only: false,
            harms: Vec::new(),
            elapsed_seconds: None,
            now_us: None,
            halted: None,
        })
    }

    /// The experiment that is analysed.
    pub fn experiment(&self) -> &Experiment {
        &self.config.experiments[0]
    }

    /// Whether the readout will have this metric's figures.
    pub fn needs(&self, metric: Metric) -> bool {
        let mut guardrails = self.experiment().guardrails.iter();
        !self.guardrails_only || guardrails.any(|guardrail| guardrail.metric == metric)
    }

    pub(super) fn is_paused(&self, cohort: usize, arm: usize) -> bool {
        let e = self.experiment();
        e.arms[arm].paused_in.contains(&e.cohorts[cohort].name)
    }
}
