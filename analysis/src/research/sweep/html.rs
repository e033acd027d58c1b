//! A sweep as one page that needs no network and runs no script.

use super::{Entry, Sweep, split::Part};
use crate::research::{
    compare::Outcome,
    load::{LoadError, NamedTrace},
    timeline,
};

const WORST_TRACES: usize = 8;
/// More kinds of link than this would not fit a table's columns.
const MAX_KINDS: usize = 12;
const TIMELINE_SECONDS: usize = 15;

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Slackline sweep</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2937; background: #fff;
  max-width: 1100px; margin: 0 auto; padding: 16px 20px 60px; }
h2 { margin: 40px 0 4px; }
p { max-width: 52em; overflow-wrap: anywhere; }
.verdict { font-size: 17px; max-width: none; padding: 12px 16px; background: #eef6fb;
  border-left: 4px solid #0072b2; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 5px 9px; text-align: right; border-bottom: 1px solid #e5e7eb; }
td { white-space: nowrap; }
th { vertical-align: bottom; }
th:first-child, td:first-child { text-align: left; }
svg { display: block; width: 100%; height: auto; margin-top: 16px; }
.kinds { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 420px), 1fr)); }
pre { background: #f3f4f6; padding: 12px 16px; overflow-x: auto; }
</style>
<h1>Slackline sweep</h1>
"#;

impl Sweep {
    /// The report: the families, their frontiers, the worst traces, timelines and the experiment.
    /// A sweep that came [`from_runs`](Self::from_runs) has no rows, and so no timelines.
    pub fn html(&self) -> Result<String, LoadError> {
        let traces = self.pictured().into_iter();
        let traces: Vec<_> = traces.filter_map(|at| self.runs.traces.get(at)).collect();
        self.html_with(&traces)
    }

    /// The places of the traces whose timelines the report shows: a typical one, and the worst.
    pub fn pictured(&self) -> Vec<usize> {
        let ranked = self.ranked_traces();
        let mut places = vec![ranked[ranked.len() / 2], ranked[0]];
        places.dedup();
        places
    }

    /// As [`html`](Self::html), given the traces that are [`pictured`](Self::pictured).
    pub fn html_with(&self, pictured: &[&NamedTrace]) -> Result<String, LoadError> {
        let kinds: Vec<&str> = self
            .winner
            .cost_by_kind_ms
            .keys()
            .map(String::as_str)
            .collect();
        let mut page = format!(
            "{HEAD}<p class=\"verdict\">{}</p>\n",
            escape(&self.verdict())
        );
        page += &paragraph(&format!(
            "{} Cost is mean buffering plus the price times the starved share. Means are taken \
             within each kind of link, then across kinds, and intervals come from resampling whole \
             traces. This is a replay: the experiment at the end checks it on players.",
            self.method()
        ));
        page += &section(
            "The best setting of each family",
            "In order of cost on the tuning traces.",
        );
        page += &table(&self.table());

        page += &section(
            "Frontier",
            "Lower and further left is better. A line joins a family's settings that none of its \
             others beats on both, and the large dot is the one chosen in tuning. Settings beyond \
             the axes are left out.",
        );
        page += &self.frontier(None);
        if (2..=MAX_KINDS).contains(&kinds.len()) {
            let pictures: String = kinds.iter().map(|kind| self.frontier(Some(kind))).collect();
            page += &format!("<div class=\"kinds\">{pictures}</div>\n");
            page += &section("Cost by kind of link", "In milliseconds.");
            page += &table(&self.by_kind(&kinds));
        }

        let ranked = self.ranked_traces();
        page += &section(
            "The worst traces",
            "The held-out traces on which the winner costs most.",
        );
        page += &table(&self.worst(&ranked));
        page += &self.timelines(pictured)?;

        page += &section(
            "Try it on players",
            "Save this, and pass it to slackline serve --experiments.",
        );
        page += &format!("<pre>{}</pre>\n", escape(&self.experiment()));
        for (part, names) in [("Tuning", &self.tuned_on), ("Held-out", &self.reported_on)] {
            let names = paragraph(&names.join(", "));
            page += &format!("<details><summary>{part} traces</summary>{names}</details>\n");
        }
        Ok(page + "</html>\n")
    }

    fn by_kind(&self, kinds: &[&str]) -> Vec<Vec<String>> {
        let row = |entry: &Entry| {
            let costs = entry
                .cost_by_kind_ms
                .values()
                .map(|cost| format!("{cost:.1}"));
            [entry.policy.clone()].into_iter().chain(costs).collect()
        };
        let header = ["policy"]
            .iter()
            .chain(kinds)
            .map(|name| name.to_string())
            .collect();
        [header]
            .into_iter()
            .chain(self.entries().map(row))
            .collect()
    }

    fn outcome(&self, trace: usize, entry: &Entry) -> &Outcome {
        &self.runs.outcomes[trace * self.runs.strategies.len() + entry.index]
    }

    /// The held-out traces, the winner's dearest first.
    fn ranked_traces(&self) -> Vec<usize> {
        let cost = |trace: &usize| self.outcome(*trace, &self.winner).figures.cost_ms;
        let mut traces: Vec<usize> = self.runs.places(Part::Report).collect();
        traces.sort_by(|a, b| cost(b).total_cmp(&cost(a)));
        traces
    }

    fn worst(&self, ranked: &[usize]) -> Vec<Vec<String>> {
        let row = |trace: &usize| {
            let cost = |entry| format!("{:.1}", self.outcome(*trace, entry).figures.cost_ms);
            let Outcome {
                trace: name,
                figures,
                ..
            } = self.outcome(*trace, &self.winner);
            let starved = format!("{:.2}%", 100.0 * figures.starved_share);
            let own = [
                name.clone(),
                starved,
                format!("{:.1}", figures.buffering_ms),
            ];
            let others = [&self.winner, &self.current]
                .into_iter()
                .chain(&self.hindsight);
            own.into_iter().chain(others.map(cost)).collect()
        };
        let header = [
            "trace",
            "starved",
            "buffering ms",
            "cost ms",
            "current's cost",
        ]
        .into_iter();
        let header = header.chain(self.hindsight.as_ref().map(|_| "hindsight's cost"));
        let rows = ranked.iter().take(WORST_TRACES).map(row);
        [header.map(String::from).collect()]
            .into_iter()
            .chain(rows)
            .collect()
    }

    fn timelines(&self, pictured: &[&NamedTrace]) -> Result<String, LoadError> {
        let Some(typical) = pictured.first() else {
            return Ok(String::new());
        };
        let runs = &self.runs;
        let draw = |named: &NamedTrace, entries: &[&Entry]| {
            let winner = &runs.strategies[self.winner.index];
            let span = timeline::roughest(named, winner, &runs.settings, TIMELINE_SECONDS)?;
            let picture = |entry: &&Entry| {
                let strategy = &runs.strategies[entry.index];
                timeline::picture(named, strategy, &runs.settings, Some(span.clone()))
            };
            entries.iter().map(picture).collect::<Result<String, _>>()
        };
        let mut part = section(
            "A typical trace",
            "The held-out trace of median cost at its roughest, under the winner and then under \
             the current policy.",
        );
        part += &draw(typical, &[&self.winner, &self.current])?;
        if let Some(worst) = pictured.get(1) {
            part += &section("The worst trace", "At its roughest, under the winner.");
            part += &draw(worst, &[&self.winner])?;
        }
        Ok(part)
    }
}

fn section(title: &str, text: &str) -> String {
    format!("<h2>{title}</h2>\n{}", paragraph(text))
}

fn paragraph(text: &str) -> String {
    format!("<p>{}</p>\n", escape(text))
}

/// The first row is the header.
fn table(rows: &[Vec<String>]) -> String {
    let row = |(index, cells): (usize, &Vec<String>)| {
        let tag = if index == 0 { "th" } else { "td" };
        let cells: String = cells
            .iter()
            .map(|cell| format!("<{tag}>{}</{tag}>", escape(cell)))
            .collect();
        format!("<tr>{cells}</tr>\n")
    };
    let rows: String = rows.iter().enumerate().map(row).collect();
    format!("<div class=\"scroll\"><table>\n{rows}</table></div>\n")
}

/// For text between tags; nothing of a user's goes into an attribute.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
