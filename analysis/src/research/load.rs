//! Captures from files, folders and standard input.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
};

use rayon::prelude::*;
use slackline_experiments::{MODEL_NAME_PREFIX, name_by_content};
use slackline_replay::{
    ReadError,
    import::{self, Capture, FrameTimes, Options},
    run::{Settings, Strategy},
};
use slackline_throttle::PolicySpec;

pub use super::{
    error::LoadError,
    named::{NamedTrace, Outline, drop_short_sessions},
};

/// The path that stands for standard input.
const STDIN: &str = "-";
/// The most rows in all the traces that are loaded together, at 12 bytes each.
const MAX_TOTAL_ROWS: usize = 200_000_000;
const WINDOWS: [&str; 4] = ["fixed", "crossings", "acf", "psd"];
const GOALS: [&str; 3] = ["no-deficit", "no-surplus", "no-prediction"];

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
///
/// # Errors
/// If a folder cannot be listed, or holds no captures.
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
        inside.retain(|file| !file.is_dir() && !is_clutter(&file_name(file).to_lowercase()));
        if inside.is_empty() {
            let problem = "the folder holds no captures (folders inside it are not searched)";
            return Err(LoadError::new(path.display(), problem));
        }
        inside.sort();
        all.append(&mut inside);
    }
    Ok(all)
}

/// Whether a file is one that lies beside captures without being one.
fn is_clutter(name: &str) -> bool {
    let starts = ". ~$ readme license licence copying desktop.ini thumbs.db";
    name.ends_with(".md") || starts.split(' ').any(|start| name.starts_with(start))
}

/// As [`files`], but a file that is named twice comes once.
pub fn distinct_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, LoadError> {
    let mut files = files(paths)?;
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(fs::canonicalize(file).unwrap_or_else(|_| file.clone())));
    Ok(files)
}

/// Every trace in these files and folders, read on all cores. A file that is named twice is read
/// once, and traces that would share a name are called by their paths.
///
/// # Errors
/// That of the first file that gives no trace, or if there are over 200 million rows in all.
pub fn traces(paths: &[PathBuf], options: &Options) -> Result<Vec<NamedTrace>, LoadError> {
    traces_from(&distinct_files(paths)?, |path| captures_in(path, options))
}

/// As [`traces`], for files or the like that `read` turns into captures.
pub fn traces_from<F: AsRef<Path> + Sync>(
    files: &[F],
    read: impl Fn(&F) -> Result<Vec<Capture>, LoadError> + Sync,
) -> Result<Vec<NamedTrace>, LoadError> {
    let rows = AtomicUsize::new(0);
    let read = |file: &F| {
        if rows.load(Ordering::Relaxed) > MAX_TOTAL_ROWS {
            let problem = format!(
                "with this file, the traces are past the limit of {MAX_TOTAL_ROWS} rows in all; take fewer"
            );
            return Err(LoadError::new(place(file.as_ref()), problem));
        }
        let traces = NamedTrace::all(&file_name(file.as_ref()), read(file)?)?;
        let count = traces.iter().map(|named| named.trace.len()).sum();
        rows.fetch_add(count, Ordering::Relaxed);
        Ok(traces)
    };
    // Collected first, so that the error is always that of the first bad file.
    let read: Vec<_> = files.par_iter().with_max_len(1).map(read).collect();
    let mut read = read.into_iter().collect::<Result<Vec<_>, _>>()?;
    let by_file = files.iter().map(F::as_ref).zip(&mut read);
    disambiguate(
        by_file.flat_map(|(file, all)| all.iter_mut().map(move |it| (file, &mut it.name))),
    );
    Ok(read.into_iter().flatten().collect())
}

/// Puts its file's folder before each name that several traces share.
pub fn disambiguate<'a>(names: impl IntoIterator<Item = (&'a Path, &'a mut String)>) {
    let names: Vec<_> = names.into_iter().collect();
    let mut seen = HashSet::new();
    let all = names.iter().map(|(_, name)| name.to_string());
    let shared: HashSet<String> = all.filter(|name| !seen.insert(name.clone())).collect();
    for (path, name) in names {
        if shared.contains(name) {
            *name = path.with_file_name(&name).display().to_string();
        }
    }
}

/// The one trace, or the like, that the file or option `place` must hold.
pub fn only<T>(place: &str, all: Vec<T>) -> Result<T, LoadError> {
    let problem = format!(
        "this takes one trace, and there are {}; --only picks a link",
        all.len()
    );
    let [one] = all.try_into().map_err(|_| LoadError::new(place, problem))?;
    Ok(one)
}

