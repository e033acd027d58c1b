//! Where a server listens, and what it tells players to dial.

use std::{net::UdpSocket, num::NonZeroU16};

use serde_json::{Value, json};
use slackline_gameserver::Options;

use crate::{
    relay::Relay,
    support::{Hand, Live, options, wait_for},
};

fn addresses(live: &Live, player: &str) -> Value {
    serde_json::from_str::<Value>(&live.ask_token(player).1).unwrap()["addresses"].take()
}

#[test]
fn a_port_takes_256_players_before_the_next_is_used() {
    let mut large = options();
    large.max_players = 300;
    let live = Live::start(large);
    let bound = live.server.udp_addresses();
    let mut first = Hand::connected(&live.token("ada"));
    for number in 2..=256 {
        assert_eq!(addresses(&live, &number.to_string()), json!([bound[0]]));
    }
    let mut next = Hand::new(&live.token("bo"), 0);
    wait_for("one match over both ports", || {
        first.frame().game.is_playing() & next.frame().game.is_playing()
    });
    assert_eq!(next.transport.server_address(), Some(bound[1]));

    first.transport.disconnect();
    wait_for("the goodbye", || live.server.players() == 1);
    assert_eq!(addresses(&live, "cy"), json!([bound[0]]));
}

#[test]
fn a_mapped_port_is_what_tokens_hold() {
    let free = UdpSocket::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let relay = Relay::to(free);
    let mapped = relay.front.local_addr().unwrap();
    let live = Live::start(Options {
        udp: free,
        public_port: NonZeroU16::new(mapped.port()),
        ..options()
    });
    assert_eq!(addresses(&live, "bo"), json!([mapped]));
    let mut hand = Hand::new(&live.token("ada"), 0);
    wait_for("a match", || {
        relay.step(&mut hand);
        hand.game.is_playing()
    });
}

#[test]
fn addresses_at_which_nobody_could_join_are_refused_with_the_fix() {
    for (udp, public_ip, public_port, fix) in [
        ("[::]:7410", "127.0.0.1", 0, "--udp 0.0.0.0:PORT"),
        ("0.0.0.0:7410", "::1", 0, "--udp [::]:PORT"),
        ("127.0.0.1:7410", "127.0.0.2", 0, "--udp 0.0.0.0:PORT"),
        ("127.0.0.1:0", "127.0.0.1", 7410, "a fixed port"),
        ("127.0.0.1:65533", "127.0.0.1", 0, "4 ports"),
        ("127.0.0.1:7410", "127.0.0.1", 65_533, "4 ports"),
    ] {
        let options = Options {
            udp: udp.parse().unwrap(),
            public_ip: public_ip.parse().ok(),
            public_port: NonZeroU16::new(public_port),
            ..Options::default()
        };
        let error = options.check().unwrap_err().to_string();
        assert!(error.contains(fix), "{udp} {public_ip}: {error}");
    }
}

#[test]
fn players_join_over_ipv6() {
    let Ok(free) = UdpSocket::bind("[::1]:0").and_then(|it| it.local_addr()) else {
        return eprintln!("skipped: this needs IPv6 on loopback");
    };
    let live = Live::start(Options {
        udp: free,
        ..options()
    });
    let _bots = live.bots(&["ada"]);
    wait_for("rows", || !live.windows("ada").is_empty());
}
