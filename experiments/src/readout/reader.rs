//! Takes players one at a time, in memory that does not grow with them.

use std::collections::BTreeSet;

use super::{
    Outlier, PlayerTotals, Readout, Span, Study, analyze,
    cohort_sums::{CohortSums, Survey},
    headcount::Headcount,
    platforms::Platforms,
    units::Entry,
};

/// How many outliers a readout names.
const MAX_OUTLIERS: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Pass {
    /// Learns the caps, and when each arm ran.
    Survey,
    /// Sums and counts everything.
    Whole,
    /// Sums the arms that ran only in this span, and the control beside them.
    Shared(Span),
    Done,
}

/// Makes a [`Readout`] in a few passes over the players.
///
/// The first two passes are over the study's own span. One more follows for each arm that ran for
/// only a part of it.
///
/// ```
/// use slackline_experiments::{Config, readout::{PlayerTotals, Reader, Span, Study}};
///
/// # fn players_summed_over(_: Span) -> Vec<PlayerTotals> { Vec::new() }
/// let config: Config = "[[experiment]]
///     name = 'e'
///     arm = [{ name = 'a', policy = 'acf' }, { name = 'b', policy = 'psd' }]"
///     .parse()?;
/// let mut reader = Reader::new(Study::new(&config, "e", None).unwrap());
/// while let Some(span) = reader.next_pass() {
///     for player in players_summed_over(span) {
///         reader.add(player);
///     }
/// }
/// assert_eq!(reader.finish().control, "a");
/// # Ok::<(), slackline_experiments::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Reader {
    study: Study,
    pass: Option<Pass>,
    /// The sums of the unit that is being read.
    parts: Vec<PlayerTotals>,
    surveys: Vec<Survey>,
    cohorts: Vec<CohortSums>,
    /// Those that still need a pass.
    spans: BTreeSet<Span>,
    platforms: Platforms,
    units: u64,
    testers: Headcount,
    cheats: Headcount,
    in_two_arms: u64,
    unknown: u64,
    outliers: Vec<Outlier>,
}

impl Reader {
    /// A reader that is ready for [`next_pass`](Self::next_pass).
    pub fn new(study: Study) -> Self {
        Self {
            pass: None,
            parts: Vec::new(),
            surveys: vec![Survey::new(&study); study.experiment().cohorts.len()],
            cohorts: Vec::new(),
            spans: BTreeSet::new(),
            platforms: Platforms::default(),
            units: 0,
            testers: Headcount::default(),
            cheats: Headcount::default(),
            in_two_arms: 0,
            unknown: 0,
            outliers: Vec::new(),
            study,
        }
    }

    /// Ends a pass and begins the next, for which the players are to be summed over the span that
    /// is returned. `None` once there is no more to read.
    pub fn next_pass(&mut self) -> Option<Span> {
        self.end_unit();
        let pass = match self.pass {
            None => Pass::Survey,
            Some(Pass::Survey) => {
                let surveys = self.surveys.drain(..).enumerate();
                self.cohorts = Vec::from_iter(surveys.map(|(at, it)| it.finish(&self.study, at)));
                let shared = self.cohorts.iter().flat_map(|it| &it.shared);
                self.spans = shared.flatten().map(|it| it.span).collect();
                Pass::Whole
            }
            Some(_) => self.spans.pop_first().map_or(Pass::Done, Pass::Shared),
        };
        self.pass = Some(pass);
        match pass {
            Pass::Survey | Pass::Whole => Some(self.study.span),
            Pass::Shared(span) => Some(span),
            Pass::Done => None,
        }
    }

    /// Takes the next player, in order of unit, then of cohort and then of player.
    pub fn add(&mut self, player: PlayerTotals) {
        if self.parts.last().is_some_and(|it| it.unit != player.unit) {
            self.end_unit();
        }
        if !player.forced {
            self.parts.push(player);
        } else if self.pass == Some(Pass::Whole) {
            self.testers.add(&player);
        }
    }

    fn end_unit(&mut self) {
        let mut parts = std::mem::take(&mut self.parts);
        let is_mixed = parts.iter().any(|part| part.arm != parts[0].arm);
        let (study, counts) = (&self.study, self.pass == Some(Pass::Whole));
        let e = study.experiment();
        self.in_two_arms += u64::from(counts && is_mixed);
        let mut has_rows = false;
        for all in parts.chunk_by(|a, b| a.cohort == b.cohort) {
            let entry = Entry::new(e, all);
            if counts {
                entry.parts.iter().for_each(|it| self.platforms.add(e, it));
                let flagged = all.iter().filter(|it| it.totals.is_flagged());
                flagged.for_each(|part| self.cheats.add(part));
            }
            if is_mixed {
                continue;
            }
            let cohort = e.cohorts.iter().position(|it| it.name == all[0].cohort);
            let arm = e.arms.iter().position(|it| it.name == all[0].arm);
            let Some((cohort, arm)) = cohort.zip(arm) else {
                self.unknown += u64::from(counts);
                continue;
            };
            match self.pass {
                Some(Pass::Survey) => self.surveys[cohort].add(study, arm, &entry),
                Some(Pass::Whole) => {
                    has_rows |= entry.honest.has_rows();
                    self.cohorts[cohort].add(study, study.span, arm, &entry);
                    // A cap touches only a few dozen units, so this list stays short.
                    let outlier = self.cohorts[cohort].outlier(study, &entry);
                    self.outliers.extend(outlier);
                }
                Some(Pass::Shared(span)) => self.cohorts[cohort].add(study, span, arm, &entry),
                Some(Pass::Done) | None => {}
            }
        }
        self.units += u64::from(has_rows);
        parts.clear();
        self.parts = parts;
    }

    /// The statistics and verdicts. A pass that was not made counts as one with no players.
    pub fn finish(mut self) -> Readout {
        while self.next_pass().is_some() {}
        let e = self.study.experiment();
        let rank = |it: &Outlier| (it.metric == e.metric, it.excess);
        self.outliers.sort_by(|a, b| {
            let (a, b) = (rank(a), rank(b));
            b.0.cmp(&a.0).then(b.1.total_cmp(&a.1))
        });
        self.outliers.truncate(MAX_OUTLIERS);
        Readout {
            platforms: self.platforms.finish(e),
            units: self.units,
            testers: self.testers.count(),
            cheats: self.cheats.count(),
            in_two_arms: self.in_two_arms,
            unknown: self.unknown,
            outliers: self.outliers,
            ..analyze::readout(&self.study, &self.cohorts)
        }
    }
}

impl Study {
    /// Analyses players who are all in memory, in any order. Their sums cannot be split by time,
    /// so every arm is compared over all of it.
    pub fn read(&self, players: &[PlayerTotals]) -> Readout {
        let mut players = Vec::from_iter(players);
        players.sort_by_key(|p| (&p.unit, &p.cohort, &p.player));
        let mut reader = Reader::new(self.clone());
        while reader.next_pass().is_some() {
            reader.spans.clear();
            reader
                .cohorts
                .iter_mut()
                .for_each(|it| it.shared.fill(None));
            players.iter().for_each(|&it| reader.add(it.clone()));
        }
        reader.finish()
    }
}
