//! A loop that joins the parts by hand, with no session and no acks, on a link that loses nothing.

use slackline_throttle::*;

#[test]
fn a_clock_a_buffer_and_a_throttle_work_without_a_session() -> Result<(), PolicyError> {
    let mut timing = Timing::default();
    timing.tick = Micros::new(33_333);
    timing.quantum = Micros::millis(10);
    let delay = Micros::millis(30);

    // The first offset is a guess: arrival − sent of any packet, plus a margin. This one is far too high.
    let mut clock = CommandClock::new(timing, ClientTime::ZERO, Offset::from_ms(200.0));
    let mut buffer = InputBuffer::new(timing, clock.next_command());
    let mut throttle = Throttle::new(timing, &"fixed:window=400,margin=2".parse()?);
    let mut position = 0;

    for tick in 0..300 {
        // The client, on each frame: make the commands that the clock has passed, and send them.
        let sent = ClientTime::ZERO + timing.tick * tick;
        let made = clock.advance(sent);
        let made_with = vec![clock.offset(); made.len()];
        let packet = Packet::new(sent, clock.offset(), made.first(), &made_with);

        // The server, on each packet. Stamp it when it arrives, not when the tick reads it.
        let now = ServerTime::new(sent.get()) + delay;
        throttle.receive(now, &packet);
        for number in made {
            buffer.insert(now, number, 1); // your own input type: here, a step forward
        }

        // The server, on each tick: simulate what is due, and send the target back.
        while let Some(step) = buffer.poll(now) {
            if let Step::Run { command, .. } | Step::Repeat { command, .. } = step {
                position += command;
            }
        }
        if let Some(decision) = throttle.tick(now) {
            clock.steer(decision.target);
        }
    }
    assert_eq!(position, 980);
    // The clock now leads by the delay, a frame and the margin.
    assert!((60.0..66.0).contains(&clock.offset().ms()));
    Ok(())
}
