//! Mistakes in a game's own loop are refused or named.

use slackline_session::*;

use crate::pair::{Pair, ms, policy};

fn pair() -> Pair {
    Pair::new(&Config::default(), &policy("fixed:margin=4"))
}

#[test]
fn timing_out_of_range_is_refused_by_name() {
    let refusal = |change: fn(&mut Timing)| {
        let mut timing = Timing::default();
        change(&mut timing);
        Config::one_step_per_tick(timing).unwrap_err().to_string()
    };
    for (message, expected) in [
        (refusal(|it| it.max_lead = ms(0)), "max_lead"),
        (refusal(|it| it.max_lead = ms(47)), "expected 48 to"),
        (refusal(|it| it.slew = 10.0), "slew is 10"),
        (refusal(|it| it.slew = f64::NAN), "slew is NaN"),
        (refusal(|it| it.tick = ms(32)), "16 ms and 32 ms"),
    ] {
        assert!(message.contains(expected), "{message}");
    }
    assert!(policy("fixed").with_slew(0.6).is_err());
}

#[test]
fn commands_with_no_probe_before_them_are_refused() {
    let mut pair = pair();
    assert_eq!(pair.run(1_000).server_rejected, []);
    pair.server = ServerSession::new(&Config::default(), &policy("fixed"), pair.now());
    assert_eq!(pair.run(100).server_rejected, [Rejected::NotSynced; 20]);
}

#[test]
fn a_client_clock_in_milliseconds_or_nanoseconds_is_named() {
    let mut in_ms = pair();
    in_ms.client_units = 1;
    // Such a client probes once a second of real time.
    assert!(
        in_ms
            .run(10_000)
            .server_rejected
            .contains(&Rejected::ClockUnit)
    );

    let mut in_ns = pair();
    in_ns.client_units = 1_000_000;
    assert!(
        in_ns
            .run(1_000)
            .server_rejected
            .contains(&Rejected::ClockUnit)
    );
}

#[test]
fn a_client_clock_that_jumps_is_not_taken_for_another_unit() {
    let mut units = UnitCheck::default();
    for second in 0..20 {
        let jumps = second / 2 * 1_000_000_000;
        assert!(!units.differ([second * 1_000_000, second * 1_000_000 + jumps]));
    }
}

#[test]
fn a_backlog_that_arrives_at_once_is_not_taken_for_another_unit() {
    let mut server = pair().server;
    // One packet every 16 ms. The link holds them from 2 s to 6.5 s, and then delivers them
    // 16 µs apart, so that for a moment the client's clock seems to run 1,000 times as fast.
    let mut arrival = 0;
    for sent in (0..10_000_000).step_by(16_000) {
        let is_held = (2_000_000..6_500_000).contains(&sent);
        arrival = i64::max(arrival + 16, if is_held { 6_500_000 } else { sent });
        let probe = InputPacket::Probe(Probe {
            epoch: 1,
            revision: 0,
            sent: ClientTime::new(sent),
        });
        let result = server.handle_packet(ServerTime::new(arrival), &probe);
        assert_eq!(result, Ok(()), "sent at {sent}");
    }
}

#[test]
fn forgetting_to_poll_is_named_once() {
    let (config, mut warnings) = (Config::default(), Vec::new());
    let mut ticks = TickClock::new(&config, ServerTime::ZERO);
    let mut server = ServerSession::<()>::new(&config, &policy("fixed"), ServerTime::ZERO);
    for _ in 0..500 {
        server.handle_tick(ticks.poll(ticks.next_tick()).unwrap());
        warnings.extend(server.poll_event());
    }
    let expected = [Warning::StepsNotPolled, Warning::FeedbackNotPolled];
    assert_eq!(warnings, expected.map(Event::Warning));
}

#[test]
fn stamping_packets_on_the_tick_is_named_once() {
    for frame_ms in [5, 7, 16, 17, 33] {
        let warnings = |stamps_on_ticks| {
            let mut pair = pair();
            (pair.frame_ms, pair.jitter_ms) = (frame_ms, 3);
            pair.stamps_on_ticks = stamps_on_ticks;
            pair.run(30_000).warnings()
        };
        assert_eq!(warnings(true), [Warning::StampedOnTick], "{frame_ms}");
        assert_eq!(warnings(false), [], "{frame_ms}");
    }
}
