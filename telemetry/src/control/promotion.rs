//! Whether the evidence bears a promotion out.

use slackline_experiments::{Change, readout::Decision};

use super::{Query, Store};
use crate::Error;

impl Store {
    /// Refuses a promotion unless, in each cohort that it changes, the current phase's verdict is to
    /// ship that arm, or to stop and the arm is the control. Any other change passes.
    ///
    /// # Errors
    /// [`Error::Invalid`], with the verdict.
    pub async fn check_promotion(&self, change: &Change) -> Result<(), Error> {
        let Change::Promote {
            experiment, arm, ..
        } = change
        else {
            return Ok(());
        };
        let before = self.current().await?.config;
        let after = before.changed(std::slice::from_ref(change));
        let after = after.map_err(Error::invalid)?;
        let mut query = Query::new(experiment);
        query.phase = before.experiment(experiment).map(|e| e.phase);
        let Some(evidence) = self.evidence(&query).await? else {
            return Ok(());
        };
        for cohort in &evidence.readout.cohorts {
            let (name, verdict) = (&cohort.cohort, &cohort.verdict);
            let is_borne_out = match verdict.decision {
                Decision::Ship => verdict.arm.as_ref() == Some(arm),
                Decision::Stop => evidence.readout.control == *arm,
                _ => false,
            };
            if is_borne_out || before.promoted(experiment, name) == after.promoted(experiment, name)
            {
                continue;
            }
            let why = match cohort.arms.iter().any(|it| it.arm == *arm && it.units > 0) {
                true => format!(
                    "the verdict there is \"{}\". {}",
                    verdict.decision, verdict.reason
                ),
                false => "it has no rows there.".to_owned(),
            };
            return Err(Error::Invalid(format!(
                "arm {arm} has not won in cohort {name}: {why} To promote it all the same, give \
                 --force, or \"force\": true in the API"
            )));
        }
        Ok(())
    }
}
