//! The wire format, against its document.

use std::sync::{Arc, Mutex};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_game::harness::{Channel, Harness};
use slackline_game::{
    Client, ClientId, Input, MAX_SEATS, Pilot, Refused, Server, ServerConfig, Stance,
};
use slackline_session::codec::DecodeError;
use slackline_session::codec::MAX_PACKET;
use slackline_throttle::ClientTime;

use crate::codec::{Command, Commands, Heard, probe};
use crate::links::wretched;
use crate::serving::Post;
use crate::stage::*;

const ID: ClientId = ClientId(0);

fn server() -> Server {
    let mut server = Server::new(ServerConfig::default(), at(0)).unwrap();
    server
        .connect(at(0), ID, &policies("fixed:margin=8"))
        .unwrap();
    server
}

#[test]
fn a_client_written_from_the_document_plays() {
    let (mut server, mut post, mut heard) = (server(), Post::new(), Heard::default());
    let mut packet = Commands {
        epoch: 1,
        ..Commands::default()
    };
    let mut offset = None;
    for now in (10..3000).step_by(10) {
        packet.sent = now * 1000 - 5_000_000;
        let bytes = match (&mut offset, heard.start) {
            (_, None) => probe(1, heard.revision, packet.sent),
            (offset, Some(start)) => {
                let offset = offset.get_or_insert_with(|| {
                    packet.first = (packet.sent + start).div_euclid(heard.quantum);
                    start
                });
                let most = 10_000 * heard.slew / 1_000_000;
                let moved = (heard.target.unwrap_or(start) - *offset).clamp(-most, most);
                *offset += moved;
                packet
                    .commands
                    .iter_mut()
                    .for_each(|command| command.made_with -= moved);
                packet
                    .commands
                    .drain(..(heard.wanted - packet.first).max(0) as usize);
                packet.first = packet.first.max(heard.wanted);
                let newest = (packet.sent + *offset).div_euclid(heard.quantum);
                let command = Command {
                    x: 127,
                    yaw: 40_000,
                    pitch: -5,
                    stance: 1,
                    ..Command::default()
                };
                packet
                    .commands
                    .resize((newest + 1 - packet.first) as usize, command);
                (packet.offset, packet.revision) = (*offset, heard.revision);
                packet.snapshot = heard.snapshots.keys().last().map_or(0, |tick| tick + 1);
                packet.sequence += 1;
                packet.write()
            }
        };
        server.receive(at(now), ID, &bytes, &mut post).unwrap();
        server.tick(at(now), &mut post);
        post.deliver(|_, bytes| heard.read(bytes));
    }
    let (next, own) = heard.own.unwrap();
    assert_eq!(
        (next, &heard.world_policy[..]),
        (187, "fixed:window=2s,margin=4")
    );
    assert_eq!(own[0], i64::from(server.body(ID).unwrap().x));
    assert_eq!(own[1..8], [-16_000, 3000, 0, 40_000, -5, 1200, 100]);
    // The difference between the clocks, the longest wait for a frame, and the margin.
    assert_eq!(offset, Some(5_000_000 + 8000 + 8000));
}

/// The example in docs/protocol.md: `up` or `down`, the time in milliseconds, and the bytes.
fn example() -> Vec<(&'static str, i64, Vec<u8>)> {
    let block = include_str!("../../../docs/protocol.md")
        .split("```packets")
        .nth(1)
        .unwrap();
    let lines = block.split("```").next().unwrap().trim().lines();
    lines
        .map(|line| {
            let mut words = line.split_whitespace();
            let (way, time) = (
                words.next().unwrap(),
                words.next().unwrap().parse().unwrap(),
            );
            (
                way,
                time,
                words
                    .map(|byte| u8::from_str_radix(byte, 16).unwrap())
                    .collect(),
            )
        })
        .collect()
}

fn example_input() -> Input {
    let mut input = Input::moving(127, 0);
    (input.yaw, input.stance) = (16_384, Stance::Crouch);
    input
}

/// These bytes are version 1, and every later build must go on reading them.
#[test]
fn the_documented_exchange_is_understood_by_both_sides() {
    let (mut server, mut post, mut client) = (server(), Post::new(), Client::new());
    for (way, time, bytes) in example() {
        let wall = ClientTime::new(time * 1000);
        if way == "up" {
            assert_eq!(
                client.frame(wall, example_input()),
                Some(&bytes[..]),
                "at {time} ms"
            );
            server.tick(at(time - 1), &mut post);
            server.receive(at(time), ID, &bytes, &mut post).unwrap();
        } else {
            client.receive(wall, &bytes).unwrap();
        }
    }
    server.tick(at(112), &mut post);
    let body = server.body(ID).unwrap();
    assert_eq!((body.x, body.yaw, body.height), (-11_955, 16_384, 1576));
    let own = client.view().own.unwrap();
    assert_eq!(
        (own.x, own.y, own.vx, own.health),
        (-11_909, -16_000, 2880, 100)
    );
}

