//! A player's description from C, and their assignment as C sees it.

use std::{
    collections::BTreeMap,
    ffi::{CString, c_char},
};

use slackline_fleet::{Assigner, Player};
use slackline_rows::Subject;
use slackline_session::Policies;

use crate::{
    SlacklinePlayerInfo,
    arguments::{array, flag, label, required_label, within},
    error::{CallResult, failure},
};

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
    pub fn new(policies: &Policies, subject: &Subject) -> Self {
        let mut texts = Vec::new();
        let mut keep = |text: &str| {
            texts.push(CString::new(text.replace('\0', " ")).unwrap_or_default());
            texts[texts.len() - 1].as_ptr()
        };
        let enrollments: Vec<_> = subject
            .enrollments
            .iter()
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
                policy: keep(&subject.policy),
                enrollments: enrollments.as_ptr(),
                enrollment_count: enrollments.len() as u32,
                deadline_pacing: policies.deadline_pacing.into(),
            },
            _texts: texts,
            _enrollments: enrollments,
        }
    }
}

/// What stays the same for a whole connection, whatever the experiments do.
pub(crate) struct Identity {
    player: Player,
    match_id: String,
    session: u64,
}

impl Identity {
    pub unsafe fn read(info: &SlacklinePlayerInfo) -> CallResult<Self> {
        // SAFETY, here and below: the caller's pointers are valid or null.
        let required = |name, pointer| unsafe { required_label(name, pointer) };
        let label_or = |default: &str, name, pointer| {
            unsafe { label(name, pointer) }.map(|text| text.unwrap_or_else(|| default.to_owned()))
        };
        let count = within("info.outside_arm_count", info.outside_arm_count, 0..=64)?;
        let mut arms = BTreeMap::new();
        for chosen in unsafe { array("info.outside_arms", info.outside_arms, count as usize) }? {
            let experiment = required("an outside arm's experiment", chosen.experiment)?;
            arms.insert(experiment, required("an outside arm's name", chosen.arm)?);
        }
        let random =
            getrandom::u64().map_err(|cause| failure!(System, "no randomness: {cause}"))?;
        Ok(Self {
            player: Player {
                id: required("info.id", info.id)?,
                platform: label_or("unknown", "info.platform", info.platform)?,
                region: label_or("unknown", "info.region", info.region)?,
                connection: label_or("unknown", "info.connection", info.connection)?,
                build: label_or("unknown", "info.build", info.build)?,
                simulated: flag("info.simulated", info.simulated)?,
                deadline_pacing: flag("info.deadline_pacing", info.deadline_pacing)?,
                arms,
            },
            match_id: label_or("", "info.match_id", info.match_id)?,
            // Below 2^53, so that it survives a JSON reader that knows only floats.
            session: random >> 11,
        })
    }

    pub fn assign(&self, assigner: &Assigner) -> (Policies, Subject) {
        assigner.assign(&self.player, &self.match_id, self.session)
    }
}
