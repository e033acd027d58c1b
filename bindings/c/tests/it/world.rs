//! The world clock of a simulated client whose snapshots come at once.

use slackline_c::{SlacklineStatus as Status, *};

use crate::support::{
    CLIENT_ZERO, Player, attempt, cut_off_server, info, on_tick, spooled, timing, totals, wait_for,
};

/// Plays a tick, with a snapshot on every third. Gives the settings' length, and the world clock.
fn step(player: &mut Player) -> (usize, SlacklineWorld) {
    player.tick(0);
    let (now, tick, mut bytes) = (player.now + CLIENT_ZERO, player.now / 16_000, [0; 1200]);
    let (handle, out) = (player.handle.as_deref_mut(), bytes.as_mut_ptr());
    let length = attempt(|length, error| {
        on_tick(|| unsafe { slackline_player_settings(handle, out, 1200, length, error) })
    });
    let (length, client) = (length.unwrap(), &mut *player.client);
    if length > 0 {
        let taken =
            unsafe { slackline_client_receive_settings(Some(client), now, out, length, None) };
        assert_eq!(taken, Status::Ok);
    }
    if tick % 3 == 0 {
        assert_eq!(
            slackline_client_snapshot(Some(client), now, tick, None),
            Status::Ok
        );
    }
    let world =
        attempt(|out, error| on_tick(|| slackline_client_world(Some(client), now, out, error)));
    (length, world.unwrap())
}

#[test]
fn an_arm_moves_the_world_clock_by_its_margin_and_rows_count_the_frames() {
    let (mut server, _silent, folder) =
        cut_off_server(timing(16_000, 16_000), |it| it.snapshot_ticks = 3);
    let mut player = server.join(&info(c"ada")).unwrap();
    player.max_bytes = Some(1200);
    let mut lag_with_margin = |margin: i64| {
        let arm = format!("world_policy = 'fixed:window=2s,margin={margin}'");
        let arms = format!("[{{ name = 'a', {arm} }}, {{ name = 'b', {arm} }}]");
        server
            .set(format!("[[experiment]]\nname = 'e{margin}'\narm = {arms}"))
            .unwrap();
        wait_for("the arm", || {
            step(&mut player);
            player
                .assignment()
                .1
                .concat()
                .starts_with(&format!("e{margin}="))
        });
        let (length, world) = (0..600).map(|_| step(&mut player)).last().unwrap();
        assert_eq!((length, world.is_running), (0, 1));
        assert_eq!(
            world.time_us + world.buffered_us,
            player.now / 48_000 * 48_000
        );
        player.now - world.time_us
    };
    let (near, far) = (lag_with_margin(5), lag_with_margin(45));
    assert!((32_000..=54_000).contains(&near), "{near}");
    assert!((far - near - 40_000).abs() <= 200, "{near} {far}");
    let ticks = player.now / 16_000;
    drop(player);
    server.stop();
    let frames = i64::from(totals(&spooled(&folder)).world_frames);
    assert!(
        (ticks - 40..=ticks).contains(&frames),
        "{frames} of {ticks}"
    );
}
