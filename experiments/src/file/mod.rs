//! Experiment files: TOML in, TOML out. The database stores the same text.

mod node;
mod read;
mod rules;
mod write;

use std::{borrow::Cow, str::FromStr};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

pub(crate) use self::{rules::check_recorded, write::entries};
use crate::{Config, Error};

/// The version of the file format, which a file may state as `format`.
const FORMAT: u32 = 1;

/// The most bytes in an experiment file.
pub const MAX_FILE_BYTES: usize = 1 << 20;

impl Config {
    /// Reads a file's bytes: UTF-8, or UTF-16 as PowerShell writes it.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        check_size(bytes.len())?;
        decode(bytes)?.parse()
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
        let config = read::config(&text.replace('\r', "\n"))?;
        rules::check(&config)?;
        Ok(config)
    }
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

fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or(match bytes {
        [1..=127, 0, ..] => (UTF_16LE, 0),
        [0, 1..=127, ..] => (UTF_16BE, 0),
        _ => (UTF_8, 0),
    });
    let bytes = &bytes[mark..];
    if let Some(text) = encoding.decode_without_bom_handling_and_without_replacement(bytes) {
        return Ok(text);
    }
    // Names are hashed, so a guessed code page could move players. In a comment it cannot.
    let mut error = Error::new("", "the text is not valid UTF-8; save the file as UTF-8");
    if encoding == UTF_8 {
        let foreign = |line: &[u8]| !line.is_ascii() && !line.trim_ascii().starts_with(b"#");
        match bytes.split(|&byte| byte == b'\n').position(foreign) {
            Some(index) => error.line = Some(index + 1),
            None => return Ok(WINDOWS_1252.decode_without_bom_handling(bytes).0),
        }
    }
    Err(error)
}
