use std::fs;

use slackline_replay::import;
use slackline_rows::Record;

use crate::support::{Live, TWO_ARMS, experiments, options, wait_for, windows};

#[test]
fn metrics_add_up_to_the_rows() {
    let live = Live::start(options());
    let bots = live.bots(&["tester"]);
    wait_for("rows", || live.windows("tester").len() >= 3);
    assert_eq!(
        live.metric(r#"slackline_arm_players{arm="long",experiment="windows""#),
        1.0
    );
    drop(bots);
    wait_for("the player to leave", || {
        live.metric("slackline_players") == 0.0
    });

    let rows = live.windows("tester");
    let sum = |field: fn(&slackline_rows::Counters) -> u32| {
        rows.iter()
            .map(|row| f64::from(field(&row.counters)))
            .sum::<f64>()
    };
    assert_eq!(
        live.metric("slackline_commands_total"),
        sum(|counters| counters.commands)
    );
    assert_eq!(
        live.metric("slackline_arm_commands_total"),
        sum(|counters| counters.commands)
    );
    assert_eq!(
        live.metric("slackline_starved_commands_total"),
        sum(|counters| counters.starved())
    );
    assert_eq!(
        live.metric("slackline_blamed_commands_total"),
        sum(|counters| counters.starved())
    );
    assert!(
        rows.iter()
            .zip(0..)
            .all(|(row, sequence)| row.sequence == sequence && row.subject.simulated)
    );
    assert_eq!(rows[0].subject.mode, "arena");
    let health = live.stop().into_iter().filter_map(|record| match record {
        Record::Health(health) => Some(health.ticks),
        _ => None,
    });
    assert!(health.sum::<u32>() > 0);
}

#[test]
fn stopping_hands_over_the_open_window() {
    let mut long_windows = options();
    long_windows.game.window = slackline_throttle::Micros::millis(3_600_000);
    let live = Live::start(long_windows);
    let _bots = live.bots(&["ada"]);
    wait_for("an exposure", || {
        live.records
            .lock()
            .unwrap()
            .iter()
            .any(|record| matches!(record, Record::Exposure(_)))
    });
    assert!(live.windows("ada").is_empty());
    assert_eq!(windows(&live.stop(), "ada").len(), 1);
}

#[test]
fn a_change_of_arm_starts_a_new_row_and_a_new_exposure_on_the_same_connection() {
    let live = Live::start(options());
    let bots = live.bots(&["tester"]);
    wait_for("a row", || !live.windows("tester").is_empty());
    let paced = TWO_ARMS.replace("windows", "pacing").replace(
        r#"policy = "fixed:window=4s""#,
        r#"policy = "acf", pacing = "deadline""#,
    );
    live.server.set_experiments(experiments(&paced), |_| false);
    wait_for("the new policy", || {
        live.windows("tester").pop().unwrap().subject.policy == "acf"
    });
    assert_eq!(bots.status().disconnects, 0);

    let records = live.stop();
    let mut labels: Vec<_> = windows(&records, "tester")
        .into_iter()
        .map(|row| row.subject)
        .collect();
    labels.dedup();
    let [before, after] = &labels[..] else {
        panic!("{labels:?}")
    };
    assert_eq!(
        (before.session, &*before.pacing, &*after.pacing),
        (after.session, "frame", "deadline")
    );
    let exposed = records.iter().filter_map(|record| match record {
        Record::Exposure(exposure) => Some(&*exposure.enrollment.experiment),
        _ => None,
    });
    assert_eq!(exposed.collect::<Vec<_>>(), ["windows", "pacing"]);
}

#[test]
fn only_the_chosen_player_is_recorded_and_the_file_is_a_trace() {
    let folder = tempfile::tempdir().unwrap();
    let mut recording = options();
    recording.sampler.record_players = vec!["ada".into()];
    recording.record_dir = Some(folder.path().into());
    let live = Live::start(recording);
    let _bots = live.bots(&["ada", "bo"]);
    wait_for("rows", || {
        live.windows("ada").len() >= 3 && live.windows("bo").len() >= 3
    });

    let records = live.stop();
    let received: u32 = windows(&records, "ada")
        .iter()
        .map(|row| row.counters.packets)
        .sum();
    let files: Vec<_> = fs::read_dir(folder.path())
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    let [file] = &files[..] else {
        panic!("{files:?}")
    };
    let capture = import::read_all(fs::File::open(file).unwrap(), &Default::default())
        .unwrap()
        .remove(0);
    assert_eq!(capture.subject.unwrap().player, "ada");
    assert!(capture.facts.samples - capture.facts.lost >= received as _);
}
