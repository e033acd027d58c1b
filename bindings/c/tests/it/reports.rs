//! Recordings, shadow policies, metrics and flags, for simulated players.

use std::{
    ffi::CString,
    mem::{MaybeUninit, offset_of},
};

use slackline_c::{SlacklineStatus as Status, *};
use slackline_rows::{Counters, Record};

use crate::support::{
    Server, attempt, cut_off_server, info, on_tick, options, spooled, timing, totals, wait_for,
};

#[test]
fn a_chosen_player_is_recorded_and_a_shadow_of_the_live_policy_scores_as_it_does() {
    let recordings = tempfile::tempdir().unwrap();
    let path = CString::new(recordings.path().to_str().unwrap()).unwrap();
    let (chosen, shadows) = ([c"ada".as_ptr()], [c"fixed:margin=9".as_ptr()]);
    let (mut server, _silent, folder) = cut_off_server(timing(16_000, 16_000), |it| {
        (it.record_players, it.record_player_count) = (chosen.as_ptr(), 1);
        (it.shadows, it.shadow_count, it.shadow_share) = (shadows.as_ptr(), 1, 1.0);
        (it.default_policy, it.record_folder) = (shadows[0], path.as_ptr());
    });
    for id in [c"ada", c"bo"] {
        let mut player = server.join(&info(id)).unwrap();
        // Few enough packets for the ring, however slow the reporter thread is.
        player.frame = 16_667;
        player.play(26_000_000);
    }
    server.stop();

    let (mut live, mut shadow, mut packets) =
        (Counters::default(), Counters::default(), Vec::new());
    for record in spooled(&folder) {
        match record {
            Record::Shadow(row) => {
                live.merge(&row.live);
                shadow.merge(&row.shadow);
            }
            Record::Recording(chunk) => {
                assert_eq!(chunk.subject.player, "ada");
                packets.extend(chunk.packets);
            }
            _ => {}
        }
    }
    assert!(
        (1_540..=1_560).contains(&packets.len()),
        "{}",
        packets.len()
    );
    let transit = 30_000 - crate::support::CLIENT_ZERO;
    assert!(
        packets
            .iter()
            .all(|it| it.arrival_us == Some(it.sent_us + transit))
    );
    assert_eq!(recordings.path().read_dir().unwrap().count(), 1);
    let mean_us = |it: Counters| it.buffering_us as f64 / f64::from(it.commands);
    assert!(shadow.commands > 2_400);
    assert!(
        (mean_us(live) - mean_us(shadow)).abs() < 500.0,
        "{live:?} {shadow:?}"
    );
}

#[test]
fn metrics_count_what_the_rows_do() {
    let (mut server, _silent, folder) = cut_off_server(timing(16_000, 16_000), |_| ());
    server.join(&info(c"ada")).unwrap().play(3_000_000);
    let (mut text, mut length) = (vec![0_u8; 1 << 16], MaybeUninit::uninit());
    let mut scrape = |capacity| unsafe {
        let (server, out) = (server.0.as_deref(), text.as_mut_ptr().cast());
        let status = slackline_server_metrics(server, out, capacity, Some(&mut length), None);
        (
            status,
            String::from_utf8_lossy(&text[..length.assume_init()]).into_owned(),
        )
    };
    let (status, untouched) = scrape(10);
    assert!(status == Status::Invalid && untouched.len() > 10 && untouched.starts_with('\0'));
    let counted = |text: &str| {
        let series = "slackline_commands_total{platform=\"unknown\"} ";
        text.lines()
            .find_map(|line| line.strip_prefix(series)?.parse::<u32>().ok())
    };
    wait_for("the row", || counted(&scrape(1 << 16).1) > Some(0));
    let (_, text) = scrape(1 << 16);
    assert!(text.contains("slackline_pipeline_waiting"));
    server.stop();
    assert_eq!(counted(&text), Some(totals(&spooled(&folder)).commands));
}

#[test]
fn a_fast_clock_is_flagged_and_an_honest_one_is_not() {
    let server = Server::with_policy(timing(16_000, 16_000), "fixed");
    let cases = [(1.0001, 0), (1.05, SLACKLINE_FLAG_FAST_CLOCK)];
    for ((rate, expected), max_bytes) in cases.iter().flat_map(|&it| [(it, None), (it, Some(1200))])
    {
        let mut player = server.join(&info(c"ada")).unwrap();
        (player.clock_rate, player.max_bytes) = (rate, max_bytes);
        // A queue that drains makes an honest clock look fast, to a server that goes by arrivals.
        for delay in (30_000..=400_000).rev().step_by(10_000) {
            player.delay = delay;
            player.play(200_000);
        }
        let handle = player.handle.as_deref_mut();
        let flags = attempt(|out, error| on_tick(|| slackline_player_flags(handle, out, error)));
        assert_eq!(flags, Ok(expected));
    }
}

#[test]
fn options_of_the_first_header_are_read_no_further_than_their_size() {
    let timing = timing(16_000, 16_000);
    let mut options = options(&timing);
    options.record_share = 10.0;
    let (_, message) = Server::start(&options).err().unwrap();
    assert!(message.starts_with("options.record_share 10: must be from 0 to 1"));
    options.size = offset_of!(SlacklineServerOptions, record_share) as u32;
    assert!(Server::start(&options).is_ok());
    let name = c"SlacklineServerOptions".as_ptr();
    let layout = attempt(|out, error| unsafe { slackline_layout(name, out, error) });
    assert_eq!(layout.unwrap().size, options.size);
}
