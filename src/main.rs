//! The `slackline` command: arguments, printing, and the wiring between crates.

mod dashboard;
mod data;
mod exit;
mod format;
mod lab;
mod play;
mod research;
mod trials;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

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

fn main() -> ExitCode {
    let cli = Cli::parse();
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_max_level(tracing::Level::WARN)
        .with_target(false)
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
