//! Makes a record fit for the database, or says why it cannot be.

use std::sync::Arc;

use crate::{Counters, Enrollment, Outcome, Record, Recording, Subject};

/// Longer names are cut to this, at a character's end. 64 characters of any script fit.
pub const MAX_TEXT_BYTES: usize = 256;
/// An id is never cut, since that could merge two players.
const MAX_PLAYER_BYTES: u64 = 4096;
/// The years 2020 to 2099. Anything else is a wrong unit or a clock that was never set.
const TIMES_US: std::ops::Range<i64> = 1_577_836_800_000_000..4_102_444_800_000_000;
/// A day at a command a millisecond. With these two caps, a roll-up of ten million of the largest
/// rows still fits in 64 bits.
const MAX_COUNT: u64 = 86_400_000;
const MAX_SUM_US: u64 = 10 * 86_400_000_000;

/// Why a record cannot be stored.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says it")]
pub enum Unusable {
    #[error("time_us is {0}; expected microseconds since 1970, in the years 2020 to 2099")]
    Time(i64),
    #[error("{0} is {1}, above the limit of {2}")]
    TooLarge(&'static str, u64, u64),
    #[error("{0} extrapolated and predicted commands are more than all {1}")]
    TooManyStarved(u32, u32),
    #[error("the player's id is empty")]
    NoPlayer,
    #[error("an enrollment names no experiment")]
    NoExperiment,
    #[error("the player is in experiment {0:.64} twice")]
    EnrolledTwice(String),
    #[error("the outcome names neither a player nor a match")]
    NoUnit,
    #[error("the outcome's name is empty")]
    NoName,
    #[error(
        "the outcome's value is not a number within {:e} of 0",
        Outcome::MAX_VALUE
    )]
    Value,
}

fn at_most(name: &'static str, value: u64, limit: u64) -> Result<(), Unusable> {
    match value <= limit {
        true => Ok(()),
        false => Err(Unusable::TooLarge(name, value, limit)),
    }
}

impl Record {
    /// Mends what can be mended without changing a count: a NUL in a name becomes U+FFFD, an
    /// overlong name is cut, a risk that is no probability is left out, and the attributes that
    /// cohorts match are trimmed and put in lower case. Returns whether anything changed.
    ///
    /// # Errors
    ///
    /// If a time, a count or an id is one that no server could have meant.
    pub fn repair(&mut self) -> Result<bool, Unusable> {
        let is_undated = matches!(self, Self::Outcome(it) if it.time_us.is_none());
        if !is_undated && !TIMES_US.contains(&self.time_us()) {
            return Err(Unusable::Time(self.time_us()));
        }
        let mut mended = self.subject_mut().map_or(Ok(false), mend_subject)?;
        match self {
            Self::Window(window) => {
                check_counters(&window.counters)?;
                if let Some(decision) = &mut window.decision {
                    mended |= mend(&mut decision.reason);
                    let improbable = |risk: &mut f32| !(0.0..=1.0).contains(risk);
                    mended |= decision.risk.take_if(improbable).is_some();
                }
            }
            Self::Exposure(exposure) => {
                check_enrollment(&exposure.enrollment)?;
                mended |= mend_enrollment(&mut exposure.enrollment);
            }
            Self::Shadow(score) => {
                check_counters(&score.shadow).and(check_counters(&score.live))?;
                mended |= mend(&mut score.shadow_policy);
            }
            Self::Recording(chunk) => {
                let entries = chunk.packets.len().max(chunk.ticks.len());
                let name = "the number of a recording chunk's packets or ticks";
                at_most(name, entries as u64, Recording::MAX_ENTRIES as u64)?;
            }
            Self::Health(health) => {
                let rows = health.rows;
                let counts = [
                    rows.produced,
                    rows.stored,
                    rows.waiting,
                    rows.dropped,
                    health.held_us,
                ];
                let largest = counts.into_iter().fold(health.interval_us, u64::max);
                at_most("a count in a health record", largest, i64::MAX as u64)?;
                mended |= mend(&mut health.server);
            }
            Self::Outcome(outcome) => mended |= mend_outcome(outcome)?,
        }
        Ok(mended)
    }
}

