//! PingPlotter's export of samples: the route's hops, and then a row for each trace of the route,
//! with its time and a round trip for each hop.

use super::{
    capture::{Builder, Capture, Format},
    cells::Column,
    options::{Measure, Options},
};
use crate::{
    ReadError,
    table::{Table, Unit, same_name},
    text::Text,
};

/// IP's limit on a route's length.
const MAX_HOPS: usize = 255;

pub(super) fn detect(lines: &[&str]) -> bool {
    let has = |heading| lines.iter().any(|line| same_name(line, heading));
    has("Host Information") && has("Sample Information")
}

/// Reads the last hop, which is the target, or the one whose number is `--delay-column`.
pub(super) fn read(mut text: Text, options: &Options) -> Result<Capture, ReadError> {
    let mut line = String::new();
    while text.read_line(&mut line)? && !same_name(&line, "Sample Information") {}
    let mut table = Table::from_text(text, &|_| false)?;
    if let Some(decimal) = options.decimal {
        table.set_decimal(decimal);
    }
    let hops = table.columns().len().saturating_sub(1).min(MAX_HOPS);
    let hop = options
        .delay_column
        .as_ref()
        .map_or(Some(hops), |it| it.parse().ok());
    let hop = hop.filter(|hop| (1..=hops).contains(hop)).ok_or_else(|| {
        ReadError::new(format!(
            "PingPlotter's samples have {hops} hops; --delay-column takes the number of one"
        ))
    })?;
    let mut times = Column::new(&table, 0, "--time-unit", options.time_unit);
    let mut delays = Column::new(&table, hop, "--delay-unit", Some(Unit::Milliseconds));
    let mut capture = Builder::default();
    let (mut rows, mut unsent) = (0, 0);
    while let Some(row) = table.next_row()? {
        let time = match options.interval_ms {
            Some(interval) => f64::from(rows) * interval,
            None => times.time(&row, "")?,
        };
        rows += 1;
        // A loss is `*`. These say that no request went to this hop.
        if matches!(&*row.text(hop).to_uppercase(), "" | "N/A") {
            unsent += 1;
            continue;
        }
        let pushed = capture.push(time, delays.delay(&row)?);
        pushed.map_err(|cause| row.blame(cause))?;
    }
    if unsent > 0 {
        capture.warn(format!(
            "{unsent} rows in which hop {hop} was not tried are left out"
        ));
    }
    let mut capture = capture.finish(Format::Table, Measure::RoundTrip)?;
    if rows > 2 && capture.facts.interval_ms == 0.0 {
        return Err(ReadError::new(
            "PingPlotter rounds times to seconds; give its trace interval with --interval MS",
        ));
    }
    capture.read_as = format!("PingPlotter's samples, hop {hop} of {hops}, in ms");
    Ok(capture)
}
