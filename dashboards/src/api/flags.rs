//! A request's parameters, parsed as the flags of `slackline replay`.

use clap::{Arg, Args, Command, CommandFactory, Parser};
use serde_json::{Value, json};
use slackline_analysis::research::flags::{ModelFlags, ReadingFlags};
use slackline_http::Problem;

use crate::query::Params;

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
#[command(args_override_self = true)]
pub(super) struct Flags {
    #[command(flatten)]
    pub model: ModelFlags,
    #[command(flatten)]
    pub reading: ReadingFlags,
}

impl Flags {
    pub fn read(params: &Params) -> Result<Self, Problem> {
        let mut words = Vec::new();
        for flag in Self::command().get_arguments().filter_map(Arg::get_long) {
            let values = params.all(parameter(flag));
            words.extend(values.map(|value| format!("--{flag}={}", value.trim())));
        }
        Self::try_parse_from(words).map_err(|cause| {
            let text = cause.to_string();
            let problem = text.split("\n\n").next().unwrap_or_default();
            Problem::bad_input(problem.trim_start_matches("error: ").trim_end())
        })
    }

    /// What a form needs to know of each flag, by group.
    pub fn described() -> Value {
        json!({ "model": describe::<ModelFlags>(), "reading": describe::<ReadingFlags>() })
    }
}

/// A flag's name in an address, where `start` is taken by the charts' zoom.
fn parameter(flag: &str) -> &str {
    match flag {
        "start" => "start-offset",
        _ => flag,
    }
}

fn describe<Group: Args>() -> Vec<Value> {
    let describe = |arg: &Arg| {
        let flag = arg.get_long()?;
        let default = arg.get_default_values().first();
        Some(json!({
            "flag": format!("--{flag}"), "key": parameter(flag),
            "help": arg.get_help().map(ToString::to_string),
            "default": default.map(|value| value.to_string_lossy()),
        }))
    };
    let group = Group::augment_args(Command::new("group"));
    group.get_arguments().filter_map(describe).collect()
}