fn check_counters(c: &Counters) -> Result<(), Unusable> {
    let bins = c.histogram.counts().iter();
    let largest = bins.fold(c.commands, |largest, &count| largest.max(count));
    at_most("a count of commands", largest.into(), MAX_COUNT)?;
    if c.starved() > c.commands {
        return Err(Unusable::TooManyStarved(c.starved(), c.commands));
    }
    at_most("ends", c.ends.into(), MAX_COUNT)?;
    at_most("silent_ends", c.silent_ends.into(), MAX_COUNT)?;
    at_most("played_us", c.played_us, MAX_SUM_US)?;
    at_most("away_us", c.away_us, MAX_SUM_US)?;
    at_most("buffering_us", c.buffering_us, MAX_SUM_US)?;
    at_most("buffering_link_us", c.buffering_link_us, MAX_SUM_US)?;
    at_most("buffering_frames_us", c.buffering_frames_us, MAX_SUM_US)?;
    at_most("buffering_margin_us", c.buffering_margin_us, MAX_SUM_US)?;
    at_most("offset_moved_us", c.offset_moved_us, MAX_SUM_US)?;
    at_most("world_us", c.world_us, MAX_SUM_US)?;
    at_most("world_extrapolated_us", c.world_extrapolated_us, MAX_SUM_US)?;
    at_most("world_buffering_us", c.world_buffering_us, MAX_SUM_US)
}

fn check_enrollment(enrollment: &Enrollment) -> Result<(), Unusable> {
    if enrollment.experiment.is_empty() {
        return Err(Unusable::NoExperiment);
    }
    at_most("phase", enrollment.phase.into(), i32::MAX as u64)
}

fn mend_subject(shared: &mut Arc<Subject>) -> Result<bool, Unusable> {
    let (bytes, count) = (shared.player.len() as u64, shared.enrollments.len() as u64);
    if bytes == 0 {
        return Err(Unusable::NoPlayer);
    }
    at_most("the length of the player's id", bytes, MAX_PLAYER_BYTES)?;
    let max = Subject::MAX_ENROLLMENTS as u64;
    at_most("the number of the player's experiments", count, max)?;
    for (index, enrollment) in shared.enrollments.iter().enumerate() {
        check_enrollment(enrollment)?;
        let same = |earlier: &Enrollment| earlier.experiment == enrollment.experiment;
        if shared.enrollments[..index].iter().any(same) {
            return Err(Unusable::EnrolledTwice(enrollment.experiment.clone()));
        }
    }

    // Copying a shared subject costs a dozen allocations, so look before mending.
    let mut changed = false;
    macro_rules! fix {
        ($is_right:ident, $fix:ident => $($field:ident)*) => {$(
            if !$is_right(&shared.$field) {
                $fix(&mut Arc::make_mut(shared).$field);
                changed = true;
            }
        )*};
    }
    fix!(is_folded, fold => platform region connection build);
    fix!(is_clean, mend => server match_id mode platform region connection build policy world_policy
        pacing predict_when);
    let is_right = |e: &Enrollment| {
        [&e.experiment, &e.arm, &e.cohort]
            .iter()
            .all(|t| is_clean(t))
    };
    if !shared.enrollments.iter().all(is_right) {
        for enrollment in &mut Arc::make_mut(shared).enrollments {
            changed |= mend_enrollment(enrollment);
        }
    }
    Ok(changed)
}

fn mend_outcome(outcome: &mut Outcome) -> Result<bool, Unusable> {
    if outcome.player.is_empty() && outcome.match_id.is_empty() {
        return Err(Unusable::NoUnit);
    }
    let longest = outcome.player.len().max(outcome.id.len());
    at_most("the length of an id", longest as u64, MAX_PLAYER_BYTES)?;
    at_most("phase", outcome.phase.into(), i32::MAX as u64)?;
    if !(0.0..=Outcome::MAX_VALUE).contains(&outcome.value.abs()) {
        return Err(Unusable::Value);
    }
    // Only ASCII, which Postgres folds in the same way under every locale.
    let name = outcome.name.trim().to_ascii_lowercase();
    if name.is_empty() {
        return Err(Unusable::NoName);
    }
    let is_renamed = std::mem::replace(&mut outcome.name, name) != outcome.name;
    let texts = [
        &mut outcome.name,
        &mut outcome.match_id,
        &mut outcome.experiment,
    ];
    Ok(texts.map(mend).contains(&true) || is_renamed)
}

fn is_folded(text: &str) -> bool {
    text.trim() == text && text.chars().all(|c| c.to_lowercase().eq([c]))
}

/// Cohorts take `PC` and `pc` for one platform, so totals must too.
fn fold(text: &mut String) {
    *text = text.trim().to_lowercase();
}

fn mend_enrollment(enrollment: &mut Enrollment) -> bool {
    mend(&mut enrollment.experiment) | mend(&mut enrollment.arm) | mend(&mut enrollment.cohort)
}

fn is_clean(text: &str) -> bool {
    text.len() <= MAX_TEXT_BYTES && !text.contains('\0')
}

fn mend(text: &mut (impl AsRef<str> + From<String>)) -> bool {
    if is_clean(text.as_ref()) {
        return false;
    }
    let mut mended = text.as_ref().replace('\0', "\u{fffd}");
    mended.truncate(mended.floor_char_boundary(MAX_TEXT_BYTES));
    *text = mended.into();
    true
}