/// The captures in one file.
pub fn captures_in(path: &Path, options: &Options) -> Result<Vec<Capture>, LoadError> {
    let read = || captures(open(path, options)?, options);
    read().map_err(|cause| LoadError::Read(place(path), cause))
}

/// The captures in a stream of any format, Parquet included.
pub fn captures(reader: impl Read, options: &Options) -> Result<Vec<Capture>, ReadError> {
    let mut bytes = import::unpack(reader, options.max_bytes)?;
    let mut magic = Vec::new();
    bytes.by_ref().take(4).read_to_end(&mut magic)?;
    let is_parquet = magic == b"PAR1";
    let whole = io::Cursor::new(magic).chain(bytes);
    if is_parquet {
        #[cfg(feature = "full")]
        return super::parquet::read(whole, options);
        #[cfg(not(feature = "full"))]
        Err(ReadError::new(
            "this build cannot read Parquet from here; save it as CSV",
        ))
    } else {
        import::read_all(whole, options)
    }
}

/// The frame times in a file.
pub fn frames(path: &Path, options: &Options) -> Result<FrameTimes, LoadError> {
    let read = || import::read_frames(open(path, options)?, options);
    read().map_err(|cause| LoadError::Read(place(path), cause))
}

/// A policy from its text, with the model that it names read from disk.
///
/// # Errors
/// If the text is no policy, or the model cannot be loaded.
pub fn policy(text: &str) -> Result<PolicySpec, LoadError> {
    let spec = text.parse::<PolicySpec>();
    let loaded = spec.and_then(|spec| spec.load_model(|name| open_model(&spec, &name)));
    loaded.map_err(|cause| LoadError::Policy(text.into(), cause))
}

/// Rows and recordings name a model by its content, which any file of the working folder may have.
fn open_model(policy: &PolicySpec, name: &str) -> io::Result<File> {
    if !name.starts_with(MODEL_NAME_PREFIX) {
        return File::open(name);
    }
    let has_content = |path: &PathBuf| {
        let loaded = policy.load_model(|_| File::open(path));
        loaded.is_ok_and(|loaded| name_by_content(loaded).get("model") == Some(name))
    };
    let paths = fs::read_dir(".")?.flatten().map(|entry| entry.path());
    let found = paths.filter(|path| path.is_file()).find(has_content);
    let why = "no file in the working folder has this content; copy the model there";
    File::open(found.ok_or_else(|| io::Error::other(why))?)
}

/// As [`policy`], but the text may also be `hindsight`.
pub fn strategy(text: &str) -> Result<Strategy, LoadError> {
    match text.parse() {
        Ok(Strategy::Hindsight) => Ok(Strategy::Hindsight),
        _ => policy(text).map(Strategy::from),
    }
}

/// The strategies to compare: those of `texts`, or else every window with every goal.
pub fn strategies(texts: &[String], with_hindsight: bool) -> Result<Vec<Strategy>, LoadError> {
    let with_goals = |window| GOALS.map(|goal| format!("{window}:goal={goal}"));
    let usual = WINDOWS.map(with_goals).concat();
    let texts = if texts.is_empty() { &usual } else { texts };
    let all = texts.iter().map(|text| strategy(text));
    let mut all = all.collect::<Result<Vec<_>, _>>()?;
    if with_hindsight && !all.contains(&Strategy::Hindsight) {
        all.push(Strategy::Hindsight);
    }
    Ok(all)
}

/// The policy that a recorded player ran with.
pub fn recorded_strategy(named: &NamedTrace, settings: &Settings) -> Result<Strategy, LoadError> {
    let problem = "--as-recorded takes recordings, and this is none; name a --policy";
    match &named.subject {
        Some(subject) => Ok(settings.as_live(policy(&subject.policy)?).into()),
        None => Err(LoadError::new(&named.name, problem)),
    }
}

/// What an error calls the file at `path`.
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
    let length = file.metadata()?.len();
    #[cfg(feature = "full")]
    if length > super::parquet::MAX_FILE_BYTES {
        let mut magic = [0; 4];
        File::open(path)?.read_exact(&mut magic)?;
        if &magic == b"PAR1" {
            return Err(super::parquet::too_large(super::parquet::MAX_FILE_BYTES));
        }
    }
    if length > options.max_bytes {
        let limit = options.max_bytes >> 20;
        let message = format!("the file holds more than {limit} MiB, which is the limit; split it");
        return Err(ReadError::new(message));
    }
    Ok(Box::new(file))
}
