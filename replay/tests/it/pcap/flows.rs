//! Which flows of a capture become links.

use slackline_replay::import::Options;

use super::{
    link::{CLIENT, Link, SERVER, assert_refuses, assert_warns, between, opaque, read_all},
    write::{COOKED_2, Datagram, File, RAW, pcap},
};

const OTHER_CLIENT: &str = "192.0.2.8:5001";

pub fn only(names: &[&str]) -> Options {
    Options {
        only: names.iter().map(|name| name.to_string()).collect(),
        ..Options::default()
    }
}

/// The source of each link.
#[track_caller]
fn sources(file: &[u8], names: &[&str]) -> Vec<String> {
    let links = read_all(file, &only(names)).unwrap().into_iter();
    links
        .map(|it| it.link.unwrap().split('>').next().unwrap().into())
        .collect()
}

fn stream(from: &str, to: &str, jitter_ms: f64, ttl: u8) -> Vec<Datagram> {
    let all = between(
        from,
        to,
        Link::steady(400, 20_000, jitter_ms, 0.0).rtp(8_000, 1),
    );
    all.into_iter().map(|it| Datagram { ttl, ..it }).collect()
}

#[test]
fn flows_are_picked_by_address_port_side_or_name() {
    let clients = [CLIENT, OTHER_CLIENT];
    let file = pcap(
        &clients
            .map(|client| stream(client, SERVER, 9.0, 64))
            .concat(),
    );
    for names in [
        &[][..],
        &["27015"],
        &["to:198.51.100.1"],
        &["192.0.2.*"],
        &["5000", "5001"],
    ] {
        assert_eq!(sources(&file, names), clients);
    }
    let name = format!("{CLIENT}>{SERVER}");
    for name in ["5000", "192.0.2.7", CLIENT, "from:5000", &name] {
        assert_eq!(sources(&file, &[name]), [CLIENT]);
    }
    for name in ["to:5000", "500", "192.0.2.70"] {
        assert_refuses(
            &file,
            &only(&[name]),
            "800 of 800 packets are left out: not picked",
        );
    }
}

#[test]
fn background_flows_are_reported_and_do_not_fail_the_file() {
    let link = Link::steady(400, 20_000, 9.0, 0.02);
    let mut all = link.rtp(8_000, 1);
    let keep_alive = Link::steady(30, 1_000_000, 1.0, 0.0).datagrams(opaque());
    for (port, query) in (40_000..).zip(&keep_alive) {
        all.extend(between(
            &format!("198.51.100.1:{port}"),
            "192.0.2.53:53",
            vec![query.clone()],
        ));
    }
    all.extend(between(OTHER_CLIENT, SERVER, keep_alive));
    let capture = crate::read(pcap(&all));
    link.check(&capture, 0.001);
    let flows = format!("in 31 flows such as {OTHER_CLIENT}>{SERVER}: too few or too rare");
    assert_warns(
        &capture,
        &format!("60 of {} packets are left out, {flows}", all.len()),
    );
}

#[test]
fn a_flow_that_was_captured_at_its_sender_is_no_link() {
    let both = |up: (f64, u8), down: (f64, u8)| {
        pcap(
            &[
                stream(CLIENT, SERVER, up.0, up.1),
                stream(SERVER, CLIENT, down.0, down.1),
            ]
            .concat(),
        )
    };
    // The TTL shows it, even where the server's sending is rougher than the client's link.
    let routed = both((0.2, 117), (9.0, 64));
    assert_eq!(sources(&routed, &[]), [CLIENT]);
    assert_eq!(sources(&routed, &["27015"]), [CLIENT]);
    assert_eq!(sources(&routed, &["from:27015"]), [SERVER]);
    assert_warns(&crate::read(routed), "captured at the sender");
    // Without hops, the delays show it.
    assert_eq!(sources(&both((9.0, 64), (0.2, 64)), &[]), [CLIENT]);
    assert_eq!(sources(&both((9.0, 64), (9.0, 64)), &[]), [CLIENT, SERVER]);
    // Between the two, both directions are links.
    assert_eq!(sources(&both((9.0, 58), (0.2, 59)), &[]), [SERVER, CLIENT]);

    // Or the file says it.
    let sent = stream(SERVER, CLIENT, 9.0, 64);
    let cooked = sent.iter().map(|it| (it.time_us, it.cooked_2(2, 4)));
    let mut flagged = File::new(true);
    flagged.section();
    flagged.interface(RAW, 6, 0);
    sent.iter()
        .for_each(|it| flagged.packet(0, it.time_us, 2, &it.ip()));
    for file in [
        File::new(false).pcap(COOKED_2, false, cooked),
        flagged.bytes,
    ] {
        assert_refuses(&file, &Options::default(), "capture at the receiver");
    }
}
