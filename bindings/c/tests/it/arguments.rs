//! What a caller can get wrong, and what a peer can send.

use std::{ffi::CString, mem::MaybeUninit, ptr::null};

use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use slackline_c::{SlacklineStatus as Status, *};

use crate::support::{Error, Server, attempt, info, on_tick, options, timing};

#[track_caller]
fn fails<T>(outcome: Result<T, (Status, String)>, status: Status, start: &str) {
    let (got, message) = outcome.err().expect("it succeeded");
    assert!(
        got == status && message.starts_with(start),
        "{got:?}: {message}"
    );
}

fn out<T>() -> MaybeUninit<T> {
    MaybeUninit::uninit()
}

#[test]
fn an_outcome_is_checked_even_with_no_ingest_service() {
    let server = Server::start(&options(&timing(16_000, 16_000))).unwrap();
    let send = |player, name, value| {
        attempt::<()>(|_, error| unsafe {
            let server = server.0.as_deref();
            slackline_server_send_outcome(server, player, null(), name, value, null(), error)
        })
    };
    let (player, name) = (c"4711".as_ptr(), c"spend".as_ptr());
    assert_eq!(send(player, name, 4.99), Ok(()));
    fails(send(player, null(), 1.0), Status::Null, "name");
    fails(
        send(null(), name, 1.0),
        Status::Invalid,
        "the outcome names neither",
    );
    fails(
        send(player, name, f64::NAN),
        Status::Invalid,
        "the outcome's value",
    );
}

#[test]
fn a_null_pointer_is_named() {
    let server = Server::with_policy(timing(16_000, 16_000), "none");
    let mut both = server.join(&info(c"ada")).unwrap();
    let (s, p, c) = (
        server.0.as_deref(),
        both.handle.as_deref_mut().unwrap(),
        &mut *both.client,
    );
    let packet = SlacklinePacket {
        count: 1,
        ..Default::default()
    };
    let (stamp, update, who) = (
        SlacklineStamp::default(),
        SlacklineUpdate::default(),
        info(c"bo"),
    );
    let is_null = |name: &str, call: &mut dyn FnMut(Error) -> Status| {
        let outcome = attempt::<()>(|_, error| on_tick(|| call(error)));
        fails(outcome, Status::Null, &format!("{name} is null"));
        assert_eq!(call(None), Status::Null);
    };
    unsafe {
        is_null("timing", &mut |e| slackline_timing_default(None, e));
        is_null("name", &mut |e| {
            slackline_layout(null(), Some(&mut out()), e)
        });
        is_null("server", &mut |e| slackline_server_start(null(), None, e));
        is_null("server", &mut |e| {
            slackline_server_set_experiments(None, null(), 0, e)
        });
        is_null("file", &mut |e| {
            slackline_server_set_experiments(s, null(), 1, e)
        });
        is_null("server", &mut |e| slackline_server_note_tick(None, 0, 0, e));
        is_null("server", &mut |e| {
            slackline_server_counts(None, Some(&mut out()), e)
        });
        is_null("counts", &mut |e| slackline_server_counts(s, None, e));
        is_null("server", &mut |e| {
            slackline_player_join(None, &who, 0, Some(&mut out()), e)
        });
        is_null("info", &mut |e| {
            slackline_player_join(s, null(), 0, Some(&mut out()), e)
        });
        is_null("player", &mut |e| {
            slackline_player_join(s, &who, 0, None, e)
        });
        is_null("player", &mut |e| {
            slackline_player_receive(None, 0, None, null(), null(), e)
        });
        is_null("packet", &mut |e| {
            slackline_player_receive(Some(p), 0, None, null(), null(), e)
        });
        is_null("stamps", &mut |e| {
            slackline_player_receive(Some(p), 0, Some(&packet), null(), null(), e)
        });
        is_null("commands", &mut |e| {
            slackline_player_receive(Some(p), 0, Some(&packet), &stamp, null(), e)
        });
        is_null("player", &mut |e| {
            slackline_player_tick(None, 0, Some(&mut out()), e)
        });
        is_null("tick", &mut |e| slackline_player_tick(Some(p), 0, None, e));
        is_null("player", &mut |e| {
            slackline_player_assignment(None, Some(&mut out()), e)
        });
        is_null("assignment", &mut |e| {
            slackline_player_assignment(Some(p), None, e)
        });
        is_null("client", &mut |e| slackline_client_new(None, None, e));
        is_null("client", &mut |e| {
            slackline_client_receive(None, 0, Some(&update), e)
        });
        is_null("update", &mut |e| {
            slackline_client_receive(Some(c), 0, None, e)
        });
        is_null("client", &mut |e| {
            slackline_client_advance(None, 0, Some(&mut out()), e)
        });
        is_null("frame", &mut |e| {
            slackline_client_advance(Some(c), 0, None, e)
        });
    }
    let started = attempt(|out, error| unsafe { slackline_server_start(null(), out, error) });
    fails(started, Status::Null, "options is null");
    slackline_player_leave(None);
    slackline_client_free(None);
    slackline_server_stop(None, 0, None);
    assert_eq!(slackline_next_warning(None), 0);
    assert_eq!(both.play(1_000_000).1.has_update, 1);
}

