//! The values of `--format`.

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
}

/// For commands that print sentences too, where `text` also means the table.
#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum ReportFormat {
    #[default]
    #[value(alias = "text")]
    Table,
    Json,
}
