//! A player's description from C, and their assignment as C sees it.

use std::{collections::BTreeMap, ffi::c_char};

use slackline_fleet::Player;
use slackline_rows::Subject;
use slackline_session::Pacing;

use crate::{
    SlacklinePlayerInfo,
    arguments::{array, flag, label, required_label, sized, within},
    error::CallResult,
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

/// What a player has been given. Its pointers are valid until the player's next tick or input.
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

/// Holds what a [`SlacklineAssignment`] points to, in memory that is allocated up front.
pub(crate) struct Labels {
    texts: Vec<u8>,
    enrollments: Vec<SlacklineEnrollment>,
}

// SAFETY: the pointers lead into the same value's own heap memory.
unsafe impl Send for Labels {}

impl Labels {
    pub fn new() -> Self {
        Self {
            // A policy, and three names for each experiment.
            texts: Vec::with_capacity(4096),
            enrollments: Vec::with_capacity(Subject::MAX_ENROLLMENTS),
        }
    }

    /// The same subject is written to the same place, so earlier pointers stay good.
    pub fn show(&mut self, subject: &Subject) -> SlacklineAssignment {
        let places = subject.enrollments.iter();
        let names = places.flat_map(|it| [&it.experiment, &it.arm, &it.cohort]);
        self.texts.clear();
        for text in [&subject.policy].into_iter().chain(names) {
            let bytes = text.bytes().map(|it| if it == 0 { b' ' } else { it });
            self.texts.extend(bytes.chain([0]));
        }
        let mut texts = self.texts.split_inclusive(|&byte| byte == 0);
        let mut next = || {
            texts
                .next()
                .map_or(std::ptr::null(), |it| it.as_ptr().cast())
        };
        let policy = next();
        self.enrollments.clear();
        for place in &subject.enrollments {
            self.enrollments.push(SlacklineEnrollment {
                experiment: next(),
                arm: next(),
                cohort: next(),
                phase: place.phase,
                forced: place.forced.into(),
            });
        }
        SlacklineAssignment {
            policy,
            enrollments: self.enrollments.as_ptr(),
            enrollment_count: self.enrollments.len() as u32,
            deadline_pacing: (subject.pacing == Pacing::Deadline.name()).into(),
        }
    }
}

/// The player, and the id of their match.
pub(crate) unsafe fn read_player(info: *const SlacklinePlayerInfo) -> CallResult<(Player, String)> {
    // SAFETY, here and below: the caller's pointers are valid or null.
    let info = unsafe { sized("info", info) }?;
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
    let player = Player {
        id: required("info.id", info.id)?,
        platform: label_or("unknown", "info.platform", info.platform)?,
        region: label_or("unknown", "info.region", info.region)?,
        connection: label_or("unknown", "info.connection", info.connection)?,
        build: label_or("unknown", "info.build", info.build)?,
        simulated: flag("info.simulated", info.simulated)?,
        deadline_pacing: flag("info.deadline_pacing", info.deadline_pacing)?,
        arms,
    };
    Ok((player, label_or("", "info.match_id", info.match_id)?))
}
