//! From a stream's packets to delays, by the best source of send times that it has.

use super::{beat, counter, field::Clock, flow::Packet, rtp, skipped::Skip};
use crate::{
    ReadError,
    import::{
        capture::{Capture, Format},
        options::Options,
        packets::Packets,
    },
};

/// Fewer packets than this cannot show that a field is what the user says, or that there is a beat.
const MIN_PACKETS: usize = 20;
/// A flow with no fields that sends more rarely than this is a keep-alive, NTP or the like.
const MAX_INTERVAL_US: f64 = 250e3;
/// On most of a real link, the delay comes back to within this many milliseconds of its minimum.
/// Irregular sending that is taken for steady makes it wander off.
const MAX_WANDER_MS: f64 = 60.0;

/// One SSRC of an RTP flow.
pub(super) fn rtp(packets: Vec<Packet>, ssrc: u32, options: &Options) -> Result<Capture, Skip> {
    let (mut capture, clock) = match counter::measure_hertz(&packets, 32) {
        None => (
            by_sequence(packets, 16, options)?,
            "timed by its sequence".into(),
        ),
        Some(measured) => {
            let usual = rtp::nearest_rate(measured);
            let is_usual = counter::is_rate(usual, measured, &packets);
            let at = |hertz| Clock { bits: 32, hertz };
            let clock = match is_usual {
                true => at(usual),
                false => counter::fit_to_floor(&packets, at(measured)),
            };
            let mut capture = by_stamps(packets, clock, Some(16), options)?;
            capture.facts.drift_ppm = capture.facts.drift_ppm.filter(|_| is_usual);
            (capture, format!("clock {:.0} Hz", clock.hertz))
        }
    };
    capture.read_as = format!("RTP, SSRC {ssrc:#010x}, {clock}");
    Ok(capture)
}

/// A flow in which the user has named a sequence, a time or both. Leaves out stray messages.
pub(super) fn with_fields(packets: &[Packet], options: &Options) -> Result<Capture, Skip> {
    let (sequence, time) = (options.sequence_field, options.time_field);
    if packets.len() < MIN_PACKETS {
        return Err(Skip::Background);
    }
    // From the middle, since a flow starts with its handshake.
    let examples = |value: fn(&Packet) -> u32| {
        let some = packets[packets.len() / 2..].iter().take(4);
        Vec::from_iter(some.map(|packet| value(packet).to_string())).join(", ")
    };
    let (sequences, stamps) = (examples(|it| it.sequence), examples(|it| it.stamp));
    let (mut kept, bits) = (packets.to_vec(), sequence.map(|field| field.bits()));
    let is_most = |count: usize| 2 * count > packets.len();
    if let Some(bits) = bits {
        counter::remove_sequence_strays(&mut kept, bits);
        if !is_most(kept.len()) || !counter::is_sequence(&kept, bits) {
            return Err(Skip::NoSequence(sequences));
        }
    }
    if let Some(time) = time {
        let clock = time.clock();
        let no_clock = || Skip::NoClock(stamps.clone());
        let measured = counter::measure_hertz(&kept, clock.bits).ok_or_else(no_clock)?;
        if !counter::is_rate(clock.hertz, measured, &kept) {
            let (found, stated) = (measured / clock.hertz * time.hertz, time.hertz);
            return Err(Skip::WrongUnit { found, stated });
        }
        if !is_most(counter::mend_stamp_strays(&mut kept, clock, bits.is_some())) {
            return Err(no_clock());
        }
    }
    let mut capture = match time {
        Some(time) => by_stamps(kept, time.clock(), bits, options)?,
        None => by_sequence(kept, bits.unwrap_or(32), options)?,
    };
    capture.read_as = match (sequence, time) {
        (Some(_), Some(_)) => "--sequence-field and --time-field",
        (Some(_), None) => "timed by --sequence-field",
        (None, _) => "--time-field",
    }
    .into();
    Ok(capture)
}

