//! Packet captures.

use slackline_replay::import::{self, Options};

use crate::files::{Trickle, check};

/// What is accepted is a sound trace, however it arrives, and whichever fields the user names.
pub fn pcap(bytes: &[u8]) -> bool {
    let options = |sequence: &str, time: &str| Options {
        sequence_field: sequence.parse().ok(),
        time_field: time.parse().ok(),
        max_bytes: 1 << 20,
        ..Options::default()
    };
    let plain = import::read_all(bytes, &options("", ""));
    assert!(plain == import::read_all(Trickle(bytes), &options("", "")));
    let understood = plain.is_ok();
    // Where RTP has them, so that the same seeds serve.
    let fields = [
        ("2:u16be", "4:u32be:8000hz"),
        ("3:u8", ""),
        ("", "6:u16be:8000hz"),
        ("2:u16be", "12:f64le:s"),
    ];
    let told = fields.map(|(sequence, time)| import::read_all(bytes, &options(sequence, time)));
    let all = told.into_iter().chain([plain]);
    all.flatten().flatten().for_each(check);
    understood
}
