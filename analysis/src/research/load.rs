//! Captures from files, folders and standard input.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use rayon::prelude::*;
use slackline_replay::{
    ReadError, Trace,
    import::{self, Capture, Facts, FrameTimes, Options},
};
use slackline_rows::Subject;
use slackline_throttle::PolicySpec;

use super::parquet;

/// The path that stands for standard input.
pub const STDIN: &str = "-";
const MAX_MODEL_BYTES: u64 = 16 << 20;

/// Why a file gave no trace. It is bad input, and its text begins with the file's name.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct LoadError {
    place: String,
    problem: String,
}

impl LoadError {
    /// An error that reads `place: problem`.
    pub fn new(place: impl std::fmt::Display, problem: impl std::fmt::Display) -> Self {
        Self {
            place: place.to_string(),
            problem: problem.to_string(),
        }
    }
}

/// A trace, and where it came from.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct NamedTrace {
    /// The file's name, without its folder. A recording is named after its player and session.
    pub name: String,
    /// The kind of link: the name up to its first `-`.
    pub kind: String,
    /// The link.
    pub trace: Trace,
    /// Counts and extremes of the file.
    pub facts: Facts,
    /// What was assumed in reading it.
    pub warnings: Vec<String>,
    /// Who was recorded, if this is a recording.
    pub subject: Option<Arc<Subject>>,
}

impl NamedTrace {
    /// Names a capture that was read from the file `file_name`.
    pub fn new(file_name: &str, mut capture: Capture) -> Result<Self, LoadError> {
        let name = name_of(file_name, &capture);
        let (facts, subject) = (capture.facts.clone(), capture.subject.clone());
        let warnings = std::mem::take(&mut capture.warnings);
        let trace = capture
            .into_trace()
            .map_err(|cause| LoadError::new(&name, cause))?;
        Ok(Self {
            kind: kind_of(&name),
            name,
            trace,
            facts,
            warnings,
            subject,
        })
    }
}

/// What to call a capture from the file `file_name`.
pub fn name_of(file_name: &str, capture: &Capture) -> String {
    let Some(subject) = &capture.subject else {
        return file_name.into();
    };
    let kind = if subject.connection.is_empty() {
        "recording"
    } else {
        &subject.connection
    };
    format!(
        "{}-{}-{}",
        kind.replace('-', ""),
        subject.player,
        subject.session
    )
}

/// The kind of link in a file's name: up to its first `-`, or else its first `.`.
pub fn kind_of(name: &str) -> String {
    let kind = name.split_once('-').or_else(|| name.split_once('.'));
    kind.map_or(name, |(kind, _)| kind).to_lowercase()
}

/// The name of the file at `path`.
pub fn file_name(path: &Path) -> String {
    match path.file_name() {
        _ if path == Path::new(STDIN) => "stdin".into(),
        Some(name) => name.to_string_lossy().into(),
        None => path.display().to_string(),
    }
}

/// The files that `paths` name. A folder gives its own files in order of name, without hidden
/// ones, READMEs and licences.
pub fn files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, LoadError> {
    let mut all = Vec::new();
    for path in paths {
        if !path.is_dir() {
            all.push(path.clone());
            continue;
        }
        let list = || fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect();
        let listed: io::Result<Vec<PathBuf>> = list();
        let mut inside = listed.map_err(|cause| LoadError::new(path.display(), cause))?;
        inside.retain(|file| !file.is_dir() && !is_paperwork(&file_name(file).to_lowercase()));
        if inside.is_empty() {
            let problem = "the folder holds no captures (folders inside it are not searched)";
            return Err(LoadError::new(path.display(), problem));
        }
        inside.sort();
        all.append(&mut inside);
    }
    Ok(all)
}

fn is_paperwork(name: &str) -> bool {
    const STARTS: &[&str] = &[
        ".",
        "~$",
        "readme",
        "license",
        "licence",
        "copying",
        "desktop.ini",
        "thumbs.db",
    ];
    name.ends_with(".md") || STARTS.iter().any(|start| name.starts_with(start))
}

/// Every trace in these files and folders, read on all cores.
pub fn traces(paths: &[PathBuf], options: &Options) -> Result<Vec<NamedTrace>, LoadError> {
    let read: Vec<_> = files(paths)?
        .par_iter()
        .map(|path| traces_in(path, options))
        .collect();
    Ok(read
        .into_iter()
        .collect::<Result<Vec<_>, _>>()?
        .into_iter()
        .flatten()
        .collect())
}

/// The traces in one file: one, unless it holds recordings.
pub fn traces_in(path: &Path, options: &Options) -> Result<Vec<NamedTrace>, LoadError> {
    let named = |capture| NamedTrace::new(&file_name(path), capture);
    captures_in(path, options)?.into_iter().map(named).collect()
}

/// The captures in one file.
pub fn captures_in(path: &Path, options: &Options) -> Result<Vec<Capture>, LoadError> {
    let read = || captures(open(path, options)?, options);
    read().map_err(|cause| LoadError::new(place(path), cause))
}

/// The captures in a stream of any format, Parquet included.
pub fn captures(reader: impl Read, options: &Options) -> Result<Vec<Capture>, ReadError> {
    let mut bytes = import::unpack(reader, options.max_bytes)?;
    let mut magic = Vec::new();
    bytes.by_ref().take(4).read_to_end(&mut magic)?;
    let is_parquet = magic == b"PAR1";
    let whole = io::Cursor::new(magic).chain(bytes);
    if is_parquet {
        Ok(vec![parquet::read(whole, options)?])
    } else {
        import::read_all(whole, options)
    }
}

/// The frame times in a file.
pub fn frames(path: &Path, options: &Options) -> Result<FrameTimes, LoadError> {
    let read = || import::read_frames(open(path, options)?, options);
    read().map_err(|cause| LoadError::new(place(path), cause))
}

/// A policy from its text, with the model that it names read from disk.
pub fn policy(text: &str) -> Result<PolicySpec, LoadError> {
    let spec: PolicySpec = text
        .parse()
        .map_err(|cause| LoadError::new(format_args!("policy {text:?}"), cause))?;
    let Some(path) = spec.missing_model().map(str::to_owned) else {
        return Ok(spec);
    };
    let failed =
        |cause: &dyn std::fmt::Display| LoadError::new(format_args!("model {path}"), cause);
    let mut bytes = Vec::new();
    File::open(&path)
        .and_then(|file| file.take(MAX_MODEL_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| failed(&cause))?;
    if bytes.len() as u64 > MAX_MODEL_BYTES {
        return Err(failed(
            &"the file is over 16 MiB, so it is not from `slackline train`",
        ));
    }
    spec.with_model(&bytes).map_err(|cause| failed(&cause))
}

fn place(path: &Path) -> String {
    if path == Path::new(STDIN) {
        file_name(path)
    } else {
        path.display().to_string()
    }
}

fn open(path: &Path, options: &Options) -> Result<Box<dyn Read>, ReadError> {
    if path == Path::new(STDIN) {
        return Ok(Box::new(io::stdin().lock()));
    }
    let file = File::open(path)?;
    if file.metadata()?.len() > options.max_bytes {
        let limit = options.max_bytes >> 20;
        let message = format!("the file holds more than {limit} MiB, which is the limit; split it");
        return Err(ReadError::new(message));
    }
    Ok(Box::new(file))
}
