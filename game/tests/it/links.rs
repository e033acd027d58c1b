//! Stories in which the link misbehaves.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_game::harness::{Channel, Player};
use slackline_game::{Input, Source};

use crate::stage::*;

/// When the link changes, long after every policy has settled.
const CHANGE: i64 = 12_000;

fn stepping(policy: &str, from: i64, to: i64, down: i64) -> Solo {
    let up = link(move |now| Some(if now < CHANGE { from } else { to }));
    let mut solo = Solo::new(policy, with_uplink(Player::behind(ms(from), ms(down)), up));
    solo.finish(CHANGE + 20_000);
    solo.check_slew();
    solo
}

/// The mean offset at the end of [`stepping`].
fn settled(solo: &Solo) -> f64 {
    mean(solo.offsets(CHANGE + 16_000..CHANGE + 20_000))
}

#[test]
fn buffering_comes_back_down_after_each_wifi_scan() {
    under(TUNED, |policy| {
        let up = link(|now| {
            Some(if now >= 10_000 && now % 10_000 < 300 {
                180
            } else {
                30
            })
        });
        let mut solo = Solo::new(policy, with_uplink(nearby(), up));
        solo.finish(60_000);
        let before = solo.buffering(6000..10_000);
        for scan in (10_000..60_000).step_by(10_000) {
            assert!(!solo.starved(scan..scan + 500).is_empty());
            // The spike, the window, a round trip, and 150 ms to drain at the slew limit.
            let back = scan + 300 + memory(policy) + 60 + 1500;
            for from in (back..scan + 9600).step_by(400) {
                let level = solo.buffering(from..from + 400);
                assert!(
                    (level - before).abs() <= 16.0,
                    "{level} ms at {from}, {before} before"
                );
            }
        }
    });
}

#[test]
fn the_surplus_drains_at_the_slew_limit_when_the_delay_falls() {
    under(TUNED, |policy| {
        let solo = stepping(policy, 200, 30, 30);
        let (high, low) = (mean(solo.offsets(8000..CHANGE)), settled(&solo));
        assert!((high - low - 170.0).abs() < 8.0, "from {high} to {low}");
        // From the window's end and a round trip later, it is never above a fall of 10%.
        let begins = CHANGE + memory(policy) + 230;
        for frame in solo.during(begins..CHANGE + 20_000) {
            let most = (high - 0.1 * (frame.time - begins as f64)).max(low) + 16.0;
            assert!(frame.offset <= most, "{frame:?} is above {most}");
        }
        let ran: Vec<_> = solo
            .commits(8000..30_000)
            .filter(|commit| is_own(commit))
            .map(due_ms)
            .collect();
        assert_eq!(ran, (8000..30_000).step_by(16).collect::<Vec<_>>());
    });
}

#[test]
fn starvation_ends_as_soon_as_the_clock_can_follow_a_rise_in_delay() {
    under(TUNED, |policy| {
        let starved = stepping(policy, 30, 200, 30).starved(CHANGE..CHANGE + 20_000);
        // 170 ms at the slew limit, a round trip and four ticks.
        let limit = CHANGE + 1700 + 230 + 64;
        assert!(starved.len() > 50);
        assert!(
            starved.iter().all(|&due| due <= limit),
            "{starved:?} go past {limit}"
        );
    });
}

#[test]
fn the_offset_does_not_ring_after_a_step_on_a_long_link() {
    under(TUNED, |policy| {
        for to in [50, 110, 130, 170, 190, 250] {
            let solo = stepping(policy, 150, to, 150);
            let (least, most) = extremes(solo.offsets(CHANGE..CHANGE + 20_000));
            let settled = settled(&solo);
            let overshoot = if to > 150 {
                most - settled
            } else {
                settled - least
            };
            assert!(
                overshoot <= 16.0,
                "a step to {to} ms overshoots by {overshoot}"
            );
            assert!(
                (0.0..48.0).contains(&(settled - to as f64)),
                "{settled} on a link of {to}"
            );
        }
    });
}

