//! What the two halves do together, against what a steady link implies.

use slackline_c::{SlacklineSource as Source, *};
use slackline_throttle::forecast::training::{WEIGHTS, encode};

use crate::support::{CLIENT_ZERO, Server, attempt, info, timing, wait_for};

#[test]
fn at_any_rates_every_command_runs_in_its_slot_and_the_target_fits_the_link() {
    for (quantum, tick) in [
        (1_000, 1_000),
        (7_813, 7_813),
        (16_667, 33_333),
        (33_333, 8_333),
        (250_000, 50_000),
        (1_000_000, 1_000_000),
    ] {
        let server = Server::with_policy(timing(quantum, tick), "fixed:window=4s,margin=3");
        let mut player = server.join(&info(c"ada")).unwrap();
        player.frame = 1_000;
        player.play(8_000_000 + 30 * quantum);
        let (steps, last) = player.play(3_000_000);
        let first = steps[0].number;
        assert_eq!(steps[steps.len() - 1].number, player.now / quantum);
        for (step, number) in steps.iter().zip(first..) {
            assert_eq!(
                (step.number, step.source),
                (number, Source::Player),
                "{quantum}"
            );
        }
        // A command waits up to a frame for its packet, and targets are rounded up to 0.1 ms.
        let lead = last.update.target_us + CLIENT_ZERO - player.delay;
        assert!((3_000..=4_100).contains(&lead), "{lead} at {quantum}");
    }
}

#[test]
fn an_outage_repeats_the_last_command_and_then_stands_still() {
    let server = Server::with_policy(timing(20_000, 20_000), "fixed:margin=5");
    let mut player = server.join(&info(c"ada")).unwrap();
    player.play(3_000_000);
    player.is_cut_off = true;
    let (steps, _) = player.play(900_000);
    let own = steps.iter().rfind(|step| step.source == Source::Player);
    let last = own.unwrap().number;
    let after = steps.iter().filter(|step| step.number > last);
    assert!(after.clone().count() > 30);
    for step in after {
        // Half a second is 25 quanta.
        let expected = match step.number - last {
            ..=25 => (Source::Repeated, last),
            _ => (Source::Still, step.number),
        };
        assert_eq!((step.source, step.command_number), expected);
    }
    player.is_cut_off = false;
    player.play(2_000_000);
    assert_eq!(player.tick(0).1[0].source, Source::Player);
}

#[test]
fn a_client_that_was_away_sets_its_clock_again() {
    let server = Server::with_policy(timing(16_000, 16_000), "forecast");
    let mut player = server.join(&info(c"ada")).unwrap();
    assert_eq!(player.play(2_000_000).1.update.epoch, 1);
    player.next_frame += 5_000_000;
    let (steps, last) = player.play(7_000_000);
    assert_eq!((last.update.epoch, player.jumps), (2, 2));
    assert_eq!(steps[steps.len() - 1].source, Source::Player);
}

#[test]
fn a_late_tick_catches_up_and_a_long_stall_is_skipped() {
    let server = Server::with_policy(timing(1_000, 10_000), "fixed:margin=5");
    let mut player = server.join(&info(c"ada")).unwrap();
    player.play(2_000_000);
    assert_eq!(player.tick(1_000_000).0.step_count, 1_010);
    player.play(2_000_000);
    assert!(player.tick(3_000_000).0.step_count <= 1_020);
}

#[test]
fn a_rollback_engine_gets_one_step_a_tick_through_an_outage() {
    let rollback = SlacklineTiming {
        extrapolate: 0,
        ..timing(15_625, 15_625)
    };
    let server = Server::with_policy(rollback, "forecast");
    let mut player = server.join(&info(c"ada")).unwrap();
    for tick in 1..2_000 {
        player.is_cut_off = tick % 100 > 90;
        let (_, steps) = player.tick(0);
        assert!(matches!(steps, [step] if step.number == tick), "{steps:?}");
    }
}

