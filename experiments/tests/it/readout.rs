use slackline_experiments::{
    Config, Metric,
    readout::{Decision, PlayerTotals, Study, Totals},
};

use crate::{config, play, read};

/// Players who starve about `starved` commands in 1,000, and buffer 5 ms to either side of `ms`.
fn arm(name: &str, count: u32, starved: f64, ms: f64) -> Vec<PlayerTotals> {
    let player = |n: u32| {
        let (starved, ms) = (starved * f64::from(n % 3), ms + f64::from(n % 11) - 5.0);
        play(format!("{name}{ms}-{n}"), "all", name, starved, ms)
    };
    (0..count).map(player).collect()
}

fn usual(count: u32) -> Vec<PlayerTotals> {
    arm("a", count, 10.0, 40.0)
}

#[test]
fn the_verdict_follows_the_evidence() {
    for (count, starved, ms, decision, words) in [
        (
            99,
            10.0,
            30.0,
            Decision::Ship,
            "b lowers cost by 10.00 ms (22%",
        ),
        (99, 10.0, 50.0, Decision::Stop, "b raises cost by 10.00 ms"),
        (
            33,
            10.0,
            39.0,
            Decision::KeepRunning,
            "four times in five takes about",
        ),
        (
            990,
            10.0,
            40.0,
            Decision::Stop,
            "does not lower cost by as much as 5%",
        ),
        (
            29,
            10.0,
            10.0,
            Decision::KeepRunning,
            "need 30 players each",
        ),
        (
            99,
            200.0,
            10.0,
            Decision::Stop,
            "past the guardrail of 5.00 points",
        ),
    ] {
        let readout = read(
            &config(""),
            &[usual(count), arm("b", count, starved, ms)].concat(),
        );
        let verdict = &readout.cohorts[0].verdict;
        assert!(
            verdict.decision == decision && verdict.reason.contains(words),
            "{words}: {verdict:?}"
        );
    }
}

#[test]
fn a_winner_that_may_break_a_guardrail_is_not_shipped_and_one_shown_to_is_harm() {
    let config = config("guardrail = [{ metric = 'starved', max_increase = '1%' }]");
    for (starved, decision, harm) in [
        (22.0, Decision::KeepRunning, false),
        (40.0, Decision::Stop, true),
    ] {
        let cohort = &read(&config, &[usual(99), arm("b", 99, starved, 10.0)].concat()).cohorts[0];
        assert_eq!(
            (cohort.verdict.decision, cohort.arms[1].harm.is_some()),
            (decision, harm)
        );
    }
}

#[test]
fn an_a_a_run_ships_nothing() {
    let same = config("arm = [{ name = 'a', policy = 'acf' }, { name = 'b', policy = 'acf' }]");
    let verdict = &read(&same, &[usual(99), arm("b", 99, 10.0, 30.0)].concat()).cohorts[0].verdict;
    assert!(
        verdict.decision == Decision::Stop && verdict.reason.contains("A/A"),
        "{verdict:?}"
    );
}

#[test]
fn the_plan_says_how_much_longer_to_run() {
    let config = config("");
    let mut study = Study::new(&config, "e", None).unwrap();
    study.elapsed_seconds = Some(3_600.0);
    let readout = study.read(&[usual(33), arm("b", 33, 10.0, 39.0)].concat());
    let plan = readout.cohorts[0].plan.unwrap();
    // 66 players an hour, to within the one player that is rounded up.
    let hours = (plan.units_needed - 66) as f64 / 66.0;
    assert!(
        hours > 1.0 && (plan.seconds_left.unwrap() / 3_600.0 - hours).abs() < 1.0 / 66.0,
        "{plan:?}"
    );
}

#[test]
fn a_reversal_within_one_cohort_is_not_averaged_away() {
    let on = |platform: &str, mut plays: Vec<PlayerTotals>| {
        for play in &mut plays {
            play.platform = platform.to_owned();
            play.player += platform;
            play.unit += platform;
        }
        plays
    };
    let console = on("console", [usual(300), arm("b", 300, 10.0, 20.0)].concat());
    let pc = on("pc", [usual(99), arm("b", 99, 10.0, 50.0)].concat());
    let cohort = &read(&config(""), &[console, pc].concat()).cohorts[0];
    assert!(cohort.arms[1].mean(Metric::Cost).ci_high < Some(0.0));
    assert_eq!(cohort.verdict.decision, Decision::Stop);
    assert!(
        cohort
            .verdict
            .reason
            .contains("wins on console but loses on pc")
    );
}

#[test]
fn the_players_of_a_match_count_as_one_unit() {
    let mut plays = [usual(80), arm("b", 80, 10.0, 10.0)].concat();
    for (at, play) in plays.iter_mut().enumerate() {
        play.unit = format!("match {}", at / 8);
    }
    let cohort = &read(&config("unit = 'match'"), &plays).cohorts[0];
    assert_eq!((cohort.arms[1].units, cohort.arms[1].players), (10, 80));
    assert!(cohort.verdict.reason.contains("need 30 matches"));
}

