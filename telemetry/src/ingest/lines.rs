//! From a request's body to its lines of JSON.

use std::io;

use serde_json::value::RawValue;
use slackline_fleet::spool::{MAX_BATCH_BYTES, unpack};

/// A full segment of the smallest records has about 35,000.
pub(crate) const MAX_LINES: usize = 100_000;

/// Why a body is refused as a whole.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BadBody {
    #[error("Content-Encoding must be zstd, gzip or absent")]
    Encoding,
    #[error("a request holds up to {} MiB unpacked and {MAX_LINES} lines; split it", MAX_BATCH_BYTES >> 20)]
    TooLarge,
    #[error("the body is not {0}: {1}")]
    Damaged(String, io::Error),
    #[error(
        "expected UTF-8 with one whole JSON record on each line (not an array, not indented), and \
         Content-Encoding if it is compressed"
    )]
    NotLines,
}

pub(crate) fn decode(body: Vec<u8>, encoding: &str) -> Result<Vec<u8>, BadBody> {
    let lines = match encoding {
        "identity" => Ok(body),
        "gzip" => unpack(flate2::read::MultiGzDecoder::new(&body[..])),
        "zstd" => zstd::Decoder::new(&body[..]).and_then(unpack),
        _ => return Err(BadBody::Encoding),
    };
    let lines = lines.map_err(|cause| match cause.kind() {
        io::ErrorKind::FileTooLarge => BadBody::TooLarge,
        _ => BadBody::Damaged(encoding.into(), cause),
    })?;
    let text = lines.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&lines);
    let each = text.trim_ascii_end().split(|&byte| byte == b'\n');
    if each.clone().count() > MAX_LINES {
        return Err(BadBody::TooLarge);
    }
    // Such a body would be refused line by line under a status of 200, which a sender may not read.
    let mut filled = each
        .map(<[u8]>::trim_ascii)
        .filter(|line| !line.is_empty())
        .peekable();
    if let Some(&first) = filled.peek() {
        let is_array_or_indented = matches!(first, [b'{'] | [b'[', ..]);
        let is_object =
            |line: &[u8]| line[0] == b'{' && serde_json::from_slice::<&RawValue>(line).is_ok();
        if is_array_or_indented || !filled.any(is_object) {
            return Err(BadBody::NotLines);
        }
    }
    Ok(lines)
}