#[test]
fn a_wrong_option_is_named_with_what_would_be_right() {
    type Spoil = fn(&mut SlacklineServerOptions, &mut SlacklineTiming);
    let cases: [(Spoil, _, _); 11] = [
        (|o, _| o.size = 0, Status::Invalid, "options.size is 0, and"),
        (|o, _| o.name = null(), Status::Null, "options.name is null"),
        (
            |o, _| o.name = c"caf\xe9".as_ptr(),
            Status::NotUtf8,
            "options.name is not UTF-8 from byte 3",
        ),
        (
            |o, _| o.command_bytes = u32::MAX,
            Status::Invalid,
            "options.command_bytes is 4294967295; expected 0 to 4096",
        ),
        (
            |o, _| o.row_us = 5,
            Status::Invalid,
            "options.row_us is 5; expected 100000 to",
        ),
        (
            |o, _| o.default_policy = c"fixd".as_ptr(),
            Status::Invalid,
            "options.default_policy: unknown policy",
        ),
        (
            |o, _| o.experiments = c"[[".as_ptr(),
            Status::Invalid,
            "the experiments: ",
        ),
        (
            |o, _| o.ingest_url = c"http://127.0.0.1".as_ptr(),
            Status::Null,
            "options.ingest_token is needed",
        ),
        (
            |_, t| t.quantum_us = 16,
            Status::Invalid,
            "timing.quantum_us is 16; expected 1000 to 1000000",
        ),
        (
            |_, t| t.tick_us = i64::MIN,
            Status::Invalid,
            "timing.tick_us is -9223372036854775808",
        ),
        (
            |_, t| t.slew = f64::NAN,
            Status::Invalid,
            "timing.slew is NaN; expected 0 to 0.5",
        ),
    ];
    for (spoil, status, message) in cases {
        let mut timing = timing(16_000, 16_000);
        let mut options = options(&timing);
        spoil(&mut options, &mut timing);
        options.timing = &timing;
        fails(Server::start(&options), status, message);
    }
}

#[test]
fn a_wrong_player_is_refused() {
    let server = Server::with_policy(timing(16_000, 16_000), "none");
    fails(server.join(&info(c"")), Status::Invalid, "info.id is empty");
    fails(
        server.join(&info(c"\xff")),
        Status::NotUtf8,
        "info.id is not UTF-8",
    );
    let long = CString::new("é".repeat(129)).unwrap();
    fails(
        server.join(&info(&long)),
        Status::Invalid,
        "info.id must be up to 256 bytes",
    );
    let mut many = info(c"ada");
    many.outside_arm_count = u32::MAX;
    fails(
        server.join(&many),
        Status::Invalid,
        "info.outside_arm_count is",
    );
}

