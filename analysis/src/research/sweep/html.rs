//! A sweep as one page that needs no network and runs no script.

use std::iter;

use super::{Entry, Sweep, split::Part};
use crate::research::{
    load::{LoadError, NamedTrace},
    plot::escape,
    timeline,
};

const WORST_TRACES: usize = 8;
/// More kinds of link than this would not fit a table's columns.
const MAX_KINDS: usize = 12;
const TIMELINE_SECONDS: usize = 15;

impl Sweep {
    /// The report: the families, their frontiers, the worst traces, timelines and the experiment.
    ///
    /// A sweep that came from [`Runs`](super::Runs) holds no traces, so it has timelines only
    /// if `fetched` has those that are [`plotted`](Self::plotted).
    ///
    /// # Errors
    /// If one of `fetched` cannot be replayed.
    pub fn html(&self, fetched: &[NamedTrace]) -> Result<String, LoadError> {
        let plotted = self.plotted().into_iter();
        let traces = Vec::from_iter(plotted.flat_map(|at| self.traces.get(at)).chain(fetched));
        Ok(format!(
            include_str!("report.html"),
            style = include_str!("report.css"),
            verdict = escape(&self.verdict()),
            method = escape(&self.method()),
            families = table(self.table()),
            frontier = self.frontier(None),
            by_kind = self.by_kind(),
            worst = self.worst(),
            timelines = self.timelines(&traces)?,
            experiment = escape(&self.experiment()),
            tuned_on = escape(&self.tuned_on.join(", ")),
            reported_on = escape(&self.reported_on.join(", ")),
        ))
    }

    /// The indices of the traces whose timelines the report shows: a typical one, and the worst.
    pub fn plotted(&self) -> Vec<usize> {
        let ranked = self.ranked_traces();
        let mut traces = vec![ranked[ranked.len() / 2], ranked[0]];
        traces.dedup();
        traces
    }

    fn by_kind(&self) -> String {
        let kinds = self.winner.cost_by_kind_ms.keys();
        if !(2..=MAX_KINDS).contains(&kinds.len()) {
            return String::new();
        }
        let plots: String = kinds.clone().map(|it| self.frontier(Some(it))).collect();
        let header = iter::once("policy".into()).chain(kinds.cloned()).collect();
        let row = |entry: &Entry| {
            let costs = entry.cost_by_kind_ms.values().map(|ms| format!("{ms:.1}"));
            iter::once(entry.policy.clone()).chain(costs).collect()
        };
        let costs = table(iter::once(header).chain(self.entries().map(row)));
        let title = "<h2>Cost by kind of link</h2>\n<p>In milliseconds.</p>";
        format!("<div class=\"kinds\">{plots}</div>\n{title}\n{costs}")
    }

    fn cost(&self, trace: usize, entry: &Entry) -> f64 {
        self.runs.result(trace, entry.index).figures.cost_ms
    }

    /// The held-out traces, from the winner's costliest down.
    fn ranked_traces(&self) -> Vec<usize> {
        let cost = |trace: &usize| self.cost(*trace, &self.winner);
        let mut traces: Vec<usize> = self.runs.traces(Part::Report).collect();
        traces.sort_by(|a, b| cost(b).total_cmp(&cost(a)));
        traces
    }

    fn worst(&self) -> String {
        let row = |trace: usize| {
            let run = self.runs.result(trace, self.winner.index);
            let starved = format!("{:.2}%", 100.0 * run.figures.starved_share);
            let buffering = format!("{:.1}", run.figures.buffering_ms);
            let mut cells = vec![run.trace.clone(), starved, buffering];
            let entries = iter::once(&self.winner).chain(&self.current);
            let entries = entries.chain(&self.hindsight);
            cells.extend(entries.map(|entry| format!("{:.1}", self.cost(trace, entry))));
            cells
        };
        let mut header = vec!["trace", "starved", "buffering ms", "cost ms"];
        header.extend(self.current.as_ref().map(|_| "current's cost"));
        header.extend(self.hindsight.as_ref().map(|_| "hindsight's cost"));
        let rows = self.ranked_traces().into_iter().take(WORST_TRACES).map(row);
        table(iter::once(header.into_iter().map(String::from).collect()).chain(rows))
    }

    fn timelines(&self, traces: &[&NamedTrace]) -> Result<String, LoadError> {
        let typical = "<h2>A typical trace</h2>\n<p>The held-out trace of median cost at its \
                       roughest, under the winner and then under the current policy, if one was named.</p>\n";
        let worst = "<h2>The worst trace</h2>\n<p>At its roughest, under the winner.</p>\n";
        let (settings, strategies) = (&self.runs.plan.settings, &self.runs.plan.strategies);
        let winner = &strategies[self.winner.index];
        let current = self.current.iter().map(|it| &strategies[it.index]);
        let both = iter::once(winner).chain(current).collect();
        let sections = [(typical, both), (worst, vec![winner])];
        let mut html = String::new();
        for (named, (title, strategies)) in traces.iter().zip(sections) {
            let span = timeline::roughest(named, winner, settings, TIMELINE_SECONDS)?;
            html += title;
            for strategy in strategies {
                html += &timeline::svg(named, strategy, settings, Some(span.clone()))?;
            }
        }
        Ok(html)
    }
}

/// The first row is the header.
fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let row = |(index, cells): (usize, Vec<String>)| {
        let tag = if index == 0 { "th" } else { "td" };
        let cell = |text: &String| format!("<{tag}>{}</{tag}>", escape(text));
        format!("<tr>{}</tr>\n", String::from_iter(cells.iter().map(cell)))
    };
    let rows: String = rows.into_iter().enumerate().map(row).collect();
    format!("<div class=\"scroll\"><table>\n{rows}</table></div>\n")
}
