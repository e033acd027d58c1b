//! Spool files, the bodies that ingest takes, and recordings as the database keeps them.

use slackline_fleet::spool::salvage;
use slackline_rows::frame::{BadHeader, Header};
use slackline_rows::{Record, Recording};

use crate::{body, keys, lines};

/// Damage costs no sound frame, and a record that is accepted is the same when it is read again.
pub fn rows(bytes: &[u8]) -> bool {
    let spooled = salvage(bytes);
    let payload = zstd::bulk::compress(b"last\n", 1).unwrap();
    let last = frame(&payload);
    // Only a sound header of a later version ends the reading.
    let is_newer = |at| matches!(Header::decode(&bytes[at..]), Err(BadHeader::Newer(_)));
    if !(0..bytes.len()).any(is_newer) {
        assert!(salvage(&[bytes, &last].concat()).ends_with(b"last\n"));
    }
    // No fuzzer finds a checksum, so the bytes are also a payload under a sound header.
    let framed = salvage(&[frame(bytes), last].concat());
    assert!(framed.ends_with(b"last\n"));

    let mut chunk = Recording::default();
    let mut understood = body::decode(bytes, &mut chunk).is_ok();
    recording(&chunk);
    let bodies = ["identity", "gzip", "zstd"].map(|way| lines::decode(bytes.to_vec(), way).ok());
    for text in bodies.iter().flatten().chain([&spooled]) {
        for line in text.split(|&byte| byte == b'\n').take(lines::MAX_LINES) {
            understood |= record(line);
        }
    }
    understood
}

fn frame(payload: &[u8]) -> Vec<u8> {
    [&Header::new(payload, 1, 0).encode()[..], payload].concat()
}

fn record(line: &[u8]) -> bool {
    let Ok((mut record, unknown)) = keys::parse(line) else {
        return false;
    };
    for key in unknown {
        assert!(key.name().contains('.') && key.refusal().starts_with("unknown key"));
    }
    if record.repair().is_err() {
        return false;
    }
    let text = serde_json::to_vec(&record).unwrap();
    let (mut again, unknown) = keys::parse(&text).unwrap();
    assert!(unknown.is_empty());
    assert_eq!(again.repair(), Ok(false), "one repair is not enough");
    assert_eq!(again, record);
    if let Record::Recording(chunk) = &record {
        recording(chunk);
    }
    true
}

fn recording(chunk: &Recording) {
    let mut again = chunk.clone();
    (again.packets, again.ticks, again.round_trip_us) = Default::default();
    body::decode(&body::encode(chunk).unwrap(), &mut again).unwrap();
    assert_eq!(&again, chunk);
}
