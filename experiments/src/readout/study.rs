//! An experiment, and how to analyse it.

use crate::{Config, Experiment, stats::Method};

/// One phase of an experiment, ready to be [read](Self::read).
#[derive(Clone, Copy, Debug)]
pub struct Study<'a> {
    pub(super) config: &'a Config,
    pub(super) experiment: &'a Experiment,
    /// The index of the arm that the others are compared with.
    pub(super) control: usize,
    /// By default sequential. Guardrails are sequential whatever this says.
    pub method: Method,
    /// How long the phase has taken to enrol its units, for saying how much longer it needs.
    pub elapsed_seconds: Option<f64>,
    /// Why the phase enrols nobody now, such as "The experiment is paused".
    pub halted: Option<&'a str>,
}

impl<'a> Study<'a> {
    /// The experiment called `name`, against `control` or else its own control. `None` if `config`
    /// has no such experiment or arm.
    pub fn new(config: &'a Config, name: &str, control: Option<&str>) -> Option<Self> {
        let experiment = config.experiment(name)?;
        let control = control.unwrap_or(&experiment.control);
        Some(Self {
            config,
            experiment,
            control: experiment.arms.iter().position(|arm| arm.name == control)?,
            method: Method::sequential(),
            elapsed_seconds: None,
            halted: None,
        })
    }
}
