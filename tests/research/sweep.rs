//! The command line of `slackline sweep`.

use serde_json::Value;
use slackline_experiments::{Config, Metric};
use slackline_replay::Profile;
use slackline_throttle::{Micros, Pacing, PredictWhen};

use crate::{Sandbox, items, number};

const GRIDS: &str = "--policy fixed:window=48..192x2,margin=0|8 --policy ewma:margin=0..8+4";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for seed in 0..6 {
        sandbox.generate(&format!("links/wifi-{seed}.csv"), Profile::Wifi, seed, 12);
        sandbox.generate(
            &format!("links/<i>-{seed}.csv"),
            Profile::Cellular,
            seed,
            12,
        );
    }
    sandbox
}

fn names(array: &Value) -> Vec<&str> {
    items(array)
        .iter()
        .map(|name| name.as_str().unwrap())
        .collect()
}

#[test]
fn the_winner_is_chosen_on_one_part_and_reported_on_the_other() {
    let sandbox = sandbox();
    let sweep = sandbox.json(&format!(
        "sweep links {GRIDS} --no-refine --current none --out out"
    ));
    let (tuned, held) = (names(&sweep["tuned_on"]), names(&sweep["reported_on"]));
    assert!(tuned.len() == 6 && held.len() == 6 && !held.iter().any(|name| tuned.contains(name)));
    assert_eq!(
        held.iter().filter(|name| name.starts_with("wifi")).count(),
        3
    );

    let policies =
        [48, 96, 192].map(|ms| [0, 8].map(|by| format!("fixed:window={ms},margin={by}")));
    let policies = [
        policies.concat(),
        [0, 4, 8].map(|by| format!("ewma:margin={by}")).into(),
    ]
    .concat();
    let cost = |traces: &[&str], policy: &str| {
        let line = format!(
            "replay links/{} --summary --policy {policy}",
            traces.join(" links/")
        );
        number(&sandbox.json(&line)[0], "cost_ms")
    };
    let costs = policies.iter().map(|policy| (cost(&tuned, policy), policy));
    let (_, best) = costs.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    let winner = &sweep["winner"];
    assert_eq!(winner["policy"], **best);
    assert!((number(winner, "cost_ms") - cost(&held, best)).abs() < 1e-9);
    let difference = cost(&held, best) - cost(&held, "none");
    assert!((number(winner, "difference_ms") - difference).abs() < 1e-9);
    let [low, high] = [0, 1].map(|end| winner["difference_interval_ms"][end].as_f64().unwrap());
    assert!(low < difference && difference < high && number(winner, "above_hindsight_ms") > 0.0);

    assert_eq!(
        sandbox.read("out/results.csv").lines().count(),
        1 + 12 * (9 + 2)
    );
    let config: Config = sandbox.read("out/experiment.toml").parse().unwrap();
    let arms = config.experiments()[0].arms.iter();
    let arms: Vec<_> = arms
        .flat_map(|arm| arm.settings.policy.as_ref().map(ToString::to_string))
        .collect();
    assert_eq!(
        (arms, &*config.experiments()[0].control),
        (vec!["none".into(), best.clone()], "current")
    );

    let page = sandbox.read("out/report.html");
    assert_eq!(page.matches("<svg").count(), 1 + 2 + 3);
    assert!(
        page.contains("&lt;i&gt;")
            && !["<i>", "<script", "src=", "href="]
                .iter()
                .any(|t| page.contains(t))
    );
}

#[test]
fn the_result_depends_on_the_seed_and_not_on_the_threads() {
    let sandbox = sandbox();
    let run = |options| {
        sandbox.json(&format!(
            "sweep links --policy fixed:margin=0,8 --no-hindsight {options}"
        ))
    };
    assert_eq!(run("--threads 1"), run("--threads 3"));
    assert_ne!(run("")["tuned_on"], run("--seed 2")["tuned_on"]);
    assert_eq!(items(&run("--holdout 0")["reported_on"]).len(), 12);
}

#[test]
fn one_capture_is_cut_in_two_and_tried_with_every_family() {
    let sandbox = Sandbox::new();
    sandbox.generate("player.csv", Profile::Wifi, 1, 20);
    let text = sandbox.text("sweep player.csv --no-refine --results parquet");
    assert!(text.contains("on the start of the only trace"));
    for family in [
        "fixed",
        "crossings",
        "acf",
        "psd",
        "forecast",
        "ewma",
        "cs2",
        "ddnet",
        "hindsight",
    ] {
        assert!(text.contains(&format!("\n{family}")), "{family}");
    }
    assert!(text.ends_with(&sandbox.read("slackline-sweep/experiment.toml")));
    assert!(
        std::fs::read(sandbox.path("slackline-sweep/results.parquet"))
            .unwrap()
            .ends_with(b"PAR1")
    );
}

