//! A sweep's conclusion: in a table, in sentences, and as an experiment file.

use slackline_throttle::{Pacing, Timing};

use super::{Entry, Split, Sweep, resample::MIN_TRACES};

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
        let price = self.runs.plan.settings.price;
        format!("{settings} settings at price {price}, tuned {how}.")
    }

    /// Whether the winner beats the current policy, and how sure that is.
    pub fn verdict(&self) -> String {
        let (winner, current) = (&self.winner, &self.current);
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
        let best = match winner.difference_ms < 0.0 {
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
        let row = |entry: &Entry| {
            let (figures, is_other) = (&entry.figures, entry.index != self.current.index);
            let ms = |ms: f64| Some(format!("{ms:.1}"));
            let suffix = if is_other { "" } else { " (current)" };
            let own = entry.cost_interval_ms;
            let own = own.map(|[a, b]| format!("{a:.1} to {b:.1}"));
            let difference = is_other.then(|| format!("{:+.1}", entry.difference_ms));
            let against = entry.difference_interval_ms.filter(|_| is_other);
            let against = against.map(|[a, b]| format!("{a:+.1} to {b:+.1}"));
            let percent = |share: f64, digits| Some(format!("{:.digits$}%", 100.0 * share));
            [
                ("policy", Some(format!("{}{suffix}", entry.policy))),
                ("tuning cost", ms(entry.tuning_cost_ms)),
                ("cost ms", ms(figures.cost_ms)),
                ("95% interval", own),
                ("against current", difference),
                ("95% interval", against),
                ("starved", percent(figures.starved_share, 2)),
                ("buffering ms", ms(figures.buffering_ms)),
                ("dilation", percent(figures.dilation, 1)),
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
        let others = [&self.winner, &self.current].into_iter().filter(is_new);
        self.families.iter().chain(others).chain(&self.hindsight)
    }

    /// An experiment file that tries the winner against the current policy on live players. It
    /// states each setting that was swept with, unless that is the default.
    pub fn experiment(&self) -> String {
        let (settings, default) = (&self.runs.plan.settings, Timing::default());
        let (quantum, tick) = (settings.timing.quantum, settings.timing.tick);
        let (slew, predict_when) = (settings.timing.slew, settings.timing.predict_when);
        let mut shared = format!("price = {:?}\n", settings.price);
        if (quantum, tick) != (default.quantum, default.tick) {
            shared += &format!("quantum = {}\ntick = {}\n", quantum.ms(), tick.ms());
        }
        let mut of_arm = String::new();
        if settings.pacing != Pacing::default() {
            of_arm += &format!("pacing = \"{}\"\n", settings.pacing);
        }
        if slew != default.slew {
            of_arm += &format!("slew = {slew:?}\n");
        }
        if predict_when != default.predict_when {
            of_arm += &format!("predict_when = \"{predict_when}\"\n");
        }
        let (winner, current) = (&self.winner, &self.current);
        let arms = [("current", current), ("winner", winner)].map(|(name, entry)| {
            // A JSON string is a TOML string too.
            let policy = serde_json::Value::from(&*entry.policy);
            format!("\n[[experiment.arm]]\nname = \"{name}\"\npolicy = {policy}\n{of_arm}")
        });
        format!(
            "[[experiment]]\nname = \"{}-against-current\"\n\
             description = \"In replay the best other policy cost {:.1} ms and the current policy {:.1} ms.\"\n\
             control = \"current\"\n{shared}{}",
            winner.family,
            winner.figures.cost_ms,
            current.figures.cost_ms,
            arms.concat(),
        )
    }
}
