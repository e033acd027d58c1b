//! What must hold between experiments.

use crate::{AssignedBy, Config, Error, Experiment, MAX_LIVE};

pub(super) fn check(config: &Config) -> Result<(), Error> {
    let all = &config.experiments;
    for (index, later) in all.iter().enumerate() {
        for earlier in &all[..index] {
            if let Some(message) = conflict(config, earlier, later) {
                return Err(Error::new(format!("experiment.{}", later.name), message));
            }
        }
    }
    let live = all.iter().filter(|e| !e.is_stopped()).count();
    if live > MAX_LIVE {
        let message = format!("{live} are running or paused; the limit is {MAX_LIVE}, so stop one");
        return Err(Error::new("experiment", message));
    }
    Ok(())
}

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
    let open = |e: &Experiment| -> Vec<_> {
        let cohorts = e.cohorts.iter();
        let open = cohorts.filter(|cohort| config.promoted(&e.name, &cohort.name).is_none());
        open.map(|cohort| cohort.target.clone()).collect()
    };
    let theirs = open(b);
    if !open(a).iter().any(|x| theirs.iter().any(|y| x.overlaps(y))) {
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

/// A real id in `record` would match nobody, and would stand in the audit trail for ever.
pub(crate) fn check_recorded(file: &Config) -> Result<(), Error> {
    let is_hex = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    let is_id = |player: &String| player.len() != 32 || !player.bytes().all(is_hex);
    let Some(index) = file.recorded.iter().position(is_id) else {
        return Ok(());
    };
    let message = format!(
        "entry {} is not a pseudonym; `slackline database pseudonym ID` prints a player's",
        index + 1
    );
    Err(Error::new("record", message))
}
