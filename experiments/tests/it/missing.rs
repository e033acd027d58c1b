//! The checks on who is missing, and outcomes in verdicts, on simulated players.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, LogNormal};
use slackline_experiments::{
    Metric,
    readout::{Decision, PlayerTotals, Reader, Readout, Study, Totals},
};

use crate::{config, play, read};

#[derive(Clone, Copy, Default)]
struct Player {
    number: usize,
    is_b: bool,
    seconds: f64,
    buffering_ms: f64,
    rows_lost: f64,
    ends_in_silence: bool,
    is_flagged: bool,
    outcome: [f64; 2],
}

impl Player {
    fn totals(self) -> PlayerTotals {
        let commands = (60.0 * self.seconds).round();
        let column = |name: &&str| match *name {
            "commands" => commands,
            "buffering_us" => commands * self.buffering_ms * 1e3,
            "played_us" => self.seconds * 1e6,
            "windows" => (self.seconds / 60.0).ceil(),
            "sessions" => 1.0,
            "silent_ends" => self.ends_in_silence.into(),
            "rows_lost" => self.rows_lost,
            "flagged_windows" => self.is_flagged.into(),
            _ => 0.0,
        };
        let arm = if self.is_b { "b" } else { "a" };
        PlayerTotals {
            totals: Totals::new(&Vec::from_iter(Totals::COLUMNS.iter().map(column))),
            outcomes: vec![self.outcome],
            ..play(self.number, "all", arm, 0.0, 0.0)
        }
    }
}

/// Two arms with skewed play times and links, in which a few players go missing in every way alike.
fn fleet(seed: u64, each: usize, change: impl Fn(&mut Player)) -> Vec<PlayerTotals> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let [time, link] = [(6.5, 0.8), (3.5, 0.4)].map(|(mu, s)| LogNormal::new(mu, s).unwrap());
    let player = |number: usize| {
        let mut player = Player {
            number,
            is_b: number % 2 == 1,
            seconds: time.sample(&mut random) * f64::from(random.random_bool(0.97)),
            buffering_ms: link.sample(&mut random),
            rows_lost: random.random_bool(0.05).into(),
            ends_in_silence: random.random_bool(0.04),
            is_flagged: random.random_bool(0.01),
            outcome: [0.0, 1.0],
        };
        change(&mut player);
        player.totals()
    };
    (0..2 * each).map(player).collect()
}

fn improve(player: &mut Player) {
    player.buffering_ms *= if player.is_b { 0.75 } else { 1.0 };
}

fn checks(readout: &Readout) -> Vec<&str> {
    let blockers = readout.cohorts[0].arms[1].blockers.iter();
    blockers.map(|it| it.check).collect()
}

fn decision(readout: &Readout) -> Decision {
    readout.cohorts[0].verdict.decision
}

#[test]
fn the_checks_seldom_hold_back_an_arm_that_is_truly_better() {
    const RUNS: u64 = 200;
    let config = config("");
    let (mut held, mut ruled_out) = (0, 0);
    for seed in 0..RUNS {
        let readout = read(&config, &fleet(seed, 250, improve));
        let blockers = &readout.cohorts[0].arms[1].blockers;
        held += u64::from(!blockers.is_empty());
        ruled_out += u64::from(blockers.iter().any(|it| it.shown));
    }
    println!("of {RUNS} better arms, {held} were held back and {ruled_out} ruled out");
    assert!(held <= RUNS / 25 && ruled_out <= RUNS / 200);
}

#[test]
fn an_arm_that_keeps_players_longer_ships_unless_that_is_its_whole_gain() {
    let longer = fleet(1, 1_000, |player| {
        improve(player);
        player.seconds *= if player.is_b { 1.5 } else { 1.0 };
        player.ends_in_silence &= !player.is_b;
    });
    assert_eq!(decision(&read(&config(""), &longer)), Decision::Ship);

    let the_best_served_stay = fleet(1, 1_000, |player| {
        player.seconds *= if player.is_b && player.buffering_ms < 30.0 {
            4.0
        } else {
            1.0
        };
    });
    let readout = read(&config(""), &the_best_served_stay);
    assert_eq!(checks(&readout), ["weights"]);
    assert_eq!(decision(&readout), Decision::KeepRunning);
}

