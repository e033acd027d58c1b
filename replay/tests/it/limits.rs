//! Files that are too large, damaged or not captures at all.

use std::io::{self, Read};

use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};
use slackline_replay::{
    import::{self, Options},
    shape::Shape,
};

use crate::{gzip, refusal};

/// Repeats its bytes for ever, so that a reader without a limit would never return.
struct Endless(io::Cursor<Vec<u8>>);

impl Read for Endless {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.0.position() == self.0.get_ref().len() as u64 {
            self.0.set_position(0);
        }
        self.0.read(out)
    }
}

fn endless_refusal(start: &[u8], repeated: Vec<u8>, options: &Options) -> String {
    let file = start.chain(Endless(io::Cursor::new(repeated)));
    import::read(file, options).unwrap_err().to_string()
}

#[test]
fn an_endless_file_is_refused_at_a_stated_limit() {
    let header = "time_ms,delay_ms\n0,20\n";
    let many = |text: &str| text.repeat(10_000).into_bytes();
    let options = Options::default();
    for (start, repeated, limit) in [
        (
            gzip(header.as_bytes()),
            gzip(&many(&format!("{:99}\n", ""))),
            "100 times",
        ),
        (header.into(), many("9"), "1 MiB"),
        (b"{\"".into(), many("a,"), "16 MiB"),
        (b"{\"a\":".into(), many("["), "128 deep"),
        (b"{\"recording\":{\"packets\":[".into(), many(" "), "32 MiB"),
    ] {
        let message = endless_refusal(&start, repeated, &options);
        assert!(
            message.contains(limit) && message.contains("limit"),
            "{message}"
        );
    }
    let options = Options {
        max_bytes: 1 << 20,
        ..options
    };
    assert!(endless_refusal(header.as_bytes(), many("5,20\n"), &options).contains("1 MiB"));
}

#[test]
fn a_file_of_another_kind_is_named() {
    assert!(refusal(b"PK\x03\x04\x14\0\x06\0").contains("save the sheet as CSV"));
    assert!(refusal([0, 0, 1, 2].repeat(50)).contains("not text"));
    let unmarked_utf16 = "time_ms,delay_ms\n0,20\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes);
    assert!(refusal(Vec::from_iter(unmarked_utf16)).contains("save it as UTF-8"));
    assert!(refusal("{\"name\": 1}").contains("irtt"));
    assert!(refusal("time_s,delay_ms\n0,1\n9e6,1\n").contains("limit is 31"));
    let packed = gzip("time_ms,delay_ms\n0,20\n10,21\n".as_bytes());
    assert!(refusal(&packed[..packed.len() - 12]).contains("cut short"));
}

const PIECES: &[&str] = &[
    "time_ms,delay_ms\n",
    "time;rtt\n",
    "frame_ms\n",
    "\n",
    "\n",
    ",",
    ";",
    "\t",
    " ",
    "\"",
    ":",
    "-",
    ".",
    "0",
    "7",
    "250",
    "1e308",
    "99999999999999999999",
    "é",
    "時",
    "ms",
    "sep=",
    "# ",
    "[",
    "]",
    "{\"round_trips\":[",
    "{\"raw_values\":{\"Ping\":[{\"t\":",
    "}",
    "2025-03-01 ",
    "12:30:00",
    "PING h\n",
    "64 bytes from h: icmp_seq=",
    " time=",
    "time<1ms TTL=5\n",
    "--- h ---\n",
    "%",
    "Packets: Sent = 4, Received = 4, Lost = 0\n",
    "0,20\n",
    "10,21\n",
];

/// Each jumble is tried alone, and after a good start, where much more of it is accepted.
#[test]
fn any_jumble_gives_a_sound_trace_or_a_message() {
    let jumbles = prop::collection::vec(prop::sample::select(PIECES), 0..14);
    let (mut runner, options) = (TestRunner::deterministic(), Options::default());
    let (mut frame_files, mut traces, mut refusals) = (0, 0, 0);
    for _ in 0..1500 {
        let jumble = jumbles.new_tree(&mut runner).unwrap().current().concat();
        for start in ["", "time_ms,delay_ms\n0,20\n", "frame_ms\n16\n"] {
            let file = format!("{start}{jumble}");
            if let Ok(frames) = import::read_frames(file.as_bytes(), &options) {
                assert!(frames.lengths.iter().all(|it| it.get() > 0), "{file:?}");
                frame_files += 1;
            }
            match import::read(file.as_bytes(), &options).and_then(|it| Ok(it.into_trace()?)) {
                Ok(trace) => {
                    let is_sorted = trace.rows().is_sorted_by_key(|row| row.0);
                    assert!(is_sorted && trace.floor().get() >= 0, "{file:?}");
                    let period = Shape::of(&trace).period;
                    assert!(period.is_none_or(|it| it.length_ms > 0.0), "{file:?}");
                    traces += 1;
                }
                Err(error) => {
                    assert!(error.to_string().len() > 10, "{file:?}: {error}");
                    refusals += 1;
                }
            }
        }
    }
    let counts = [frame_files, traces, refusals];
    assert!(counts.iter().all(|&count| count > 100), "{counts:?}");
}
