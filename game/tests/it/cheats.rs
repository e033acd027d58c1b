//! Stories in which a client lies.

use std::sync::{Arc, Mutex};

use slackline_game::arena::RUN_SPEED;
use slackline_game::harness::{Channel, Player};
use slackline_game::{Refused, Source};
use slackline_session::{Cheat, Rejected};

use crate::codec::{Commands, forge};
use crate::stage::*;

pub fn forger(change: impl FnMut(&mut Commands) + Send + 'static) -> Player {
    with_uplink(nearby(), Channel::steady(ms(30)).tapped(forge(change)))
}

/// Races a cheat against an honest player, again and again, and gives what it was flagged for.
fn race(policy: &str, cheat: Player) -> Vec<Cheat> {
    let mut game = arena();
    let [honest, cheat] =
        [nearby(), cheat].map(|player| game.join(runner(player), &policies(policy)).unwrap());
    for start in (2000..22_000).step_by(5000) {
        run_until(&mut game, start);
        [honest, cheat]
            .into_iter()
            .for_each(|id| game.place(id, TRACK.0, TRACK.1));
        for elapsed in (16..5000).step_by(16) {
            run_until(&mut game, start + elapsed);
            let [fair, foul] =
                [honest, cheat].map(|id| game.server().body(id).unwrap().x - TRACK.0);
            // Either may have three slots waiting for their commands, at the start or now.
            assert!(foul <= fair + 6 * 96, "{foul} mm against {fair}");
            assert!(i64::from(foul) <= i64::from(RUN_SPEED) * (elapsed + 64) / 1000);
        }
    }
    check_rules(game.log(cheat));
    assert!(
        game.log(honest).flags.is_empty()
            && game.log(honest).intervals.iter().all(|row| !row.flagged)
    );
    assert!(game.log(cheat).intervals.last().unwrap().flagged);
    game.log(cheat).flags.clone()
}

#[test]
fn a_client_whose_clock_is_sped_up_moves_no_faster_and_is_flagged() {
    under(&throttling(), |policy| {
        let mut cheat = nearby();
        cheat.clock_rate = 1.2;
        assert_eq!(race(policy, cheat), [Cheat::FastClock]);
    });
}

#[test]
fn a_client_that_makes_a_fifth_more_commands_moves_no_faster_and_is_flagged() {
    under(&throttling(), |policy| {
        let cheat = forger(|packet| {
            let end = packet.first + packet.commands.len() as i64;
            let Some(last) = packet.commands.last().cloned() else {
                return;
            };
            packet.commands = vec![last; 8];
            packet.first = end * 6 / 5 - 8;
        });
        assert_eq!(race(policy, cheat), [Cheat::FalseOffset]);
    });
}

#[test]
fn a_client_that_reports_a_false_offset_moves_no_faster_and_is_flagged() {
    under(&throttling(), |policy| {
        for lie in [-100_000, 100_000] {
            assert_eq!(
                race(policy, forger(move |packet| packet.offset += lie)),
                [Cheat::FalseOffset]
            );
        }
    });
}

#[test]
fn input_held_back_for_five_seconds_cannot_be_spent_later() {
    under(&throttling(), |policy| {
        let up = link(|now| {
            Some(if (10_000..15_000).contains(&now) {
                15_030 - now
            } else {
                30
            })
        });
        let mut solo = Solo::new(policy, with_uplink(runner(nearby()), up));
        let id = solo.id;
        solo.until(9000).place(id, TRACK.0, TRACK.1);
        let stopped = solo.until(15_024).server().body(id).unwrap();
        assert_eq!(stopped.vx, 0);
        for elapsed in (16..3000).step_by(16) {
            let moved = solo.until(15_024 + elapsed).server().body(id).unwrap().x - stopped.x;
            // Under the rule `late`, the last three slots were still waiting for their commands.
            assert!(
                i64::from(moved) <= i64::from(RUN_SPEED) * (elapsed + 48) / 1000,
                "{moved} mm in {elapsed} ms"
            );
        }
        assert!(solo.server().body(id).unwrap().x > stopped.x + 15_000);
        let total = solo.finish(20_000);
        assert!(
            solo.commits(10_608..15_024 - 48)
                .all(|commit| commit.source == Source::StandingStill)
        );
        assert!(
            total.discarded > 100 && total.mispredictions > 100,
            "{total:?}"
        );
    });
}

#[test]
fn commands_from_an_hour_ahead_are_refused_counted_and_not_kept() {
    under(&throttling(), |policy| {
        let last = Arc::new(Mutex::new(Commands::default()));
        let (copy, sent) = (last.clone(), Sent::default());
        let note = sent.clone();
        let up = Channel::steady(ms(30)).tapped(move |bytes| {
            if let Some(packet) = Commands::read(bytes).filter(|packet| packet.first < 225_000) {
                note.note(&packet);
                *copy.lock().unwrap() = packet;
            }
        });
        let (mut solo, mut calm) = (
            Solo::new(policy, with_uplink(nearby(), up)),
            Solo::new(policy, nearby()),
        );
        let id = solo.id;
        solo.until(5000);
        let mut forged = last.lock().unwrap().clone();
        forged.first += 225_000;
        forged.commands = vec![Default::default(); 100];

        let heap = allocation_counter::measure(|| {
            for _ in 0..1000 {
                forged.first += 100;
                solo.send(id, &forged.write());
            }
            solo.until(5100);
        });
        // The test's own logs grow; keeping the commands would take megabytes.
        assert!(heap.bytes_current < 64 * 1024);

        assert_eq!(solo.finish(10_000).refused, 100_000);
        assert_eq!(
            solo.said().refusals,
            [Refused::Rejected(Rejected::TooEarly); 1000]
        );
        calm.finish(10_000);
        assert!(
            solo.said().commits == calm.said().commits,
            "the honest commands ran otherwise"
        );
        sent.check(solo.said());
    });
}

#[test]
fn a_flood_of_packets_is_refused_and_play_goes_on() {
    let mut solo = Solo::new("fixed:margin=8", nearby());
    let id = solo.id;
    solo.until(5000);
    (0..10_000).for_each(|_| solo.send(id, &crate::codec::probe(1, 1, 0)));
    solo.finish(7000);
    let refusals = &solo.said().refusals;
    assert!((1800..1820).contains(&refusals.len()), "{}", refusals.len());
    assert!(
        refusals
            .iter()
            .all(|&why| why == Refused::Rejected(Rejected::TooMany))
    );
    assert_eq!(solo.starved(5100..7000), [0; 0]);
}

#[test]
fn a_client_cannot_keep_its_flag_out_of_the_rows_by_sending_no_commands() {
    let mut solo = Solo::new(
        "fixed",
        forger(|packet| {
            if packet.sent > 2_000_000 {
                (packet.first, packet.commands) = (0, Vec::new());
            }
        }),
    );
    solo.until(6000);
    assert!(solo.said().intervals[0].flagged);
}

#[test]
fn false_reports_count_for_no_more_than_the_time_that_passed() {
    let mut solo = Solo::new(
        "fixed",
        forger(|packet| {
            packet.report = [packet.sequence << 40; 4];
            packet.offset += packet.sequence % 2 * 9_000_000;
        }),
    );
    let total = solo.finish(60_000);
    assert!(
        (60_000_000..80_000_000).contains(&total.world_us),
        "{total:?}"
    );
    assert!(total.world_buffering_us / u64::from(total.world_frames) < 2_000_000);
    assert!(total.offset_moved_us < total.played_us / 2);
}