#[test]
fn a_loss_that_is_the_same_for_every_player_is_found() {
    let halved = fleet(2, 100, |player| {
        improve(player);
        player.seconds = if player.is_b { 300.0 } else { 600.0 };
        player.rows_lost = player.is_b.into();
    });
    let readout = read(&config(""), &halved);
    assert_eq!(checks(&readout), ["play_time", "rows_lost"]);
    assert_eq!(decision(&readout), Decision::Stop);
}

#[test]
fn play_that_servers_may_still_hold_rules_no_arm_out() {
    let players = fleet(2, 100, |player| {
        improve(player);
        player.seconds = if player.is_b { 60.0 } else { 90.0 };
    });
    let mut study = Study::new(&config(""), "e", None).unwrap();
    for (minutes, expected) in [(1, Decision::KeepRunning), (10, Decision::Stop)] {
        study.now_us = Some(minutes * 60_000_000);
        assert_eq!(decision(&study.read(&players)), expected);
    }
}

#[test]
fn flagged_cheats_in_the_better_arm_do_not_block_it() {
    let players = fleet(3, 1_000, |player| {
        improve(player);
        player.is_flagged = player.is_b && player.number < 40;
        player.buffering_ms = if player.is_flagged {
            1e3
        } else {
            player.buffering_ms
        };
    });
    let readout = read(&config(""), &players);
    assert_eq!((readout.cheats, decision(&readout)), (20, Decision::Ship));
}

#[test]
fn the_cap_does_not_hide_an_arm_that_ruins_the_game_for_a_few() {
    let players = fleet(4, 1_000, |player| {
        improve(player);
        if player.is_b && player.number < 40 {
            (player.seconds, player.buffering_ms, player.is_flagged) = (900.0, 500.0, false);
        }
    });
    assert_eq!(checks(&read(&config(""), &players)), ["outliers"]);
}

#[test]
fn the_cap_does_not_hide_the_loss_of_the_big_spenders() {
    let outcome = "outcome = [{ name = 'spend', better = 'higher' }]";
    let guarded = "guardrail = [{ metric = 'spend', max_decrease = 0.5 }]";
    for keys in ["metric = 'spend'", guarded] {
        for (spenders, expected) in [(2, Decision::Ship), (15, Decision::KeepRunning)] {
            // One in ten pays 5 in the control, and one in five in arm b.
            let players = fleet(7, 1_000, |player| {
                improve(player);
                let pays = player.number / 2 % if player.is_b { 5 } else { 10 } == 0;
                player.outcome[0] = if pays { 5.0 } else { 0.0 };
                if !player.is_b && player.number < 2 * spenders {
                    (player.outcome[0], player.is_flagged) = (500.0, false);
                }
            });
            let readout = read(&config(&format!("{keys}\n{outcome}")), &players);
            assert_eq!(decision(&readout), expected, "{keys}, {spenders}");
        }
    }
}

