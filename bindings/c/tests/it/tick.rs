//! No call on the tick allocates, waits or lets a panic out, whatever goes on behind it.

use std::{collections::BTreeMap, mem::MaybeUninit, net::TcpListener};

use slackline_c::{SlacklineStatus as Status, *};
use slackline_rows::Record;
use tempfile::TempDir;

use crate::support::{
    self, Server, attempt, info, on_tick, spooled, text, timing, totals, wait_for,
};

fn cut_off_server(row_us: i64) -> (Server, TcpListener, TempDir) {
    support::cut_off_server(timing(16_000, 16_000), |it| it.row_us = row_us)
}

fn everyone_gets(policy: &str) -> String {
    format!(
        r#"[[experiment]]
        name = "e"
        arm = [{{ name = "a", policy = "{policy}" }}, {{ name = "b", policy = "{policy}" }}]"#
    )
}

#[test]
#[should_panic = "1 allocations"]
fn the_counter_sees_an_allocation() {
    on_tick(|| std::hint::black_box(Box::new(1)));
}

#[test]
#[should_panic = "-1 kept"]
fn the_counter_sees_memory_freed() {
    let kept = std::hint::black_box(Box::new(1));
    on_tick(|| drop(kept));
}

#[test]
fn rows_close_and_arms_change_under_every_policy_while_the_ingest_service_hangs() {
    let (mut server, _silent, folder) = cut_off_server(100_000);
    let mut player = server.join(&info(c"ada")).unwrap();
    let help = slackline_throttle::policy_help();
    let names = help
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let policies: Vec<_> = names.filter(|name| !["", "game"].contains(name)).collect();
    assert!(policies.contains(&"forecast") && policies.len() > 10);
    for policy in policies {
        server.set(everyone_gets(policy)).unwrap();
        player.play_until_reassigned();
        assert_eq!(player.assignment().0, policy);
        // Long enough for the policies that look for a period to have looked.
        player.play(10_000_000);
        let noted = on_tick(|| slackline_server_note_tick(server.0.as_deref(), 5, 1, None));
        assert_eq!(noted, Status::Ok);
    }
    let played = player.now;
    drop(player);
    // Virtual time outruns the reporter thread, so some rows find no room, and join later ones.
    let rows = server.stop();
    assert_eq!(
        (rows.stored, rows.dropped, rows.waiting),
        (0, 0, rows.produced)
    );
    let slots = i64::from(totals(&spooled(&folder)).commands);
    // All but those before the clock was set.
    assert!(
        (0..12).contains(&(played / 16_000 - slots)),
        "{slots} in {played} us"
    );
}

#[test]
fn the_spooled_rows_count_every_slot_once_under_the_arm_that_ran_it() {
    let (mut server, _silent, folder) = cut_off_server(0);
    server.set(everyone_gets("acf")).unwrap();
    let mut player = server.join(&info(c"ada")).unwrap();
    let (steps, _) = player.play(12_000_000);
    let first = steps
        .iter()
        .find(|step| step.source == SlacklineSource::Player);
    server
        .set(everyone_gets("psd").replace("\"e\"", "\"f\""))
        .unwrap();
    player.play_until_reassigned();
    let changed = player.now / 16_000;
    player.play(1_600_000);
    drop(player);
    assert_eq!(server.stop().dropped, 0);

    let (mut commands, mut exposed) = (BTreeMap::new(), Vec::new());
    for record in spooled(&folder) {
        match record {
            Record::Window(row) => {
                let (who, count) = (row.subject, i64::from(row.counters.commands));
                assert!(who.simulated && who.player == "ada" && who.server == "test");
                let labels = format!("{} {}", who.enrollments[0].experiment, who.policy);
                *commands.entry(labels).or_insert(0) += count;
            }
            Record::Exposure(row) => exposed.push(row.enrollment.experiment),
            _ => {}
        }
    }
    exposed.sort();
    assert_eq!(exposed, ["e", "f"]);
    let before = changed - first.unwrap().number;
    assert_eq!(
        commands,
        [("e acf".into(), before), ("f psd".into(), 101)].into()
    );
}

