//! The protocol, against bytes that DDNet itself sent.

#[path = "../../../tests/support/shared.rs"]
mod shared;

use etherparse::{SlicedPacket, TransportSlice};
use slackline_ddnet::protocol::{Chunk, INPUT_TIMING, Packet};

#[test]
fn numbers_and_sequences_survive_a_round_trip() {
    let numbers = [0, 63, 64, -1, -64, -65, 8191, 8192, i32::MAX, i32::MIN];
    for flags_and_ack in [0x0123, 0x8123] {
        let packet = Packet {
            flags_and_ack,
            chunks: vec![
                Chunk::new(Some(1000), 19, &numbers, b"x"),
                Chunk::new(None, 3, &[], &[7; 700]),
            ],
            tail: vec![1, 2, 3, 4],
        };
        let bytes = packet.encode();
        assert_eq!(Packet::decode(&bytes).as_ref(), Some(&packet));
        assert_eq!(packet.chunks[0].read(19), Some((numbers, &b"x"[..])));
        assert_eq!(Packet::decode(&bytes[..bytes.len() / 2]), None);
    }
}

#[test]
fn a_real_capture_gives_the_time_left_that_its_server_logged() {
    let Some(folder) = shared::shared("ddnet") else {
        return;
    };
    let capture = std::fs::read(folder.join("one-client.pcap")).unwrap();
    let mut timings = Vec::new();
    for block in pcap_parser::parse_pcap(&capture).unwrap().1.blocks {
        let sliced = SlicedPacket::from_ethernet(block.data).unwrap();
        let Some(TransportSlice::Udp(udp)) = sliced.transport else {
            continue;
        };
        let Some(packet) = Packet::decode(udp.payload()) else {
            continue;
        };
        assert_eq!(Packet::decode(&packet.encode()).as_ref(), Some(&packet));
        let found = packet
            .chunks
            .iter()
            .filter_map(|chunk| chunk.read(INPUT_TIMING));
        timings.extend(found.map(|([_, ms_left], _)| ms_left.to_string()));
    }
    let log = std::fs::read_to_string(folder.join("one-client.csv")).unwrap();
    let logged = Vec::from_iter(
        log.lines()
            .skip(1)
            .filter_map(|line| line.rsplit(',').next()),
    );
    assert_eq!(timings[timings.len() - logged.len()..], logged);
}
