//! From a request's body to its lines of JSON.

use std::io;

use slackline_fleet::spool::unpack;

/// A full segment of the smallest records has about 35,000.
pub(crate) const MAX_LINES: usize = 100_000;

pub(crate) enum Unreadable {
    Encoding,
    TooLarge,
    Malformed(String),
}

pub(crate) fn decode(body: Vec<u8>, encoding: &str) -> Result<Vec<u8>, Unreadable> {
    let lines = match encoding {
        "identity" => Ok(body),
        "gzip" => unpack(flate2::read::MultiGzDecoder::new(&body[..])),
        "zstd" => zstd::Decoder::new(&body[..]).and_then(unpack),
        _ => return Err(Unreadable::Encoding),
    };
    let lines = lines.map_err(|cause| match cause.kind() {
        io::ErrorKind::FileTooLarge => Unreadable::TooLarge,
        _ => Unreadable::Malformed(format!("the body is not {encoding}: {cause}")),
    })?;
    if lines
        .trim_ascii_end()
        .split(|&byte| byte == b'\n')
        .nth(MAX_LINES)
        .is_some()
    {
        return Err(Unreadable::TooLarge);
    }
    // Such a body would be refused line by line under a status of 200, which a sender may not read.
    let start = lines
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(&lines)
        .trim_ascii_start();
    let first_line = start
        .split(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default()
        .trim_ascii_end();
    let is_utf16 = start.iter().take(4).any(|&byte| byte == 0);
    if is_utf16
        || matches!(
            first_line,
            [b'{'] | [b'[', ..] | [0x1f, 0x8b, ..] | [0x28, 0xb5, ..]
        )
    {
        return Err(Unreadable::Malformed(
            "expected UTF-8 with one whole JSON record on each line (not an array, not indented), \
             and Content-Encoding if it is compressed"
                .into(),
        ));
    }
    Ok(lines)
}
