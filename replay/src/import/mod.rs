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

mod capture;
mod cells;
mod columns;
mod drift;
mod flent;
mod frames;
mod irtt;
mod json;
mod json_stream;
mod link_names;
mod links;
mod log;
mod losses;
mod mahimahi;
mod measured;
mod names;
mod options;
mod packets;
mod pcap;
mod pingplotter;
mod recording;
mod requests;
mod sequence;
mod slack;
mod summaries;
mod tabular;
mod timeline;
mod timing;

use std::io::Read;

pub use capture::{Capture, Facts, Format};
pub use frames::{FrameTimes, read_frame_table, read_frames};
pub use links::WHOLE_FILE;
pub use measured::Measured;
pub use options::{Measure, Options};
pub use pcap::field::{Field, TimeField};
pub use recording::from_recording;
pub use tabular::read_table;

pub use crate::text::{MAX_BYTES, unpack};
use crate::{ReadError, text::Text};

/// Reads a capture, telling its format from its content. It may be gzipped.
///
/// # Errors
/// As [`read_all`], and if the file holds several links.
pub fn read(reader: impl Read, options: &Options) -> Result<Capture, ReadError> {
    let mut all = read_all(reader, options)?;
    if let count @ 2.. = all.len() {
        let problem = format!("the file holds {count} links; pick one with --only");
        return Err(ReadError::new(problem));
    }
    Ok(all.remove(0))
}

/// As [`read`], but gives a capture for each link in the file: each player, host, flow or
/// recorded session. There is at least one.
///
/// # Errors
/// If the file is damaged, past a limit or in no known format, or if it leaves open something that
/// `options` do not settle. The message then names the flag that would.
pub fn read_all(reader: impl Read, options: &Options) -> Result<Vec<Capture>, ReadError> {
    options.check()?;
    let (mut bytes, mut start) = (unpack(reader, options.max_bytes)?, Vec::new());
    bytes.by_ref().take(12).read_to_end(&mut start)?;
    let whole = start.as_slice().chain(bytes);
    if pcap::detect(&start) {
        return pcap::read(whole, options);
    }
    let text = Text::open(whole, options.max_bytes)?;
    let lines = text.head_lines(200);
    if recording::detect(text.head()) {
        return recording::read(text);
    }
    if frames::capframex::detect(text.head()) {
        let problem = "this is CapFrameX's log of frame times, which --frames and `pace` take";
        return Err(ReadError::new(problem));
    }
    if pingplotter::detect(&lines) {
        return Ok(vec![pingplotter::read(text, options)?]);
    }
    let summary_only = summaries::refusal(&lines);
    let captures = if json::detect(text.head()) {
        json::read(text, options).map(|capture| vec![capture])
    } else if let Some(dialect) = log::detect(&lines) {
        return log::read(text, dialect, options);
    } else if options.interval_ms.is_none() && mahimahi::detect(&lines) {
        mahimahi::read(text).map(|capture| vec![capture])
    } else {
        tabular::read_text(text, options)
    };
    captures.map_err(|cause| summary_only.unwrap_or(cause))
}
