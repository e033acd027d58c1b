//! The tick's length, which a slack log shows since arrival + slack is when a tick ran.

use super::input::Input;
use crate::ReadError;

/// Two lengths within this share of each other are taken for one game's. A loaded server's ticks
/// run a little long.
const TOLERANCE: f64 = 0.05;
/// A length within this share of whole milliseconds, or of a whole rate, is taken to be that.
const ROUNDING: f64 = 0.002;
/// The pairs of inputs that an estimate needs.
const MIN_PAIRS: usize = 10;

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut all = Vec::from_iter(values);
    let middle = all.len().checked_sub(1)? / 2;
    Some(*all.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// Some thousands of the pairs of inputs that are `lag` apart, and between which the tick rises.
fn pairs(inputs: &[Input], lag: usize) -> impl Iterator<Item = (&Input, &Input)> + Clone {
    let all = inputs.iter().zip(inputs.iter().skip(lag));
    let some = all.step_by((inputs.len() / 5_000) | 1);
    some.filter(|(a, b)| b.tick > a.tick && a.part == b.part)
}

pub(super) fn agree(a: f64, b: f64) -> bool {
    (a / b - 1.0).abs() <= TOLERANCE
}

/// The milliseconds from one tick to the next, unless there are too few `inputs` to tell.
///
/// Near pairs seldom straddle a restart of the ticks, and give a rough length. Far pairs that agree
/// with it even out times that were rounded.
pub(super) fn estimate(inputs: &[Input]) -> Option<f64> {
    let slope = |(a, b): (&Input, &Input)| (b.due_ms - a.due_ms) / (b.tick - a.tick);
    let near = pairs(inputs, 8);
    near.clone().nth(MIN_PAIRS - 1)?;
    let rough = median(near.map(slope))?;
    let far = pairs(inputs, inputs.len() / 8).map(slope);
    let ms = median(far.filter(|&it| agree(it, rough))).unwrap_or(rough);
    let error = |round: &f64| (round / ms - 1.0).abs();
    let round = [ms.round(), 1e3 / (1e3 / ms).round()].into_iter();
    let nearest = round.min_by(|a, b| error(a).total_cmp(&error(b)));
    Some(nearest.filter(|it| error(it) <= ROUNDING).unwrap_or(ms))
}

/// Refuses slack that is positive when late. Arrival − slack then keeps to the ticks, and
/// arrival + slack does not.
pub(super) fn check_sign(inputs: &[Input], quantum_ms: f64) -> Result<(), ReadError> {
    let scatter = |ran: fn(&Input) -> f64| {
        let miss = |(a, b): (&Input, &Input)| ran(b) - ran(a) - (b.tick - a.tick) * quantum_ms;
        median(pairs(inputs, 3).map(|pair| miss(pair).abs())).unwrap_or(0.0)
    };
    let flipped = scatter(|it| it.arrival_ms() - it.slack_ms());
    if scatter(|it| it.due_ms) > 3.0 * flipped + 1.0 {
        return Err(ReadError::new(
            "the slack falls when an input comes early, so it seems to be lateness; negate it, \
             since slack is the time that was left",
        ));
    }
    Ok(())
}

/// The tick's length for a whole file, given its players' `estimates`.
pub(super) fn of_file(
    estimates: impl Iterator<Item = f64>,
    given_ms: Option<f64>,
) -> Result<Option<f64>, ReadError> {
    let Some(ms) = median(estimates) else {
        return Ok(given_ms);
    };
    let advice = match given_ms {
        _ if !(1.0..=1e3).contains(&ms) => {
            "a tick takes 1 to 1,000 ms, so check the unit of the arrivals".into()
        }
        Some(given) if !agree(given, ms) => {
            format!("that is not --quantum {given}, so correct that flag or leave it out")
        }
        _ => return Ok(given_ms.or(Some(ms))),
    };
    Err(ReadError::new(format!(
        "by arrival + slack, the log's ticks are {ms:.3} ms apart; {advice}"
    )))
}
