//! A game's own protocol: with a sequence, a tick, a send time or nothing.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_replay::import::{self, Capture, Field, Options, TimeField};

use super::{
    link::{Link, assert_refuses, assert_warns, opaque, read_all},
    write::pcap,
};
use crate::{read, shared};

fn options(sequence: &str, time: &str) -> Options {
    Options {
        sequence_field: (!sequence.is_empty()).then(|| sequence.parse().unwrap()),
        time_field: (!time.is_empty()).then(|| time.parse().unwrap()),
        ..Options::default()
    }
}

#[track_caller]
fn read_with(file: &[u8], sequence: &str, time: &str) -> Capture {
    let read = read_all(file, &options(sequence, time));
    read.unwrap_or_else(|cause| panic!("{sequence} {time}: {cause}"))
        .remove(0)
}

/// The same sequence and send time in many types, and then noise.
fn payload(index: i64, sent_us: i64) -> Vec<u8> {
    let flagged = index as u32 | u32::from(index % 3 == 0) << 31;
    let fields: [&[u8]; 11] = [
        &[7],
        &(index as u16).wrapping_sub(99).to_be_bytes(),
        &flagged.to_le_bytes(),
        &((sent_us / 1_000 - 5_000) as u32).to_le_bytes(),
        &((sent_us / 1_000) as u16).to_be_bytes(),
        &(1_700_000_000_000_000_000 + sent_us * 1_000).to_be_bytes(),
        &(1.7e9 + sent_us as f64 / 1e6).to_le_bytes(),
        &(sent_us as f32 / 1e6).to_be_bytes(),
        &(((sent_us + 100) * 60 / 1_000_000) as u32).to_le_bytes(),
        &ChaCha8Rng::seed_from_u64(index as u64).random::<[u8; 4]>(),
        &[0; 4],
    ];
    fields.concat()
}

fn at_60_hz(jitter_ms: f64, loss: f64) -> Link {
    Link::new(
        (0..2_400).map(|tick| tick * 1_000_000 / 60),
        jitter_ms,
        loss,
    )
}

/// Sends when something happens, 25 ms apart on average.
fn irregular(loss: f64) -> Link {
    let (mut random, mut time_us) = (ChaCha8Rng::seed_from_u64(5), 0);
    let next = |_| {
        time_us += random.random_range(1..50) * 1_000;
        time_us
    };
    Link::new((0..2_400).map(next), 10.0, loss)
}

#[test]
fn a_sequence_a_send_time_or_a_tick_of_any_type_gives_the_delays() {
    let mut link = at_60_hz(40.0, 0.04);
    // Longer than an 8-bit counter takes to come round.
    link.0[1_000..1_400].iter_mut().for_each(|it| it.1 = None);
    let file = pcap(&link.datagrams(payload));
    for sequence in ["1:u16be", "2:u8", "3:u31le", "1:U10BE", ""] {
        for (time, tolerance_ms) in [
            ("7:u32le:ms", 1.0),
            ("11:u16be:1ms", 1.0),
            ("13:u64be:ns", 0.01),
            ("21:f64le:s", 0.01),
            ("29:f32be:s", 0.01),
            ("33:u32le:60hz", 0.01),
            ("33:u8:16.667ms", 0.3),
            ("", 0.5),
        ] {
            if !(sequence.is_empty() && time.is_empty()) {
                println!("{sequence} {time}");
                link.check(&read_with(&file, sequence, time), tolerance_ms);
            }
        }
    }
}

#[test]
fn irregular_sends_need_a_send_time() {
    let link = irregular(0.03);
    let file = pcap(&link.datagrams(payload));
    link.check(&read_with(&file, "1:u16be", "7:u32le:ms"), 0.01);
    let without_sequence = read_with(&file, "", "7:u32le:ms");
    assert_eq!(without_sequence.facts.lost, 0);
    assert_warns(&without_sequence, "losses do not show");
    for sequence in ["1:u16be", ""] {
        assert_refuses(
            &file,
            &options(sequence, ""),
            "player,sequence,send_ms,arrival_ms",
        );
    }
}

#[test]
fn a_sender_that_pauses_or_reconnects_adds_no_delay_or_loss() {
    let sent = (0..3_000).map(|index| index * 20_000 + index.min(500) / 500 * 4_000_000);
    let link = Link::new(sent, 15.0, 0.0);
    let pauses = pcap(&link.datagrams(payload));
    let restarts = pcap(&link.datagrams(|index, sent_us| match index {
        ..500 => payload(index, sent_us),
        _ => payload(index - 500, sent_us - 14_000_000),
    }));
    for file in [pauses, restarts] {
        for time in ["7:u32le:ms", ""] {
            link.check(&read_with(&file, "3:u31le", time), 1.0);
        }
    }
}

/// Fuzzing found that 3 kB could stand for millions of lost packets.
#[test]
fn a_few_packets_a_day_apart_are_not_one_long_outage() {
    let mut all = Link::steady(40, 20_000, 1.0, 0.0).datagrams(payload);
    all[30..]
        .iter_mut()
        .for_each(|it| it.time_us += 86_400_000_000);
    assert_refuses(&pcap(&all), &options("2:u8", ""), "too few or too rare");
}

#[test]
fn other_messages_on_the_port_are_neither_delay_nor_loss() {
    let link = at_60_hz(1.0, 0.02);
    let mut all = link.datagrams(|index, sent_us| match index % 50 {
        // These have a sequence and no time.
        20 => payload(index, sent_us)[..3].into(),
        30 => [&payload(index, sent_us)[..3], &[0x55; 20]].concat(),
        _ => payload(index, sent_us),
    });
    let chatter = Link::steady(40, 900_000, 1.0, 0.0);
    all.extend(chatter.datagrams(|_, _| vec![0x99; 30]));
    all.extend(chatter.datagrams(|_, _| vec![1]));
    let capture = read_with(&pcap(&all), "1:u16be", "13:u64be:ns");
    link.check(&capture, 1.0);
    for reason in ["other messages", "too short to hold the field"] {
        assert_warns(
            &capture,
            &format!("40 of {} packets are left out: {reason}", all.len()),
        );
    }
}

