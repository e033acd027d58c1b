//! A player's arms: deciding them, and showing them to C.

use std::{
    ffi::{CString, c_char},
    fs::File,
    io::Read,
    sync::Arc,
};

use slackline_experiments::{Config, Pacing, Player};
use slackline_fleet::{Placement, Rules};
use slackline_rows::{MAX_TEXT_BYTES, Subject};
use slackline_throttle::PolicySpec;

use crate::{
    SlacklinePlayerInfo,
    arguments::{array, text, within},
    error::{Outcome, failure},
    options::flag,
};

const MAX_MODEL_BYTES: u64 = 16 << 20;

/// A player's place in one experiment.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct SlacklineEnrollment {
    /// The experiment's name.
    pub experiment: *const c_char,
    /// The arm's name.
    pub arm: *const c_char,
    /// The cohort's name.
    pub cohort: *const c_char,
    /// The experiment's phase.
    pub phase: u32,
    /// 1 for a tester, who is left out of the analysis.
    pub forced: u32,
}

/// What a player has been given. Its pointers are valid until the player's next tick.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct SlacklineAssignment {
    /// The policy that steers the player's clock.
    pub policy: *const c_char,
    /// The experiments that the player is in, the one that sets `policy` first.
    pub enrollments: *const SlacklineEnrollment,
    /// How many; at most 8.
    pub enrollment_count: u32,
    /// 1 under deadline pacing.
    pub deadline_pacing: u32,
}

/// A [`SlacklineAssignment`] with all that it points to.
pub(crate) struct Labels {
    pub shown: SlacklineAssignment,
    _texts: Vec<CString>,
    _enrollments: Vec<SlacklineEnrollment>,
}

// SAFETY: the pointers lead into the same value's own heap memory, which is never written again.
unsafe impl Send for Labels {}

impl Labels {
    pub fn new(placement: &Placement) -> Self {
        let mut texts = Vec::new();
        let mut keep = |text: &str| {
            texts.push(CString::new(text.replace('\0', " ")).unwrap_or_default());
            texts[texts.len() - 1].as_ptr()
        };
        let places = placement.subject.enrollments.iter();
        let enrollments: Vec<_> = places
            .map(|place| SlacklineEnrollment {
                experiment: keep(&place.experiment),
                arm: keep(&place.arm),
                cohort: keep(&place.cohort),
                phase: place.phase,
                forced: place.forced.into(),
            })
            .collect();
        Self {
            shown: SlacklineAssignment {
                policy: keep(&placement.subject.policy),
                enrollments: enrollments.as_ptr(),
                enrollment_count: enrollments.len() as u32,
                deadline_pacing: (placement.pacing == Pacing::Deadline).into(),
            },
            _texts: texts,
            _enrollments: enrollments,
        }
    }
}

/// A player as the game described them.
pub(crate) struct Who {
    /// The labels that no experiment changes.
    fixed: Subject,
    outside: Vec<(String, String)>,
    pacing: Pacing,
}

/// A name that rows carry.
pub(crate) unsafe fn label(name: &str, pointer: *const c_char) -> Outcome<Option<String>> {
    // SAFETY: as the caller's.
    match unsafe { text(name, pointer) }? {
        Some(text) if text.len() > MAX_TEXT_BYTES || text.contains(char::is_control) => {
            Err(failure!(
                Invalid,
                "{name} must be up to {MAX_TEXT_BYTES} bytes with no control character"
            ))
        }
        text => Ok(text.map(str::to_owned)),
    }
}

pub(crate) unsafe fn required(name: &str, pointer: *const c_char) -> Outcome<String> {
    // SAFETY: as the caller's.
    match unsafe { label(name, pointer) }? {
        Some(text) => Ok(text),
        None if pointer.is_null() => Err(failure!(Null, "{name} is null")),
        None => Err(failure!(Invalid, "{name} is empty")),
    }
}

impl Who {
    pub unsafe fn read(info: &SlacklinePlayerInfo, server: &str) -> Outcome<Self> {
        let mut fixed = Subject::default();
        let mut outside = Vec::new();
        let count = within("info.outside_arm_count", info.outside_arm_count, 0..=64)?;
        // SAFETY: the caller's pointers are valid or null.
        unsafe {
            fixed.player = required("info.id", info.id)?;
            fixed.match_id = label("info.match_id", info.match_id)?.unwrap_or_default();
            for (place, name, pointer) in [
                (&mut fixed.platform, "info.platform", info.platform),
                (&mut fixed.region, "info.region", info.region),
                (&mut fixed.connection, "info.connection", info.connection),
                (&mut fixed.build, "info.build", info.build),
            ] {
                *place = label(name, pointer)?.unwrap_or_else(|| "unknown".to_owned());
            }
            for chosen in array("info.outside_arms", info.outside_arms, count as usize)? {
                outside.push((
                    required("an outside arm's experiment", chosen.experiment)?,
                    required("an outside arm's name", chosen.arm)?,
                ));
            }
        }
        fixed.server = server.to_owned();
        fixed.simulated = flag("info.simulated", info.simulated)?;
        let random =
            getrandom::u64().map_err(|cause| failure!(System, "no randomness: {cause}"))?;
        // Below 2^53, so that it survives a JSON reader that knows only floats.
        fixed.session = random >> 11;
        let pacing = match flag("info.deadline_pacing", info.deadline_pacing)? {
            true => Pacing::Deadline,
            false => Pacing::Frame,
        };
        Ok(Self {
            fixed,
            outside,
            pacing,
        })
    }

    pub fn place(&self, rules: &Rules, default: &PolicySpec) -> Placement {
        let fixed = &self.fixed;
        let mut player = Player::new(&fixed.player);
        (player.match_id, player.outside) = (&fixed.match_id, &self.outside);
        (player.platform, player.region) = (&fixed.platform, &fixed.region);
        (player.connection, player.build) = (&fixed.connection, &fixed.build);
        let mut placement = rules.place(&player, default, self.pacing);
        let subject = &mut placement.subject;
        subject.server = fixed.server.clone();
        (subject.session, subject.simulated) = (fixed.session, fixed.simulated);
        // This library has no world clock, and no row may claim a policy that did not run.
        subject.enrollments.retain(|place| {
            let experiment = rules.experiments().experiment(&place.experiment);
            let mut arms = experiment.iter().flat_map(|experiment| &experiment.arms);
            arms.all(|arm| arm.settings.world_policy.is_none())
        });
        placement
    }
}

/// `policy` with the model that it names, if any, read from disk.
pub(crate) fn with_model(policy: &PolicySpec) -> Result<PolicySpec, String> {
    let Some(path) = policy.missing_model() else {
        return Ok(policy.clone());
    };
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_MODEL_BYTES).read_to_end(&mut bytes));
    read.map_err(|cause| format!("model {path}: {cause}"))?;
    let loaded = policy.clone().with_model(&bytes);
    loaded.map_err(|cause| format!("model {path}: {cause}"))
}

/// `config` with the models that it names, as far as they can be read.
pub(crate) fn rules(config: Arc<Config>) -> Rules {
    Rules::new(config).with_models(|policy| {
        let warn = |why: &String| tracing::warn!("{why}; this server gives nobody that policy");
        with_model(policy).inspect_err(warn).ok()
    })
}
