use slackline_experiments::{Change, Config, State};

use crate::{PLATFORMS, config, ids, on, place, text};

fn apply(file: Config) -> Change {
    Change::Apply(Box::new(file))
}

fn live() -> Config {
    let file = format!("default.policy = 'none'\n{}", text(PLATFORMS));
    Config::default()
        .changed(&[apply(file.parse().unwrap())])
        .unwrap()
}

fn ramp(coverage: f64) -> Change {
    Change::Ramp {
        experiment: "e".into(),
        coverage,
    }
}

fn pause(arm: &str, cohort: &str) -> Change {
    Change::Pause {
        experiment: "e".into(),
        arm: Some(arm.into()),
        cohort: Some(cohort.into()),
    }
}

fn promote(arm: &str, cohort: &str) -> Change {
    Change::Promote {
        experiment: "e".into(),
        arm: arm.into(),
        cohort: Some(cohort.into()),
    }
}

/// The different policies that a hundred players on `platform` get.
fn policies(config: &Config, platform: &str) -> String {
    let policy = |id: String| config.assign(&on(platform, &id)).settings.to_string();
    let all: std::collections::BTreeSet<_> = ids(100).map(policy).collect();
    Vec::from_iter(all).join(" ")
}

#[test]
fn only_changes_that_spoil_pooling_start_a_phase() {
    let arms = |a: &str, b: &str| {
        apply(config(&format!(
            "{PLATFORMS}\narm = [{{ name = 'a', {a} }}, {{ name = 'b', {b} }}]"
        )))
    };
    let resume = |arm: Option<&str>| Change::Resume {
        experiment: "e".into(),
        arm: arm.map(Into::into),
        cohort: None,
    };
    let whole = Change::Pause {
        experiment: "e".into(),
        arm: None,
        cohort: None,
    };
    for (changes, phase) in [
        (vec![ramp(0.1), ramp(0.5)], 1),
        (vec![whole, resume(None)], 1),
        (
            vec![Change::Kill { on: true }, Change::Kill { on: false }],
            1,
        ),
        (vec![pause("b", "pc")], 1),
        (
            vec![arms(
                "policy = 'acf', weight = 0.5",
                "policy = 'psd', weight = 0.5",
            )],
            1,
        ),
        (
            vec![arms(
                "policy = 'acf', weight = 0.6",
                "policy = 'psd', weight = 0.4",
            )],
            2,
        ),
        (vec![arms("policy = 'acf'", "policy = 'psd:margin=3'")], 2),
        (
            vec![apply(config(&format!("{PLATFORMS}\nseed = 'other'")))],
            2,
        ),
        (vec![pause("b", "pc"), resume(Some("b"))], 2),
        (
            vec![
                Change::Stop {
                    experiment: "e".into(),
                },
                resume(None),
            ],
            2,
        ),
    ] {
        let after = changes.iter().fold(live(), |config, change| {
            config.changed(std::slice::from_ref(change)).unwrap()
        });
        assert_eq!(after.experiments()[0].phase, phase, "{changes:?}");
    }
}

#[test]
fn a_paused_arm_and_the_kill_switch_give_the_default() {
    assert_eq!(policies(&live(), "pc"), "acf psd");
    let paused = live().changed(&[pause("b", "pc")]).unwrap();
    assert_eq!(policies(&paused, "pc"), "acf none");
    assert_eq!(policies(&paused, "console"), "acf psd");
    let killed = live().changed(&[Change::Kill { on: true }]).unwrap();
    assert_eq!(policies(&killed, "pc"), "none");
    assert_eq!(killed.changed(&[Change::Kill { on: false }]), Ok(live()));
}

#[test]
fn each_cohort_can_have_its_own_winner() {
    let half = live().changed(&[promote("b", "console")]).unwrap();
    assert_eq!(policies(&half, "console"), "psd");
    assert_eq!(place(&half, &on("console", "1")), None);
    assert_eq!(policies(&half, "pc"), "acf psd");
    let both = half.changed(&[promote("a", "pc")]).unwrap();
    assert_eq!(
        ["console", "pc", "phone"].map(|p| policies(&both, p)),
        ["psd", "acf", "none"]
    );
    assert_eq!(both.experiments()[0].state(), State::Stopped);
    let undone = both.changed(&[Change::Demote {
        experiment: "e".into(),
        cohort: None,
    }]);
    assert_eq!(policies(&undone.unwrap(), "console"), "none");
}

