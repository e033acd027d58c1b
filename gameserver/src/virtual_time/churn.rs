//! What a long-lived server keeps of the players who have left.

use std::sync::Arc;

use slackline_fleet::Player;
use slackline_replay::{Link, Profile};
use slackline_rows::Record;
use slackline_throttle::Micros;

use super::Rig;
use crate::{
    Bot, Options,
    net::{Admission, ConnectionId},
};

const EXPERIMENT: &str = r#"
    [[experiment]]
    name = "e"
    arm = [{ name = "a", policy = "none" }, { name = "b", policy = "fixed:window=16" }]
"#;

/// Everyone has an id, a platform and a build of their own. One in a thousand stays to play.
#[test]
fn a_million_players_come_and_go_and_leave_no_series_and_no_memory_behind() {
    let mut options = Options::default();
    (options.max_players, options.game.window) = (8, Micros::millis(100));
    options.has_fixed_rows = true;
    let mut rig = Rig::new(&options, EXPERIMENT);
    let admission = Admission::new(options.max_players);
    let link = Link::generated(Profile::Wired, 1);
    let mut visit = |numbers: std::ops::Range<u64>| {
        for number in numbers {
            let mut player = Player::new(number.to_string());
            player.platform = (number / 100).to_string();
            player.build = player.id.clone();
            if number % 1_000 == 0 {
                let records = rig.play(&Bot::new(player, link.clone(), number), 400);
                assert!(
                    records
                        .iter()
                        .any(|record| matches!(record, Record::Window(_)))
                );
                continue;
            }
            let (connection, player) = (
                ConnectionId {
                    slot: number as u32 % 8,
                    serial: number,
                },
                Arc::new(player),
            );
            admission.check(&player.id).unwrap();
            admission.admit(&player.id, connection);
            rig.players.join(rig.now, connection, player.clone());
            rig.players.leave(rig.now, connection);
            admission.release(&player.id, connection);
            if number % 100 == 99 {
                rig.write_notes();
            }
        }
        let families = options.registry.gather();
        families
            .iter()
            .map(|family| family.get_metric().len())
            .sum::<usize>()
    };
    let early_series = visit(0..10_000);
    let heap = allocation_counter::measure(|| assert_eq!(visit(10_000..1_000_000), early_series));
    assert!(heap.bytes_current < 16 << 10, "{heap:?}");
}
