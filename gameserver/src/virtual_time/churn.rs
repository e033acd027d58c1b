//! What a long-lived server keeps of the players who have left.

#![allow(unsafe_code, reason = "counting memory takes an allocator")]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    sync::Arc,
    time::Duration,
};

use slackline_replay::Profile;
use slackline_rows::Record;

use super::Rig;
use crate::{
    Bot, Options,
    net::{Admission, ConnectionId},
};
use slackline_fleet::Player;
use slackline_replay::Link;

thread_local! {
    /// Bytes that this thread has allocated and not freed.
    static HELD: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: both calls are passed on unchanged, and the count allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get() + layout.size() as isize);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.set(HELD.get() - layout.size() as isize);
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const EXPERIMENT: &str = r#"
    [[experiment]]
    name = "e"
    arm = [{ name = "a", policy = "none" }, { name = "b", policy = "fixed:window=16" }]
"#;

/// Everyone has an id, a platform and a build of their own. One in a thousand stays to play.
#[test]
fn a_million_players_come_and_go_and_leave_no_series_and_no_memory_behind() {
    let mut options = Options::default();
    (options.max_players, options.window) = (8, Duration::from_millis(100));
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
            admission.admit(&player.id, connection).unwrap();
            rig.players.join(rig.now, connection, player.clone());
            rig.players.leave(rig.now, connection);
            admission.release(&player.id, connection);
            if number % 100 == 99 {
                rig.write_notes();
            }
        }
        let families = options.registry.gather();
        let series: usize = families
            .iter()
            .map(|family| family.get_metric().len())
            .sum();
        (series, HELD.get())
    };
    let (early_series, early_bytes) = visit(0..10_000);
    let (series, bytes) = visit(10_000..1_000_000);
    assert_eq!(series, early_series);
    assert!(
        bytes - early_bytes < 16 << 10,
        "{early_bytes} bytes grew to {bytes}"
    );
}
