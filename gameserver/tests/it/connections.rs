use std::{net::UdpSocket, time::Instant};

use netcode::ClientState;
use slackline_game::{Mode, vehicles::Vehicle};
use slackline_gameserver::StartError;

use crate::relay::Relay;
use crate::support::{Hand, Live, TWO_ARMS, experiments, options, wait_for};

#[test]
fn bots_drive_whichever_vehicle_the_server_runs() {
    for mode in [Mode::Sailing, Mode::JetCar] {
        let mut options = options();
        options.game.mode = mode;
        let live = Live::start(options);
        let _bots = live.bots(&["ada"]);
        let mut watcher = Hand::new(&live.token("bob"), 0);
        wait_for("the bot to get under way", || {
            let view = watcher.frame().game.view();
            let mut players = view.others[..2].iter().flatten();
            view.mode == mode
                && players.any(|&body| {
                    let vehicle = Vehicle::from(body);
                    vehicle.speed > 1.0 && vehicle.power != 0
                })
        });
        wait_for("its rows", || {
            live.windows("ada")
                .iter()
                .any(|row| row.counters.commands > 0)
        });
    }
}

#[test]
fn after_a_server_restart_a_player_is_back_in_the_same_arm() {
    let first = Live::start(options());
    let players = ["ada", "bo", "cy", "di"];
    let bots = first.bots(&players);
    let last_row = |live: &Live, player| {
        wait_for("a row", || !live.windows(player).is_empty());
        live.windows(player).pop().unwrap()
    };
    let before = players.map(|player| last_row(&first, player));

    let mut same_address = options();
    same_address.http = first.server.http_address();
    first.stop();
    let second = Live::start(same_address);
    let after = players.map(|player| last_row(&second, player));

    for (before, after) in before.iter().zip(&after) {
        assert_eq!(before.subject.enrollments, after.subject.enrollments);
        assert_ne!(before.subject.session, after.subject.session);
        // The new server's clock began anew, and a clock kept from the old one would never be on time.
        wait_for("commands on time", || {
            last_row(&second, &after.subject.player)
                .counters
                .buffering_us
                > 0
        });
    }
    assert!(
        before
            .iter()
            .any(|row| row.subject.enrollments != before[0].subject.enrollments)
    );
    assert_eq!(bots.status().disconnects, 4);
}

