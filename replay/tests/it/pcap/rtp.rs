//! RTP, which is read without flags.

use slackline_throttle::Micros;

use super::{
    link::{Link, assert_refuses, assert_warns, opaque, read_all},
    write::{self, Datagram, pcap},
};
use crate::read;

#[test]
fn the_clock_rate_is_inferred_through_loss_reordering_duplicates_and_wraps() {
    let link = Link::steady(1_500, 20_000, 70.0, 0.05);
    for hertz in [8_000, 16_000, 44_100, 48_000, 90_000] {
        let mut all = link.rtp(hertz, 0xabc);
        let again = |it: &Datagram| Datagram {
            time_us: it.time_us + 45_000,
            ..it.clone()
        };
        all.extend(Vec::from_iter(all[100..107].iter().map(again)));
        let capture = read(pcap(&all));
        link.check(&capture, 0.01);
        assert_eq!(capture.facts.duplicates, 7);
        let expected = format!("RTP, SSRC 0x00000abc, clock {hertz} Hz, delay known only above");
        assert!(
            capture.reading().contains(&expected),
            "{}",
            capture.reading()
        );
    }
}

#[test]
fn drift_and_an_unusual_rate_are_not_taken_for_delay() {
    let link = Link::steady(3_000, 20_000, 20.0, 0.02);
    let drifting = read(pcap(&link.rtp(48_012, 1)));
    link.check(&drifting, 0.2);
    assert!((drifting.facts.drift_ppm.unwrap() + 250.0).abs() < 5.0);
    link.check(&read(pcap(&link.rtp(60_000, 1))), 0.5);
}

#[test]
fn silence_is_neither_loss_nor_delay() {
    let talk = (0..3_000).filter(|frame| frame % 250 < 100);
    let mut link = Link::new(talk.map(|frame| frame * 20_000), 15.0, 0.02);
    // The last packet before a silence.
    link.0[99].1 = None;
    let capture = read(pcap(&link.datagrams(|index, sent_us| {
        let marker = if sent_us % 5_000_000 == 0 { 0x80 } else { 0 };
        write::rtp(marker | 8, index, sent_us / 125, 1, 160)
    })));
    link.check(&capture, 0.01);
    let trace = capture.into_trace().unwrap();
    assert!(trace.fate_at(Micros::millis(4_500)).is_some());
}

#[test]
fn a_long_outage_is_counted_past_the_wrap_of_the_sequence() {
    let mut link = Link::steady(72_000, 10_000, 10.0, 0.0);
    link.0[2_000..70_000].iter_mut().for_each(|it| it.1 = None);
    link.check(&read(pcap(&link.rtp(48_000, 1))), 0.1);
}

#[test]
fn a_jump_of_the_timestamp_is_not_delay() {
    let link = Link::steady(1_500, 20_000, 15.0, 0.02);
    let capture = read(pcap(&link.datagrams(|index, _| {
        let jump = if index < 700 { 0 } else { 1_234_567_890 };
        write::rtp(0, index, index * 160 + jump, 1, 160)
    })));
    link.check(&capture, 0.1);
}

#[test]
fn dtmf_events_count_as_packets_and_add_no_delay() {
    let link = Link::steady(1_000, 20_000, 2.0, 0.0);
    let capture = read(pcap(&link.datagrams(|index, _| match index % 200 {
        held @ 100..140 => write::rtp(101, index, (index - (held - 100) - 2) * 160, 1, 4),
        _ => write::rtp(0, index, index * 160, 1, 160),
    })));
    link.check(&capture, 2.0);
}

#[test]
fn a_video_frame_s_later_packets_and_b_frames_add_no_delay() {
    // Four packets for each frame, paced 5 ms apart.
    let sent = (0..2_400).map(|index| index / 4 * 40_000 + index % 4 * 5_000);
    let link = Link::new(sent, 2.0, 0.0);
    for shown_later_by in [[0, 0, 0], [2, -1, -1]] {
        let capture = read(pcap(&link.datagrams(|index, _| {
            let frame = index / 4 + shown_later_by[index as usize / 4 % 3];
            write::rtp(96, index, frame * 3_600, 1, 200)
        })));
        link.check(&capture, 2.0);
        assert!(capture.read_as.contains("90000 Hz"), "{}", capture.read_as);
    }
}

/// Fuzzing found traces that could not be read again, as most of their rows had one time.
#[test]
fn rows_have_times_of_their_own() {
    let bursts = Link::new((0..400).map(|index| index / 4 * 40_000), 0.0, 0.0);
    let capture = read(pcap(&bursts.rtp(90_000, 1)));
    bursts.check(&capture, 0.01);
    assert!(capture.facts.interval_ms > 0.0);

    let link = Link::new((0..30).chain(29..40).map(|tick| tick * 20_000), 0.0, 0.0);
    let skipping = link
        .datagrams(|index, sent_us| write::rtp(0, index + index / 30 * 90, sent_us / 125, 1, 160));
    assert_refuses(&pcap(&skipping), &Default::default(), "no time passes");
}

#[test]
fn each_ssrc_is_a_link_and_what_shares_the_port_is_left_out() {
    let audio = Link::steady(500, 20_000, 15.0, 0.02);
    let video = Link::steady(300, 33_000, 25.0, 0.05);
    let others = Link::steady(90, 100_000, 5.0, 0.0).datagrams(|index, _| {
        let start = [[0x80, 200], [0, 1], [23, 0xfe]][index as usize % 3];
        [&start[..], &[index as u8; 26]].concat()
    });
    let file = pcap(&[audio.rtp(48_000, 0xa), video.rtp(90_000, 0xb), others].concat());
    let all = read_all(&file, &Default::default()).unwrap();
    assert_eq!(all.len(), 2);
    audio.check(&all[0], 0.02);
    video.check(&all[1], 0.02);
    assert_warns(&all[0], "90 of ");
    assert_warns(&all[0], "RTCP, STUN, DTLS");
    for name in ["0x0000000B", all[1].link.as_ref().unwrap()] {
        let picked = read_all(&file, &super::flows::only(&[name])).unwrap();
        assert_eq!((picked.len(), &picked[0].facts), (1, &all[1].facts));
    }
}

#[test]
fn payloads_that_only_resemble_rtp_are_not_taken_for_it() {
    let link = Link::steady(2_000, 20_000, 5.0, 0.0);
    let rolling = |index: i64, _| {
        [
            &[index as u8, 0][..],
            &(index as u16).to_be_bytes(),
            &[0; 12],
        ]
        .concat()
    };
    for all in [link.datagrams(opaque()), link.datagrams(rolling)] {
        let capture = read(pcap(&all));
        assert!(capture.read_as.starts_with("timed from its arrivals"));
        link.check(&capture, 0.1);
    }
}