#[test]
fn a_long_message_is_cut_between_characters() {
    let name = CString::new("é".repeat(400)).unwrap();
    let found =
        attempt(|out, error| on_tick(|| unsafe { slackline_layout(name.as_ptr(), out, error) }));
    assert_eq!(found.unwrap_err().1.len(), 510);
}

#[test]
fn no_packet_or_update_makes_either_half_panic_or_allocate() {
    let server = Server::with_policy(timing(16_000, 16_000), "forecast");
    let mut statuses = Vec::new();
    for seed in 0..200 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let mut both = server.join(&info(c"ada")).unwrap();
        both.play(300_000);
        let (handle, client) = (both.handle.as_deref_mut().unwrap(), &mut *both.client);
        for tick in 20..120 {
            let now = tick * 16_000;
            let mut number = |usual: i64| {
                let edges = [
                    0,
                    -1,
                    (1 << 56) - 1,
                    1 - (1 << 56),
                    1 << 56,
                    i64::MAX,
                    i64::MIN,
                    usual + 50,
                ];
                if random.random_bool(0.8) {
                    usual
                } else {
                    *edges.choose(random).unwrap()
                }
            };
            let packet = SlacklinePacket {
                sent_us: number(now),
                offset_us: number(0),
                first: number(tick),
                sequence: number(100 + tick),
                epoch: number(1) as u32,
                count: number(3) as u32,
                flags: number(0) as u32,
                reserved: 0,
            };
            let stamps = [SlacklineStamp {
                made_with_us: number(0),
                stall_us: number(0) as u32,
                action: number(0) as u16,
                reserved: 0,
            }; 255];
            let update = SlacklineUpdate {
                tick: number(tick),
                target_us: number(0),
                wanted: number(tick),
                epoch: number(1 + tick % 3) as u32,
                flags: number(tick % 2) as u32,
                quantum_us: 16_000,
                tick_us: 16_000,
            };
            let (client_now, commands) = (number(now), [0_i64; 255]);
            let (stamps, commands) = (stamps.as_ptr(), commands.as_ptr().cast());
            let got = on_tick(|| unsafe {
                [
                    slackline_player_receive(
                        Some(handle),
                        now,
                        Some(&packet),
                        stamps,
                        commands,
                        None,
                    ),
                    slackline_player_tick(Some(handle), now, Some(&mut out()), None),
                    slackline_client_receive(Some(client), now, Some(&update), None),
                    slackline_client_advance(Some(client), client_now, Some(&mut out()), None),
                ]
            });
            assert!(!got.contains(&Status::Panic), "seed {seed}: {got:?}");
            statuses.extend(got);
        }
    }
    for status in [Status::Ok, Status::Refused, Status::Invalid] {
        assert!(statuses.contains(&status));
    }
}

#[test]
fn a_client_with_another_timing_than_the_servers_is_told_so_and_never_plays() {
    let server = Server::with_policy(timing(33_333, 16_667), "fixed");
    let mut player = server.join(&info(c"ann")).unwrap();
    let start = (0..20)
        .map(|_| player.tick(0).0.update)
        .find(|update| update.flags & SLACKLINE_UPDATE_START != 0)
        .unwrap();
    for (quantum, tick, agrees) in [
        (33_333, 16_667, true),
        (33_334, 16_667, false),
        (33_333, 16_000, false),
    ] {
        let own = timing(quantum, tick);
        let made = attempt(|out, error| slackline_client_new(Some(&own), out, error)).unwrap();
        let mut client = unsafe { Box::from_raw(made) };
        let taken = attempt(|_, error| {
            on_tick(|| slackline_client_receive(Some(&mut client), 0, Some(&start), error))
        });
        if let Err((status, message)) = &taken {
            assert_eq!(*status, Status::Invalid);
            assert!(message.contains("33333 and tick_us 16667"), "{message}");
            assert!(
                message.contains(&format!("{quantum} and {tick}")),
                "{message}"
            );
        }
        assert_eq!(taken == Ok(()), agrees);
        let frame =
            attempt(|out, error| slackline_client_advance(Some(&mut client), 0, out, error));
        assert_eq!(frame.unwrap().is_playing == 1, agrees);
    }
}
