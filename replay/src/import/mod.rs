//! Captures in any known format, from any reader, in memory that is bounded by their rows.
//!
//! ```
//! use slackline_replay::import::{self, Options};
//!
//! let file = "Time (s);RTT (ms)\n0,00;40\n0,01;\n0,02;46,5\n";
//! let capture = import::read(file.as_bytes(), &Options::default())?;
//! assert_eq!((capture.facts.samples, capture.facts.lost), (2, 1));
//! assert_eq!(capture.into_trace()?.floor().ms(), 20.0);
//! # Ok::<(), slackline_replay::ReadError>(())
//! ```

mod bounded;
mod capture;
mod columns;
mod delimited;
mod drift;
mod flent;
mod frames;
mod irtt;
mod json;
mod mahimahi;
mod numbered;
mod options;
mod ping;
mod recording;
mod stamp;

use std::io::Read;

pub use capture::{Capture, Facts, Format};
pub use frames::{FrameTimes, read_frames};
pub use options::{Measure, Options};
pub use recording::from_recording;

pub use crate::text::MAX_BYTES;
use crate::{ReadError, text::Text};

/// Reads a capture, telling its format from its content. It may be gzipped.
pub fn read(reader: impl Read, options: &Options) -> Result<Capture, ReadError> {
    let [capture] = read_all(reader, options)?
        .try_into()
        .map_err(|all: Vec<_>| {
            ReadError::new(format!(
                "the file holds {} recorded sessions; export one",
                all.len()
            ))
        })?;
    Ok(capture)
}

/// As [`read`], but a file of recordings gives a capture for each session.
pub fn read_all(reader: impl Read, options: &Options) -> Result<Vec<Capture>, ReadError> {
    if let Some(interval) = options
        .interval_ms
        .filter(|ms| !(0.001..=3.6e6).contains(ms))
    {
        let message = format!("--interval {interval} is not between 0.001 ms and an hour");
        return Err(ReadError::new(message));
    }
    let text = Text::open(reader, options.max_bytes)?;
    text.expect_text()?;
    let lines = text.head_lines(200);
    if recording::detect(text.head()) {
        return recording::read(text);
    }
    let capture = if json::detect(text.head()) {
        json::read(text, options)
    } else if let Some(dialect) = ping::detect(&lines) {
        ping::read(text, dialect, options)
    } else if options.interval_ms.is_none() && mahimahi::detect(&lines) {
        mahimahi::read(text)
    } else {
        delimited::read(text, options)
    };
    Ok(vec![capture?])
}

/// A file's bytes, unpacked if they are gzipped, failing past `max_bytes` or on a bomb.
pub fn unpack<'a>(reader: impl Read + 'a, max_bytes: u64) -> Result<impl Read + 'a, ReadError> {
    Ok(crate::text::Bytes::open(reader, max_bytes)?)
}
