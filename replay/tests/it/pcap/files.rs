//! One stream in every container, link type and state of repair.

use slackline_replay::import::Options;

use super::{
    link::{Link, START_US, assert_refuses, assert_warns, between},
    write::{self, COOKED, COOKED_2, Datagram, ETHERNET, File, RAW},
};
use crate::{gzip, read};

fn stream() -> (Link, Vec<Datagram>) {
    let link = Link::steady(300, 20_000, 15.0, 0.03);
    let datagrams = link.rtp(8_000, 1);
    (link, datagrams)
}

fn in_ipv6(datagrams: Vec<Datagram>) -> Vec<Datagram> {
    between("[2001:db8::7]:5000", "[2001:db8::1]:27015", datagrams)
}

/// A file with the frames that `frames` makes of each datagram, 30 µs apart.
fn file(link_type: u16, all: &[Datagram], frames: impl Fn(&Datagram) -> Vec<Vec<u8>>) -> Vec<u8> {
    let timed = |it: &Datagram| (it.time_us..).step_by(30).zip(frames(it));
    File::new(false).pcap(link_type, false, all.iter().flat_map(timed))
}

#[test]
fn every_link_type_gives_the_same_delays_in_ipv4_and_ipv6() {
    type Wrap = fn(&Datagram) -> Vec<u8>;
    let kinds: [(u16, Wrap); 9] = [
        (ETHERNET, |it| it.ethernet(&[])),
        (ETHERNET, |it| it.ethernet(&[0x81, 0, 0, 5])),
        (ETHERNET, |it| {
            it.ethernet(&[0x88, 0xa8, 0, 9, 0x81, 0, 0, 5])
        }),
        // A short snaplen.
        (RAW, |it| it.ip()[..it.ip().len() - 20].into()),
        (COOKED, |it| it.cooked(0)),
        (COOKED_2, |it| it.cooked_2(2, 0)),
        (RAW, Datagram::ip),
        (0, |it| [vec![2, 0, 0, 0], it.ip()].concat()),
        (108, |it| [vec![0, 0, 0, 2], it.ip()].concat()),
    ];
    let (link, ipv4) = stream();
    let ipv6 = in_ipv6(ipv4.clone());
    for (link_type, wrap) in kinds {
        for all in [&ipv4, &ipv6] {
            let capture = read(file(link_type, all, |it| vec![wrap(it)]));
            link.check(&capture, 0.001);
            assert_eq!(capture.link, Some(format!("{}>{}", all[0].from, all[0].to)));
        }
    }
    let wireless = file(127, &ipv4, |it| vec![it.ip()]);
    assert_refuses(&wireless, &Options::default(), "link type 127 is not read");
    let cut = file(RAW, &ipv4, |it| vec![it.ip()[..24].into()]);
    assert_refuses(&cut, &Options::default(), "capture with `-s 128`");
}

#[test]
fn pcap_is_read_in_both_byte_orders_and_precisions_and_gzipped() {
    let (link, all) = stream();
    for (is_big_endian, is_nano) in [(false, false), (false, true), (true, false), (true, true)] {
        let frames = all.iter().map(|it| (it.time_us, it.ip()));
        let file = File::new(is_big_endian).pcap(RAW, is_nano, frames);
        link.check(&read(&file), 0.001);
        link.check(&read(gzip(&file)), 0.001);
    }
}

#[test]
fn each_pcapng_section_and_interface_has_its_own_byte_order_link_type_and_clock() {
    let (link, all) = stream();
    let (mut bytes, offset) = (Vec::new(), START_US / 1_000_000);
    for (half, is_big_endian) in all.chunks(150).zip([false, true]) {
        let mut file = File::new(is_big_endian);
        file.section();
        file.interface(ETHERNET, 9, 0);
        file.interface(RAW, 0x80 | 20, offset);
        file.interface(COOKED, 6, -5);
        file.block(0x0bad, &[0; 8], &[]);
        for (index, it) in half.iter().enumerate() {
            let binary = ((it.time_us - START_US) << 20) / 1_000_000;
            match index % 3 {
                0 => file.packet(0, it.time_us * 1000, 1, &it.ethernet(&[])),
                1 => file.packet(1, binary, 1, &it.ip()),
                _ => file.packet(2, it.time_us + 5_000_000, 0, &it.cooked(0)),
            }
        }
        // A simple packet block, and statistics with three drops.
        file.block(3, &file.numbers(&[(4, 4), (0, 4)]), &[]);
        file.block(5, &[0; 12], &[(5, file.numbers(&[(3, 8)]))]);
        bytes.extend(file.bytes);
    }
    let capture = read(bytes);
    link.check(&capture, 0.003);
    let total = all.len() + 2;
    assert_warns(
        &capture,
        &format!("2 of {total} packets are left out: stored without"),
    );
    assert_warns(&capture, "the capture tool missed packets");
}