/// The stories above give figures for the tuned policies. The others have longer memories, or are
/// late on purpose, so each is held against itself on a link that never changed.
#[test]
fn after_scans_or_a_step_every_policy_plays_as_if_the_link_had_always_been_so() {
    type Delay = fn(i64) -> i64;
    let scans: Delay = |now| {
        if (10_000..40_000).contains(&now) && now % 10_000 < 300 {
            180
        } else {
            30
        }
    };
    let stories: [(Delay, i64); 5] = [
        (scans, 30),
        (|now| if now < CHANGE { 200 } else { 30 }, 30),
        (|now| if now < CHANGE { 30 } else { 200 }, 30),
        (|now| if now < CHANGE { 150 } else { 190 }, 150),
        (|now| if now < CHANGE { 150 } else { 110 }, 150),
    ];
    const END: std::ops::Range<i64> = 56_000..60_000;
    under(&throttling(), |policy| {
        for (story, (delay, down)) in stories.into_iter().enumerate() {
            let play = |up| {
                let (sent, player) = (Sent::default(), Player::behind(ms(0), ms(down)));
                let mut solo = Solo::new(policy, with_uplink(player, sent.watch(up)));
                let total = solo.finish(END.end);
                solo.check_slew();
                sent.check(solo.said());
                assert!(
                    total.resyncs == 0 && solo.said().flags.is_empty(),
                    "{story}"
                );
                solo
            };
            let changed = play(link(move |now| Some(delay(now))));
            let steady = play(Channel::steady(ms(delay(END.end))));
            let ((least, most), (low, high)) = (
                extremes(changed.offsets(END)),
                extremes(steady.offsets(END)),
            );
            assert!(
                least >= low - 16.0 && most <= high + 16.0,
                "{story}: from {least} to {most}, and from {low} to {high} on a steady link"
            );
            assert!(
                (changed.buffering(END) - steady.buffering(END)).abs() <= 16.0,
                "{story}"
            );
            if steady.starved(END).is_empty() {
                assert_eq!(changed.starved(END), [0; 0], "{story}");
                let falls = delay(0) > delay(END.end);
                assert!(
                    !falls || changed.commits(CHANGE..END.end).all(is_own),
                    "{story}"
                );
            }
        }
    });
}

#[test]
fn the_same_machine_a_long_link_and_a_lopsided_one_all_settle() {
    under(&throttling(), |policy| {
        for (up, down) in [(0, 0), (200, 200), (20, 200)] {
            let mut solo = Solo::new(policy, Player::behind(ms(up), ms(down)));
            let total = solo.finish(25_000);
            assert!(solo.said().flags.is_empty() && total.resyncs == 0);
            // A wait below zero would have been clamped, and the sums would differ.
            let waited: f64 = solo.said().commits.iter().filter_map(waited_ms).sum();
            assert!((total.buffering_us as f64 / 1e3 - waited).abs() < 1e-3);
            let (least, most) = extremes(solo.offsets(20_000..25_000));
            assert!(most - least <= 32.0, "{up}/{down}: from {least} to {most}");
            assert!(
                (-16.0..80.0).contains(&(least - up as f64)),
                "{up}/{down}: {least}"
            );
            if TUNED.contains(&policy) {
                let (least, most) = extremes(solo.offsets(12_000..25_000));
                assert!(most - least <= 16.0, "{up}/{down}: from {least} to {most}");
                assert_eq!(solo.starved(12_000..25_000), [0; 0], "{up}/{down}");
                assert!(solo.buffering(12_000..25_000) < 32.0, "{up}/{down}");
            }
        }
    });
}

/// Loses a fifth of its packets in bursts of five on average, jitters by more than a frame, and
/// delivers one in ten twice.
pub fn wretched(seed: u64) -> Channel {
    let (mut rng, mut losing) = (ChaCha8Rng::seed_from_u64(seed), false);
    Channel::duplicating(move |_| {
        losing = rng.random_bool(if losing { 0.8 } else { 0.05 });
        let copies = [!losing, !losing && rng.random_bool(0.1)];
        copies.map(|comes| comes.then(|| ms(rng.random_range(30..80))))
    })
}

