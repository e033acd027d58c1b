//! From a file to a checked [`Config`].

use std::{collections::HashMap, io::ErrorKind, str::FromStr};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use slackline_throttle::PolicySpec;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{
    metrics::{self, FileGuardrail},
    normalize::Source,
    rules,
};
use crate::{CohortDefault, Config, Error, Experiment, Metric, OutcomeKind, Settings};

/// The size of the largest experiment file.
pub const MAX_FILE_BYTES: usize = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    killed: bool,
    record: Vec<String>,
    default: FileDefault,
    experiment: Vec<FileExperiment>,
    model: Vec<FileModel>,
}

/// A model inside the file, for the policies whose `model=` is `name`.
#[derive(Deserialize)]
struct FileModel {
    name: String,
    base64: String,
}

impl FileModel {
    /// Its name, and its bytes if they are a model that this release reads.
    fn decode(self) -> Result<(String, Vec<u8>), Error> {
        let refuse = |why: String| Error::new(format!("model.{}.base64", self.name), why);
        let bytes = BASE64_STANDARD.decode(&self.base64);
        let bytes = bytes.map_err(|cause| refuse(format!("it is not base64: {cause}")))?;
        let forecast: PolicySpec = "forecast".parse().expect("this policy is well formed");
        forecast
            .with_model(&bytes)
            .map_err(|cause| refuse(cause.to_string()))?;
        Ok((self.name, bytes))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FileDefault {
    #[serde(flatten)]
    settings: Settings,
    cohort: Vec<CohortDefault>,
}

/// The keys whose defaults depend on the rest of the experiment.
#[derive(Deserialize)]
struct FileExperiment {
    seed: Option<String>,
    control: Option<String>,
    coverage: Option<f64>,
    metric: Option<String>,
    guardrail: Option<Vec<FileGuardrail>>,
    #[serde(flatten)]
    rest: Experiment,
}

impl TryFrom<FileExperiment> for Experiment {
    type Error = Error;

    fn try_from(file: FileExperiment) -> Result<Self, Error> {
        let mut rest = file.rest;
        if rest.cohorts.is_empty() {
            rest.cohorts = Self::default().cohorts;
        }
        // An arm may then extrapolate on purpose, so the default guardrail must not count that.
        if rest.prices()[0] < rest.price {
            rest.guardrails[0].metric = Metric::Predicted;
        }
        for outcome in &mut rest.outcomes {
            if outcome.kind == OutcomeKind::Mean && outcome.denominator.is_some() {
                outcome.kind = OutcomeKind::Ratio;
            }
        }
        metrics::check_outcomes(&rest)?;
        if let Some(name) = file.metric {
            rest.metric = metrics::find(&rest, "metric", &name)?;
        }
        if let Some(guardrails) = file.guardrail {
            let resolved = guardrails.iter().map(|it| it.resolve(&rest));
            rest.guardrails = resolved.collect::<Result<_, _>>()?;
        }
        Ok(Self {
            seed: file.seed.unwrap_or_else(|| rest.name.clone()),
            control: file.control.unwrap_or(Self::default_control(&rest.arms)),
            coverage: file.coverage.unwrap_or(rest.coverage),
            states_coverage: file.coverage.is_some(),
            ..rest
        })
    }
}

impl Config {
    /// Reads an experiment file: UTF-8, or UTF-16 with a byte order mark as PowerShell writes it.
    ///
    /// # Errors
    /// The first mistake in the file, with its line and key.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        check_size(bytes.len())?;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        // Names and ids are hashed, so a misread letter would move players. In a comment it cannot.
        let misread = |line: &str| line.contains('\u{fffd}') && !line.trim().starts_with('#');
        match text.lines().position(misread) {
            Some(index) if malformed => Err(Error {
                line: Some(index + 1),
                ..Error::new("", "the text is not valid UTF-8; save the file as UTF-8")
            }),
            _ => text.parse(),
        }
    }
}

impl FromStr for Config {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        check_size(text.len())?;
        // DOS tools end a file with Ctrl-Z, and classic Mac ones end a line with a lone CR.
        let text = text.trim_start_matches('\u{feff}');
        let text = text.trim_end_matches(['\u{1a}', '\0']);
        let text = text.replace("\r\r\n", "\n").replace("\r\n", "\n");
        let text = &text.replace('\r', "\n");
        let table = DeTable::parse(text).map_err(|cause| syntax_error(text, &cause))?;
        let root = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
        let offsets = HashMap::new();
        let mut source = Source { text, offsets };
        let config = source.normalize(&root).and_then(checked_config);
        config.map_err(|error| Error {
            line: source.offsets.get(&error.place).map(|&at| line(text, at)),
            ..error
        })
    }
}

fn checked_config(document: serde_json::Value) -> Result<Config, Error> {
    let file = File::deserialize(document).map_err(|cause| Error::new("", cause.to_string()))?;
    let experiments = file.experiment.into_iter().map(Experiment::try_from);
    let mut config = Config {
        killed: file.killed,
        default: file.default.settings,
        cohort_defaults: file.default.cohort,
        experiments: experiments.collect::<Result<_, _>>()?,
        recorded: file.record,
    };
    rules::check(&config)?;
    let mut models = HashMap::new();
    for model in file.model {
        let (name, bytes) = model.decode()?;
        if models.insert(name.clone(), bytes).is_some() {
            let message = format!("two models are named {name:?}; rename one");
            return Err(Error::new(format!("model.{name}"), message));
        }
    }
    // Any other model is a file. Whoever can open files loads those, and reports the problems.
    let _ = config.load_models(|policy| {
        policy.load_model(|name| {
            models
                .get(&name)
                .map(Vec::as_slice)
                .ok_or(ErrorKind::NotFound.into())
        })
    });
    Ok(config)
}

fn check_size(bytes: usize) -> Result<(), Error> {
    if bytes <= MAX_FILE_BYTES {
        return Ok(());
    }
    let message = format!(
        "the configuration is over the limit of {MAX_FILE_BYTES} bytes; is this an experiment file?"
    );
    Err(Error::new("", message))
}

fn line(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&b| b == b'\n').count() + 1
}

/// Quotes the line, and names the fix for what word processors and Windows do to a file.
fn syntax_error(text: &str, cause: &toml::de::Error) -> Error {
    let line = cause.span().map(|span| line(text, span.start));
    let written = line.and_then(|line| text.lines().nth(line - 1));
    let written = format!("{:.80}", written.unwrap_or("").trim());
    let decimal_comma = |w: &[u8]| w[0].is_ascii_digit() && w[1] == b',' && w[2].is_ascii_digit();
    let hint = if text.contains('\0') {
        "; save the file as UTF-8"
    } else if written.contains(['“', '”', '‘', '’', '„']) {
        "; replace the curly quotes with straight ones"
    } else if written.contains('\u{a0}') {
        "; replace the no-break spaces with plain ones"
    } else if written.contains('\\') {
        "; put a Windows path in single quotes"
    } else if written.as_bytes().windows(3).any(decimal_comma) {
        "; write decimals with a point"
    } else {
        ""
    };
    let problem = cause.message().replace('\n', ", ");
    let error = Error::new(
        "",
        format!("{written:?} is not valid TOML: {problem}{hint}"),
    );
    Error { line, ..error }
}
