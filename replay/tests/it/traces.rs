//! Traces and generated links.

use slackline_replay::{
    Profile, Trace,
    run::{RunError, Settings, run},
    trace::TraceError,
};
use slackline_throttle::Micros;

#[test]
fn a_packet_has_the_fate_of_the_last_row_at_or_before_it() {
    let ms = Micros::millis;
    let trace = Trace::from_rows([
        (ms(120), Some(ms(7))),
        (ms(100), Some(ms(9))),
        (ms(110), None),
    ]);
    let trace = trace.unwrap();
    let fates = [0, 9, 10, 19, 20, 99].map(|time| trace.fate_at(ms(time)).map(Micros::ms));
    assert_eq!(
        fates,
        [Some(9.0), Some(9.0), None, None, Some(7.0), Some(7.0)]
    );
    assert_eq!(
        [29, 30].map(|time| trace.fate_looped(ms(time))),
        [Some(ms(7)), Some(ms(9))]
    );
    assert_eq!(trace.floor(), ms(7));
    assert_eq!(trace.cut(ms(5), ms(15)), Err(TraceError::AllLost(1)));
}

#[test]
fn a_generated_link_is_decided_by_its_seed_and_survives_csv() {
    let (short, long) = (Micros::millis(5_000), Micros::millis(20_000));
    for profile in Profile::ALL {
        let trace = profile.generate(1, short);
        assert_eq!(
            profile.generate(1, long).cut(Micros::ZERO, short).unwrap(),
            trace
        );
        assert_ne!(profile.generate(2, short), trace);
        let mut file = Vec::new();
        trace.write_csv(&mut file).unwrap();
        assert_eq!(crate::read(file).into_trace().unwrap(), trace);
    }
}

#[test]
fn a_run_that_scores_no_command_is_an_error_and_not_a_cost_of_zero() {
    // Ten seconds of a link on which a packet takes twenty.
    let rows = (0..1_000).map(|row| (Micros::millis(10 * row), Some(Micros::millis(20_000))));
    let trace = Trace::from_rows(rows).unwrap();
    let scored = run(
        &trace,
        &"fixed".parse().unwrap(),
        &Settings::default(),
        &mut (),
    );
    assert_eq!(scored.err(), Some(RunError::NothingScored));
}
