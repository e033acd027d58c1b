//! The checks that concern more than one value of a file.

use crate::{AssignedBy, Config, Error, Experiment, MAX_LIVE, error::one_of};

/// How far the weights' sum may be from 1. It lets thirds be written 0.333 and sevenths 0.143.
const WEIGHT_TOLERANCE: f64 = 0.002_1;

pub(super) fn check(config: &Config) -> Result<(), Error> {
    let all = &config.experiments;
    let live = all.iter().filter(|e| !e.is_stopped()).count();
    if live > MAX_LIVE {
        let message = format!("{live} are running or paused; the limit is {MAX_LIVE}, so stop one");
        return Err(Error::new("experiment", message));
    }
    for (index, e) in all.iter().enumerate() {
        check_cohorts(e)?;
        check_arms(e)?;
        check_control(e)?;
        if e.prices()[0] > e.price {
            let message = format!("expected at most the price, {}", e.price);
            return Err(e.error_at("extrapolation_price", message));
        }
        if e.layer.as_ref().is_some_and(|it| it.range.0 >= it.range.1) {
            return Err(e.error_at("layer.range", "expected [start, end], start first"));
        }
        if let Some(message) = all[..index].iter().find_map(|it| conflict(config, it, e)) {
            return Err(e.error(message));
        }
    }
    Ok(())
}

fn check_cohorts(e: &Experiment) -> Result<(), Error> {
    for (index, cohort) in e.cohorts.iter().enumerate() {
        let refuse = |message| Err(e.error_at(&format!("cohort.{}", cohort.name), message));
        for earlier in &e.cohorts[..index] {
            let other = &earlier.name;
            if *other == cohort.name {
                return refuse(format!("two cohorts are named {other:?}; rename one"));
            }
            if earlier.target.contains(&cohort.target) {
                return refuse(format!(
                    "it would be empty, since cohort {other:?} comes first and holds all of its \
                     players; put the narrower cohort first"
                ));
            }
        }
    }
    Ok(())
}

fn check_arms(e: &Experiment) -> Result<(), Error> {
    if e.arms.len() < 2 {
        return Err(e.error("an experiment needs at least two arms; add an [[experiment.arm]]"));
    }
    let weights: Vec<f64> = e.arms.iter().filter_map(|arm| arm.weight).collect();
    let cohorts = e.cohort_names();
    for (index, arm) in e.arms.iter().enumerate() {
        let place = format!("arm.{}", arm.name);
        let refuse = |message| Err(e.error_at(&place, message));
        if arm.weight.is_none() && !weights.is_empty() {
            return refuse("it has no weight; give every arm one, or none of them".to_owned());
        }
        if let Some(name) = arm
            .paused_in
            .iter()
            .find(|it| !cohorts.contains(&it.as_str()))
        {
            let message = format!("found {name:?}; expected a cohort: {}", one_of(cohorts));
            return Err(e.error_at(&format!("{place}.paused_in"), message));
        }
        for earlier in &e.arms[..index] {
            let other = &earlier.name;
            if *other == arm.name {
                return refuse(format!("two arms are named {other:?}; rename one"));
            }
            if let Some(id) = arm.forced.iter().find(|id| earlier.forced.contains(id)) {
                return refuse(format!(
                    "{id:?} is also forced into arm {other:?}; pick one"
                ));
            }
        }
    }
    let total: f64 = weights.iter().sum();
    if !weights.is_empty() && (total - 1.0).abs() > WEIGHT_TOLERANCE {
        return Err(e.error(format!(
            "the arms' weights {weights:?} add up to {}; make them add up to 1, or leave them \
             all out for equal shares",
            (total * 1e6).round() / 1e6
        )));
    }
    Ok(())
}

fn check_control(e: &Experiment) -> Result<(), Error> {
    let name = &e.control;
    let Some(control) = e.arm(name) else {
        let message = format!("found {name:?}; expected an arm: {}", one_of(e.arm_names()));
        return Err(e.error_at("control", message));
    };
    if control.weight == Some(0.0) || !control.paused_in.is_empty() {
        return Err(e.error(format!(
            "the control arm {name:?} is paused or has no weight, which leaves nothing to compare \
             with; pause the whole experiment instead"
        )));
    }
    Ok(())
}

/// Why `b` cannot be in one configuration with `a`, which comes before it.
fn conflict(config: &Config, a: &Experiment, b: &Experiment) -> Option<String> {
    let other = &a.name;
    if a.name == b.name {
        return Some(format!("two experiments are named {other:?}; rename one"));
    }
    if a.is_stopped() || b.is_stopped() {
        return None;
    }
    if let (Some(x), Some(y)) = (&a.layer, &b.layer)
        && x.name == y.name
    {
        let layer = &x.name;
        if a.unit != b.unit {
            return Some(format!(
                "it is assigned by {} but {other:?}, also in layer {layer:?}, by {}; a layer \
                 needs one unit",
                b.unit, a.unit
            ));
        }
        return (x.range.0 < y.range.1 && y.range.0 < x.range.1).then(|| {
            format!(
                "its range [{}, {}] in layer {layer:?} overlaps [{}, {}] of {other:?}; give them \
                 separate ranges",
                y.range.0, y.range.1, x.range.0, x.range.1
            )
        });
    }
    // A cohort with a promoted arm enrols nobody, so it cannot conflict.
    let enrolling = |e: &Experiment| -> Vec<_> {
        let cohorts = e.cohorts.iter();
        let open = cohorts.filter(|cohort| config.promoted(&e.name, &cohort.name).is_none());
        open.map(|cohort| cohort.target.clone()).collect()
    };
    let (ours, theirs) = (enrolling(a), enrolling(b));
    if !ours.iter().any(|x| theirs.iter().any(|y| x.overlaps(y))) {
        return None;
    }
    if let Some(key) = a.shared_setting(b) {
        return Some(format!(
            "it and {other:?} would both set {key} for the same players; stop {other:?}, give \
             them separate cohorts, or put them in one layer, such as \
             layer = {{ name = \"{key}\", range = [0, 0.5] }} and [0.5, 1]"
        ));
    }
    let hashed = a.assigned_by == AssignedBy::Hash && b.assigned_by == AssignedBy::Hash;
    (hashed && a.seed == b.seed).then(|| {
        format!(
            "its seed {:?} is also that of {other:?}, so their arms would go together; give it \
             another seed",
            b.seed
        )
    })
}
