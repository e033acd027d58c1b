//! Holds a run's summary against its lines.

use super::{event::Summary, strays::Strays};
use crate::{
    import::{requests::Requests, timing::SILENT},
    trace::{Row, TraceError},
};

const UNPRINTED: &str = "are counted by the summary but have no line: part of the log is missing, \
                         or they came later than -W allows";

/// Adds the losses that only the summary shows, and warns where it and the lines disagree.
pub fn check_counts(
    requests: &mut Requests,
    strays: &mut Strays,
    Summary { sent, received, .. }: Summary,
) -> Result<(), TraceError> {
    let lost = sent.saturating_sub(received);
    let is_numbered = requests.is_numbered();
    if !is_numbered {
        let missing = sent.saturating_sub(requests.rows().len());
        if (1..=lost).contains(&missing) {
            requests.insert(&strays.take_losses(missing), Row::LOST)?;
        }
        // Windows counts a router's "unreachable" as received, so only its other count is exact.
        if requests.rows().len() == sent {
            return Ok(());
        }
    }
    let (known, replies) = (requests.rows().len(), requests.replies());
    let problem = if received > replies {
        let silent = requests.rows().iter().filter(|row| row.delay == SILENT);
        if lost < silent.count().div_ceil(2) {
            requests.excuse_silence(UNPRINTED);
            if lost == 0 {
                return Ok(());
            }
        }
        "more replies than the log has lines for, so part of the log is missing and the losses may \
         be miscounted"
    } else if received < replies || sent < known {
        "fewer requests or replies than the log has lines for; the lines are believed"
    } else {
        requests.grow(sent)?;
        if is_numbered && sent - known <= usize::from(u16::MAX) {
            return Ok(());
        }
        "losses whose place in the log is not known; they are put at the end of their run"
    };
    requests
        .capture
        .warn(format!("the summary counts {problem}"));
    Ok(())
}

/// The time between requests that iputils' total gives, unless the log contradicts it.
///
/// The releases of 2018 add the total's seconds to its milliseconds, so that ten minutes come out as
/// about 1,500 ms. Requests that really follow each other faster than replies come back make ping
/// print `pipe`, which `is_pipelined` tells of.
pub fn interval_ms(
    requests: &mut Requests,
    Summary { sent, total_ms, .. }: Summary,
    is_pipelined: bool,
    commanded_ms: Option<f64>,
) -> Option<f64> {
    let total_ms = total_ms.filter(|&total| total > 0.0 && sent > 1)?;
    let ms = total_ms / (sent - 1) as f64;
    let min = requests.rows().iter().map(|row| row.delay).min();
    let min_ms = min
        .filter(|&min| min < SILENT)
        .map_or(0.0, |min| f64::from(min) / 1e3);
    let is_suspect = !is_pipelined && total_ms < 1.01 * sent as f64 + 1e3;
    // People seldom ask for less than 10 ms, so there it takes less evidence.
    let is_rare = ms < 9.0;
    let is_wrong = match commanded_ms {
        Some(commanded_ms) => ms < commanded_ms / 2.0,
        None => is_suspect && min_ms > if is_rare { ms } else { 5.0 * ms },
    };
    let verdict = match is_wrong {
        true => "is too short for its replies, and is not believed",
        false if is_suspect && is_rare && commanded_ms.is_none() => {
            "is believed, but is very short"
        }
        false => return Some(ms),
    };
    if !requests.is_stamped() {
        requests.capture.warn(format!(
            "the summary's total time {verdict}: iputils of 2018 prints a wrong one"
        ));
    }
    (!is_wrong).then_some(ms)
}
