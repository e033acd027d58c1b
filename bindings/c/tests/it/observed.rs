//! Clients that run none of Slackline's code.

use std::{ffi::CStr, ptr::null};

use slackline_c::{SlacklineStatus as Status, *};
use slackline_rows::{Counters, Record};

use crate::{
    shared::shared,
    support::{
        Server, attempt, cut_off_server, info, on_tick, spooled, text, timing, totals, wait_for,
    },
};

const STEERING: &str = "[[experiment]]\nname = 'e'\narm = [\
    { name = 'own', policy = 'game' }, { name = 'ours', policy = 'fixed:margin=5', forced = ['ada'] }]";

struct Observed(Box<SlacklineObserved>);

impl Observed {
    fn join(server: &Server, client: Option<&CStr>) -> Result<Self, (Status, String)> {
        let (server, client) = (server.0.as_deref(), client.map_or(null(), CStr::as_ptr));
        let made = attempt(|out, error| unsafe {
            slackline_observed_join(server, &info(c"ada"), client, 0, out, error)
        });
        Ok(Self(unsafe { Box::from_raw(made?) }))
    }

    /// An input for a tick of 20 ms.
    fn send(&mut self, tick: i64, slack_us: i64) -> SlacklineHint {
        self.input(1_000_000 + tick * 20_000 - slack_us, tick, slack_us)
    }

    fn input(&mut self, arrival_us: i64, tick: i64, slack_us: i64) -> SlacklineHint {
        let player = Some(&mut *self.0);
        let hint = attempt(|out, error| {
            on_tick(|| slackline_observed_input(player, arrival_us, tick, slack_us, out, error))
        });
        hint.unwrap()
    }

    fn policy_and_arms(&mut self) -> (String, u32) {
        let player = Some(&mut *self.0);
        let given =
            attempt(|out, error| on_tick(|| slackline_observed_assignment(player, out, error)));
        let given: SlacklineAssignment = given.unwrap();
        (text(given.policy), given.enrollment_count)
    }
}

fn buffering_ms(counters: &Counters) -> f64 {
    counters.buffering_us as f64 / 1e3 / f64::from(counters.commands)
}

#[test]
fn a_real_games_inputs_give_its_servers_own_figures_and_join_no_arm_that_steers() {
    let Some(log) = shared("ddnet/one-client.csv") else {
        return;
    };
    let (mut server, _silent, folder) = cut_off_server(timing(20_000, 20_000), |_| ());
    server.set(STEERING).unwrap();
    let mut player = Observed::join(&server, None).unwrap();
    for line in std::fs::read_to_string(log).unwrap().lines().skip(1) {
        let cells = Vec::from_iter(line.split(',').skip(1).map(|it| it.parse::<f64>().unwrap()));
        let hint = player.input(
            (cells[1] * 1e3) as i64,
            cells[0] as i64,
            cells[2] as i64 * 1_000,
        );
        assert_eq!(hint.has_hint, 0);
    }
    slackline_observed_leave(Some(player.0));
    server.stop();
    let records = spooled(&folder);
    for record in &records {
        let Record::Window(row) = record else {
            panic!("{record:?}")
        };
        assert_eq!(
            (&*row.subject.policy, row.subject.enrollments.len()),
            ("game", 0)
        );
    }
    let sum = totals(&records);
    let starved = 100.0 * f64::from(sum.starved()) / f64::from(sum.commands);
    assert_eq!(
        format!("{:.1} ms, {starved:.1}%", buffering_ms(&sum)),
        "16.3 ms, 1.7%"
    );
}

#[test]
fn an_hour_of_inputs_given_at_once_loses_none() {
    let (mut server, _silent, folder) = cut_off_server(timing(20_000, 20_000), |_| ());
    let mut player = Observed::join(&server, None).unwrap();
    for tick in (0..180_000).step_by(18) {
        player.send(tick, if tick % 180 == 0 { -1 } else { 10_000 });
    }
    slackline_observed_leave(Some(player.0));
    server.stop();
    let sum = totals(&spooled(&folder));
    assert_eq!(
        (sum.commands, sum.starved(), buffering_ms(&sum)),
        (10_000, 1_000, 9.0)
    );
}

#[test]
fn sparse_inputs_are_recorded_and_no_shadow_starves_on_the_ticks_between() {
    let shadows = [c"fixed:margin=5".as_ptr(), c"game".as_ptr()];
    let (mut server, _silent, folder) = cut_off_server(timing(20_000, 20_000), |it| {
        (it.shadows, it.shadow_count) = (shadows.as_ptr(), 2);
        (it.record_share, it.shadow_share) = (1.0, 1.0);
    });
    let mut player = Observed::join(&server, None).unwrap();
    for tick in (0..1_500).step_by(3) {
        player.send(tick, 40_000);
    }
    slackline_observed_leave(Some(player.0));
    server.stop();
    let (mut live, mut shadow, mut packets) = (Counters::default(), Counters::default(), 0);
    for record in spooled(&folder) {
        match record {
            Record::Shadow(row) => {
                live.merge(&row.live);
                shadow.merge(&row.shadow);
            }
            Record::Recording(chunk) => packets += chunk.packets.len(),
            _ => {}
        }
    }
    assert_eq!(
        (packets, shadow.starved(), buffering_ms(&live)),
        (500, 0, 40.0)
    );
    assert!((buffering_ms(&shadow) - 5.0).abs() < 0.5, "{shadow:?}");
}

#[test]
fn an_arm_steers_a_client_that_obeys_hints_to_its_margin() {
    let server = Server::with_policy(timing(20_000, 20_000), "forecast");
    let (_, refusal) = Observed::join(&server, Some(c"telepathy")).err().unwrap();
    assert!(refusal.starts_with("client: "), "{refusal}");
    let mut player = Observed::join(&server, Some(c"direction:slew=0.05")).unwrap();
    assert_eq!(
        slackline_observed_rtt(Some(&mut player.0), 0, None),
        Status::Ok
    );
    assert_eq!(
        (player.send(0, 60_000).has_hint, player.policy_and_arms()),
        (0, ("game".into(), 0))
    );

    server.set(STEERING).unwrap();
    // Until the next hint, this client's clock runs 5% fast or slow: 1 ms a tick.
    let (mut tick, mut slack_us) = (0, 60_000);
    let mut play = |player: &mut Observed| {
        tick += 1;
        let hint = player.send(tick, slack_us);
        // The game's own hint keeps it 60 ms early.
        slack_us += 1_000 * if hint.has_hint == 1 { hint.value } else { 0 };
        (hint.has_hint, slack_us)
    };
    wait_for("the arm", || play(&mut player).0 == 1);
    assert_eq!(player.policy_and_arms(), ("fixed:margin=5".into(), 1));
    let (_, slack_us) = (0..500).map(|_| play(&mut player)).last().unwrap();
    assert!((1_000..=12_000).contains(&slack_us), "{slack_us}");
}
