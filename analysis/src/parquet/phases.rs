//! The stored phases, which a report needs beside the rows.

use std::io::Write;

use polars::prelude::{Column, DataFrame};
use slackline_telemetry::control::Store;
use sqlx::PgPool;

use super::{Export, ExportError};

pub(super) const NAME: &str = "phases";

pub(super) async fn write(
    export: &Export,
    pool: &PgPool,
    file: impl Write,
) -> Result<u64, ExportError> {
    if export.since.is_some() || export.until.is_some() || export.player.is_some() {
        let problem = format!("{NAME} are chosen by experiment alone; leave out times and players");
        return Err(slackline_telemetry::Error::Invalid(problem).into());
    }
    let store = Store::new(pool.clone());
    let phases = store
        .phases(export.experiment.as_deref())
        .await
        .map_err(ExportError::Phases)?;
    let mut states = Vec::new();
    for phase in &phases {
        states.push(
            store
                .state(phase)
                .await
                .map_err(ExportError::Phases)?
                .to_string(),
        );
    }
    let names: Vec<_> = phases.iter().map(|it| it.experiment.as_str()).collect();
    let numbers: Vec<_> = phases.iter().map(|it| i64::from(it.phase)).collect();
    let definitions = phases
        .iter()
        .map(|it| it.definition.without_testers().to_toml());
    let columns = vec![
        Column::new("experiment".into(), names),
        Column::new("phase".into(), numbers),
        Column::new("state".into(), states),
        Column::new("definition".into(), definitions.collect::<Vec<_>>()),
    ];
    let mut frame = DataFrame::new(phases.len(), columns)?;
    super::portable::writer(file, frame.schema()).finish(&mut frame)?;
    Ok(phases.len() as u64)
}
