//! Captures from files, folders and standard input.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
};

use rayon::prelude::*;
use slackline_replay::{
    ReadError,
    import::{self, Capture, FrameTimes, Options},
    run::Strategy,
};
use slackline_throttle::PolicySpec;

pub use super::named::NamedTrace;
use super::parquet;

/// The path that stands for standard input.
pub const STDIN: &str = "-";
/// The most rows in all the traces that are loaded together, at 12 bytes each.
pub const MAX_TOTAL_ROWS: usize = 200_000_000;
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

/// Every trace in these files and folders, read on all cores. A file that is named twice is read
/// once, and traces that would share a name are called by their paths.
pub fn traces(paths: &[PathBuf], options: &Options) -> Result<Vec<NamedTrace>, LoadError> {
    let mut files = files(paths)?;
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(fs::canonicalize(file).unwrap_or_else(|_| file.clone())));
    let rows = AtomicUsize::new(0);
    let read = |path: &PathBuf| {
        if rows.load(Ordering::Relaxed) > MAX_TOTAL_ROWS {
            let problem = format!(
                "with this file, the traces are past the limit of {MAX_TOTAL_ROWS} rows in all; take fewer"
            );
            return Err(LoadError::new(place(path), problem));
        }
        let traces = traces_in(path, options)?;
        let count = traces.iter().map(|named| named.trace.len()).sum();
        rows.fetch_add(count, Ordering::Relaxed);
        Ok(traces)
    };
    // Collected first, so that the error is always that of the first bad file.
    let read: Vec<_> = files.par_iter().with_max_len(1).map(read).collect();
    let mut read = read.into_iter().collect::<Result<Vec<_>, _>>()?;

    let mut seen = HashSet::new();
    let names = read.iter().flatten().map(|named| named.name.clone());
    let shared: HashSet<String> = names.filter(|name| !seen.insert(name.clone())).collect();
    for (path, traces) in files.iter().zip(&mut read) {
        for named in traces
            .iter_mut()
            .filter(|named| shared.contains(&named.name))
        {
            named.name = path.with_file_name(&named.name).display().to_string();
        }
    }
    Ok(read.into_iter().flatten().collect())
}

fn traces_in(path: &Path, options: &Options) -> Result<Vec<NamedTrace>, LoadError> {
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

/// As [`policy`], but the text may also be `hindsight`.
pub fn strategy(text: &str) -> Result<Strategy, LoadError> {
    match text.parse() {
        Ok(Strategy::Hindsight) => Ok(Strategy::Hindsight),
        _ => policy(text).map(Strategy::from),
    }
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
