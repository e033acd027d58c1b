//! An experiment file on disk.

use std::{fmt::Display, fs::File, io::Read, path::Path};

use slackline_experiments::{Config, MAX_FILE_BYTES};

use crate::control::Error;

/// Reads and checks an experiment file. The error starts with the path.
pub fn read_file(path: &Path) -> Result<Config, Error> {
    let refuse = |cause: &dyn Display| Error::Refused(format!("{}: {cause}", path.display()));
    let mut bytes = Vec::new();
    let read = |file: File| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes);
    File::open(path)
        .and_then(read)
        .map_err(|cause| refuse(&cause))?;
    Config::from_bytes(&bytes).map_err(|cause| refuse(&cause))
}