#[test]
fn the_client_takes_its_slew_from_the_server() {
    let server = Server::with_policy(timing(16_000, 16_000), "fixed");
    server.set(arms(r#"slew = 0.02"#)).unwrap();
    let mut player = server.join(&info(c"ada")).unwrap();
    player.play(2_000_000);
    player.delay += 100_000;
    player.play(2_000_000);
    assert_eq!(player.fastest_rate, 1.02);
}

#[test]
fn encoded_packets_keep_to_their_limit_and_carry_every_command() {
    let server = Server::with_policy(timing(16_000, 16_000), "fixed:margin=5");
    let mut player = server.join(&info(c"ada")).unwrap();
    player.max_bytes = Some(200);
    for is_cut_off in [false, true, false] {
        player.is_cut_off = is_cut_off;
        player.play(3_000_000);
    }
    assert!((190..=200).contains(&player.largest_packet));
    let (steps, _) = player.play(1_000_000);
    assert!(steps.iter().all(|step| step.source == Source::Player));
}

#[test]
fn encoded_commands_of_another_size_are_refused() {
    let server = Server::with_policy(timing(16_000, 16_000), "fixed");
    let mut player = server.join(&info(c"ada")).unwrap();
    player.play(1_000_000);
    let (client, now) = (&mut *player.client, player.now + CLIENT_ZERO + 16_000);
    attempt(|out, error| slackline_client_advance(Some(client), now, out, error)).unwrap();
    let (commands, mut bytes) = ([0u8; 12 * 255], [0; 1200]);
    let (commands, bytes) = (commands.as_ptr().cast(), bytes.as_mut_ptr());
    let length = attempt(|out, error| unsafe {
        slackline_client_encode(Some(client), commands, 12, bytes, 1200, out, error)
    });
    let (handle, now) = (player.handle.as_deref_mut(), player.now);
    let (_, message) = attempt::<()>(|_, error| unsafe {
        slackline_player_receive_bytes(handle, now, bytes, length.unwrap(), error)
    })
    .unwrap_err();
    assert!(message.contains("not of 8 bytes"), "{message}");
}

#[test]
fn commands_with_no_probe_before_them_are_refused() {
    let server = Server::with_policy(timing(16_000, 16_000), "fixed");
    let mut player = server.join(&info(c"ada")).unwrap();
    let packet = SlacklinePacket {
        epoch: 1,
        ..Default::default()
    };
    let (handle, none) = (player.handle.as_deref_mut(), std::ptr::null());
    let (status, message) = attempt::<()>(|_, error| unsafe {
        slackline_player_receive(handle, 0, Some(&packet), none, none.cast(), error)
    })
    .unwrap_err();
    assert_eq!(status, SlacklineStatus::Refused);
    assert!(message.contains("before a probe"), "{message}");
}

#[test]
fn a_server_clock_in_milliseconds_is_named() {
    let server = Server::with_policy(timing(16_000, 16_000), "fixed");
    let (mut player, began) = (
        server.join(&info(c"ada")).unwrap(),
        std::time::Instant::now(),
    );
    wait_for("the refusal", || {
        let (handle, now) = (
            player.handle.as_deref_mut(),
            began.elapsed().as_millis() as i64,
        );
        let ticked = attempt(|out, error| slackline_player_tick(handle, now, out, error));
        ticked.is_err_and(|(_, message)| message.contains("not milliseconds"))
    });
}

fn arms(b: &str) -> String {
    format!(
        r#"[[experiment]]
        name = "e"
        arm = [{{ name = "a", policy = "acf" }}, {{ name = "b", {b}, forced = ["ada"] }}]"#
    )
}

#[test]
fn an_arm_sets_the_policy_and_the_pacing_of_a_connected_player() {
    let server = Server::with_policy(timing(16_000, 16_000), "fixed:margin=2");
    let mut player = server.join(&info(c"ada")).unwrap();
    let before = player.play(3_000_000).1.update.target_us;
    assert_eq!(player.assignment(), ("fixed:margin=2".into(), vec![]));

    server.set(arms(r#"policy = "fixed:margin=52""#)).unwrap();
    player.play_until_reassigned();
    assert_eq!(player.assignment().1, ["e=b"]);
    let moved = player.play(3_000_000).1.update.target_us - before;
    assert!((moved - 50_000).abs() <= player.frame, "{moved}");
    assert_eq!(player.deadline, i64::MAX);

    server.set(r#"default.pacing = "deadline""#).unwrap();
    player.play_until_reassigned();
    let (_, last) = player.play(100_000);
    assert_eq!(last.update.flags & 0xff, SLACKLINE_UPDATE_DEADLINE_PACING);
    assert!(player.deadline <= player.now + 18_000);
    assert_eq!(server.counts().version, 2);
}

#[test]
fn nobody_is_enrolled_under_a_policy_that_does_not_run() {
    let server = Server::with_policy(timing(16_000, 16_000), "none");
    server
        .set(arms(r#"policy = "forecast:model=gone.bin""#))
        .unwrap();
    let assigned = || server.join(&info(c"ada")).unwrap().assignment();
    assert_eq!(assigned(), ("none".into(), vec![]));

    let world = arms(r#"policy = "psd", world_policy = "acf""#);
    server.set(world).unwrap();
    assert_eq!(assigned(), ("none".into(), vec![]));
}

#[test]
fn a_model_is_named_by_its_content_and_outlives_its_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("studio.model");
    std::fs::write(&path, encode(&[0.0; WEIGHTS])).unwrap();
    let policy = format!("forecast:model={}", path.display());
    let assigned = |server: &Server| server.join(&info(c"ada")).unwrap().assignment();
    let (name, _) = assigned(&Server::with_policy(timing(16_000, 16_000), &policy));
    assert!(name.starts_with("forecast:model=sha256:"), "{name}");

    let server = Server::with_policy(timing(16_000, 16_000), "none");
    let file = arms(&format!("policy = '{policy}'"));
    server.set(file.clone()).unwrap();
    assert_eq!(assigned(&server).0, name);
    std::fs::remove_file(path).unwrap();
    server.set(file).unwrap();
    assert_eq!(assigned(&server).0, name);
}

#[test]
fn an_outside_system_can_name_the_arm() {
    let server = Server::with_policy(timing(16_000, 16_000), "none");
    let file = arms(r#"policy = "psd""#) + "\nassigned_by = \"outside\"";
    server.set(file).unwrap();
    for (arm, policy) in [(c"a", "acf"), (c"b", "psd")] {
        let (experiment, arm) = (c"e".as_ptr(), arm.as_ptr());
        let (chosen, mut info) = (SlacklineOutsideArm { experiment, arm }, info(c"bo"));
        (info.outside_arms, info.outside_arm_count) = (&chosen, 1);
        assert_eq!(server.join(&info).unwrap().assignment().0, policy);
    }
}

#[test]
fn a_file_reads_the_same_in_utf_16_and_a_refused_one_changes_nothing() {
    let server = Server::with_policy(timing(16_000, 16_000), "none");
    let file = format!(
        "\u{feff}{}",
        arms(r#"policy = "psd""#).replace('\n', "\r\n")
    );
    let utf16: Vec<_> = file.encode_utf16().flat_map(u16::to_le_bytes).collect();
    server.set(utf16).unwrap();
    let (_, message) = server.set(arms(r#"policy = "pds""#)).unwrap_err();
    assert!(message.contains("unknown policy \"pds\""), "{message}");
    assert_eq!(server.join(&info(c"ada")).unwrap().assignment().0, "psd");
}