#[test]
fn testers_change_no_figure() {
    let mut plays = [usual(50), arm("b", 50, 10.0, 30.0)].concat();
    let without = read(&config(""), &plays);
    plays.push(play("tester", "all", "b", 900.0, 900.0));
    plays[100].forced = true;
    let with = read(&config(""), &plays);
    assert_eq!((with.testers, with.cohorts), (1, without.cohorts));
}

#[test]
fn arms_with_no_variance_one_player_or_none_are_still_reported() {
    let config = config(
        "min_units = 2\nassigned_by = 'outside'\narm = [{ name = 'a' }, { name = 'calm' }, { name = 'one' }, { name = 'empty' }]",
    );
    for control_starves in [0.0, 10.0] {
        let plays = [
            arm("a", 200, control_starves, 40.0),
            arm("calm", 200, 0.0, 900.0),
            arm("one", 1, 0.0, 40.0),
        ];
        let readout = read(&config, &plays.concat());
        let arms = &readout.cohorts[0].arms;
        assert_eq!(
            Vec::from_iter(arms.iter().map(|arm| arm.units)),
            [200, 200, 1, 0]
        );
        let starved = |at: usize| arms[at].mean(Metric::Starved);
        assert_eq!(starved(1).p_value.is_some(), control_starves > 0.0);
        for untested in (1..4).map(starved).filter(|each| each.p_value.is_none()) {
            assert!(untested.note.unwrap().starts_with("too little data"));
        }
        assert!(starved(2).p_value.is_none() && starved(3).difference.is_none());
        let debug = format!("{readout:?}");
        assert!(
            ["NaN", "inf)", "p_value: Some(0.0)", "p_holm: Some(0.0)"]
                .iter()
                .all(|bad| !debug.contains(bad))
        );
    }
    assert_eq!(
        read(&config, &[]).cohorts[0].verdict.decision,
        Decision::KeepRunning
    );
}

#[test]
fn a_player_in_two_arms_and_lost_rows_are_counted_and_the_check_fires() {
    let mut plays = [usual(500), arm("b", 500, 10.0, 30.0)].concat();
    assert_eq!(
        read(&config(""), &plays).cohorts[0].verdict.decision,
        Decision::Ship
    );
    plays[850..]
        .iter_mut()
        .for_each(|play| play.totals = Totals::default());
    plays.push(play(plays[0].player.clone(), "all", "b", 0.0, 1.0));
    let readout = read(&config(""), &plays);
    let (cohort, lossy) = (&readout.cohorts[0], &readout.cohorts[0].arms[1]);
    assert_eq!((readout.in_two_arms, cohort.arms[0].units), (1, 499));
    assert_eq!(
        (lossy.exposed, lossy.without_rows, lossy.units),
        (500, 150, 350)
    );
    assert!(cohort.sample_ratio.unwrap().mismatch);
    assert!(
        cohort.verdict.decision == Decision::Stop && cohort.verdict.reason.contains("b has 350")
    );
}

/// Two arms of 1,000 players are in truth alike. Cheats in the control report the worst that the
/// server believes, a second of buffering, for `weight` times as long as others play.
#[test]
fn it_takes_over_twenty_accounts_to_forge_a_verdict() {
    let forges = |accounts: u32, weight: f64| {
        let cheat = |n: u32| PlayerTotals {
            totals: Totals::new(&[1e3, 0.0, 0.0, 0.0, 1e9, 16e6].map(|sum| sum * weight)),
            ..play(format!("cheat{n}"), "all", "a", 0.0, 0.0)
        };
        let cheats = (0..accounts).map(cheat).collect();
        let plays = [usual(1000), arm("b", 1000, 10.0, 40.0), cheats].concat();
        read(&config(""), &plays).cohorts[0].verdict.decision == Decision::Ship
    };
    for weight in [1.0, 10.0, 100.0, 10_000.0] {
        assert!(
            ![1, 5, 10, 20].iter().any(|&n| forges(n, weight)),
            "{weight}"
        );
    }
    // The arms are large enough for a true gain of the size that the cheats fake to ship.
    let honest = [usual(1000), arm("b", 1000, 10.0, 35.0)].concat();
    assert_eq!(
        read(&config(""), &honest).cohorts[0].verdict.decision,
        Decision::Ship
    );
}

#[test]
fn an_arm_that_extrapolates_to_buffer_less_wins_only_if_extrapolation_is_cheap() {
    let plays = [usual(99), arm("b", 99, 300.0, 10.0)].concat();
    let verdict = |lines| {
        let cohort = read(&config(lines), &plays).cohorts.remove(0);
        (cohort.verdict.decision, cohort.arms[1].harm.is_some())
    };
    assert_eq!(verdict(""), (Decision::Stop, true));
    assert_eq!(verdict("extrapolation_price = 20"), (Decision::Ship, false));
    // 300 of 1,000 commands at 20 ms each, and 10 ms of buffering.
    let cheap = config("extrapolation_price = 20");
    assert!((read(&cheap, &plays).platforms[1].cost_ms - 16.0).abs() < 1e-9);
    assert_eq!(cheap.to_toml().parse(), Ok(cheap));
    let dear = crate::text("extrapolation_price = 501").parse::<Config>();
    assert!(dear.unwrap_err().to_string().contains("at most the price"));
}
