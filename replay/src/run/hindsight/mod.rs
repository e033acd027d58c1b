//! The bound on every policy: the cheapest path of offsets, given the whole trace.

mod arrivals;
mod curve;
mod planner;

use std::ops::RangeInclusive;

use slackline_throttle::{CommandNumber, Fate, Micros, Offset, Pacing};

use self::{
    arrivals::{Arrivals, MAX_COUNT, nanos},
    planner::{Outcome, Planner},
};
use super::{error::RunError, observer::Observer, score::Score, settings::Settings};
use crate::Trace;

/// The longest trace that hindsight plans.
pub const HINDSIGHT_LIMIT: Micros = Micros::millis(2 * 3_600_000);

/// Plans the path, tells `observer` of its packets and commands, and scores it.
pub(super) fn run(
    trace: &Trace,
    settings: &Settings,
    floor: Micros,
    scored: &RangeInclusive<CommandNumber>,
    observer: &mut impl Observer,
) -> Result<Score, RunError> {
    if trace.end() > HINDSIGHT_LIMIT || scored.end().get() > MAX_COUNT as i64 {
        return Err(RunError::TooLongForHindsight);
    }
    let arrivals = Arrivals::new(trace, settings)?;
    let planner = Planner::new(settings, arrivals, scored, [floor, trace.floor()]);
    let (quantum, mut path) = (settings.timing.quantum, planner.path());
    let number = |at: usize| planner.first + at as i64;
    let clock = |at: usize| planner.clock(number(at));
    // After the last scored command the offset stays where it is.
    while let Some(&(last, _)) = path.last().filter(|last| last.0 <= nanos(trace.end())) {
        let time = last + clock(path.len()) - clock(path.len() - 1);
        let outcomes = planner.outcomes(number(path.len()), &(time..=time), false);
        path.extend(outcomes);
    }

    let mut score = settings.empty_score();
    let is_scored = |at: usize| scored.contains(&CommandNumber::new(number(at)));
    let fates = fates(&path, planner.lag as usize, settings.timing.extrapolate);
    for (_, &fate) in fates.iter().enumerate().filter(|(at, _)| is_scored(*at)) {
        score.count(fate);
    }
    let sends: Box<dyn Iterator<Item = i64>> = match settings.pacing {
        Pacing::Frame => Box::new(settings.frames.times(trace).map(nanos)),
        Pacing::Deadline => Box::new(path[..path.len() - 1].iter().map(|it| it.0)),
    };
    let mut frames = settings.frames.times(trace).peekable();
    let mut commands = (planner.first..).zip(fates).peekable();
    let (mut made, mut last_frame) = (0, Micros::ZERO);
    for time in sends {
        while let Some((command, fate)) = commands.next_if(|it| planner.tick(it.0) < time) {
            observer.command(quantum * command, fate);
        }
        let first_made = made;
        made += path[made..].iter().take_while(|it| it.0 <= time).count();
        // Between two commands the clock runs at an even rate.
        let (from, until) = (path[made - 1].0, path[made].0);
        let gained = (clock(made) - clock(made - 1)) * (time - from) / (until - from);
        let offset = Offset::new((clock(made - 1) + gained - time).max(0) / 1000);
        let now = Micros::new(time / 1000);
        while let Some(frame) = frames.next_if(|frame| *frame <= now) {
            last_frame = frame;
        }
        observer.packet(now, offset, trace.fate_at(now));
        score.count_move(now, offset, is_scored(first_made));
        if made > first_made {
            let due = quantum * number(first_made);
            score.count_input([now, last_frame], due, is_scored(first_made));
        }
    }
    for (command, fate) in commands.take_while(|it| quantum * it.0 <= trace.end()) {
        observer.command(quantum * command, fate);
    }
    Ok(score)
}

/// What the server would make of each command. One is predicted if over `extrapolate` in a row have
/// starved, and the one that is `lag` before it is overdue.
fn fates(path: &[(i64, Outcome)], lag: usize, extrapolate: u32) -> Vec<Fate> {
    let mut run = 0;
    let fate = |at: usize| {
        if let Outcome::OnTime(waited) = path[at].1 {
            run = 0;
            return Fate::OnTime { waited };
        }
        run += 1;
        match run > extrapolate && path[at - lag].1 == Outcome::Overdue {
            true => Fate::Predicted,
            false => Fate::Extrapolated,
        }
    };
    (0..path.len()).map(fate).collect()
}