#[test]
fn an_ingest_service_that_is_down_is_a_warning() {
    let (server, silent, _folder) = cut_off_server(100_000);
    let address = silent.local_addr().unwrap().to_string();
    // The port stays ours, so that no other test's service can take it.
    silent.set_nonblocking(true).unwrap();
    let mut player = server.join(&info(c"ada")).unwrap();
    wait_for("the warning", || {
        drop(silent.accept());
        player.tick(0);
        let mut warning = MaybeUninit::uninit();
        on_tick(|| slackline_next_warning(Some(&mut warning))) == 1 && {
            let warning = text(unsafe { warning.assume_init_ref() }.text.as_ptr());
            warning.starts_with("rows wait in the spool") && warning.contains(&address)
        }
    });
    assert!(server.counts().waiting > 0);
}

#[test]
fn a_player_plays_on_after_the_server_has_stopped() {
    let (mut server, _silent, _folder) = cut_off_server(100_000);
    let mut player = server.join(&info(c"ada")).unwrap();
    server.stop();
    let (steps, _) = player.play(10_000_000);
    assert_eq!(steps[steps.len() - 1].source, SlacklineSource::Player);
}

#[test]
fn a_panic_is_a_status_and_costs_one_player() {
    let server = Server::with_policy(timing(16_000, 16_000), "forecast");
    let [mut ada, mut bo] = [c"ada", c"bo"].map(|id| server.join(&info(id)).unwrap());
    let provoked =
        attempt::<()>(|_, error| slackline_player_provoke_panic(ada.handle.as_deref_mut(), error));
    let expected = "a bug in Slackline: this panic was asked for";
    assert_eq!(provoked, Err((Status::Panic, expected.into())));
    let handle = ada.handle.as_deref_mut();
    let later = attempt(|out, error| on_tick(|| slackline_player_tick(handle, 0, out, error)));
    assert_eq!(later.unwrap_err().0, Status::Panic);
    assert_eq!(bo.play(1_000_000).1.has_update, 1);
    drop(ada);
    wait_for("the handle to be free", || server.counts().players == 1);
}

/// To wait for anything, a thread must call the kernel.
#[cfg(target_os = "linux")]
#[test]
fn the_tick_makes_no_system_call() {
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, sock_filter, sock_fprog};

    /// From here on, this thread's next system call ends the process with SIGSYS. It may still end
    /// itself, and read the clock on a machine where that takes the kernel.
    fn forbid_system_calls() {
        let rule = |code: u32, jt, k| sock_filter {
            code: code as u16,
            jt,
            jf: 0,
            k,
        };
        let mut filter = [
            rule(BPF_LD | BPF_W | BPF_ABS, 0, 0),
            rule(BPF_JMP | BPF_JEQ, 2, libc::SYS_exit as u32),
            rule(BPF_JMP | BPF_JEQ, 1, libc::SYS_clock_gettime as u32),
            rule(BPF_RET, 0, libc::SECCOMP_RET_TRAP),
            rule(BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
        ];
        let program = sock_fprog {
            len: filter.len() as u16,
            filter: filter.as_mut_ptr(),
        };
        unsafe {
            assert_eq!(
                libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64),
                0
            );
            let mode = u64::from(libc::SECCOMP_MODE_FILTER);
            assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, mode, &program), 0);
        }
    }

    static CHANGES: AtomicU32 = AtomicU32::new(0);
    let server: &'static _ = Box::leak(Box::new(cut_off_server(100_000)));
    let (server, ..) = server;
    std::thread::spawn(|| {
        let mut player = server.join(&info(c"ada")).unwrap();
        forbid_system_calls();
        for change in 1..=4 {
            CHANGES.store(change, SeqCst);
            while change < 4 && player.tick(0).0.reassigned == 0 {
                let _ = slackline_server_note_tick(server.0.as_deref(), 5, 1, None);
                slackline_next_warning(Some(&mut MaybeUninit::uninit()));
                server.counts();
            }
        }
        unsafe { libc::syscall(libc::SYS_exit, 0) };
    });
    for (change, policy) in (1..).zip(["psd", "acf", "forecast"]) {
        let rows = server.counts().produced;
        wait_for("the tick", || CHANGES.load(SeqCst) == change);
        wait_for("rows", || server.counts().produced > rows + 100);
        server.set(everyone_gets(policy)).unwrap();
    }
    wait_for("the last change", || CHANGES.load(SeqCst) == 4);
}
