//! Packet captures: pcap and pcapng. Each directed UDP flow, or each RTP stream in one, is a link.
//!
//! `file` and `udp` parse, and `flow` keeps 20 bytes of each datagram. After the last packet,
//! `stream` splits each flow, `timing` finds the send times, and `sender` the flows that were
//! captured before they crossed the network. What is left out is counted in `skipped`.

mod beat;
mod counter;
pub(super) mod field;
mod file;
mod flow;
mod rtp;
mod sender;
mod skipped;
mod stream;
mod timing;
mod udp;

use std::{collections::HashMap, io::Read};

pub(super) use file::detect;
use flow::{Flow, Flows};
use sender::Evidence;
use skipped::{Skip, Skipped};

use super::{capture::Capture, links, options::Options};
use crate::{
    ReadError,
    trace::{MAX_ROWS, TraceError},
};

pub(super) fn read(reader: impl Read, options: &Options) -> Result<Vec<Capture>, ReadError> {
    let (mut flows, mut skipped) = (Flows::new(options), Skipped::default());
    let summary = file::read(reader, |frame| {
        let kept = udp::parse(&frame).and_then(|datagram| flows.add(frame.time_us, &datagram));
        kept.unwrap_or_else(|reason| skipped.add(reason, 1));
        flows.check_limits()
    })?;
    skipped.add(Skip::Untimed, summary.untimed);
    let links = links(flows.all, options, &mut skipped)?;

    let mut notes = skipped.describe(summary.frames + summary.untimed);
    if summary.is_cut_short {
        notes.push("the file is cut short, and is read up to its last whole packet".into());
    }
    if links.is_empty() {
        let problem = match summary.frames + summary.untimed {
            0 => "the capture holds no packets",
            _ => "no flow in this capture shows delay",
        };
        notes.insert(0, problem.into());
        return Err(ReadError::new(notes.join(". ")));
    }
    if summary.has_drops {
        notes.push("the capture tool missed packets, and those count as lost".into());
    }
    links::gather(links.into_iter().map(|(name, it)| (name, Ok(it))), notes)
}

/// The name and capture of each stream that shows delay.
fn links(
    flows: Vec<Flow>,
    options: &Options,
    skipped: &mut Skipped,
) -> Result<Vec<(String, Capture)>, ReadError> {
    let (mut streams, mut evidence, mut rows) = (Vec::new(), HashMap::new(), 0);
    for mut flow in flows {
        skipped.add(Skip::SeenTwice, flow.remove_copies());
        let (ends, mut seen) = (flow.ends, Evidence::of(&flow));
        for stream in stream::split(flow, options, skipped) {
            rows += match &stream.capture {
                Ok(capture) => {
                    seen.add(capture, stream.has_fields);
                    (capture.facts.samples + capture.facts.lost) as usize
                }
                Err(Skip::Unreadable(ReadError::Trace(TraceError::TooManyRows))) => MAX_ROWS + 1,
                Err(_) => 0,
            };
            if rows > MAX_ROWS {
                return Err(TraceError::TooManyRows.into());
            }
            streams.push(stream);
        }
        evidence.insert(ends, seen);
    }
    let mut links = Vec::new();
    for stream in streams {
        let [source, destination] = stream.ends;
        let reverse = evidence.get(&[destination, source]);
        let is_at_sender = evidence[&stream.ends].is_at_sender(reverse, !options.only.is_empty());
        match stream.capture {
            Err(Skip::Background) => {
                skipped.add_flow(Skip::Background, stream.packets, stream.name)
            }
            _ if is_at_sender => skipped.add_flow(Skip::AtSender, stream.packets, stream.name),
            Err(reason) => skipped.add_flow(reason, stream.packets, stream.name),
            Ok(mut capture) => {
                let used = capture.facts.samples + capture.facts.duplicates;
                skipped.add(Skip::Stray, stream.packets - used);
                capture.read_as += ", delay known only above its minimum";
                links.push((stream.name, capture));
            }
        }
    }
    Ok(links)
}
