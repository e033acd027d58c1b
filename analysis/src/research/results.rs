//! Outcomes as CSV or Parquet, with the same columns as in JSON.

use std::io::{self, Write};

use super::compare::{Figures, Outcome, Summary};

type Field = (&'static str, fn(&Figures) -> Option<f64>);

const FIGURES: [Field; 9] = [
    ("starved_share", |one| Some(one.starved_share)),
    ("extrapolated_share", |one| Some(one.extrapolated_share)),
    ("predicted_share", |one| Some(one.predicted_share)),
    ("buffering_ms", |one| Some(one.buffering_ms)),
    ("cost_ms", |one| Some(one.cost_ms)),
    ("dilation", |one| Some(one.dilation)),
    ("input_ms", |one| Some(one.input_ms)),
    ("frame_input_ms", |one| Some(one.frame_input_ms)),
    ("above_hindsight_ms", |one| one.above_hindsight_ms),
];

/// Rows of labels, a count and figures, ready to be written.
#[derive(Debug)]
pub struct Results<'a> {
    labels: Vec<(&'static str, Vec<&'a str>)>,
    count: (&'static str, Vec<u64>),
    figures: Vec<&'a Figures>,
}

impl<'a> Results<'a> {
    /// A row for each trace and policy.
    pub fn of_outcomes(outcomes: &'a [Outcome]) -> Self {
        let column = |text: fn(&Outcome) -> &str| outcomes.iter().map(text).collect();
        Self {
            labels: vec![
                ("trace", column(|one| &one.trace)),
                ("kind", column(|one| &one.kind)),
                ("policy", column(|one| &one.policy)),
            ],
            count: (
                "commands",
                outcomes.iter().map(|one| one.commands).collect(),
            ),
            figures: outcomes.iter().map(|one| &one.figures).collect(),
        }
    }

    /// A row for each kind of link and policy.
    pub fn of_summaries(summaries: &'a [Summary]) -> Self {
        let column = |text: fn(&Summary) -> &str| summaries.iter().map(text).collect();
        Self {
            labels: vec![
                ("kind", column(|one| &one.kind)),
                ("policy", column(|one| &one.policy)),
            ],
            count: ("traces", summaries.iter().map(|one| one.traces).collect()),
            figures: summaries.iter().map(|one| &one.figures).collect(),
        }
    }

    /// Adds a column with a value for each row.
    pub(super) fn with_label(mut self, name: &'static str, values: Vec<&'a str>) -> Self {
        self.labels.push((name, values));
        self
    }

    /// Writes CSV. A label that a spreadsheet would run as a formula gets a `'` in front.
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        let mut csv = csv::Writer::from_writer(out);
        let mut write = |cells: Vec<String>| {
            csv.write_record(cells)
                .map_err(|cause| match cause.into_kind() {
                    csv::ErrorKind::Io(cause) => cause,
                    other => io::Error::other(format!("{other:?}")),
                })
        };
        let names = self
            .labels
            .iter()
            .map(|label| label.0)
            .chain([self.count.0]);
        write(
            names
                .chain(FIGURES.map(|field| field.0))
                .map(String::from)
                .collect(),
        )?;
        for (row, figures) in self.figures.iter().enumerate() {
            let labels = self.labels.iter().map(|label| as_text(label.1[row]));
            let numbers =
                FIGURES.map(|field| field.1(figures).map_or(String::new(), |n| n.to_string()));
            write(
                labels
                    .chain([self.count.1[row].to_string()])
                    .chain(numbers)
                    .collect(),
            )?;
        }
        csv.flush()
    }

    /// Writes Parquet.
    #[cfg(feature = "full")]
    pub fn write_parquet(&self, out: impl Write) -> io::Result<()> {
        use polars::prelude::{Column, DataFrame, ParquetWriter};

        let labels = self
            .labels
            .iter()
            .map(|(name, values)| Column::new((*name).into(), values));
        let count = Column::new(self.count.0.into(), &self.count.1);
        let figures = FIGURES.map(|(name, field)| {
            let values: Vec<_> = self.figures.iter().map(|figures| field(figures)).collect();
            Column::new(name.into(), values)
        });
        let columns = labels.chain([count]).chain(figures).collect();
        let mut frame = DataFrame::new(self.figures.len(), columns).map_err(io::Error::other)?;
        ParquetWriter::new(out)
            .finish(&mut frame)
            .map_err(io::Error::other)?;
        Ok(())
    }
}

fn as_text(label: &str) -> String {
    let is_formula = label.starts_with(['=', '+', '-', '@', '\t', '\r']);
    if is_formula {
        format!("'{label}")
    } else {
        label.into()
    }
}