/// A flow of which only the arrivals are known.
pub(super) fn by_arrivals(packets: &[Packet], options: &Options) -> Result<Capture, Skip> {
    let mut arrivals = Vec::from_iter(packets.iter().map(|packet| packet.arrival_us as f64));
    let origin = arrivals.first().copied().unwrap_or(0.0);
    arrivals.iter_mut().for_each(|time| *time -= origin);
    let mut gaps = Vec::from_iter(arrivals.windows(2).map(|pair| pair[1] - pair[0]));
    if packets.len() < MIN_PACKETS || counter::median(&mut gaps) > Some(MAX_INTERVAL_US) {
        return Err(Skip::Background);
    }
    // Jitter as large as the interval hides the beat. The stream can then be read only if nothing
    // was lost: each loss would raise the floor of all that follows by one interval.
    let on_beat = beat::number(&arrivals);
    let mut numbered = packets.to_vec();
    for (index, packet) in numbered.iter_mut().enumerate() {
        packet.sequence = on_beat.as_ref().map_or(index as i64, |all| all[index]) as u32;
    }
    let mut capture = by_sequence(numbered, 32, options)?;
    let floor_ms = floors_ms(&capture)?[if on_beat.is_some() { 4 } else { 7 }];
    if floor_ms > capture.facts.interval_ms / 2.0 {
        return Err(Skip::Irregular);
    }
    capture.read_as = "timed from its arrivals".into();
    capture.warnings.push(
        "timed from its arrivals alone, so a skipped send counts as a loss and reordering does \
         not show; --sequence-field and --time-field read the packets' own numbers"
            .into(),
    );
    Ok(capture)
}

/// Takes the sequence for the sender's clock.
fn by_sequence(mut packets: Vec<Packet>, bits: u32, options: &Options) -> Result<Capture, Skip> {
    for packet in &mut packets {
        (packet.stamp, packet.is_event) = (packet.sequence, false);
    }
    let hertz = counter::measure_hertz(&packets, bits).ok_or(Skip::Irregular)?;
    let clock = counter::fit_to_floor(&packets, Clock { bits, hertz });
    let mut capture = by_stamps(packets, clock, Some(bits), options)?;
    if floors_ms(&capture)?[4] > MAX_WANDER_MS {
        return Err(Skip::Irregular);
    }
    capture.facts.drift_ppm = None;
    let warning = "the packets hold no send time, so they are taken to leave at a steady rate";
    capture.warnings.push(warning.into());
    Ok(capture)
}

/// `sequence_bits` is `None` if the packets have no sequence.
fn by_stamps(
    mut packets: Vec<Packet>,
    clock: Clock,
    sequence_bits: Option<u32>,
    options: &Options,
) -> Result<Capture, Skip> {
    let duplicates = counter::remove_duplicates(&mut packets);
    let mut sent_us = counter::stamps_us(&packets, clock);
    let (numbers, warning) = if let Some(bits) = sequence_bits {
        counter::hold_delay_between_stamps(&packets, &mut sent_us, bits);
        let sequences = packets.iter().map(|packet| packet.sequence.into());
        (Some(sequences.collect()), None)
    } else if let Some(numbers) = counter::number_by_interval(&sent_us) {
        let warning = "without --sequence-field, each gap in the steady send times counts as loss";
        (Some(numbers), Some(warning))
    } else {
        (None, Some("without --sequence-field, losses do not show"))
    };
    if counter::is_mostly_gaps(&packets, &sent_us) {
        return Err(Skip::Background);
    }
    let mut link = Packets::default();
    for (index, (packet, sent_us)) in packets.into_iter().zip(sent_us).enumerate() {
        let number = numbers.as_ref().map(|all| all[index]);
        (link.push(number, Some(sent_us), Some(packet.arrival_us))).map_err(ReadError::from)?;
    }
    let mut capture = link.into_capture(Format::Pcap, options)?;
    if capture.facts.interval_ms == 0.0 {
        return Err(Skip::Timeless);
    }
    capture.facts.duplicates += duplicates;
    capture.warnings.extend(warning.map(String::from));
    Ok(capture)
}

/// How far the minimum delay of each eighth of a capture lies above that of the whole, in order.
fn floors_ms(capture: &Capture) -> Result<[f64; 8], ReadError> {
    let trace = capture.clone().into_trace()?;
    let delays = Vec::from_iter(trace.rows().filter_map(|(_, delay)| delay));
    let mut floors = std::array::from_fn(|part| {
        let part = &delays[part * delays.len() / 8..(part + 1) * delays.len() / 8];
        part.iter()
            .min()
            .map_or(0.0, |min| (*min - trace.floor()).ms())
    });
    floors.sort_unstable_by(f64::total_cmp);
    Ok(floors)
}
