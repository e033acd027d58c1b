//! The `slackline` command: arguments, printing, and the wiring between crates.

mod dashboard;
mod data;
mod exit;
mod format;
mod heap;
mod lab;
mod play;
mod research;
mod share;
mod trials;

use std::{fmt, process::ExitCode};

use clap::{Parser, Subcommand};
use tracing::field::Field;
use tracing_subscriber::fmt::format::{Writer, debug_fn};

/// Steers each game client's command clock so that input reaches the server just in time.
#[derive(Parser)]
#[command(version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[allow(
    clippy::large_enum_variant,
    reason = "there is one, for the life of the process"
)]
enum Command {
    #[command(flatten)]
    Play(play::Command),
    #[command(flatten)]
    Research(research::Command),
    #[command(flatten)]
    Lab(lab::Command),
    #[command(flatten)]
    Trials(trials::Command),
    #[command(flatten)]
    Dashboard(dashboard::Command),
    #[command(flatten)]
    Data(data::Command),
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
    exit::code(match cli.command {
        Command::Play(command) => command.run(),
        Command::Research(command) => command.run(),
        Command::Lab(command) => command.run(),
        Command::Trials(command) => command.run(),
        Command::Dashboard(command) => command.run(),
        Command::Data(command) => command.run(),
    })
}
