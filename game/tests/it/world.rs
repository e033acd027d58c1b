//! What a client draws: itself, predicted, and the others, on the world clock.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_game::arena::aim;
use slackline_game::harness::{Channel, Event, Harness, Player};
use slackline_game::{ClientId, Input, View};
use slackline_throttle::Micros;

use crate::cheats::forger;
use crate::stage::*;

const POLICY: &str = "fixed:window=400,margin=8";

/// What a client draws on each frame until `time_ms`.
fn views(game: &mut Harness, id: ClientId, time_ms: i64) -> Vec<View> {
    let mut views = Vec::new();
    while let Some(event) = game.step(at(time_ms)) {
        if event == Event::Frame(id) {
            views.push(game.client(id).view().clone());
        }
    }
    views
}

/// Mean buffering and the share of time spent extrapolating, as the rows have them, behind a
/// downlink with up to 80 ms of jitter for 10 s in every 30.
fn fitful(world: &str, seed: u64) -> (f64, f64) {
    let (mut game, mut player, mut rng) = (arena(), nearby(), ChaCha8Rng::seed_from_u64(seed));
    player.down = Channel::new(move |now| {
        let jitter = if now.get() % 30_000_000 >= 20_000_000 {
            80_000
        } else {
            2000
        };
        Some(ms(30) + Micros::new(rng.random_range(0..jitter)))
    });
    let mut arm = policies(POLICY);
    arm.world = world.parse().unwrap();
    let id = game.join(player, &arm).unwrap();
    let drawn: Vec<_> = views(&mut game, id, 120_000)
        .into_iter()
        .filter(|view| view.time.is_some())
        .collect();
    game.leave(id);
    let total = game.log(id).total();
    let buffering = total.world_buffering_us as f64 / 1e3 / f64::from(total.world_frames);
    let extrapolating = total.world_extrapolated_us as f64 / total.world_us as f64;

    // The rows tell what the client drew.
    assert!((buffering - mean(drawn.iter().map(|view| view.buffered.ms().max(0.0)))).abs() < 0.1);
    assert!(
        (extrapolating
            - mean(
                drawn
                    .iter()
                    .map(|view| f64::from(view.buffered < Micros::ZERO))
            ))
        .abs()
            < 1e-3
    );
    assert!(drawn.is_sorted_by_key(|view| view.time));
    (buffering, extrapolating)
}

#[test]
fn the_throttled_world_clock_extrapolates_less_than_a_constant_delay_with_the_same_buffering() {
    let default = policies(POLICY).world.to_string();
    for (seed, world) in (1..).zip([&default, "fixed:window=400,margin=8", "ewma", "forecast"]) {
        let (buffering, throttled) = fitful(world, seed);
        let constant = |margin: f64| fitful(&format!("constant:margin={margin}"), seed);
        let (mut low, mut high) = (0.0, 256.0);
        for _ in 0..10 {
            let middle = (low + high) / 2.0;
            *(if constant(middle).0 < buffering {
                &mut low
            } else {
                &mut high
            }) = middle;
        }
        // The constant delay gets the benefit of the doubt: it buffers a little more.
        let (its_buffering, fixed) = constant(high);
        println!(
            "{world}: {buffering:.1} ms, {:.2}% extrapolated; constant: {its_buffering:.1} ms, {:.2}%",
            throttled * 100.0,
            fixed * 100.0
        );
        assert!((0.0..0.5).contains(&(its_buffering - buffering)));
        assert!(throttled < fixed);
    }
}

#[test]
fn an_arm_changes_the_world_policy_of_a_connected_player() {
    let mut solo = Solo::new(POLICY, nearby());
    let (id, mut arm) = (solo.id, policies(POLICY));
    arm.world = "constant:margin=150".parse().unwrap();
    solo.until(7000).set_policies(id, &arm);
    solo.finish(17_000);
    let buffering = |index: usize| {
        let row = solo.said().intervals[index].counters;
        row.world_buffering_us as f64 / 1e3 / f64::from(row.world_frames)
    };
    // A snapshot comes every 32 ms, so the newest is on average 16 ms old.
    assert!(
        (buffering(1) - (32.0 + 4.0 - 16.0)).abs() < 1.0,
        "{}",
        buffering(1)
    );
    assert!(
        (buffering(3) - (150.0 - 16.0)).abs() < 1.0,
        "{}",
        buffering(3)
    );
}

