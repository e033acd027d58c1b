//! A sweep's conclusion: in a table, in sentences, and as an experiment file.

use slackline_throttle::Pacing;

use super::{Entry, Split, Sweep, resample::MIN_TRACES};

impl Sweep {
    /// What was tuned and what was held out, in a sentence.
    pub fn method(&self) -> String {
        let settings = self.runs.strategies.len() - usize::from(self.hindsight.is_some());
        let (tuned, reported) = (self.tuned_on.len(), self.reported_on.len());
        let how = match self.split {
            Split::Traces => {
                format!("tuned on {tuned} of the traces and reported on the other {reported}")
            }
            Split::Time => "tuned on the start of the only trace and reported on its end".into(),
            Split::None => {
                "tuned and reported on the same traces, which flatters the winner".into()
            }
        };
        format!(
            "{settings} settings at price {}, {how}.",
            self.runs.settings.price
        )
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
                format!(
                    "The difference is {low:+.1} to {high:+.1} ms (95% interval), so {reading}."
                )
            }
        };
        let advice = match winner.difference_ms < 0.0 {
            true => "",
            false => "Keep the current policy: nothing that was tried beats it. The best other, ",
        };
        let comma = if advice.is_empty() { "" } else { "," };
        format!(
            "{advice}{}{comma} costs {:.1} ms, against {:.1} ms for the current {}. {sureness}",
            winner.policy, winner.figures.cost_ms, current.figures.cost_ms, current.policy
        )
    }

    /// The header and rows of the table of families, then the current policy and hindsight.
    pub fn table(&self) -> Vec<Vec<String>> {
        let header = [
            "policy",
            "tuning cost",
            "cost ms",
            "95% interval",
            "against current",
            "95% interval",
            "starved",
            "buffering ms",
            "dilation",
            "above hindsight",
        ];
        let row = |entry: &Entry| {
            let is_current = entry.index == self.current.index;
            let figures = &entry.figures;
            let difference = entry.difference_interval_ms.filter(|_| !is_current);
            vec![
                format!(
                    "{}{}",
                    entry.policy,
                    if is_current { " (current)" } else { "" }
                ),
                format!("{:.1}", entry.tuning_cost_ms),
                format!("{:.1}", figures.cost_ms),
                entry
                    .cost_interval_ms
                    .map_or(String::new(), |[a, b]| format!("{a:.1} to {b:.1}")),
                if is_current {
                    String::new()
                } else {
                    format!("{:+.1}", entry.difference_ms)
                },
                difference.map_or(String::new(), |[a, b]| format!("{a:+.1} to {b:+.1}")),
                format!("{:.2}%", 100.0 * figures.starved_share),
                format!("{:.1}", figures.buffering_ms),
                format!("{:.1}%", 100.0 * figures.dilation),
                figures
                    .above_hindsight_ms
                    .map_or(String::new(), |ms| format!("{ms:.1}")),
            ]
        };
        let mut rows = vec![header.map(String::from).to_vec()];
        rows.extend(self.entries().map(row));
        for column in (0..header.len()).rev() {
            if rows[1..].iter().all(|row| row[column].is_empty()) {
                rows.iter_mut().for_each(|row| drop(row.remove(column)));
            }
        }
        rows
    }

    /// The families' best, then the winner and the current policy if they are not among those,
    /// then hindsight.
    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        let is_new = |entry: &&Entry| self.families.iter().all(|best| best.index != entry.index);
        let others = [&self.winner, &self.current].into_iter().filter(is_new);
        self.families.iter().chain(others).chain(&self.hindsight)
    }

    /// An experiment file that tries the winner against the current policy on live players.
    pub fn experiment(&self) -> String {
        // A JSON string is a TOML string too.
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        let is_paced = self.runs.settings.pacing == Pacing::Deadline;
        let pacing = if is_paced {
            "pacing = \"deadline\"\n"
        } else {
            ""
        };
        let arm = |name, entry: &Entry| {
            let policy = quoted(&entry.policy);
            format!("\n[[experiment.arm]]\nname = \"{name}\"\npolicy = {policy}\n{pacing}")
        };
        let (winner, current) = (&self.winner, &self.current);
        format!(
            "[[experiment]]\nname = \"{}-against-current\"\n\
             description = \"In replay the best other policy cost {:.1} ms and the current policy {:.1} ms.\"\n\
             control = \"current\"\nprice = {:?}\n{}{}",
            winner.family,
            winner.figures.cost_ms,
            current.figures.cost_ms,
            self.runs.settings.price,
            arm("current", current),
            arm("winner", winner),
        )
    }
}
