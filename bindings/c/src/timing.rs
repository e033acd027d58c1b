//! The rates and limits that a server and its clients agree on.

use std::mem::MaybeUninit;

use slackline_session::{Micros, PredictWhen, Timing};

use crate::{
    SlacklineMessage, SlacklineStatus,
    arguments::{non_null, within},
    error::{CallResult, guard},
};

/// The rates and limits that a server and its clients agree on. Start from
/// `slackline_timing_default`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct SlacklineTiming {
    /// How much input one command holds: 16 ms, from 1 ms to 1 s. Command `k` is due when the
    /// server's clock reads `k` quanta.
    pub quantum_us: i64,
    /// The time between ticks: 16 ms, from 1 ms to 1 s. Tick `k` is due at `k` times this.
    pub tick_us: i64,
    /// How old a command may be and still be repeated: 500 ms, at most 10 s.
    pub stand_still_after_us: i64,
    /// How far a target may lie above the recent min delay: 500 ms, at most 10 s.
    pub headroom_us: i64,
    /// How long before it is due a command is accepted: 1 s, from 3 quanta to 60 s.
    pub max_lead_us: i64,
    /// The share by which a client's clock may run fast or slow: 0.1, from 0 to 0.5. A client
    /// takes the server's from its updates.
    pub slew: f64,
    /// How many starved commands are waited for before one is predicted: 3, at most 64. For a
    /// rollback engine set 0, with a quantum equal to the tick: each tick then has exactly one step.
    pub extrapolate: u32,
    /// What `extrapolate` counts. 1: the commands that are missing at once. 2: an unbroken run of
    /// starved commands. 0: as 1 under the goals `no-surplus` and `no-prediction`, otherwise as 2.
    pub predict_when_late: u32,
}

/// Fills in the default timing.
///
/// Thread: any. Tick: safe.
#[unsafe(no_mangle)]
pub extern "C" fn slackline_timing_default(
    timing: Option<&mut MaybeUninit<SlacklineTiming>>,
    error: Option<&mut MaybeUninit<SlacklineMessage>>,
) -> SlacklineStatus {
    guard(error, || {
        let default = Timing::default();
        non_null("timing", timing)?.write(SlacklineTiming {
            quantum_us: default.quantum.get(),
            tick_us: default.tick.get(),
            stand_still_after_us: default.stand_still_after.get(),
            headroom_us: default.headroom.get(),
            max_lead_us: default.max_lead.get(),
            slew: default.slew,
            extrapolate: default.extrapolate,
            predict_when_late: 0,
        });
        Ok(())
    })
}

/// Checks each field, so that an error names it as C does. Null is the default.
pub(crate) fn read(fields: Option<&SlacklineTiming>) -> CallResult<Timing> {
    let mut timing = Timing::default();
    let Some(fields) = fields else {
        return Ok(timing);
    };
    let span = |name, value, min_us, max_ms: i64| {
        within(name, value, min_us..=max_ms * 1000).map(Micros::new)
    };
    timing.quantum = span("timing.quantum_us", fields.quantum_us, 1000, 1000)?;
    timing.tick = span("timing.tick_us", fields.tick_us, 1000, 1000)?;
    let still = fields.stand_still_after_us;
    timing.stand_still_after = span("timing.stand_still_after_us", still, 0, 10_000)?;
    timing.headroom = span("timing.headroom_us", fields.headroom_us, 0, 10_000)?;
    // A clock starts two quanta ahead, so with less every command would be refused.
    let min_lead = 3 * fields.quantum_us;
    timing.max_lead = span("timing.max_lead_us", fields.max_lead_us, min_lead, 60_000)?;
    timing.slew = within("timing.slew", fields.slew, 0.0..=0.5)?;
    timing.extrapolate = within("timing.extrapolate", fields.extrapolate, 0..=64)?;
    let rule = within("timing.predict_when_late", fields.predict_when_late, 0..=2)?;
    timing.predict_when = [PredictWhen::Auto, PredictWhen::Late, PredictWhen::Run][rule as usize];
    Ok(timing)
}
