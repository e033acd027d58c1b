//! The importers, traces and signal classification, through the public interface.

mod forecast;
mod frames;
mod hinted;
mod limits;
mod logs;
mod pcap;
mod recordings;
mod samples;
mod server_logs;
mod shapes;
#[path = "../../../tests/support/shared.rs"]
mod shared;
mod slack_logs;
mod tables;
mod traces;

use std::io::Write;

use slackline_replay::import::{self, Capture, Options};

use shared::shared;

#[track_caller]
fn read(file: impl AsRef<[u8]>) -> Capture {
    import::read(file.as_ref(), &Options::default()).unwrap()
}

#[track_caller]
fn refusal(file: impl AsRef<[u8]>) -> String {
    import::read(file.as_ref(), &Options::default())
        .unwrap_err()
        .to_string()
}

/// The trace's rows in milliseconds.
fn rows(capture: Capture) -> Vec<(f64, Option<f64>)> {
    let trace = capture.into_trace().unwrap();
    trace
        .rows()
        .map(|(time, delay)| (time.ms(), delay.map(|delay| delay.ms())))
        .collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

/// The same text as editors, shells and Windows save it.
fn resavings(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let windows = format!(
        "\u{feff}{}",
        text.replace("\r\n", "\n").replace('\n', "\r\n")
    );
    vec![
        ("BOM and CRLF", windows.clone().into()),
        (
            "UTF-16LE",
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ),
        (
            "UTF-16BE",
            windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ),
        ("CR", text.replace('\n', "\r").into()),
        (
            "empty lines",
            format!("\n\n{}", text.replace('\n', "\n\n")).into(),
        ),
        ("no last newline", text.trim_end().into()),
        ("gzip", gzip(text.as_bytes())),
    ]
}
