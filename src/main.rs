//! The `slackline` command: arguments, printing, and the wiring between crates.

mod commands;
mod exit;
mod experiments;
mod flags;
mod format;
mod heap;
mod print;
mod progress;
mod signals;

use std::{fmt, process::ExitCode};

use clap::Parser;
use tracing::field::Field;
use tracing_subscriber::fmt::format::{Writer, debug_fn};

/// Steers each game client's command clock so that input reaches the server just in time.
#[derive(Parser)]
#[command(version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn log_field(out: &mut Writer<'_>, field: &Field, value: &dyn fmt::Debug) -> fmt::Result {
    match field.name() {
        "message" => write!(out, "{value:?}"),
        // sqlx quotes the URL parameters and the lines of .pgpass that it cannot use.
        "value" | "line" => Ok(()),
        name => write!(out, " {name}={value:?}"),
    }
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_max_level(tracing::Level::WARN)
        .with_target(false)
        .fmt_fields(debug_fn(log_field))
        .without_time()
        .init();
    exit::code(cli.command.run())
}
