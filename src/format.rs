//! The values of `--format`.

use std::{
    fmt::Display,
    io::{self, Write},
};

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    // Some commands print sentences too, so `text` also means the table.
    #[default]
    #[value(alias = "text")]
    Table,
    Json,
}

impl Format {
    /// Prints `json` or `text`. Text from files and rows must not steer the terminal.
    pub fn print(self, json: &impl serde::Serialize, text: impl Display) -> anyhow::Result<()> {
        let steers = |c: char| c.is_control() && c != '\n';
        let text = match self {
            Self::Table => text.to_string().replace(steers, "\u{fffd}"),
            Self::Json => serde_json::to_string_pretty(json)?,
        };
        Ok(writeln!(io::stdout(), "{}", text.trim_end())?)
    }
}
