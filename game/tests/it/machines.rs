//! Stories in which the link is fine, and a client or the server is not.

use slackline_game::arena::RUN_SPEED;
use slackline_game::harness::{Harness, Player};
use slackline_game::{Input, ServerConfig, Source};
use slackline_rows::Counters;
use slackline_throttle::{ClientTime, Micros, ServerTime};

use crate::stage::*;

const CHANGE: i64 = 12_000;

#[test]
fn a_client_that_stops_for_half_a_minute_is_away_and_comes_back_in_one_step() {
    under(&throttling(), |policy| {
        let back = CHANGE + 30_000;
        let player = nearby().with_controller(move |now, _| {
            Input::moving(if now < at(back) { 127 } else { -127 }, 0)
        });
        let mut solo = Solo::new(policy, player);
        let id = solo.id;
        solo.until(CHANGE).pause(id, ms(30_000));
        let total = solo.finish(back + 5000);

        assert_eq!(
            (total.resyncs, total.blamed_network, total.stood_still),
            (1, 0, 0)
        );
        assert!(
            (30_000_000..30_250_000).contains(&total.away_us),
            "{total:?}"
        );
        assert!(
            (16_500_000..17_000_000).contains(&total.played_us),
            "{total:?}"
        );
        assert!(
            solo.offsets(back..back + 5000)
                .all(|offset| (30.0..100.0).contains(&offset))
        );
        assert!(
            solo.commits(CHANGE + 600..back + 5000)
                .all(|commit| commit.input.x <= 0)
        );
        assert!(
            solo.commits(back + 250..back + 5000)
                .all(|commit| commit.input.x < 0)
        );
        assert!(solo.said().flags.is_empty());
    });
}

#[test]
fn a_client_whose_clock_jumps_sets_it_again() {
    // A clock that stood still while the machine slept, or was set by its owner.
    for jump in [-3_600_000, -700, 3_600_000] {
        let mut solo = Solo::new("fixed:margin=8", nearby());
        let id = solo.id;
        solo.until(CHANGE).player(id).clock_zero += ms(jump);
        let total = solo.finish(CHANGE + 5000);
        assert!(
            total.resyncs == 1 && solo.said().flags.is_empty(),
            "{jump}: {total:?}"
        );
        assert_eq!(solo.starved(CHANGE + 500..CHANGE + 5000), [0; 0], "{jump}");
    }
}

#[test]
fn a_long_frame_is_blamed_on_the_client() {
    under(&throttling(), |policy| {
        for deadline_pacing in [false, true] {
            let play = |long_frame| {
                let mut solo = Solo::new(policy, nearby());
                let (id, mut arm) = (solo.id, policies(policy));
                arm.deadline_pacing = deadline_pacing;
                solo.set_policies(id, &arm);
                solo.until(CHANGE).pause(id, ms(long_frame));
                let total = solo.finish(CHANGE + 2000);
                (total, solo.starved(CHANGE..CHANGE + 300).len())
            };
            let ((calm, _), (total, starved)) = (play(0), play(200));
            assert!(
                starved >= 9 && total.blamed_client as usize >= starved,
                "{starved}: {total:?}"
            );
            assert!(total.blamed_network <= calm.blamed_network, "{total:?}");
            assert_eq!((total.blamed_server, total.away_us), (0, 0));
        }
    });
}

#[test]
fn a_server_stall_is_blamed_on_the_server_and_moves_no_target() {
    under(&throttling(), |policy| {
        let mut calm = Solo::new(policy, nearby());
        // A command that is still on its way when the player leaves counts against the network.
        let at_leaving = calm.finish(CHANGE + 10_000).blamed_network;
        assert!(at_leaving <= 1);
        let targets =
            |solo: &Solo| extremes(solo.during(8000..CHANGE + 10_000).map(|frame| frame.target));
        let (least, most) = targets(&calm);
        for begins in (CHANGE..CHANGE + 400).step_by(75) {
            let mut solo = Solo::new(policy, nearby());
            solo.until(begins).stall_server(ms(250));
            let total = solo.finish(CHANGE + 10_000);
            assert!(
                (10..=22).contains(&total.blamed_server) && total.blamed_network == at_leaving,
                "{total:?}"
            );
            // Every command ran all the same.
            assert!(solo.commits(begins + 80..begins + 230).all(is_own));
            let held = extremes(
                solo.during(begins + 50..begins + 800)
                    .map(|frame| frame.target),
            );
            assert_eq!(held.0, held.1);
            // Later it ripples with the frame beat as before, though one ripple was cut short.
            let (lowest, highest) = targets(&solo);
            assert!(
                lowest >= least - 4.0 && highest <= most + 4.0,
                "from {lowest} to {highest}, and from {least} to {most} without the stall at {begins}"
            );
        }
    });
}

