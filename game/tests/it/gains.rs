//! The most that a cheat can get. docs/security.md gives the figures that these tests print.

use std::cell::Cell;
use std::sync::{Arc, Mutex};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_game::arena::aim;
use slackline_game::harness::{Channel, Player};
use slackline_game::{Input, Source};

use crate::cheats::forger;
use crate::codec::probe;
use crate::links::wretched;
use crate::stage::*;

#[test]
fn packets_sent_again_change_nothing() {
    under(&throttling(), |policy| {
        let kept = Arc::new(Mutex::new(Vec::new()));
        let copy = kept.clone();
        let up =
            Channel::steady(ms(30)).tapped(move |bytes| copy.lock().unwrap().push(bytes.clone()));
        let mut solo = Solo::new(policy, with_uplink(nearby(), up));
        let id = solo.id;
        // By the end the first packets are older than the 1,024 that the server tells apart.
        for time in [2000, 5000, 20_000] {
            solo.until(time);
            let old = kept.lock().unwrap().clone();
            old.iter().for_each(|bytes| solo.send(id, bytes));
        }
        let mut calm = Solo::new(policy, nearby());
        assert_eq!(solo.finish(22_000), calm.finish(22_000));
        assert!(solo.said().commits == calm.said().commits);
    });
}

#[test]
fn a_command_that_is_held_back_runs_at_most_48_ms_late() {
    let of_all = Cell::new(0.0);
    under(&throttling(), |policy| {
        // Each second it holds its packets a millisecond longer, then lets them all go.
        let up = link(|now| Some((20 + now / 1000 - now % 1000).max(0)));
        let mut solo = Solo::new(policy, with_uplink(nearby(), up));
        solo.finish(80_000);
        let late = solo
            .commits(0..80_000)
            .filter_map(|commit| match commit.source {
                Source::Player { arrival } => Some((arrival - at(due_ms(commit))).ms()),
                _ => None,
            });
        let latest = extremes(late).1;
        assert!(latest <= 48.0, "{latest}");
        of_all.set(latest.max(of_all.get()));
    });
    assert_eq!(of_all.get(), 48.0);
}

/// Fires once at a runner as drawn, at 8 s. Gives whether it hit, and how old the view was when
/// the shot was judged, if it was.
fn shot(policy: &str, shooter: Player) -> (bool, Option<f64>) {
    let drawn = Arc::new(Mutex::new(None));
    let note = drawn.clone();
    let shooter = shooter.with_controller(move |now, view| {
        let (mut input, mut drawn) = (Input::default(), note.lock().unwrap());
        if let (Some(own), Some(target)) = (view.own, view.others[0]) {
            (input.yaw, input.pitch) = aim(&own, &target);
            input.fire = now >= at(8000) && drawn.is_none();
            *drawn = drawn.or(view.time.filter(|_| input.fire));
        }
        input
    });
    let mut game = arena();
    let target = game
        .join(runner(nearby()), &policies("fixed:margin=8"))
        .unwrap();
    let shooter = game.join(shooter, &policies(policy)).unwrap();
    run_until(&mut game, 5000);
    game.place(target, TRACK.0, TRACK.1);
    game.place(shooter, 0, -8000);
    run_until(&mut game, 10_000);
    let drawn = drawn.lock().unwrap().unwrap();
    let fired = game
        .log(shooter)
        .commits
        .iter()
        .find(|commit| commit.input.fire);
    let hit = game.server().body(shooter).unwrap().hits > 0;
    (hit, fired.map(|commit| (commit.at - drawn).ms()))
}

#[test]
fn no_lag_rewinds_a_target_further_than_the_bound() {
    let mut oldest: f64 = 0.0;
    for lag in (400..800).step_by(4) {
        let (hit, age) = shot("fixed:margin=8", Player::behind(ms(30), ms(lag)));
        let age = age.unwrap();
        assert!(hit || age > 600.0, "a miss at {age} ms");
        oldest = oldest.max(if hit { age } else { 0.0 });
    }
    println!("the oldest view that a runner was hit in: {oldest} ms");
    // Past the bound the shot meets the view of 600 ms ago, and a runner takes 67 ms to cover
    // its own radius.
    assert!((600.0..680.0).contains(&oldest));
}

