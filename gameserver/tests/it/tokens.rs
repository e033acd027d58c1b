//! What a client can do with its connect token.

use crate::support::{Hand, Live, options, wait_for};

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