#[test]
fn a_field_that_is_something_else_is_refused_with_the_reason() {
    let file = pcap(&at_60_hz(5.0, 0.0).datagrams(payload));
    for sequence in [
        "1:u16le", "0:u16be", "2:u16be", "7:u32le", "37:u8", "37:u32be", "41:u16be",
    ] {
        assert_refuses(&file, &options(sequence, ""), "does not count the packets");
    }
    for (time, reason) in [
        ("37:u32le:ms", "does not rise steadily"),
        ("37:u8:60hz", "does not rise steadily"),
        ("37:f32le:s", "does not rise steadily"),
        ("41:u32le:ms", "it reads 0, 0, 0, 0"),
        ("7:u32be:ms", "check its unit and byte order"),
        ("13:u64be:us", "and its unit says 1000000.0"),
        (
            "33:u32le:64hz",
            "rises by 60.0 a second, and its unit says 64.0",
        ),
        ("44:u32le:ms", "too short to hold the field"),
    ] {
        assert_refuses(&file, &options("", time), reason);
    }
}

#[test]
fn a_field_must_state_its_byte_order_and_a_time_its_unit() {
    for text in [
        "",
        "4",
        "4:u16",
        "-1:u8",
        "4:u65le",
        "4:f32le",
        "4:u16be:ms",
        "4:é",
    ] {
        assert!(text.parse::<Field>().is_err(), "{text}");
    }
    for text in [
        "4:u32le",
        "4:f16le:s",
        "4:u32le:0hz",
        "4:u32le:hz",
        "4:u32le:-5ms",
        "4:u32le:60",
    ] {
        assert!(text.parse::<TimeField>().is_err(), "{text}");
    }
}

#[test]
fn a_steady_stream_is_timed_from_its_arrivals_and_tells_a_stall_from_a_loss() {
    let mut link = at_60_hz(6.0, 0.03);
    link.0[600..700].iter_mut().for_each(|it| it.1 = None);
    // Over half a beat late, just before a loss.
    (link.0[898].1, link.0[899].1, link.0[900].1) = (Some(30_000), Some(42_000), None);
    for (index, packet) in (0..).zip(&mut link.0[1_200..1_230]) {
        packet.1 = Some(30_000 + (400_000 - index * 16_600).max(0));
    }
    let capture = read(pcap(&link.datagrams(opaque())));
    link.check(&capture, 0.2);
    assert_warns(&capture, "timed from its arrivals alone");
}

#[test]
fn jitter_that_hides_the_beat_is_read_only_without_loss() {
    let mut link = at_60_hz(0.0, 0.0);
    for (sent_us, delay) in &mut link.0 {
        *delay = Some(30_000 + (*sent_us % 2_000_000 - 1_000_000).abs() / 20);
    }
    link.check(&read(pcap(&link.datagrams(opaque()))), 1.0);
    link.0[1_000].1 = None;
    assert_refuses(
        &pcap(&link.datagrams(opaque())),
        &Options::default(),
        "no steady beat",
    );
}

#[test]
fn a_sender_that_skips_many_beats_is_not_taken_for_a_lossy_link() {
    for share in [0.4, 0.6] {
        let file = pcap(&at_60_hz(2.0, 1.0 - share).datagrams(opaque()));
        assert_refuses(&file, &Options::default(), "no steady beat");
    }
}

#[test]
fn real_links_come_through_rtp_and_through_a_sequence_alone() {
    let Some(folder) = shared("traces") else {
        return;
    };
    let paths = std::fs::read_dir(folder)
        .unwrap()
        .map(|it| it.unwrap().path());
    for path in paths.filter(|path| path.extension().is_some_and(|it| it == "csv")) {
        let file = std::fs::File::open(&path).unwrap();
        let trace = import::read(file, &Options::default())
            .unwrap()
            .into_trace()
            .unwrap();
        let sent = (0..trace.end().get().min(120_000_000)).step_by(20_000);
        let fate = |sent| {
            trace
                .fate_at(slackline_throttle::Micros::new(sent))
                .map(|it| it.get())
        };
        let mut link = Link(
            sent.map(|sent| (sent, fate(sent)))
                .skip_while(|it| it.1.is_none())
                .collect(),
        );
        while link.0.pop_if(|last| last.1.is_none()).is_some() {}
        let rtp = pcap(&link.rtp(48_000, 1));
        println!("{}", path.display());
        link.check(&read(&rtp), 12.0);
        // Without send times the rate is fitted to the fastest packets. One link's queue never
        // empties again after its first seconds, which tilts that fit by 21 ms.
        let is_tilted = path.ends_with("wired-cable-fifo-mixed.csv");
        let tolerance_ms = if is_tilted { 25.0 } else { 12.0 };
        link.check(&read_with(&rtp, "2:u16be", ""), tolerance_ms);
    }
}

#[test]
fn a_real_idle_client_at_its_server_shows_no_delay_in_either_direction() {
    let Some(path) = shared("ddnet/one-client.pcap") else {
        return;
    };
    let file = std::fs::read(path).unwrap();
    for reason in [
        "1471 of 2630 packets are left out, in 127.0.0.1:8303>127.0.0.1:37520: captured at the sender",
        "1159 of 2630 packets are left out, in 127.0.0.1:37520>127.0.0.1:8303: the arrivals follow no",
    ] {
        assert_refuses(&file, &Options::default(), reason);
    }
}