#[test]
fn bursts_of_loss_duplicates_and_reordering_repeat_no_tap_and_stick_no_key() {
    under(&throttling(), |policy| {
        // A key held for one second in three, and a tap every quarter, numbered in the aim.
        let mut taps = 0;
        let mut player = nearby().with_controller(move |now, _| {
            let mut input = Input::moving(
                if now.get() % 3_000_000 < 1_000_000 {
                    127
                } else {
                    0
                },
                0,
            );
            let tap = (now.get() / 250_000) as u16;
            (input.fire, input.yaw) = (tap > taps, tap);
            taps = tap;
            input
        });
        let sent = Sent::default();
        (player.up, player.down) = (sent.watch(wretched(1)), wretched(2));
        let mut solo = Solo::new(policy, player);
        let total = solo.finish(60_000);
        sent.check(solo.said());

        let lost = f64::from(total.packets_lost) / f64::from(total.packets + total.packets_lost);
        assert!((0.15..0.25).contains(&lost), "{lost}");
        assert!(total.predicted > 0 && total.discarded > 0 && solo.said().flags.is_empty());
        let fired: Vec<_> = solo
            .commits(0..60_000)
            .filter(|commit| commit.input.fire)
            .map(|commit| commit.input.yaw)
            .collect();
        assert!(
            !fired.is_empty() && fired.is_sorted_by(|a, b| a < b),
            "{fired:?}"
        );
        let sent = sent.0.lock().unwrap();
        for commit in solo.commits(0..59_000).filter(|commit| commit.input.x != 0) {
            let number = commit.number.get();
            assert!(
                sent.range(number - 31..=number)
                    .any(|(_, made)| made.x != 0),
                "stuck: {commit:?}"
            );
        }
    });
}

#[test]
fn in_an_outage_the_player_is_extrapolated_then_predicted_then_stands_still() {
    under(&throttling(), |policy| {
        let cut = || link(|now| (!(CHANGE..CHANGE + 2000).contains(&now)).then_some(30));
        let mut player = runner(nearby());
        (player.up, player.down) = (cut(), cut());
        let mut solo = Solo::new(policy, player);
        let id = solo.id;
        solo.until(CHANGE - 1000).place(id, TRACK.0, TRACK.1);
        let stopped = solo.until(CHANGE + 1000).server().body(id).unwrap();
        assert_eq!(
            solo.until(CHANGE + 2000).server().body(id).unwrap(),
            stopped
        );
        assert!(solo.until(CHANGE + 3000).server().body(id).unwrap().x > stopped.x + 4000);
        let total = solo.finish(CHANGE + 30_000);

        let mut sources: Vec<_> = solo
            .commits(CHANGE + 112..CHANGE + 2000 - 48)
            .map(|commit| commit.source)
            .collect();
        sources.dedup();
        assert_eq!(sources, [Source::Predicted, Source::StandingStill]);
        assert!((90..=97).contains(&total.stood_still), "{total:?}");
        assert!(
            total.blamed_network >= 120 && total.away_us == 0 && total.resyncs == 0,
            "{total:?}"
        );

        let before = solo.buffering(8000..CHANGE);
        let mut back = CHANGE + 25_000;
        if TUNED.contains(&policy) {
            // The first three slots wait for their commands, uncommitted, until the fourth is due.
            let guessed = solo
                .commits(CHANGE..CHANGE + 2000)
                .filter(|commit| !is_own(commit));
            let held: Vec<_> = guessed
                .take(5)
                .map(|commit| (commit.at - at(due_ms(commit))).ms())
                .collect();
            assert_eq!(held, [48.0, 32.0, 16.0, 0.0, 0.0]);
            // The clock can rise only while the window holds the outage, and falls as fast.
            back = CHANGE + 2000 + 2 * memory(policy) + 200;
        }
        for from in (back..CHANGE + 29_000).step_by(400) {
            let level = solo.buffering(from..from + 400);
            assert!(
                level <= before + 16.0,
                "{level} ms at {from}, {before} before"
            );
        }
    });
}

#[test]
fn a_spike_in_delay_is_blamed_on_the_network() {
    under(&throttling(), |policy| {
        let up = link(|now| {
            Some(if (CHANGE..CHANGE + 300).contains(&now) {
                180
            } else {
                30
            })
        });
        let spiked = Solo::new(policy, with_uplink(nearby(), up)).finish(CHANGE + 1000);
        let calm = Solo::new(policy, nearby()).finish(CHANGE + 1000);
        assert_eq!((calm.blamed_network, spiked.blamed_server), (0, 0));
        assert!(spiked.blamed_network >= 15, "{spiked:?}");
        assert!(spiked.blamed_client <= calm.blamed_client + 2, "{spiked:?}");
    });
}

#[test]
fn a_clock_set_over_a_stuffed_link_is_set_again_when_the_link_clears() {
    under(&throttling(), |policy| {
        let up = link(|now| Some(if now < CHANGE { 2000 } else { 30 }));
        let mut solo = Solo::new(policy, with_uplink(nearby(), up));
        let total = solo.finish(CHANGE + 10_000);
        assert!(
            total.resyncs == 1 && solo.said().flags.is_empty(),
            "{total:?}"
        );
        assert!(
            solo.offsets(CHANGE + 3000..CHANGE + 10_000)
                .all(|offset| offset < 100.0)
        );
    });
}