#[test]
fn a_first_fragment_stands_for_its_datagram_and_icmp_errors_do_not_count() {
    let (link, ipv4) = stream();
    let count = ipv4.len();
    let ipv4 = file(RAW, &ipv4, |it| {
        let unreachable = [vec![3, 3, 0, 0, 0, 0, 0, 0], it.ip()].concat();
        let first = it.ip_with(17, 0x2000, &it.udp()[..24]);
        vec![
            first,
            it.ip_with(17, 3, &it.udp()),
            it.ip_with(1, 0, &unreachable),
        ]
    });
    let ipv6 = file(RAW, &in_ipv6(stream().1), |it| {
        // Hop-by-hop options, and then the fragment header.
        let fragment = |offset: u8, body: &[u8]| {
            let headers = [44, 0, 1, 4, 0, 0, 0, 0, 17, 0, 0, offset, 0, 0, 0, 9];
            it.ip_with(0, 0, &[&headers, body].concat())
        };
        let unreachable = [vec![1, 4, 0, 0, 0, 0, 0, 0], it.ip()].concat();
        let first = fragment(1, &it.udp()[..24]);
        vec![
            first,
            fragment(24, &it.udp()),
            it.ip_with(58, 0, &unreachable),
        ]
    });
    for capture in [read(ipv4), read(ipv6)] {
        link.check(&capture, 0.001);
        assert_eq!(capture.facts.duplicates, 0);
        for reason in ["not UDP", "fragments after the first"] {
            assert_warns(
                &capture,
                &format!("{count} of {} packets are left out: {reason}", 3 * count),
            );
        }
    }
}

#[test]
fn a_packet_that_crosses_several_interfaces_counts_once() {
    let link = Link::steady(300, 20_000, 6.0, 0.03);
    for all in [link.rtp(8_000, 1), link.datagrams(|_, _| vec![0; 9])] {
        let bridged = file(COOKED, &all, |it| vec![it.cooked(0), it.cooked(0)]);
        let routed = file(COOKED_2, &all, |it| {
            vec![it.cooked_2(2, 0), it.cooked_2(3, 4)]
        });
        let mut batches = File::new(false);
        batches.section();
        (0..2).for_each(|_| batches.interface(RAW, 6, 0));
        for (batch, interface) in all.chunks(100).flat_map(|it| [(it, 1), (it, 0)]) {
            for it in batch {
                batches.packet(interface, it.time_us + 500 * interface, 0, &it.ip());
            }
        }
        for capture in [read(bridged), read(routed), read(batches.bytes)] {
            link.check(&capture, 0.5);
            assert_eq!(capture.facts.duplicates, 0);
            assert_warns(&capture, "seen again on another interface");
        }
    }
}

#[test]
fn a_file_that_is_cut_short_is_read_up_to_there() {
    let (_, all) = stream();
    let whole = write::pcap(&all);
    for missing in [1, 74, 85] {
        let capture = read(&whole[..whole.len() - missing]);
        assert_eq!(capture.facts.samples as usize, all.len() - 1);
        assert_warns(&capture, "cut short");
    }
    let packed = gzip(&whole);
    let capture = read(&packed[..packed.len() / 2]);
    assert!((100..200).contains(&capture.facts.samples));
    assert_warns(&capture, "cut short");
    assert_refuses(&whole[..24], &Options::default(), "holds no packets");
}

#[test]
fn damage_and_other_compression_are_named() {
    let mut file = write::pcap(&stream().1);
    file[24 + 7 * 90 + 11] = 0x7f;
    assert_refuses(&file, &Options::default(), "damaged after packet 7");
    for (magic, name) in [
        (b"\x28\xb5\x2f\xfd", "zstd"),
        (b"\xfd7zX", "xz"),
        (b"\x04\x22\x4d\x18", "lz4"),
    ] {
        assert_refuses(&[magic, &file[..]].concat(), &Options::default(), name);
    }
}

#[test]
fn each_limit_is_stated() {
    let (_, all) = stream();
    let small = Options {
        max_bytes: 1 << 20,
        ..Options::default()
    };
    let scan = (0..200_001_u32).map(|host| {
        let from = (host.to_be_bytes(), 53).into();
        (
            START_US,
            Datagram {
                from,
                ..all[0].clone()
            }
            .ip(),
        )
    });
    let scan = File::new(false).pcap(RAW, false, scan);
    assert_refuses(&scan, &small, "more than 1 MiB");
    assert_refuses(&scan, &Options::default(), "more than 200000 UDP flows");
    let picked = Options {
        only: vec!["5000".into()],
        ..Options::default()
    };
    assert_refuses(
        &scan,
        &picked,
        "200001 of 200001 packets are left out: not picked",
    );

    let mut file = File::new(false);
    file.section();
    (0..4_097).for_each(|_| file.interface(RAW, 6, 0));
    assert_refuses(
        &file.bytes,
        &Options::default(),
        "more than 4096 interfaces",
    );
}
