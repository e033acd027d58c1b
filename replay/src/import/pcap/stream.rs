//! Splits a flow into streams: one for each SSRC if it is RTP, and otherwise the flow itself.

use super::{
    counter,
    flow::{self, Ends, Flow, Packet},
    skipped::{Skip, Skipped},
    timing,
};
use crate::import::{capture::Capture, options::Options};

/// Fewer packets of one SSRC could be chance.
const MIN_RTP_PACKETS: usize = 5;

pub(super) struct Stream {
    pub ends: Ends,
    pub name: String,
    pub packets: u64,
    /// Whether it is timed by what its packets hold, and not by their arrivals.
    pub has_fields: bool,
    pub capture: Result<Capture, Skip>,
}

/// The streams of `flow` that the user picks. Its other packets are counted in `skipped`.
pub(super) fn split(flow: Flow, options: &Options, skipped: &mut Skipped) -> Vec<Stream> {
    let (ends, name) = (flow.ends, flow::name(flow.ends));
    let (packets, is_picked) = (flow.packets.len() as u64, flow::is_picked(ends, options));
    let by_ssrc = rtp_streams(&flow);
    if by_ssrc.is_empty() {
        if !is_picked {
            skipped.add(Skip::NotPicked, packets);
            return Vec::new();
        }
        let has_fields = options.sequence_field.is_some() || options.time_field.is_some();
        let mut capture = match has_fields {
            true => timing::with_fields(&flow.packets, options),
            false => timing::by_arrivals(&flow.packets, options),
        };
        if let (Ok(capture), true) = (&mut capture, flow.is_cut_off) {
            let warning = "too little of each packet is kept to tell if it is RTP; use `-s 128`";
            capture.warnings.push(warning.into());
        }
        return vec![Stream {
            ends,
            name,
            packets,
            has_fields,
            capture,
        }];
    }
    drop(flow);
    let in_streams: usize = by_ssrc.iter().map(|(_, packets)| packets.len()).sum();
    skipped.add(Skip::BesideRtp, packets - in_streams as u64);
    let (is_alone, mut streams) = (by_ssrc.len() == 1, Vec::new());
    for (ssrc, packets) in by_ssrc {
        let ssrc_name = format!("{ssrc:#010x}");
        let full_name = format!("{name}@{ssrc_name}");
        if !is_picked && !options.picks(&ssrc_name) && !options.picks(&full_name) {
            skipped.add(Skip::NotPicked, packets.len() as u64);
            continue;
        }
        streams.push(Stream {
            ends,
            name: if is_alone { name.clone() } else { full_name },
            packets: packets.len() as u64,
            has_fields: true,
            capture: timing::rtp(packets, ssrc, options),
        });
    }
    streams
}

/// Each SSRC whose sequence numbers count its packets. None if the flow only resembles RTP.
fn rtp_streams(flow: &Flow) -> Vec<(u32, Vec<Packet>)> {
    let mut streams = Vec::from_iter(flow.ssrcs.iter().map(|ssrc| (*ssrc, Vec::new())));
    for packet in &flow.packets {
        if let Some((_, packets)) = streams.get_mut(usize::from(packet.stream)) {
            packets.push(*packet);
        }
    }
    streams.retain(|(_, it)| it.len() >= MIN_RTP_PACKETS && counter::is_sequence(it, 16));
    if streams.iter().map(|(_, it)| it.len()).sum::<usize>() <= flow.unlike_rtp {
        streams.clear();
    }
    streams
}
