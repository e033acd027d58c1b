//! `slackline inspect` on a large packet capture against `tshark -r`, and its refusals past the
//! limits: `cargo bench --bench packets -- [MEGABYTES]`, by default 1000.
//!
//! The capture is simulated: an RTP flow for each megabyte, in packets as small as a game's.

mod support;

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
    process::ExitCode,
};

use slackline_replay::{Profile, trace::MAX_ROWS};
use slackline_throttle::Micros;
use support::{Measured, measure, measure_program, report};

const INTERVAL_US: i64 = 20_000;
/// pcap's record header, Ethernet, IPv4, UDP, RTP and 20 bytes of payload.
const RECORD_BYTES: i64 = 16 + 14 + 20 + 8 + 12 + 20;
const MAX_MB: f64 = 500.0;

/// Writes a record for each arrival time, flow and sequence number.
fn write(path: &Path, packets: impl Iterator<Item = (i64, u32, i64)>) {
    let mut file = BufWriter::new(File::create(path).unwrap());
    let mut put = |bytes: &[u8]| file.write_all(bytes).unwrap();
    let header = [0xa1b2_c3d4, 0x0002_0004, 0, 0, 65_535, 1];
    put(header.map(u32::to_be_bytes).as_flattened());
    for (time_us, flow, sequence) in packets {
        let length = RECORD_BYTES - 16;
        let record = [time_us / 1_000_000, time_us % 1_000_000, length, length];
        put(record.map(|it| (it as u32).to_be_bytes()).as_flattened());
        put(&[2, 2, 2, 2, 2, 2, 4, 4, 4, 4, 4, 4, 8, 0]);
        let ip = [0x4500_003c, 0, 0x3911_0000, 0x0a00_0000 + flow, 0xc633_6401];
        let udp = [50_000 << 16 | 40_000, 40 << 16];
        let rtp = [
            0x8000_0000 | u32::from(sequence as u16),
            sequence as u32 * 160,
            flow,
        ];
        for word in ip.into_iter().chain(udp).chain(rtp).chain([0; 5]) {
            put(&u32::to_be_bytes(word));
        }
    }
    file.flush().unwrap();
}

/// The flows take turns on stretches of the generated links.
fn calls(flows: u32) -> impl Iterator<Item = (i64, u32, i64)> {
    let links = Profile::ALL.iter();
    let links = Vec::from_iter(links.map(|it| it.generate(1, Micros::millis(600_000))));
    let mut packets = Vec::new();
    for (flow, link) in (0..flows).zip(links.iter().cycle()) {
        let start_us = i64::from(flow) * 300_007;
        for sequence in 0..1_000_000 / RECORD_BYTES {
            let sent_us = sequence * INTERVAL_US + start_us % INTERVAL_US;
            let delay = link.fate_looped(Micros::new(start_us + sent_us));
            packets.extend(delay.map(|delay| (sent_us + delay.get(), flow, sequence)));
        }
    }
    packets.sort_unstable();
    packets.into_iter()
}

fn compare(what: &str, ours: &Measured, tshark: &Measured) -> bool {
    let (ratio, peak_mb) = (
        ours.seconds / tshark.seconds,
        ours.peak_mb.unwrap_or(f64::NAN),
    );
    let found = format!("{ratio:.3} times ({:.1} s), {peak_mb:.0} MB", ours.seconds);
    let goal = format!("at most 1, under {MAX_MB} MB");
    report(what, found, &goal, ratio <= 1.0 && peak_mb < MAX_MB)
}

fn main() -> ExitCode {
    // `cargo test --all-targets` runs this too, in a debug build and without this argument.
    if !std::env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let megabytes = std::env::args().find_map(|argument| argument.parse().ok());
    let flows: u32 = megabytes.unwrap_or(1_000);
    let folder = tempfile::tempdir().unwrap();
    let (folder, path) = (folder.path(), folder.path().join("in.pcap"));

    write(&path, calls(flows));
    let tshark = measure_program("tshark", folder, "-n -r in.pcap", 0);
    let peak_mb = tshark.peak_mb.unwrap_or(f64::NAN);
    println!("tshark -n -r: {:.1} s, {peak_mb:.0} MB", tshark.seconds);
    let inspect = |code| measure(folder, "inspect in.pcap", code);
    let what = format!("inspecting {flows} MB with {flows} flows");
    let mut is_met = compare(&what, &inspect(0), &tshark);

    File::create(&path).unwrap().set_len(5 << 30).unwrap();
    is_met &= compare("refusing 5 GiB", &inspect(2), &tshark);
    // The other limits are too far off for a small run to be their baseline.
    if flows >= 1_000 {
        write(&path, (0..1_000_000).map(|flow| (0, flow, 0)));
        is_met &= compare("refusing a million flows", &inspect(2), &tshark);
        let packet = |index: i64| (index * 20, index as u32 % 1_000, index / 1_000);
        write(&path, (0..=MAX_ROWS as i64).map(packet));
        is_met &= compare("refusing over 20 million packets", &inspect(2), &tshark);
    }
    if is_met {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
