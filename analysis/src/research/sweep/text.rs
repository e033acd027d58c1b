//! A sweep's conclusion: in a table, in sentences, and as an experiment file.

use slackline_throttle::{Pacing, Timing};

use super::{Entry, Split, Sweep, resample::MIN_TRACES};

/// The share of players that a new experiment enrols until it is ramped.
const FIRST_COVERAGE: &str = "5%";

impl Sweep {
    /// What was tuned and what was held out, in a sentence.
    pub fn method(&self) -> String {
        let settings = self.runs.plan.strategies.len() - usize::from(self.hindsight.is_some());
        let (tuned, reported) = (self.tuned_on.len(), self.reported_on.len());
        let how = match self.split {
            Split::Traces => {
                &format!("on {tuned} of the traces and reported on the other {reported}")
            }
            Split::Time => "on the start of the only trace and reported on its end",
            Split::None => "and reported on the same traces, which flatters the winner",
        };
        let prices = self.runs.plan.settings.prices_in_words();
        format!("{settings} settings at {prices}, tuned {how}.")
    }

    /// Whether the winner beats the current policy or what was measured, and how sure that is.
    pub fn verdict(&self) -> String {
        let gain = self
            .measured
            .as_ref()
            .map(|it| it.in_words(&self.winner.policy));
        match gain {
            Some(gain) if self.current.is_none() => gain,
            Some(gain) => format!("{} {gain}", self.against_current()),
            None => self.against_current(),
        }
    }

    fn against_current(&self) -> String {
        let winner = &self.winner;
        let Some(current) = &self.current else {
            return format!(
                "{} costs {:.1} ms. To learn what that gains, name the policy that you run now \
                 with --current.",
                winner.policy, winner.figures.cost_ms
            );
        };
        let sureness = match winner.difference_interval_ms {
            None => format!(
                "An interval needs {MIN_TRACES} held-out traces, so this says little about other links."
            ),
            Some([low, high]) => {
                let reading = match (high < 0.0, low > 0.0) {
                    (true, _) => "it is better",
                    (_, true) => "the current policy is better",
                    _ => "these traces do not tell the two apart",
                };
                let interval = format!("{low:+.1} to {high:+.1} ms (95% interval)");
                format!("The difference is {interval}, so {reading}.")
            }
        };
        let keep = "Keep the current policy: nothing that was tried beats it.";
        let best = match winner.figures.cost_ms < current.figures.cost_ms {
            true => winner.policy.clone(),
            false => format!("{keep} The best other, {},", winner.policy),
        };
        format!(
            "{best} costs {:.1} ms, against {:.1} ms for the current {}. {sureness}",
            winner.figures.cost_ms, current.figures.cost_ms, current.policy
        )
    }

    /// The header and rows of the table of families, then the current policy and hindsight.
    pub fn table(&self) -> Vec<Vec<String>> {
        let has_two_prices = self.runs.plan.settings.has_cheap_extrapolation();
        let row = |entry: &Entry| {
            let figures = &entry.figures;
            let is_other = self
                .current
                .as_ref()
                .is_none_or(|it| it.index != entry.index);
            let ms = |ms: f64| Some(format!("{ms:.1}"));
            let suffix = if is_other { "" } else { " (current)" };
            let own = entry.cost_interval_ms;
            let own = own.map(|[a, b]| format!("{a:.1} to {b:.1}"));
            let difference = entry.difference_ms.filter(|_| is_other);
            let against = entry.difference_interval_ms.filter(|_| is_other);
            let against = against.map(|[a, b]| format!("{a:+.1} to {b:+.1}"));
            let percent = |share: f64, digits| Some(format!("{:.digits$}%", 100.0 * share));
            [
                ("policy", Some(format!("{}{suffix}", entry.policy))),
                ("tuning cost", ms(entry.tuning_cost_ms)),
                ("cost ms", ms(figures.cost_ms)),
                ("95% interval", own),
                ("dilation", percent(figures.dilation, 1)),
                ("against current", difference.map(|ms| format!("{ms:+.1}"))),
                ("95% interval", against),
                (
                    "against measured",
                    (figures.measured_cost_ms).map(|ms| format!("{:+.1}", figures.cost_ms - ms)),
                ),
                ("starved", percent(figures.starved_share, 2)),
                (
                    "predicted",
                    percent(figures.predicted_share, 2).filter(|_| has_two_prices),
                ),
                ("buffering ms", ms(figures.buffering_ms)),
                (
                    "reversals/s",
                    Some(format!("{:.1}", figures.reversals_per_second)),
                ),
                ("above hindsight", figures.above_hindsight_ms.and_then(ms)),
            ]
        };
        // A column that is empty for the winner is empty in every row.
        let winner = row(&self.winner);
        let shown = || (0..winner.len()).filter(|&at| winner[at].1.is_some());
        let mut table = vec![shown().map(|at| winner[at].0.into()).collect()];
        for mut row in self.entries().map(row) {
            let cells = shown().map(|at| row[at].1.take().unwrap_or_default());
            table.push(cells.collect());
        }
        table
    }

