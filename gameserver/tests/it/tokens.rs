//! What a client can do with its connect token.

use crate::{
    relay::Relay,
    support::{Hand, Live, options, wait_for},
};

/// After the version, the protocol, two times and the nonce, as the netcode standard lays them out.
const SEALED: usize = 13 + 3 * 8 + 24;
/// After the client's id, the timeout, one IPv4 address and two keys.
const DESCRIPTION: usize = SEALED + 8 + 4 + 4 + 7 + 2 * 32;

#[test]
fn a_client_can_neither_read_nor_change_what_decides_its_arm() {
    let live = Live::start(options());
    let mut token = live.token("mallory");
    assert!(!token.windows(7).any(|bytes| bytes == b"mallory"));
    // Without the seal, this would turn "mallory" into "lallory".
    token[DESCRIPTION + 3] ^= 1;
    let (mut forged, mut honest) = (Hand::new(&token, 0), Hand::new(&live.token("ada"), 0));
    wait_for("the honest player's rows", || {
        forged.frame();
        honest.frame();
        live.windows("ada").len() >= 2
    });
    assert!(!forged.game.is_playing());
    assert_eq!(live.server.players(), 1);
}

#[test]
fn a_token_connects_once() {
    const CHALLENGE: u8 = 2;
    let mut four_sockets = options();
    four_sockets.max_players = 1_000;
    let live = Live::start(four_sockets);
    let (token, sockets) = (live.token("ada"), live.server.udp_addresses());
    // The first relay is used again, so the token also comes back from its own address and port.
    let relays: Vec<_> = [0, 0, 1, 2, 3]
        .map(|socket| Relay::to(sockets[socket]))
        .into();
    let mut first = relays[0].connect(&token);
    for has_left in [false, true] {
        if has_left {
            first.transport.disconnect();
            relays[0].step(&mut first);
            wait_for("the goodbye", || live.server.players() == 0);
        }
        let mut copies: Vec<_> = relays.iter().map(|relay| relay.client(&token)).collect();
        let mut frames = 0;
        wait_for("several requests from each", || {
            for (relay, copy) in relays.iter().zip(&mut copies) {
                assert!(!relay.step(copy).contains(&CHALLENGE));
            }
            frames += 1;
            frames == 40
        });
    }
    assert_eq!(live.metric("slackline_connects_total"), 1.0);
}