#[test]
fn snapshots_of_a_full_match_are_deltas_that_survive_loss_and_fit_a_packet() {
    let config = ServerConfig {
        match_size: MAX_SEATS,
        ..ServerConfig::default()
    };
    let mut game = Harness::new(config, at(0)).unwrap();
    let heard = Arc::new(Mutex::new(Heard::default()));
    for seat in 0..MAX_SEATS as u64 {
        let mut pilot = Pilot::new(seat);
        let mut player =
            nearby().with_controller(move |now, _| pilot.input(ClientTime::new(now.get())));
        if seat == 0 {
            let heard = heard.clone();
            player.down =
                Channel::steady(ms(30)).tapped(move |bytes| heard.lock().unwrap().read(bytes));
        } else if seat == 1 {
            (player.up, player.down) = (wretched(5), wretched(6));
        } else if seat == 2 {
            // Its baseline grows too old, and it is sent a whole snapshot.
            player.down = link(|now| (!(5000..9000).contains(&now)).then_some(30));
        }
        game.join(player, &policies("fixed:margin=8")).unwrap();
    }
    let mut compared = 0;
    for time in (12_000..20_000).step_by(100) {
        run_until(&mut game, time);
        let heard = heard.lock().unwrap();
        for view in [1, 2].map(|id| game.client(ClientId(id)).view()) {
            let tick = view.time.unwrap().get() / 32_000 * 2;
            for (seat, body) in view
                .others
                .iter()
                .enumerate()
                .filter(|&(seat, _)| seat != view.seat)
            {
                // Between two snapshots, or across a few lost ones, a body is near its true path.
                let (body, truth) = (body.unwrap(), heard.snapshots[&tick][&seat]);
                if view.buffered >= ms(0) && i64::from(body.life) == truth[10] {
                    assert!(
                        (i64::from(body.x) - truth[0]).abs() < 1500
                            && (i64::from(body.y) - truth[1]).abs() < 1500
                    );
                    compared += 1;
                }
            }
        }
    }
    assert!(compared > 2000);
    let sizes = &heard.lock().unwrap().sizes;
    let size = |whole: bool| {
        mean(
            sizes
                .iter()
                .filter(|size| (size.0 == 0) == whole)
                .map(|size| size.1 as f64),
        )
    };
    println!(
        "a snapshot of 16: {:.0} bytes whole, {:.0} as a delta",
        size(true),
        size(false)
    );
    assert!(size(false) < 0.7 * size(true));
    (0..16).for_each(|id| check_rules(game.log(ClientId(id))));
}

#[test]
fn unacknowledged_commands_are_repeated_up_to_one_packet() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut player = nearby().with_controller(move |_, _| {
        let mut input = Input::moving(rng.random(), rng.random());
        (input.yaw, input.pitch, input.fire) = rng.random();
        input
    });
    player.down = link(|now| (now < 2000).then_some(30));
    let packets = Arc::new(Mutex::new(Vec::new()));
    let copy = packets.clone();
    player.up = Channel::steady(ms(30))
        .tapped(move |bytes| copy.lock().unwrap().extend(Commands::read(bytes)));
    let mut solo = Solo::new("fixed:margin=8", player);
    solo.finish(10_000);
    assert!(solo.said().largest_packet > MAX_PACKET - 20);
    let packets = packets.lock().unwrap();
    let early: Vec<_> = packets
        .iter()
        .filter(|packet| (2_100_000..2_900_000).contains(&packet.sent))
        .collect();
    assert!(early.iter().all(|packet| packet.first == early[0].first));
    assert_eq!(solo.starved(1000..10_000), [0; 0]);
}

#[test]
fn a_bad_packet_is_refused_with_its_cause() {
    let mut stance = Commands {
        commands: vec![Command::default()],
        ..Commands::default()
    };
    stance.commands[0].stance = 3;
    for (bytes, why) in [
        (vec![], DecodeError::Truncated("version")),
        (vec![2, 1], DecodeError::Version(2)),
        (vec![1, 5], DecodeError::Kind(5)),
        (vec![1, 1, 1, 0], DecodeError::Truncated("sent")),
        (vec![1; MAX_PACKET + 1], DecodeError::TooLong(1201)),
        (probe(1 << 32, 0, 0), DecodeError::OutOfRange("epoch")),
        (stance.write(), DecodeError::OutOfRange("stance")),
    ] {
        assert_eq!(
            server().receive(at(1), ID, &bytes, &mut Post::new()),
            Err(Refused::Rejected(why.into()))
        );
    }
    let longer = [probe(1, 0, 0), vec![9; 40]].concat();
    assert_eq!(
        server().receive(at(1), ID, &longer, &mut Post::new()),
        Ok(())
    );
}

/// Changes one packet in `rarity`: a byte, its length, or a number for an enormous one.
fn garbling(seed: u64, rarity: u32) -> Channel {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    Channel::steady(ms(10)).tapped(move |bytes| {
        let place = rng.random_range(0..bytes.len());
        match rng.random_range(0..3 * rarity) {
            0 => bytes[place] = rng.random(),
            1 => bytes.truncate(place),
            2 => {
                let length = rng.random_range(1..9);
                bytes.splice(place..place, (0..length).map(|_| rng.random::<u8>() | 0x80));
            }
            _ => {}
        }
    })
}

#[test]
fn garbled_packets_crash_neither_side_and_disturb_nobody_else() {
    let all = throttling();
    let (mut refused, mut unreadable) = (0, 0);
    for seed in 0..200 {
        let (mut game, mut player) = (arena(), nearby());
        let rarity = [2, 10, 50][seed as usize % 3];
        *(if seed % 2 == 0 {
            &mut player.up
        } else {
            &mut player.down
        }) = garbling(seed, rarity);
        let mut arm = policies(all[seed as usize / 2 % all.len()]);
        arm.world = arm.command.clone();
        let garbled = game.join(player, &arm).unwrap();
        let bystander = game.join(nearby(), &policies("fixed:margin=8")).unwrap();
        game.set_recording(garbled, true);
        game.run_for(ms(6000));
        let mut log = game.take_log(garbled);
        (refused, unreadable) = (
            refused + log.refusals.len(),
            unreadable + std::mem::take(&mut log.unreadable),
        );
        log.largest_packet = 0;
        check_rules(&log);
        assert_eq!(game.log(bystander).total().starved(), 0, "seed {seed}");
    }
    assert!(refused > 1000 && unreadable > 1000);
}