    /// The families' best, then the winner and the current policy if they are not among those,
    /// then hindsight.
    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        let is_new = |entry: &&Entry| self.families.iter().all(|best| best.index != entry.index);
        let others = [&self.winner]
            .into_iter()
            .chain(&self.current)
            .filter(is_new);
        self.families.iter().chain(others).chain(&self.hindsight)
    }

    /// An experiment file that tries the winner on a few live players, against the current policy
    /// or else against the game's own controller that was measured, or else against whatever the
    /// servers run. It states each setting that was swept with, unless that is the default.
    pub fn experiment(&self) -> String {
        let (settings, default) = (&self.runs.plan.settings, Timing::default());
        let (quantum, tick) = (settings.timing.quantum, settings.timing.tick);
        let (slew, predict_when) = (settings.timing.slew, settings.timing.predict_when);
        let [extrapolation_price, price] = settings.prices();
        let mut shared = format!("coverage = \"{FIRST_COVERAGE}\"\nprice = {price:?}\n");
        if settings.has_cheap_extrapolation() {
            shared += &format!("extrapolation_price = {extrapolation_price:?}\n");
        }
        if (quantum, tick) != (default.quantum, default.tick) {
            shared += &format!("quantum = {}\ntick = {}\n", quantum.ms(), tick.ms());
        }
        let Timing {
            extrapolate,
            headroom,
            ..
        } = settings.timing;
        if (extrapolate, headroom) != (default.extrapolate, default.headroom) {
            let swept = format!(
                "extrapolate = {extrapolate} and a headroom of {} ms",
                headroom.ms()
            );
            shared +=
                &format!("# Run it on servers with {swept}, as swept. No file can set those.\n");
        }
        let mut of_arm = String::new();
        // A game's own client takes no pacing from the server, and would join no arm that sets one.
        let has_own_client = self.measured.is_some() || settings.client.is_some();
        if settings.pacing != Pacing::default() && !has_own_client {
            of_arm += &format!("pacing = \"{}\"\n", settings.pacing);
        }
        if slew != default.slew {
            of_arm += &format!("slew = {slew:?}\n");
        }
        if predict_when != default.predict_when {
            of_arm += &format!("predict_when = \"{predict_when}\"\n");
        }
        let arm = |name: &str, entry: Option<&Entry>| {
            let policy = entry.and_then(|entry| self.runs.plan.strategies[entry.index].policy());
            // A live server does not know the prices that scored the policy, so they are spelt out.
            let policy = policy.map(|policy| settings.priced(policy).to_string());
            let policy = policy.or(self.measured.as_ref().map(|_| "game".into()));
            // A JSON string is a TOML string too.
            let policy = policy.map(|it| format!("policy = {}\n", serde_json::Value::from(it)));
            let policy = policy.unwrap_or_default();
            format!("\n[[experiment.arm]]\nname = \"{name}\"\n{policy}{of_arm}")
        };
        let (winner, current) = (&self.winner, self.current.as_ref());
        let against = |it: &Entry| format!(" and the current policy {:.1} ms", it.figures.cost_ms);
        format!(
            "[[experiment]]\nname = \"{}-against-current\"\n\
             description = \"In replay the winner cost {:.1} ms{}.\"\n\
             control = \"current\"\n{shared}{}{}",
            winner.family,
            winner.figures.cost_ms,
            current.map(against).unwrap_or_default(),
            arm("current", current),
            arm("winner", Some(winner)),
        )
    }
}