#[test]
fn after_a_stall_of_seconds_the_server_skips_what_it_missed() {
    let mut solo = Solo::new("fixed:margin=8", nearby());
    solo.until(CHANGE).stall_server(ms(4000));
    let total = solo.finish(CHANGE + 8000);
    assert_eq!(solo.commits(CHANGE + 16..CHANGE + 4000).count(), 0);
    assert_eq!(
        (total.blamed_server, total.starved()),
        (249, 249),
        "{total:?}"
    );
    assert!(
        solo.offsets(CHANGE..CHANGE + 8000)
            .all(|offset| offset < 56.0)
    );
}

#[test]
fn nothing_changes_where_counters_would_wrap_or_after_fifty_days() {
    under(&throttling(), |policy| {
        let play = |start_us: i64, client_us: i64| -> Vec<Counters> {
            let mut game =
                Harness::new(ServerConfig::default(), ServerTime::new(start_us)).unwrap();
            let mut player = with_uplink(nearby(), crate::links::wretched(3));
            player.clock_zero = ClientTime::new(client_us - start_us);
            let id = game.join(player, &policies(policy)).unwrap();
            game.run_for(ms(11_000));
            check_rules(game.log(id));
            game.log(id)
                .intervals
                .iter()
                .map(|window| window.counters)
                .collect()
        };
        let fresh = play(0, 0);
        assert_eq!(fresh.len(), 2);
        // Five seconds before each, and on a tick with a snapshot.
        let before = |us: i64| (us - 5_000_000) / 32_000 * 32_000;
        let (two_16, two_31, two_32) = (1 << 16, 1 << 31, 1 << 32);
        for wrap in [
            two_31,
            two_32,
            two_16 * 16_000,
            two_32 * 1000,
            two_32 * 16_000,
            50 * 86_400_000_000,
        ] {
            assert!(play(before(wrap), before(0)) == fresh, "a server at {wrap}");
            assert!(play(0, before(wrap)) == fresh, "a client at {wrap}");
        }
    });
}

#[test]
fn a_player_who_comes_back_starts_as_on_a_server_that_has_just_begun() {
    under(&throttling(), |policy| {
        let visit = |game: &mut Harness| -> Vec<Counters> {
            let mut player = with_uplink(nearby(), crate::links::wretched(3));
            player.clock_zero = ClientTime::new(-game.now().get());
            let id = game.join(player, &policies(policy)).unwrap();
            game.run_for(ms(11_000));
            check_rules(game.log(id));
            let rows = game.log(id).intervals.iter();
            rows.map(|window| window.counters).collect()
        };
        // The match outlives the first visit, whose link and clock were quite different.
        let (mut game, mut before) = (arena(), Player::behind(ms(300), ms(100)));
        before.clock_zero = ClientTime::new(86_400_000_000);
        let [before, _] =
            [before, nearby()].map(|player| game.join(player, &policies(policy)).unwrap());
        run_until(&mut game, 8000);
        game.leave(before);
        let (again, restarted) = (visit(&mut game), visit(&mut arena()));
        assert!(again.len() == 2 && again == restarted, "{again:?}");
    });
}

fn drift_for_an_hour(clock_rate: f64) {
    under(&throttling(), |policy| {
        let (mut game, mut player) = (arena(), nearby());
        player.clock_rate = clock_rate;
        let id = game.join(player, &policies(policy)).unwrap();
        game.run_for(ms(20_000));
        game.take_log(id);
        let minutes = (0..60).map(|_| {
            game.run_for(ms(60_000));
            let log = game.take_log(id);
            check_rules(&log);
            let total = log.total();
            assert!(log.flags.is_empty() && total.resyncs == 0 && total.stood_still == 0);
            total.buffering_us as f64 / 1e3 / f64::from(total.commands)
        });
        let (least, most) = extremes(minutes);
        assert!(
            most - least < 2.0 && most < 64.0,
            "from {least} to {most} ms"
        );
    });
}

#[test]
fn a_clock_half_a_percent_fast_is_followed_for_an_hour() {
    drift_for_an_hour(1.005);
}

#[test]
fn a_clock_half_a_percent_slow_is_followed_for_an_hour() {
    drift_for_an_hour(0.995);
}