#[test]
fn the_experiment_states_the_rates_and_rules_that_were_swept_with() {
    let sandbox = Sandbox::new();
    sandbox.generate("wired.csv", Profile::Wired, 1, 20);
    let file = |flags: &str| {
        sandbox.text(&format!(
            "sweep wired.csv --no-hindsight --policy acf {flags}"
        ));
        sandbox.read("slackline-sweep/experiment.toml")
    };
    let plain = file("");
    for key in ["quantum", "tick", "slew", "predict_when", "pacing"] {
        assert!(!plain.contains(key), "{plain}");
    }
    let flags = "--quantum 15.625 --tick 31.25 --slew 5% --predict-when late --pacing deadline";
    let config: Config = file(flags).parse().unwrap();
    let experiment = &config.experiments()[0];
    let rates = [15.625, 31.25].map(|ms| Some(Micros::from_ms(ms)));
    assert_eq!([experiment.quantum, experiment.tick], rates);
    assert_eq!(experiment.arms.len(), 2);
    for arm in &experiment.arms {
        let settings = &arm.settings;
        assert_eq!(
            (settings.slew, settings.predict_when, settings.pacing),
            (Some(0.05), Some(PredictWhen::Late), Some(Pacing::Deadline))
        );
    }
}

#[test]
fn a_bad_plan_is_refused_before_any_work() {
    let sandbox = sandbox();
    for (options, cause) in [
        ("links --policy fixed:window=400..100", "from low to high"),
        ("links --policy fixed:margin=0..16x2", "not a range"),
        ("links --policy fixed:margin=0..16+0", "not a range"),
        ("links --policy fixed:window=1..60s+1", "10000 settings"),
        ("links --policy fixed:16,32", "has no key"),
        ("links --policy fixed:margin=0,900", "from -100 to 500"),
        ("links --policy acf --current acf", "other than acf"),
        ("links --current hindsight", "only in replay"),
        ("links --holdout 1", "--holdout"),
        ("links --out links/wifi-0.csv", "--out"),
        ("links/wifi-0.csv --holdout 0.1", "too short for that"),
    ] {
        sandbox.refuses(&format!("sweep {options}"), cause);
    }
}

#[test]
fn when_nothing_beats_the_current_policy_it_says_to_keep_it() {
    let sandbox = Sandbox::new();
    sandbox.generate("wired.csv", Profile::Wired, 1, 30);
    let line = "sweep wired.csv --no-hindsight --no-refine --policy fixed:margin=8,60 \
                --current fixed:window=400,margin=8";
    let text = sandbox.text(line);
    assert!(text.contains("Keep the current policy") && text.contains("An interval needs 5"));
    assert_eq!(sandbox.json(line)["winner"]["policy"], "fixed:margin=60");
}

#[test]
fn the_search_goes_on_from_the_grid_and_sees_only_the_tuning_traces() {
    let sandbox = sandbox();
    let line = "sweep links --no-hindsight --policy constant:margin=0,16";
    let (refined, grid) = (
        sandbox.json(line),
        sandbox.json(&format!("{line} --no-refine")),
    );
    let cost = |sweep: &Value| number(&sweep["winner"], "tuning_cost_ms");
    assert!(cost(&refined) < 0.9 * cost(&grid));

    for name in names(&refined["reported_on"]) {
        sandbox.generate(&format!("links/{name}"), Profile::Wired, 1, 12);
    }
    let (before, after) = (&refined["winner"], &sandbox.json(line)["winner"]);
    assert_eq!(before["policy"], after["policy"]);
    assert_ne!(before["cost_ms"], after["cost_ms"]);
}

#[test]
fn without_a_current_policy_no_gain_is_claimed_and_the_experiment_starts_small() {
    let sandbox = Sandbox::new();
    sandbox.generate("wired.csv", Profile::Wired, 1, 20);
    let line = "sweep wired.csv --no-hindsight --policy acf";
    let sweep = sandbox.json(line);
    assert!(sweep["current"].is_null() && sweep["winner"]["difference_ms"].is_null());
    assert!(sandbox.text(line).contains("with --current"));
    let config: Config = sandbox
        .read("slackline-sweep/experiment.toml")
        .parse()
        .unwrap();
    let experiment = &config.experiments()[0];
    assert_eq!(experiment.coverage, 0.05);
    assert_eq!(experiment.arms[0].settings.policy, None);
}

#[test]
fn the_experiment_has_both_prices_and_leaves_the_current_policy_its_own() {
    let sandbox = Sandbox::new();
    sandbox.generate("wired.csv", Profile::Wired, 1, 20);
    sandbox.text(
        "sweep wired.csv --no-hindsight --policy forecast --current forecast --price 300 \
         --extrapolation-price 0",
    );
    let config: Config = sandbox
        .read("slackline-sweep/experiment.toml")
        .parse()
        .unwrap();
    let experiment = &config.experiments()[0];
    assert_eq!(experiment.prices(), [0.0, 300.0]);
    assert_eq!(experiment.guardrails[0].metric, Metric::Predicted);
    let policies = experiment.arms.iter().flat_map(|arm| &arm.settings.policy);
    let prices = Vec::from_iter(policies.map(|policy| policy.number("price")));
    assert_eq!(prices, [Some(500.0), Some(300.0)]);
}

#[test]
fn cheap_extrapolation_brings_in_the_rivals_that_avoid_only_prediction() {
    let sandbox = Sandbox::new();
    sandbox.generate("wifi.csv", Profile::Wifi, 1, 7);
    let line = "sweep wifi.csv --holdout 0 --no-refine --no-hindsight --extrapolation-price 0";
    let families = &sandbox.json(line)["families"];
    let fixed = items(families).iter().find(|it| it["family"] == "fixed");
    let policy = fixed.unwrap()["policy"].as_str().unwrap();
    assert!(policy.contains("goal=no-prediction"), "{policy}");
}