#[test]
fn on_a_good_link_the_prediction_is_never_corrected() {
    let mut solo = Solo::new(POLICY, Player::behind(ms(100), ms(100)));
    let id = solo.id;
    solo.until(2000);
    let views = views(&mut solo, id, 30_000);
    assert!(views.iter().all(|view| view.correction == 0.0));
    let path: f64 = views
        .windows(2)
        .map(|pair| pair[0].own.unwrap().distance(&pair[1].own.unwrap()))
        .sum();
    assert!(path > 50_000.0);
}

#[test]
fn a_player_sees_its_own_move_at_once_and_is_corrected_after_a_misprediction() {
    // It turns round while its packets are being lost.
    let mut player =
        Player::behind(ms(100), ms(100)).with_controller(|now, _| match now.get() / 1000 {
            3000..4100 => Input::moving(127, 0),
            4100..5000 => Input::moving(-127, 0),
            _ => Input::default(),
        });
    player.up = link(|now| (!(4000..4300).contains(&now)).then_some(100));
    let mut solo = Solo::new(POLICY, player);
    let id = solo.id;
    let start = solo.until(2999).server().body(id).unwrap();
    assert!(solo.until(3020).client(id).view().own.unwrap().x > start.x);
    assert_eq!(solo.until(3090).server().body(id), Some(start));

    let corrected: f64 = views(&mut solo, id, 7000)
        .iter()
        .map(|view| view.correction)
        .sum();
    assert!(corrected > 1000.0, "{corrected}");
    assert_eq!(solo.client(id).view().own, solo.server().body(id));
    let total = solo.finish(7000);
    let wrong = solo
        .commits(4000..5000)
        .filter(|commit| !is_own(commit) && due_ms(commit) > 4208)
        .count();
    assert!(
        total.mispredictions.abs_diff(wrong as u32) <= 1 && total.mispredictions < total.discarded,
        "{wrong}: {total:?}"
    );
}

#[test]
fn others_see_even_movement_while_a_player_is_extrapolated() {
    let mut game = arena();
    // Two packets in a row are lost every second.
    let up = link(|now| (now % 1000 >= 30).then_some(30));
    let mover = game
        .join(
            with_uplink(runner(nearby()), up),
            &policies("constant:margin=17"),
        )
        .unwrap();
    let watcher = game
        .join(
            nearby().with_controller(|_, _| Input::default()),
            &policies(POLICY),
        )
        .unwrap();
    run_until(&mut game, 5100);
    game.place(mover, TRACK.0, TRACK.1);
    run_until(&mut game, 5600);
    for pair in views(&mut game, watcher, 11_000).windows(2) {
        let step = pair[1].others[0].unwrap().x - pair[0].others[0].unwrap().x;
        assert!((99..=101).contains(&step), "{step} mm in a frame");
    }
    let total = game.log(mover).total();
    assert!(total.extrapolated >= 9 && total.predicted == 0, "{total:?}");
}

/// How many of three shots, aimed at a runner as drawn, hit it.
fn hits(shooter: Player) -> u8 {
    let mut shots = 0;
    let shooter = shooter.with_controller(move |now, view| {
        let mut input = Input::default();
        if let (Some(own), Some(target)) = (view.own, view.others[0]) {
            (input.yaw, input.pitch) = aim(&own, &target);
            input.fire = shots < 3 && now >= at(7000 + 300 * shots);
            shots += i64::from(input.fire);
        }
        input
    });
    let mut game = arena();
    let [target, shooter] =
        [runner(nearby()), shooter].map(|player| game.join(player, &policies(POLICY)).unwrap());
    run_until(&mut game, 4500);
    game.place(target, TRACK.0, TRACK.1);
    game.place(shooter, 0, -8000);
    run_until(&mut game, 9000);
    let (target, shooter) = (
        game.server().body(target).unwrap(),
        game.server().body(shooter).unwrap(),
    );
    assert_eq!(
        (target.health, shooter.score),
        if shooter.hits == 3 { (0, 1) } else { (100, 0) }
    );
    shooter.hits
}

#[test]
fn shots_are_judged_as_the_shooter_saw_them_up_to_the_bound() {
    assert_eq!(hits(nearby()), 3);
    assert_eq!(hits(Player::behind(ms(200), ms(200))), 3);
    assert_eq!(hits(Player::behind(ms(200), ms(600))), 0);
    // Naming an older snapshot does not make the aim fit it.
    let older = forger(|packet| {
        for [time, from, _] in packet
            .commands
            .iter_mut()
            .filter_map(|command| command.shot.as_mut())
        {
            (*time, *from) = (*time - 320_000, *from - 20);
        }
    });
    assert_eq!(hits(older), 0);
}