#[test]
fn every_frame_rate_covers_the_same_ground() {
    under(&throttling(), |policy| {
        let mut game = arena();
        let ids = [20, 30, 60, 144, 240, 500].map(|fps| {
            game.join(runner(nearby().at_fps(fps)), &policies(policy))
                .unwrap()
        });
        run_until(&mut game, 6000);
        ids.iter().for_each(|&id| game.place(id, TRACK.0, TRACK.1));
        run_until(&mut game, 7008);
        let from = ids.map(|id| game.server().body(id).unwrap().x);
        run_until(&mut game, 11_008);
        for (id, from) in ids.into_iter().zip(from) {
            let covered = game.server().body(id).unwrap().x - from;
            // At either end up to three slots may be waiting for their commands.
            assert!(
                (covered - 4 * RUN_SPEED).abs() <= 3 * 96,
                "{id:?} covered {covered} mm"
            );
            assert!(game.log(id).flags.is_empty() && game.log(id).refusals.is_empty());
            check_rules(game.log(id));
        }
    });
}

#[test]
fn a_change_of_policy_slews_the_clock_and_starts_a_new_row() {
    under(&throttling(), |policy| {
        let wide = "constant:margin=200";
        let mut solo = Solo::new(policy, nearby());
        let id = solo.id;
        solo.until(7300).set_policies(id, &policies(wide));
        solo.until(14_100).set_policies(id, &policies(policy));
        let total = solo.finish(25_000);
        solo.check_slew();

        assert!(solo.offsets(10_000..14_100).all(|offset| offset == 230.0));
        assert!(solo.offsets(20_000..25_000).all(|offset| offset < 100.0));
        let log = solo.said();
        for window in &log.intervals {
            let inside = |time| window.start < at(time) && at(time) < window.end;
            assert!(!inside(7300) && !inside(14_100), "{window:?}");
            let is_wide = (at(7300)..at(14_100)).contains(&window.start);
            assert_eq!(
                window.decision.as_ref().unwrap().reason == "least-delay",
                is_wide
            );
        }
        assert_eq!(log.exposures[1..], [at(7312), at(14_112)]);
        // No slot falls between two rows, or into both.
        assert_eq!(
            i64::from(total.commands),
            (at(25_000) - log.exposures[0]).get() / 16_000 + 1
        );
    });
}

#[test]
fn deadline_pacing_takes_the_frame_beat_out_of_the_signal() {
    let policy = "fixed:window=400,margin=1";
    let level = |deadline_pacing| {
        let mut solo = Solo::new(policy, nearby());
        let (id, mut arm) = (solo.id, policies(policy));
        arm.deadline_pacing = deadline_pacing;
        solo.until(2000).set_policies(id, &arm);

        solo.finish(10_000);
        assert_eq!(solo.starved(6000..10_000), [0; 0]);
        solo.buffering(6000..10_000)
    };
    // The margin, and on frames also half of the 16 ms that a command may wait for one.
    assert!((level(false) - 9.0).abs() < 0.7, "{}", level(false));
    assert!((level(true) - 1.0).abs() < 0.2, "{}", level(true));
}

#[test]
fn a_tap_between_two_commands_is_not_lost() {
    let mut player = nearby().at_fps(500).with_controller(|now, _| Input {
        dash: now.get() % 250_000 == 0 && now >= at(1000),
        ..Input::default()
    });
    player.clock_zero = ClientTime::ZERO + Micros::new(123_456);
    let mut solo = Solo::new("fixed:margin=8", player);
    solo.finish(5200);
    let taps = solo
        .commits(0..6000)
        .filter(|commit| commit.input.dash && commit.source != Source::Predicted);
    assert_eq!(taps.count(), 17);
}

#[test]
fn frames_at_the_tick_rate_starve_nobody_in_any_phase() {
    for (micros, fps) in [(33_333, 30), (16_667, 60), (15_625, 64), (8_333, 120)] {
        let mut config = slackline_game::ServerConfig::default();
        config.timing.quantum = Micros::new(micros);
        config.timing.tick = config.timing.quantum;
        let mut game = slackline_game::harness::Harness::new(config, at(0)).unwrap();
        let delays = (0..8).map(|step| Micros::new(12_000 + 5_300 * step));
        let players = delays.map(|delay| Player::behind(delay, delay).at_fps(fps));
        let ids = Vec::from_iter(players.map(|it| game.join(it, &policies("forecast")).unwrap()));
        game.run_for(ms(21_000));
        for id in ids {
            let total = game.log(id).total();
            assert!(100 * total.starved() < total.commands, "{fps}: {total:?}");
        }
    }
}