#[test]
fn a_player_whose_address_changes_takes_their_seat_back_at_once() {
    let mut one_seat = options();
    one_seat.max_players = 1;
    let live = Live::start(one_seat);
    let mut at_home = Hand::new(&live.token("ada"), 0);
    wait_for("a row", || {
        at_home.frame().game.is_playing() && !live.windows("ada").is_empty()
    });
    let before = live.windows("ada").remove(0);

    // The old socket stays open and silent, and the new clock is a day away from the old one.
    let mut on_the_road = Hand::new(&live.token("ada"), 86_400_000_000);
    assert_ne!(at_home.transport.port(), on_the_road.transport.port());
    wait_for("commands on time from the new address", || {
        on_the_road.frame();
        let row = live.windows("ada").pop().unwrap();
        row.subject.session != before.subject.session && row.counters.buffering_us > 0
    });
    assert_eq!(
        live.windows("ada").pop().unwrap().subject.enrollments,
        before.subject.enrollments
    );
    assert_eq!(live.server.players(), 1);
    assert_eq!(
        live.metric(r#"slackline_disconnects_total{reason="replaced"}"#),
        1.0
    );
}

#[test]
fn a_full_or_draining_server_takes_nobody_new_and_keeps_its_players() {
    let mut two_seats = options();
    two_seats.max_players = 2;
    let live = Live::start(two_seats);
    let (early_token, ada, bo) = (live.token("cy"), live.bots(&["ada"]), live.bots(&["bo"]));
    wait_for("two players", || {
        ada.status().playing + bo.status().playing == 2
    });
    let (status, why) = live.ask_token("cy");
    assert!(status == 503 && why.contains("--max-players"), "{why}");
    assert_eq!(live.ask("/readyz", &[], None).0, 503);

    drop(bo);
    wait_for("room", || live.ask("/readyz", &[], None).0 == 200);
    live.server.drain();
    assert!(live.ask("/readyz", &[], None).1.contains("draining"));
    assert_eq!(live.ask("/healthz", &[], None).0, 200);
    assert!(live.ask_token("cy").1.contains("shutting down"));
    let mut late = Hand::new(&early_token, 0);
    wait_for("the refusal", || {
        late.frame();
        live.metric(r#"slackline_disconnects_total{reason="refused"}"#) > 0.0
    });
    let rows = live.windows("ada").len();
    wait_for("more rows", || live.windows("ada").len() > rows);
    assert_eq!((live.server.players(), ada.status().disconnects), (1, 0));
}

#[test]
fn noise_and_malformed_packets_disturb_nobody() {
    let live = Live::start(options());
    let mut hand = Hand::new(&live.token("ada"), 0);
    wait_for("a match", || hand.frame().game.is_playing());
    let stray = UdpSocket::bind("127.0.0.1:0").unwrap();
    for length in [0, 0, 1, 18, 1_078, 1_400] {
        stray
            .send_to(&vec![0; length], live.server.udp_addresses()[0])
            .unwrap();
    }
    hand.transport
        .send_packet(&[slackline_session::codec::PROTOCOL_VERSION])
        .unwrap();
    hand.transport.send_packet(&[200, 1]).unwrap();
    let refused = |reason| {
        live.metric(&format!(
            "slackline_packets_refused_total{{reason={reason:?}}}"
        ))
    };
    let rows = live.windows("ada").len();
    wait_for("both counts and more rows", || {
        hand.frame();
        (refused("malformed"), refused("version")) == (1.0, 1.0) && live.windows("ada").len() > rows
    });
    assert_eq!(live.server.players(), 1);
}

#[test]
fn a_burst_of_four_hundred_packets_arrives_whole() {
    let live = Live::start(options());
    let mut hand = Hand::connected(&live.token("ada"));
    for _ in 0..400 {
        hand.transport.send_packet(&[200, 1]).unwrap();
    }
    wait_for("all of them", || {
        live.metric(r#"slackline_packets_refused_total{reason="version"}"#) == 400.0
    });
}

#[test]
fn a_client_that_restarts_on_the_same_address_and_port_is_back_at_once() {
    let live = Live::start(options());
    let (relay, began) = (Relay::to(live.server.udp_addresses()[0]), Instant::now());
    let _crashed = relay.connect(&live.token("ada"));
    let _restarted = relay.connect(&live.token("ada"));
    assert!(began.elapsed().as_secs() < 30, "it waited for the timeout");
    wait_for("the old connection to end", || {
        live.metric(r#"slackline_disconnects_total{reason="replaced"}"#) == 1.0
    });
    assert_eq!(live.server.players(), 1);
}

#[test]
fn a_token_from_before_the_server_filled_is_denied() {
    let mut one_seat = options();
    one_seat.max_players = 1;
    let live = Live::start(one_seat);
    let tokens = ["ada", "bo", "cy"].map(|player| live.token(player));
    // One is half-way through its handshake when the seat goes, and one has not begun.
    let mut halfway = Hand::new(&tokens[1], 0);
    halfway.frame();
    let _seated = Hand::connected(&tokens[0]);
    wait_for("the seat to be taken", || live.server.players() == 1);
    for mut late in [halfway, Hand::new(&tokens[2], 0)] {
        wait_for("an answer", || {
            !late.frame().transport.state().is_connecting()
        });
        assert_eq!(late.transport.state(), ClientState::ConnectionDenied);
    }
    assert_eq!(live.metric("slackline_connects_total"), 1.0);
}

#[test]
fn a_taken_port_is_named_with_its_flag() {
    let first = Live::start(options());
    let (mut same_http, mut same_udp) = (options(), options());
    same_http.http = first.server.http_address();
    same_udp.udp = first.server.udp_addresses()[0];
    for (options, expected) in [(same_http, "--http"), (same_udp, "--udp")] {
        let error = Live::try_start(options, experiments(TWO_ARMS))
            .err()
            .unwrap();
        assert!(
            matches!(error, StartError::Bind { flag, .. } if flag == expected),
            "{error}"
        );
    }
}
