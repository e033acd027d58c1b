//! A slack log: for each input that a game's server got, the tick that it was for, its arrival, and
//! the time that was left until that tick.
//!
//! Slack is the client's lead less the link's delay, and the log has only that difference. So each
//! input's delay is an estimate of the lead, less its slack.

mod input;
mod lead;
mod quantum;

use slackline_throttle::Micros;

use self::input::Input;
use super::{
    capture::{Builder, Capture, Format},
    links::WHOLE_FILE,
    measured::Measured,
    names::has,
    options::{Measure, Options},
};
use crate::{ReadError, error::quoted, table::is_rounded};

/// The most slack, early or late, that is believed.
pub(super) const MAX_SLACK_MS: f64 = 600e3;
/// The delay that the earliest input is given, unless the user knows better.
const ASSUMED_FLOOR_MS: f64 = 30.0;
/// An input that is earlier than the median by more than this shows the client's clock, as when it
/// has just connected, and not the link. It gets the floor.
const MAX_EARLY_MS: f64 = 200.0;
/// A longer time with no input is time away, and is cut out.
const MAX_GAP_MS: f64 = 2e3;
/// What is left of such a time.
const KEPT_GAP_MS: f64 = 20.0;
/// What a spreadsheet's last row has in place of a player.
const SUMMARIES: &str = "total totals sum average mean";

/// Collects one player's inputs in the order of their file.
#[derive(Debug, Default)]
pub(super) struct Inputs(Vec<Input>);

impl Inputs {
    pub fn push(&mut self, tick: f64, arrival_ms: f64, slack_ms: f64) {
        // Doubling would reserve far more than a thousand long sessions need.
        if self.0.len() == self.0.capacity() {
            self.0.reserve_exact(self.0.len() / 4 + 16);
        }
        self.0.push(Input {
            tick,
            due_ms: arrival_ms + slack_ms,
            // Rounded down, so that the least bit late stays late.
            slack_us: (slack_ms * 1e3 + 1e-4).floor() as i32,
            part: 0,
        });
    }

    /// A capture with a row for each input. A tick with no input has none, so it is not lost.
    pub fn into_capture(self, options: &Options) -> Result<Capture, ReadError> {
        let Self(mut inputs) = self;
        if inputs.is_empty() {
            return Err(ReadError::new("no row has an arrival and a slack"));
        }
        let mut capture = Builder::default();
        capture.duplicates = input::put_in_order(&mut inputs);
        let quantum_ms = quantum::estimate(&inputs);
        quantum_ms.map_or(Ok(()), |ms| quantum::check_sign(&inputs, ms))?;

        let floor_ms = options.floor_ms.unwrap_or(ASSUMED_FLOOR_MS);
        let leads = lead::estimate(&inputs, options.client.zip(quantum_ms), floor_ms);
        let need = |(input, lead_ms): (&Input, &f64)| lead_ms - input.slack_ms();
        let mut needs = Vec::from_iter(inputs.iter().zip(&leads).map(need));
        needs.sort_unstable_by(f64::total_cmp);
        let min_need = needs[0].max(needs[needs.len() / 2] - MAX_EARLY_MS);

        let (mut time_ms, mut cut_ms, mut previous) = (0.0, 0.0, inputs[0]);
        let mut timed = Vec::with_capacity(inputs.len());
        for (&input, lead_ms) in inputs.iter().zip(&leads) {
            let mut gap = input.due_ms - previous.due_ms;
            if !(0.0..=MAX_GAP_MS).contains(&gap) {
                (cut_ms, gap) = (cut_ms + gap.max(0.0), KEPT_GAP_MS);
            }
            (time_ms, previous) = (time_ms + gap, input);
            let delay_ms = floor_ms + (need((&input, lead_ms)) - min_need).max(0.0);
            capture.push(time_ms, Some(delay_ms))?;
            timed.push((Micros::from_ms(time_ms), Micros::new(input.slack_us.into())));
        }
        if cut_ms >= MAX_GAP_MS {
            capture.warn("times of over 2 s with no input, as around a reconnect, are cut out");
        }
        let mut capture = capture.finish(Format::SlackLog, Measure::OneWay)?;
        capture.facts.measured = Some(Measured::new(timed, quantum_ms));
        Ok(capture)
    }
}

/// Gives each of a file's captures its player's name and the file's tick length. Only a player whose
/// ticks clearly have another length, as in another mode of the game, keeps that.
pub(super) fn finish_file(
    captures: &mut Vec<Capture>,
    only_player: &str,
    options: &Options,
) -> Result<(), ReadError> {
    let is_summary = |last: &mut Capture| {
        let name = last.link.as_deref().unwrap_or_default();
        last.facts.format == Format::SlackLog && last.facts.samples == 1 && has(name, SUMMARIES)
    };
    while captures.len() > 1
        && let Some(last) = captures.pop_if(is_summary)
    {
        let name = quoted(&last.link.unwrap_or_default());
        let warning = format!("{WHOLE_FILE}the row {name} is taken for a summary, and left out");
        captures[0].warnings.push(warning);
    }
    let all = captures.iter().flat_map(|it| &it.facts.measured);
    let of_file = quantum::of_file(all.flat_map(|it| it.quantum_ms), options.quantum_ms)?;
    for capture in captures {
        let player = capture.link.as_deref().unwrap_or(only_player);
        if let Some(measured) = &mut capture.facts.measured {
            let (inputs, copies) = (capture.facts.samples, capture.facts.duplicates);
            if copies > inputs / 10 {
                check_one_player(player, options)?;
            }
            let is_other = |own: &f64| {
                (1.0..=1e3).contains(own) && of_file.is_some_and(|it| !quantum::agree(it, *own))
            };
            measured.quantum_ms = measured.quantum_ms.filter(is_other).or(of_file);
            measured.player = (!player.is_empty()).then(|| player.into());
        }
    }
    Ok(())
}

/// For a player with many inputs that came twice. Were these several players' inputs, only the
/// earliest for each tick would count, and the late ones would vanish.
fn check_one_player(player: &str, options: &Options) -> Result<(), ReadError> {
    if is_rounded(player) {
        return Err(ReadError::new(format!(
            "ids such as {} have been rounded, so different players share one; export the log \
             again with the ids as text",
            quoted(player)
        )));
    }
    if player.is_empty() && options.link_column.is_none() {
        return Err(ReadError::new(
            "many rows repeat a tick, and no column names the player; name it with --link-column, \
             or pass `--link-column none` if these are one player's resent inputs",
        ));
    }
    Ok(())
}
