//! The client's two clocks.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_throttle::*;

#[test]
fn the_command_clock_slews_by_a_tenth_and_makes_each_command_once() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut clock = CommandClock::new(Timing::default(), ClientTime::ZERO, Offset::from_ms(40.0));
    let (mut now, mut next) = (ClientTime::ZERO, 2);
    for _ in 0..5000 {
        let (length, before) = (rng.random_range(1000..60_000), clock.offset());
        let target = Offset::new(rng.random_range(30_000..50_000));
        now += Micros::new(length);
        clock.steer(target);
        for number in clock.advance(now) {
            assert_eq!(number.get(), next);
            next += 1;
        }
        let wanted = (target - before).get().clamp(-length / 10, length / 10);
        assert_eq!((clock.offset() - before).get(), wanted);
        assert_eq!(next - 1, (now + clock.offset()).get() / 16_000);
    }
}

#[test]
fn a_deadline_is_the_first_moment_at_which_a_command_is_made() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    let mut clock = CommandClock::new(Timing::default(), ClientTime::ZERO, Offset::ZERO);
    clock.advance(ClientTime::ZERO);
    for _ in 0..5000 {
        clock.steer(clock.offset() + Micros::new(rng.random_range(-4000..4000)));
        let deadline = clock.next_deadline();
        assert_eq!(clock.clone().advance(deadline - Micros::new(2)).len(), 0);
        assert_eq!(clock.advance(deadline).len(), 1);
    }
}

#[test]
fn a_clock_that_is_set_back_makes_no_command_twice() {
    let mut clock = CommandClock::new(Timing::default(), ClientTime::ZERO, Offset::from_ms(160.0));
    assert_eq!(
        clock.advance(ClientTime::ZERO).next(),
        Some(CommandNumber::new(10))
    );
    clock.set(ClientTime::ZERO, Offset::ZERO);
    assert_eq!(clock.advance(ClientTime::from_ms(175.0)).len(), 0);
    assert_eq!(
        clock.advance(ClientTime::from_ms(176.0)).next(),
        Some(CommandNumber::new(11))
    );
}

#[test]
fn the_world_clock_trails_by_the_delay_and_one_interval() {
    let policy = "fixed:margin=3".parse().unwrap();
    let mut clock = WorldClock::new(Timing::default(), &policy, Micros::millis(50));
    assert_eq!(clock.advance(ClientTime::ZERO), None);
    let mut shown = ServerTime::ZERO;
    for ms in 40..5000 {
        let now = ClientTime::ZERO + Micros::millis(ms);
        if ms % 50 == 40 {
            clock.receive(now, ServerTime::ZERO + Micros::millis(ms - 40));
        }
        let time = clock.advance(now).unwrap();
        assert!(ms == 40 || time > shown);
        assert!(clock.buffered() >= Some(Micros::ZERO));
        shown = time;
    }
    assert_eq!(shown.ms(), 4999.0 - 40.0 - 50.0 - 3.0);
}
