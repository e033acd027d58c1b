//! What each kind of engine is promised.

use slackline_session::*;

use crate::pair::{Numbered, Pair, ms, policy};

fn at_64_hz() -> Timing {
    let mut timing = Timing::default();
    timing.tick = Micros::new(15_625);
    timing.quantum = timing.tick;
    timing
}

/// With no margin, on a link that starves many commands.
fn on_a_bad_link(config: &Config) -> Pair {
    let mut pair = Pair::new(config, &policy("fixed:window=100"));
    (pair.jitter_ms, pair.loss) = (40, 0.3);
    pair
}

#[test]
fn a_rollback_engine_gets_exactly_one_step_a_tick() {
    let log = on_a_bad_link(&Config::one_step_per_tick(at_64_hz()).unwrap()).run(60_000);
    assert!(log.total().starved() > 50);
    for (steps, tick) in log.steps.iter().zip(1..) {
        let slots: Vec<_> = steps.iter().map(|(slot, _)| slot.get()).collect();
        assert_eq!(slots, [tick]);
    }
}

#[test]
fn a_waiting_engine_runs_late_commands_in_their_own_slots() {
    let mut pair = on_a_bad_link(&Config::new(at_64_hz()).unwrap());
    pair.run(1_000);
    let (first, log) = (pair.server.next_step().get(), pair.run(60_000));
    assert!(log.steps.iter().any(|steps| steps.len() > 1));
    let mut late = 0;
    for ((slot, step), expected) in log.steps.iter().flatten().zip(first..) {
        assert_eq!(slot.get(), expected);
        if let Step::Received { command, arrival } = step {
            assert_eq!(*command, Numbered(expected as i32));
            late += u32::from(*arrival > at_64_hz().due(*slot));
        }
    }
    assert!(late > 50, "{late}");
}

#[test]
fn the_rate_dilates_the_simulation_by_as_much_as_the_clock_moved() {
    let mut pair = Pair::new(&Config::default(), &policy("fixed:window=400"));
    pair.run(3_000);
    let offset = |pair: &Pair| pair.client.clock().unwrap().offset();
    let before = offset(&pair);
    pair.delay_ms += 100;
    let log = pair.run(3_000);
    let gained_ms: f64 = log.advances.iter().map(|it| (it.rate - 1.0) * 5.0).sum();
    let moved_ms = (offset(&pair) - before).ms();
    assert!((95.0..105.0).contains(&moved_ms), "{moved_ms}");
    assert!((gained_ms - moved_ms).abs() < 5.0, "{gained_ms}");
    assert!(log.advances.iter().all(|it| !it.jumped));
}

#[test]
fn the_client_says_when_its_clock_jumps_and_when_the_next_command_is_due() {
    let mut pair = Pair::new(&Config::default(), &policy("fixed"));
    let jumps = |log: crate::pair::Log| log.advances.iter().filter(|it| it.jumped).count();
    assert_eq!(pair.client.poll_timeout(), None);
    assert_eq!(jumps(pair.run(2_000)), 1);

    assert_eq!(pair.client.pacing(), Pacing::Frame);
    let due = pair.client.poll_timeout().unwrap();
    let mut made_at = |now| pair.client.advance(now, |_| Numbered(0)).count;
    assert_eq!((made_at(due - Micros::new(2)), made_at(due)), (0, 1));

    // The game is suspended for two seconds.
    pair.frame_ms = 4_000;
    pair.run(1_999);
    pair.frame_ms = 5;
    assert_eq!(jumps(pair.run(2_000)), 1);
}

#[test]
fn the_world_clock_draws_just_behind_the_newest_snapshot() {
    let mut pair = Pair::new(&Config::default(), &policy("fixed"));
    pair.run(1_000);
    let mut behind = Micros::ZERO;
    for _ in 0..5_000 {
        pair.run(1);
        // Each tick's snapshot takes 50 ms.
        let (sent_ms, now) = (pair.now_ms - 50, pair.client_now());
        if sent_ms % 16 == 0 {
            pair.client.handle_snapshot(now, sent_ms / 16);
        }
        if let Some(drawn) = pair.client.advance_world(now) {
            behind = pair.now() - drawn;
        }
    }
    // The delay, one snapshot interval to interpolate over, and the default margin of 4 ms.
    assert!((behind - ms(50 + 16 + 4)).abs() <= ms(1), "{behind:?}");
}

#[test]
fn packets_and_ticks_never_allocate_on_the_server() {
    for text in ["forecast", "psd", "acf", "crossings", "quantile"] {
        let mut pair = Pair::new(&Config::default(), &policy(text));
        (pair.jitter_ms, pair.loss) = (40, 0.2);
        pair.server.set_recording(true);
        let log = pair.run(12_000);
        assert!(log.total().commands > 500);
        assert_eq!(log.allocations, 0, "{text}");
    }
}

#[test]
fn a_rollback_engine_is_not_told_to_poll_the_steps_that_a_long_stall_skipped() {
    let config = Config::one_step_per_tick(at_64_hz()).unwrap();
    let mut pair = Pair::new(&config, &policy("fixed"));
    pair.run(1_000);
    // The server stalls for 1.5 s, and then reads a packet that arrived after 1.1 s.
    pair.client
        .advance(ClientTime::new(1_010_000), |_| Numbered(0));
    let packet = pair.client.poll_packet().unwrap();
    pair.server
        .handle_packet(ServerTime::new(2_100_000), &packet)
        .unwrap();
    pair.now_ms += 1_500;
    let log = pair.run(100);
    assert!(log.steps.iter().all(|steps| steps.len() == 1));
    assert_eq!(log.warnings(), []);
}
