//! The column `recordings.body`: versioned JSON, compressed with Zstandard.

use std::{borrow::Cow, io};

use serde::{Deserialize, Serialize};
use slackline_fleet::spool::unpack;
use slackline_rows::{RecordedPacket, RecordedTick, Recording};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Body<'a> {
    version: u32,
    round_trip_us: Option<i64>,
    packets: Cow<'a, [RecordedPacket]>,
    ticks: Cow<'a, [RecordedTick]>,
}

pub(super) fn encode(chunk: &Recording) -> io::Result<Vec<u8>> {
    let body = Body {
        version: VERSION,
        round_trip_us: chunk.round_trip_us,
        packets: Cow::Borrowed(&chunk.packets),
        ticks: Cow::Borrowed(&chunk.ticks),
    };
    zstd::bulk::compress(&serde_json::to_vec(&body)?, 3)
}

/// Fills in the parts of `chunk` that have no column.
pub(crate) fn decode(bytes: &[u8], chunk: &mut Recording) -> io::Result<()> {
    let body: Body = serde_json::from_slice(&unpack(zstd::Decoder::new(bytes)?)?)?;
    if body.version != VERSION {
        let problem = format!("it has version {}; upgrade Slackline", body.version);
        return Err(io::Error::other(problem));
    }
    chunk.round_trip_us = body.round_trip_us;
    chunk.packets = body.packets.into_owned();
    chunk.ticks = body.ticks.into_owned();
    Ok(())
}
