//! The `slackline` command: arguments, printing, and the wiring between crates.

#![cfg_attr(
    not(unix),
    allow(
        dead_code,
        reason = "some helpers serve only the commands that need Unix"
    )
)]

mod commands;
mod exit;
#[cfg(unix)]
mod experiments;
mod flags;
mod format;
#[cfg(unix)]
mod heap;
mod print;
#[cfg(unix)]
mod progress;
#[cfg(unix)]
mod signals;

use std::{env, fmt, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser};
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

/// Takes a blank variable for one that is not set, since settings files leave such blanks to fill in.
fn ignore_blank_variables(command: clap::Command) -> clap::Command {
    let command = command.mut_args(|flag| match flag.get_env().and_then(env::var_os) {
        Some(value) if value.as_encoded_bytes().trim_ascii().is_empty() => flag.env(None::<&str>),
        _ => flag,
    });
    command.mut_subcommands(ignore_blank_variables)
}

fn main() -> ExitCode {
    let matches = ignore_blank_variables(Cli::command()).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_max_level(tracing::Level::WARN)
        .with_target(false)
        .fmt_fields(debug_fn(log_field))
        .without_time()
        .init();
    exit::code(cli.command.run())
}
