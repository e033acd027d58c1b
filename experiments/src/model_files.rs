//! The models of a configuration's `forecast` policies.
//!
//! A policy holds its model's bytes and names it by their hash. So a model goes wherever its policy
//! goes, and another model makes another policy.

use std::{collections::BTreeMap, fmt::Display};

use sha2::{Digest, Sha256};
use slackline_throttle::PolicySpec;

use crate::{Config, Error, Settings};

/// How many different models a configuration may hold.
pub const MAX_MODELS: usize = 32;

/// A model's name is this, and then the first 16 hex digits of its file's SHA-256.
pub const MODEL_NAME_PREFIX: &str = "sha256:";

/// `policy` with its model named by its content, as in `forecast:model=sha256:9f86d081884c7d65`.
/// A policy that holds no model comes back unchanged.
pub fn name_by_content(policy: PolicySpec) -> PolicySpec {
    let Some(hash) = policy.model_file().map(Sha256::digest) else {
        return policy;
    };
    let digits = String::from_iter(hash[..8].iter().map(|byte| format!("{byte:02x}")));
    policy.rename_model(&format!("{MODEL_NAME_PREFIX}{digits}"))
}

impl Config {
    /// Passes each policy that lacks its model to `load`, and names the result by its content.
    ///
    /// Returns what keeps the configuration from running as written: a model that `load` could not
    /// give, a model on a world clock, or too many. Stopped experiments may lack their models.
    #[must_use]
    pub fn load_models<E: Display>(
        &mut self,
        mut load: impl FnMut(&PolicySpec) -> Result<PolicySpec, E>,
    ) -> Vec<Error> {
        let mut problems = Vec::new();
        let mut visit = |place: String, settings: &mut Settings, is_used: bool| {
            if let Some(policy) = &mut settings.policy
                && policy.missing_model().is_some()
            {
                match load(policy) {
                    Ok(loaded) => *policy = name_by_content(loaded),
                    Err(why) if is_used => {
                        problems.push(Error::new(format!("{place}.policy"), why.to_string()))
                    }
                    Err(_) => {}
                }
            }
            if is_used && settings.has_world_model() {
                let why = "clients run the world clock, and get no model file; leave out model=";
                problems.push(Error::new(format!("{place}.world_policy"), why));
            }
        };
        visit("default".to_owned(), &mut self.default, true);
        for default in &mut self.cohort_defaults {
            visit(
                format!("default.cohort.{}", default.name),
                &mut default.settings,
                true,
            );
        }
        for e in &mut self.experiments {
            let (place, is_used) = (e.place(), !e.is_stopped());
            for arm in &mut e.arms {
                visit(
                    format!("{place}.arm.{}", arm.name),
                    &mut arm.settings,
                    is_used,
                );
            }
        }
        problems.extend(self.check_model_count().err());
        problems
    }

    /// The bytes of each model, by its name.
    pub(crate) fn models(&self) -> BTreeMap<&str, &[u8]> {
        let arms = self
            .experiments
            .iter()
            .flat_map(|e| &e.arms)
            .map(|arm| &arm.settings);
        let defaults = self.cohort_defaults.iter().map(|default| &default.settings);
        let all = [&self.default].into_iter().chain(defaults).chain(arms);
        all.filter_map(Settings::model).collect()
    }

    /// Makes room for new models: drops stopped experiments that hold one, oldest first.
    pub(crate) fn drop_old_models(&mut self) -> Result<(), Error> {
        while let Err(too_many) = self.check_model_count() {
            let oldest = self.experiments.iter().position(|e| {
                e.is_stopped() && e.arms.iter().any(|arm| arm.settings.model().is_some())
            });
            self.experiments.remove(oldest.ok_or(too_many)?);
        }
        Ok(())
    }

    fn check_model_count(&self) -> Result<(), Error> {
        let count = self.models().len();
        if count <= MAX_MODELS {
            return Ok(());
        }
        let fix = "so stop an experiment or undo a promotion";
        Err(Error::new(
            "model",
            format!("there are {count}; the limit is {MAX_MODELS}, {fix}"),
        ))
    }
}
