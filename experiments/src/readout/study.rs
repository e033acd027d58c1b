//! An experiment, and how to analyse it.

use crate::{Config, Experiment, stats::Method};

/// One phase of an experiment, ready to be [read](Self::read).
#[derive(Clone, Copy, Debug)]
pub struct Study<'a> {
    pub(super) config: &'a Config,
    pub(super) experiment: &'a Experiment,
    /// The arm that the others are compared with; by default the experiment's control.
    pub control: &'a str,
    /// By default sequential. Guardrails are sequential whatever this says.
    pub method: Method,
    /// How long the phase has taken to enrol its units, for saying how much longer it needs.
    pub elapsed_seconds: Option<f64>,
    /// Why the phase enrols nobody now, such as "The experiment is paused".
    pub halted: Option<&'a str>,
}

impl<'a> Study<'a> {
    /// The experiment called `name`, if `config` has it.
    pub fn new(config: &'a Config, name: &str) -> Option<Self> {
        let experiment = config.experiment(name)?;
        Some(Self {
            config,
            experiment,
            control: &experiment.control,
            method: Method::sequential(),
            elapsed_seconds: None,
            halted: None,
        })
    }
}