#[test]
fn a_shot_fired_behind_a_lag_switch_is_never_judged() {
    under(&throttling(), |policy| {
        let up = link(|now| {
            Some(if (7900..8500).contains(&now) {
                8530 - now
            } else {
                30
            })
        });
        assert_eq!(shot(policy, with_uplink(nearby(), up)), (false, None));
    });
}

#[test]
fn a_faked_bad_link_gains_a_bounded_target_and_touches_no_other_player() {
    under(&throttling(), |policy| {
        let play = |up| {
            let mut game = arena();
            let ids = [
                with_uplink(nearby(), up),
                with_uplink(nearby(), wretched(1)),
            ]
            .map(|player| game.join(player, &policies(policy)).unwrap());
            game.set_recording(ids[1], true);
            let mut max: f64 = 0.0;
            for time in (1000..30_000).step_by(16) {
                run_until(&mut game, time);
                max = max.max(game.client(ids[0]).target().unwrap().ms());
            }
            (ids.map(|id| game.take_log(id)), max)
        };
        // After a clean start, it holds most of its packets for two seconds.
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let faked = link(move |now| {
            let holds = now > 1000 && (now % 4000 < 3000 || rng.random_bool(0.5));
            Some(if holds { 2030 } else { 30 })
        });
        let ([cheat, bystander], target) = play(faked);
        let ([_, undisturbed], _) = play(Channel::steady(ms(30)));
        check_rules(&cheat);
        println!("{policy}: the target rose to {target} ms on a link of 30 ms");
        assert!(target <= 530.0);
        // The server may catch the cheat or blame the network, but the holding must show.
        assert!(!cheat.flags.is_empty() || cheat.total().blamed_network > 100);
        assert!(bystander.ticks == undisturbed.ticks && bystander.ticks.len() > 1000);
        assert_eq!(bystander.total(), undisturbed.total());
    });
}

#[test]
fn a_client_that_ignores_its_target_buffers_at_most_a_second() {
    let (mut max, mut flags) = (0.0_f64, 0);
    for lead in 55..70 {
        let cheat = forger(move |packet| {
            let last = packet.commands.last().cloned().unwrap_or_default();
            packet.first += packet.commands.len() as i64 + lead - 8;
            packet.offset += lead * 16_000;
            packet.commands = vec![last; 8];
        });
        let mut solo = Solo::new("fixed:margin=8", cheat);
        let total = solo.finish(30_000);
        flags += solo.said().flags.len();
        max = max.max(total.buffering_us as f64 / 1e3 / f64::from(total.commands.max(1)));
    }
    println!("the most buffering in a cheat's rows: {max:.0} ms");
    assert!(max <= 1000.0);
    // The server may flag this cheat or hold it to less, but its packets must have arrived.
    assert!(max > 0.0 || flags > 0);
}

#[test]
fn setting_the_clock_again_and_again_gains_no_slot() {
    under(&throttling(), |policy| {
        let mut solo = Solo::new(policy, runner(nearby()));
        let id = solo.id;
        for time in (2000..12_000).step_by(500) {
            solo.until(time).player(id).clock_zero += ms(5000);
            solo.send(id, &probe(1, 1, 0));
        }
        let total = solo.finish(13_000);
        assert!(total.resyncs == 20 && solo.said().flags.is_empty());
        assert!(solo.said().commits.len() <= 13_000 / 16);
    });
}

#[test]
fn a_client_weighs_no_more_in_the_world_figures_than_one_at_1200_frames_a_second() {
    let cheat = forger(|packet| packet.report = [packet.sequence << 30; 4]);
    let total = Solo::new("fixed", cheat.at_fps(1000)).finish(300_000);
    let rate = f64::from(total.world_frames) / 300.0;
    println!("the most frames a second in a cheat's rows: {rate:.0}");
    assert!((1000.0..1160.0).contains(&rate));
}

#[test]
fn an_honest_client_above_that_rate_keeps_its_mean() {
    let [slow, fast] = [500, 4000].map(|fps| {
        let total = Solo::new("fixed", nearby().at_fps(fps)).finish(10_000);
        total.world_buffering_us as f64 / 1e3 / f64::from(total.world_frames)
    });
    assert!((slow - fast).abs() < 2.0, "{slow} and {fast} ms");
}
