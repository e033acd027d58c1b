//! CapFrameX's own JSON. Its CSV is PresentMon's, below a few lines of notes.

use serde::Deserialize;

use super::stream::Stream;
use crate::{ReadError, import::json_stream::parser, text::Text};

/// An hour at 240 frames a second, with all of CapFrameX's series.
const MAX_BYTES: usize = 128 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Session {
    runs: Vec<Run>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Run {
    capture_data: Series,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Series {
    ms_between_presents: Vec<f32>,
    #[serde(default)]
    time_in_seconds: Vec<f32>,
}

pub(crate) fn detect(head: &str) -> bool {
    head.trim_start().starts_with('{') && head.contains("\"CaptureData\"")
}

/// The frames of all runs, one after the other.
pub(super) fn read(text: Text) -> Result<Stream, ReadError> {
    let session = Session::deserialize(&mut parser(text, MAX_BYTES));
    let damaged = |cause| ReadError::new(format!("CapFrameX's JSON cannot be read: {cause}"));
    let mut stream = Stream::default();
    for Run {
        capture_data: series,
    } in session.map_err(damaged)?.runs
    {
        let mut times = series.time_in_seconds.into_iter().map(f64::from);
        for length in series.ms_between_presents {
            let elapsed = times.next();
            if length > 0.0 {
                stream.push(length.into(), elapsed);
            }
        }
    }
    Ok(stream)
}
