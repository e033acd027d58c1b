//! Makes a record fit for the database, or says why it cannot be.

use std::sync::Arc;

use crate::{Counters, Enrollment, Record, Recording, Subject};

/// Longer names are cut to this, at a character's end. 64 characters of any script fit.
pub const MAX_TEXT_BYTES: usize = 256;
/// An id is never cut, since that could merge two players.
const MAX_PLAYER_BYTES: usize = 4096;
/// The years 2020 to 2099. Anything else is a wrong unit or a clock that was never set.
const TIMES_US: std::ops::Range<i64> = 1_577_836_800_000_000..4_102_444_800_000_000;
/// A day at a command a millisecond. With these two caps, a roll-up of ten million of the largest
/// rows still fits in 64 bits.
const MAX_COUNT: u32 = 86_400_000;
const MAX_SUM_US: u64 = 10 * 86_400_000_000;

/// Why a record cannot be stored.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unusable(String);

fn require(holds: bool, why: impl FnOnce() -> String) -> Result<(), Unusable> {
    if holds { Ok(()) } else { Err(Unusable(why())) }
}

impl Record {
    /// Mends what can be mended without changing a count: a NUL in a name becomes U+FFFD, an
    /// overlong name is cut, a risk that is no probability is left out, and the attributes that
    /// cohorts match are trimmed and put in lower case. Returns whether anything changed.
    pub fn repair(&mut self) -> Result<bool, Unusable> {
        let time = self.time_us();
        require(TIMES_US.contains(&time), || {
            format!(
                "time_us is {time}; expected microseconds since 1970, in the years 2020 to 2099"
            )
        })?;
        Ok(match self {
            Self::Window(window) => {
                check_counters(&window.counters)?;
                let mut mended = mend_subject(&mut window.subject)?;
                if let Some(decision) = &mut window.decision {
                    if !is_clean(&decision.reason) {
                        mended |= mend(decision.reason.to_mut());
                    }
                    let improbable = |risk: &mut f32| !(0.0..=1.0).contains(risk);
                    mended |= decision.risk.take_if(improbable).is_some();
                }
                mended
            }
            Self::Exposure(exposure) => {
                check_enrollment(&exposure.enrollment)?;
                mend_subject(&mut exposure.subject)? | mend_enrollment(&mut exposure.enrollment)
            }
            Self::Shadow(score) => {
                check_counters(&score.shadow)?;
                check_counters(&score.live)?;
                let mut policy = score.shadow_policy.to_string();
                let mended = mend(&mut policy);
                if mended {
                    score.shadow_policy = policy.into();
                }
                mend_subject(&mut score.subject)? | mended
            }
            Self::Recording(chunk) => {
                let (entries, most) = (
                    chunk.packets.len().max(chunk.ticks.len()),
                    Recording::MAX_ENTRIES,
                );
                require(entries <= most, || {
                    format!("a recording chunk has {entries} packets or ticks; split it at {most}")
                })?;
                mend_subject(&mut chunk.subject)?
            }
            Self::Health(health) => {
                let rows = health.rows;
                let counts = [rows.produced, rows.stored, rows.waiting, rows.dropped];
                let fits = |count: u64| i64::try_from(count).is_ok();
                require(
                    fits(health.interval_us) && counts.into_iter().all(fits),
                    || "a count in a health record is above 2^63".into(),
                )?;
                mend(&mut health.server)
            }
        })
    }
}

fn check_counters(c: &Counters) -> Result<(), Unusable> {
    let bins = c.histogram.counts().iter();
    let largest_count = bins.fold(c.commands, |largest, &count| largest.max(count));
    require(largest_count <= MAX_COUNT, || {
        format!("a count of {largest_count} commands is above the limit of {MAX_COUNT} a window")
    })?;
    require(c.starved() <= c.commands, || {
        let (starved, commands) = (c.starved(), c.commands);
        format!("{starved} extrapolated and predicted commands are more than all {commands}")
    })?;
    let sums = [
        ("played_us", c.played_us),
        ("away_us", c.away_us),
        ("buffering_us", c.buffering_us),
        ("offset_moved_us", c.offset_moved_us),
        ("world_us", c.world_us),
        ("world_extrapolated_us", c.world_extrapolated_us),
        ("world_buffering_us", c.world_buffering_us),
    ];
    sums.into_iter().try_for_each(|(name, sum)| {
        require(sum <= MAX_SUM_US, || {
            format!("{name} is {sum}, above the limit of {MAX_SUM_US} a window")
        })
    })
}

fn check_enrollment(enrollment: &Enrollment) -> Result<(), Unusable> {
    require(!enrollment.experiment.is_empty(), || {
        "an enrollment names no experiment".into()
    })?;
    require(i32::try_from(enrollment.phase).is_ok(), || {
        format!("phase {} is above 2^31", enrollment.phase)
    })
}

fn mend_subject(shared: &mut Arc<Subject>) -> Result<bool, Unusable> {
    let length = shared.player.len();
    require((1..=MAX_PLAYER_BYTES).contains(&length), || {
        format!("the player's id has {length} bytes; expected 1 to {MAX_PLAYER_BYTES}")
    })?;
    let (count, most) = (shared.enrollments.len(), Subject::MAX_ENROLLMENTS);
    require(count <= most, || {
        format!("the player is in {count} experiments; the limit is {most}")
    })?;
    for (index, enrollment) in shared.enrollments.iter().enumerate() {
        check_enrollment(enrollment)?;
        let same = |earlier: &Enrollment| earlier.experiment == enrollment.experiment;
        require(!shared.enrollments[..index].iter().any(same), || {
            format!(
                "the player is in experiment {:.64} twice",
                enrollment.experiment
            )
        })?;
    }

    let folded = fold_attributes(shared);
    // Copying a shared subject costs a dozen allocations, so look before mending.
    macro_rules! mend_fields {
        ($($field:ident)*) => {{
            let clean = |e: &Enrollment| [&e.experiment, &e.arm, &e.cohort].into_iter().all(|t| is_clean(t));
            if $(is_clean(&shared.$field) &&)* shared.enrollments.iter().all(clean) {
                return Ok(folded);
            }
            let subject = Arc::make_mut(shared);
            $(mend(&mut subject.$field);)*
            subject
        }};
    }
    let subject = mend_fields!(server match_id platform region connection build policy world_policy pacing predict_when);
    for enrollment in &mut subject.enrollments {
        mend_enrollment(enrollment);
    }
    Ok(true)
}

/// Cohorts take `PC` and `pc` for one platform, so totals must too.
fn fold_attributes(shared: &mut Arc<Subject>) -> bool {
    let is_folded =
        |text: &str| text.trim() == text && text.chars().all(|c| c.to_lowercase().eq([c]));
    let mut changed = false;
    macro_rules! fold {
        ($($field:ident)*) => {$(
            if !is_folded(&shared.$field) {
                Arc::make_mut(shared).$field = shared.$field.trim().to_lowercase();
                changed = true;
            }
        )*};
    }
    fold!(platform region connection build);
    changed
}

fn mend_enrollment(enrollment: &mut Enrollment) -> bool {
    mend(&mut enrollment.experiment) | mend(&mut enrollment.arm) | mend(&mut enrollment.cohort)
}

fn is_clean(text: &str) -> bool {
    text.len() <= MAX_TEXT_BYTES && !text.contains('\0')
}

fn mend(text: &mut String) -> bool {
    if is_clean(text) {
        return false;
    }
    *text = text.replace('\0', "\u{fffd}");
    text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
    true
}
