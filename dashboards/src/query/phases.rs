//! Finds the experiment and the phase that an address names, or says that there is none.

use std::collections::BTreeSet;

use slackline_experiments::{Config, readout::scope::default_phase};
use slackline_http::Problem;
use slackline_telemetry::{
    Error,
    control::{Phase, Store},
};
use sqlx::PgPool;

/// Milliseconds of buffering that a starved command is worth, unless an experiment says otherwise.
pub(super) const DEFAULT_PRICES: [f64; 2] = [500.0; 2];
/// How many experiments a refusal lists.
const MAX_NAMED: usize = 10;

/// One experiment's phases. Servers that are not ours send rows of phases that were never stored.
pub(crate) struct Phases {
    /// As it is stored, whatever letter case it was asked for in.
    pub experiment: String,
    /// The newest first.
    stored: Vec<Phase>,
    /// Each phase that has rows, and whether they are simulated. One with both kinds is here twice.
    played: Vec<(i32, bool)>,
}

impl Phases {
    /// Refuses with a 404 if there is no such experiment, or if it lacks `phase`.
    pub async fn find(pool: &PgPool, name: &str, phase: Option<u32>) -> Result<Self, Problem> {
        let mut found = Self::load(pool, name).await?;
        if found.numbers().is_empty() {
            let names = Store::new(pool.clone()).names().await?;
            let is_meant = |it: &&String| it.to_lowercase() == name.trim().to_lowercase();
            let refuse = || match &names[..names.len().min(MAX_NAMED)] {
                [] => format!("no such experiment: {name:?}; there is none yet"),
                newest => format!("no such experiment: {name:?}; the newest are {newest:?}"),
            };
            let meant = names.iter().find(is_meant);
            let meant = meant.ok_or_else(|| Problem::not_found(refuse()))?;
            found = Self::load(pool, meant).await?;
        }
        let (name, numbers) = (&found.experiment, Vec::from_iter(found.numbers()));
        match phase.filter(|phase| !numbers.contains(phase)) {
            Some(phase) => Err(Problem::not_found(format!(
                "no such phase: {phase}; experiment {name:?} has {numbers:?}"
            ))),
            None => Ok(found),
        }
    }

    async fn load(pool: &PgPool, name: &str) -> Result<Self, Error> {
        let sql = "SELECT DISTINCT phase, simulated FROM time_totals WHERE grain = 'day' AND experiment = $1";
        Ok(Self {
            experiment: name.to_owned(),
            stored: Store::new(pool.clone()).phases(Some(name)).await?,
            played: sqlx::query_as(sql).bind(name).fetch_all(pool).await?,
        })
    }

    pub fn numbers(&self) -> BTreeSet<u32> {
        let stored = self.stored.iter().map(|it| it.phase);
        self.with_rows(None).chain(stored).collect()
    }

    /// The phases with rows of simulated players, of people, or of either.
    fn with_rows(&self, simulated: Option<bool>) -> impl Iterator<Item = u32> {
        let is_wanted = move |it: &&(i32, bool)| simulated.is_none_or(|kind| kind == it.1);
        let played = self.played.iter().filter(is_wanted);
        played.map(|it| it.0.unsigned_abs())
    }

    pub fn has_rows(&self, phase: u32, simulated: bool) -> bool {
        self.with_rows(Some(simulated)).any(|it| it == phase)
    }

    pub fn stored(&self, phase: u32) -> Option<&Phase> {
        self.stored.iter().find(|it| it.phase == phase)
    }

    /// The newest phase with the kind of player that is asked for, or else `slackline report`'s choice.
    pub fn newest(&self, simulated: Option<bool>) -> Option<u32> {
        let kinds = Vec::from_iter(self.stored.iter().map(|it| (it.phase, it.simulation)));
        let with_kind = simulated.and_then(|_| self.with_rows(simulated).max());
        with_kind.or_else(|| default_phase(&kinds, self.with_rows(None)))
    }

    pub fn definition(&self, phase: u32) -> Option<&Config> {
        self.stored(phase).map(|it| &it.definition)
    }

    /// Of an extrapolated command, and of a predicted one.
    pub(super) fn prices(&self, phase: Option<u32>) -> [f64; 2] {
        let phase = phase.or_else(|| self.newest(None));
        let experiment = phase.and_then(|it| self.definition(it)?.experiment(&self.experiment));
        experiment.map_or(DEFAULT_PRICES, |it| it.prices())
    }
}
