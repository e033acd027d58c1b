//! Sailing and the jet car, between the real server and real clients.

use slackline_game::harness::{Event, Harness, Player};
use slackline_game::vehicles::{Vehicle, sailing};
use slackline_game::{ClientId, Input, Mode, Server, ServerConfig};

use crate::cheats::forger;
use crate::stage::{at, check_rules, link, ms, nearby, policies, with_uplink};

fn config(mode: Mode) -> ServerConfig {
    ServerConfig {
        mode,
        ..ServerConfig::default()
    }
}

fn start(config: ServerConfig, player: Player) -> (Harness, ClientId) {
    let mut game = Harness::new(config, at(0)).unwrap();
    let id = game
        .join(player, &policies("fixed:window=2s,margin=2"))
        .unwrap();
    (game, id)
}

fn vehicle(game: &Harness, id: ClientId) -> Vehicle {
    game.server().body(id).unwrap().into()
}

#[test]
fn a_bot_and_the_rival_race_round_the_islands_in_any_weather() {
    for seed in 0..6 {
        let mut config = config(Mode::Sailing);
        config.first_match = seed;
        let (mut game, id) = start(config, Player::behind(ms(100), ms(100)));
        game.run_for(ms(100_000));
        let rival = game.client(id).view().others[sailing::RIVAL_SEAT].unwrap();
        for boat in [vehicle(&game, id), rival.into()] {
            assert!(boat.score >= 2 && boat.collisions == 0, "{seed}: {boat:?}");
        }
        // The client draws the server's rival and weather, a little late.
        let match_state = game.server().match_state(id).unwrap();
        assert!(
            match_state.bodies[sailing::RIVAL_SEAT]
                .unwrap()
                .distance(&rival)
                < 2000.0
        );
        let [then, now] = [game.client(id).view().weather, match_state.weather];
        assert!(then != now && (then.wind[1] - now.wind[1]).abs() < 600);
    }
}

#[test]
fn a_car_is_predicted_exactly_until_an_obstacle_appears() {
    let weaving = |now: slackline_throttle::ServerTime, _: &_| {
        Input::moving(
            if now.get() / 300_000 % 2 == 0 {
                90
            } else {
                -90
            },
            40,
        )
    };
    let player = Player::behind(ms(100), ms(100)).with_controller(weaving);
    let (mut game, id) = start(config(Mode::JetCar), player);
    game.run_for(ms(3000));
    let mut shown = Vec::new();
    while let Some(event) = game.step(at(10_000)) {
        let view = game.client(id).view();
        if event == Event::Frame(id) {
            shown.push((view.command.unwrap(), view.own.unwrap()));
            assert!(view.own.unwrap().x - view.confirmed.unwrap().x > 3000);
        }
    }
    game.run_for(ms(1000));
    let commits = &game.log(id).commits;
    for (number, body) in shown {
        assert_eq!(commits[(number - commits[0].number) as usize].body, body);
    }
}

#[test]
fn without_compensation_a_key_shows_a_round_trip_later() {
    for &mode in Mode::ALL {
        let [on, off] = [true, false].map(|compensation| {
            let mut player = Player::behind(ms(100), ms(100))
                .with_controller(|now, _| Input::moving(if now >= at(5000) { 127 } else { 0 }, 0));
            player.compensation = compensation;
            let (mut game, id) = start(config(mode), player);
            game.run_for(ms(4999));
            let answered = |game: &Harness| {
                let own = game.client(id).view().own.unwrap();
                match mode {
                    Mode::Arena => own.vx > 0,
                    _ => Vehicle::from(own).steering > 0,
                }
            };
            while !answered(&game) && game.step(at(6000)).is_some() {}
            (game.now() - at(5000)).ms()
        });
        assert!(
            on <= 17.0 && (200.0..290.0).contains(&off),
            "{mode}: {on} and {off} ms"
        );
    }
}

/// The collisions in a minute, and whether the server ever steered.
fn race(contingency: bool, player: Player) -> (u8, bool) {
    let mut config = config(Mode::JetCar);
    config.contingency = contingency;
    let (mut game, id) = start(config, player);
    game.run_for(ms(60_000));
    let mut commits = game.log(id).commits.iter();
    let assisted = commits.any(|commit| Vehicle::from(commit.body).assisted);
    (vehicle(&game, id).collisions, assisted)
}

#[test]
fn contingency_control_saves_only_those_who_had_no_time() {
    let asleep =
        |delay| Player::behind(ms(delay), ms(delay)).with_controller(|_, _| Input::moving(0, 127));
    let (collisions, assisted) = race(false, asleep(300));
    assert!(collisions >= 15 && !assisted, "{collisions}");
    assert_eq!(race(true, asleep(300)), (0, true));
    // On a fast link the same driver had time, and is left to crash.
    let (collisions, assisted) = race(true, asleep(0));
    assert!(collisions >= 15 && !assisted, "{collisions}");
    assert_eq!(race(false, Player::behind(ms(0), ms(0))), (0, false));
}

#[test]
fn a_driver_who_pretends_to_be_behind_is_steered_for_too() {
    let pretender = forger(|packet| packet.snapshot = (packet.snapshot - 36).max(0));
    let asleep = |player: Player| player.with_controller(|_, _| Input::moving(0, 127));
    assert!(race(true, asleep(nearby())).0 >= 15);
    assert_eq!(race(true, asleep(pretender)), (0, true));
}

#[test]
fn the_throttle_steers_a_vehicles_commands_as_it_does_the_arenas() {
    let [arena, boat, car] = [Mode::Arena, Mode::Sailing, Mode::JetCar].map(|mode| {
        let spiky = link(|now| Some(if now % 5000 > 4800 { 190 } else { 30 }));
        let (mut game, id) = start(
            config(mode),
            with_uplink(Player::behind(ms(30), ms(30)), spiky),
        );
        game.run_for(ms(20_000));
        game.leave(id);
        check_rules(game.log(id));
        let total = game.log(id).total();
        (total.commands, total.starved(), game.client(id).target())
    });
    assert!(arena.0 > 1000 && arena.1 > 0);
    assert_eq!((boat, car), (arena, arena));
}

#[test]
fn the_rival_keeps_its_seat_and_modes_go_by_name() {
    let mut config = config(Mode::Sailing);
    config.match_size = 16;
    let refusal = Server::new(config, at(0)).err().unwrap();
    assert_eq!(
        refusal.to_string(),
        "the match size is 16; expected 1 to 15"
    );
    assert_eq!("jet-car".parse(), Ok(Mode::JetCar));
    let refusal = "boat".parse::<Mode>().unwrap_err().to_string();
    assert!(Mode::ALL.iter().all(|mode| refusal.contains(mode.name())));
}