#[test]
fn an_outcome_decides_and_guards_in_its_own_direction() {
    // Arm a hits 30 of about 100 shots, and arm b 24.
    let players = fleet(5, 500, |player| {
        improve(player);
        let (hits, spread) = (
            if player.is_b { 24.0 } else { 30.0 },
            player.number / 2 % 11,
        );
        player.outcome = [
            hits + spread as f64 - 5.0,
            95.0 + (player.number / 2 % 13) as f64,
        ];
    });
    let guarded = "guardrail = [{ metric = 'aim', max_decrease = 0.02 }]";
    for (better, keys, expected, words) in [
        (
            "higher",
            "metric = 'aim'",
            Decision::Stop,
            "b lowers aim by 0.0",
        ),
        (
            "lower",
            "metric = 'aim'",
            Decision::Ship,
            "b lowers aim by 0.0",
        ),
        (
            "higher",
            "metric = 'aim'\ncontrol = 'b'",
            Decision::Ship,
            "a raises aim by 0.0",
        ),
        ("higher", guarded, Decision::Stop, "past the guardrail"),
        ("higher", "", Decision::Ship, "But it lowers aim by 0.0"),
    ] {
        let outcome = format!(
            "outcome = [{{ name = 'aim', better = '{better}', numerator = 'hits', denominator = 'shots' }}]"
        );
        let readout = read(&config(&format!("{outcome}\n{keys}")), &players);
        let verdict = &readout.cohorts[0].verdict;
        assert!(
            verdict.decision == expected && verdict.reason.contains(words),
            "{better}, {keys}: {verdict:?}"
        );
    }
}

#[test]
fn a_winner_waits_for_the_period_of_a_guarded_outcome() {
    let config = config(
        "outcome = [{ name = 'retained', better = 'higher', period = '7d' }]
        guardrail = [{ metric = 'retained', max_decrease = 0.02 }]",
    );
    // Before the period is over, and after it with no value loaded.
    for outcome in [[0.0, 0.0], [0.0, 1.0]] {
        let players = fleet(6, 500, |player| {
            improve(player);
            player.outcome = outcome;
        });
        let verdict = &read(&config, &players).cohorts[0].verdict;
        assert!(
            verdict.decision == Decision::KeepRunning && verdict.reason.contains("retained"),
            "{verdict:?}"
        );
    }
}

#[test]
fn an_arm_whose_unhappy_players_give_no_rating_is_not_shipped() {
    let config = config(
        "outcome = [{ name = 'rating', better = 'higher', missing = 'skip' }]\nmetric = 'rating'",
    );
    let players = fleet(7, 1000, |player| {
        let rating = (player.number / 2 % 10) as f64;
        player.outcome = if player.is_b && rating < 3.0 {
            [0.0, 0.0]
        } else {
            [rating, 1.0]
        };
    });
    let readout = read(&config, &players);
    assert_eq!(checks(&readout), ["without_value"]);
    assert_eq!(readout.cohorts[0].verdict.decision, Decision::Stop);
}

#[test]
fn arms_that_ran_side_by_side_are_seldom_cut_short_whatever_their_sizes() {
    let study = Study::new(&config("assigned_by = 'outside'"), "e", None).unwrap();
    for (seed, share) in (0..30).zip([0.5, 0.05, 0.95].into_iter().cycle()) {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut reader = Reader::new(study.clone());
        reader.next_pass();
        for number in 0..600 {
            let arm = if random.random_bool(share) { "b" } else { "a" };
            let first_us = random.random_range(0..1_000_000_000_000);
            reader.add(PlayerTotals {
                first_us,
                last_us: first_us + random.random_range(0..10_000_000_000),
                ..play(number, "all", arm, 0.0, 30.0)
            });
        }
        let later_passes = std::iter::from_fn(|| reader.next_pass()).count();
        assert_eq!(later_passes, 1, "seed {seed}");
    }
}

#[test]
fn players_who_come_back_in_other_matches_are_counted_once() {
    for (players, error) in [(500, 0.0), (40_000, 0.02)] {
        let config =
            config("unit = 'match'\nguardrail = [{ metric = 'play_time', max_decrease = 1 }]");
        let mut study = Study::new(&config, "e", None).unwrap();
        study.guardrails_only = true;
        let seat = |at: usize| PlayerTotals {
            unit: format!("match {}", at / 50),
            ..play(at % players, "all", "b", 0.0, 30.0)
        };
        let readout = study.read(&Vec::from_iter((0..players * 5 / 4).map(seat)));
        let arm = &readout.cohorts[0].arms[1];
        assert!((arm.players as f64 / players as f64 - 1.0).abs() <= error);
        assert_eq!(arm.mean(Metric::PlayTime).value, Some(16.0));
    }
}
