//! Buffering by cause, on links and frames whose share of it can be worked out by hand.

use slackline_session::*;

use crate::pair::{Pair, policy};

/// Mean milliseconds for the link, the frames and the margin, once the clock has settled.
fn causes(spec: &str, set_up: impl FnOnce(&mut Pair)) -> [f64; 3] {
    let mut pair = Pair::new(&Config::default(), &policy(spec));
    set_up(&mut pair);
    pair.run(6_000);
    let log = pair.run(20_000);
    assert_eq!(log.allocations, 0);
    let total = log.total();
    let parts = [
        total.buffering_link_us,
        total.buffering_frames_us,
        total.buffering_margin_us,
    ];
    assert_eq!(parts.iter().sum::<u64>(), total.buffering_us);
    parts.map(|us| us as f64 / 1e3 / f64::from(total.commands))
}

#[track_caller]
fn assert_near(found: [f64; 3], expected: [f64; 3], within_ms: f64) {
    let is_near = (0..3).all(|cause| (found[cause] - expected[cause]).abs() <= within_ms);
    assert!(is_near, "{found:?} is not {expected:?}");
}

#[test]
fn a_command_waits_half_a_frame_half_the_jitter_and_the_whole_margin() {
    let slow = causes("fixed:window=2s,margin=6", |it| it.frame_ms = 67);
    assert_near(slow, [0.0, 33.5, 6.0], 1.5);
    // Frames further apart than the jitter, so that no packet overtakes another.
    let both = causes("fixed:window=4s", |it| {
        (it.frame_ms, it.jitter_ms) = (33, 20);
    });
    assert_near(both, [10.0, 16.5, 0.0], 3.0);
}

#[test]
fn the_wait_for_a_lost_packets_successor_is_the_links() {
    let [link, frames, margin] = causes("fixed:window=2s", |it| {
        (it.frame_ms, it.loss) = (17, 0.1);
    });
    assert!(link > 12.0, "{link}");
    assert_near([0.0, frames, margin], [0.0, 8.0, 0.0], 2.0);
}

#[test]
fn what_an_unthrottled_client_holds_beyond_its_needs_is_margin() {
    // Its clock starts two quanta above the link's delay.
    let idle = causes("none", |_| {});
    assert_near(idle, [0.0, 2.5, 27.0], 1.0);
}