#[test]
fn applying_a_file_again_undoes_nothing() {
    let changes = [
        ramp(0.2),
        pause("b", "pc"),
        promote("b", "console"),
        Change::Kill { on: true },
    ];
    let changed = live().changed(&changes).unwrap();
    assert_eq!(changed.changed(&[apply(config(PLATFORMS))]), Ok(changed));
}

#[test]
fn a_diff_says_what_changes() {
    assert_eq!(
        live().diff(&live().changed(&[ramp(0.2)]).unwrap()),
        ["~ experiment.e.coverage: 1 -> 0.2"]
    );
}

#[test]
fn changes_that_make_no_sense_are_refused() {
    let harmful = live().changed(&[pause("b", "pc")]).unwrap();
    for (change, words) in [
        (ramp(1.5), "experiment.e.coverage"),
        (ramp(f64::NAN), "coverage"),
        (pause("a", "pc"), "pause the whole experiment"),
        (pause("z", "pc"), "expected a or b"),
        (promote("b", "phone"), "expected console or pc"),
        (promote("b", "pc"), "is paused"),
        (
            Change::Stop {
                experiment: "f".into(),
            },
            "expected e",
        ),
    ] {
        let error = harmful.changed(&[change]).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_rollback_undoes_promotions_and_newer_experiments_but_no_pause() {
    let earlier = live();
    let other = "[[experiment]]\nname = 'f'\narm = [{ name = 'a' }, { name = 'b', slew = 0.1 }]";
    let changes = [
        ramp(0.5),
        promote("b", "pc"),
        pause("b", "console"),
        apply(other.parse().unwrap()),
        Change::Kill { on: true },
        Change::Rollback(Box::new(earlier.clone())),
    ];
    let back = earlier.changed(&changes).unwrap();
    let e = back.experiment("e").unwrap();
    assert_eq!((back.promoted("e", "pc"), e.coverage), (None, 1.0));
    assert_eq!(back.experiment("f").unwrap().state(), State::Stopped);
    assert!(back.killed() && e.arms[1].paused_in == ["console"]);
}

#[test]
fn a_recovery_has_the_stops_of_both_histories_whichever_is_later() {
    let restored = live().changed(&[pause("b", "pc"), ramp(0.5)]).unwrap();
    let since = [
        ramp(0.2),
        promote("b", "console"),
        Change::Kill { on: true },
    ];
    let lost = live().changed(&since).unwrap();
    for has_acted in [false, true] {
        let joined = restored.recovered(&lost, has_acted).unwrap();
        let e = joined.experiment("e").unwrap();
        assert!(joined.killed() && e.arms[1].paused_in == ["pc"]);
        assert_eq!((e.phase, e.coverage), (1, 0.2));
        assert_eq!(joined.promoted("e", "console"), Some("b"));
    }
}

#[test]
fn one_phase_number_never_stands_for_two_definitions() {
    let edited = |policy: &str| {
        let arms = format!("arm = [{{ name = 'a' }}, {{ name = 'b', policy = '{policy}' }}]");
        live().changed(&[apply(config(&arms))]).unwrap()
    };
    let (lost, restored) = (edited("ewma"), edited("crossings"));
    assert_eq!(lost.experiments()[0].phase, 2);
    for (has_acted, policy) in [(false, "ewma"), (true, "crossings")] {
        let joined = restored.recovered(&lost, has_acted).unwrap();
        let e = &joined.experiments()[0];
        assert_eq!((e.phase, &*e.arms[1].settings.to_string()), (3, policy));
    }
    let state = |offered| lost.kept_beside(offered).experiments()[0].state();
    assert_eq!(
        [&restored, &lost].map(state),
        [State::Paused, State::Running]
    );
}
