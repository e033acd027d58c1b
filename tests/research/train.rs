use super::*;

fn sandbox_with_links() -> Sandbox {
    let sandbox = Sandbox::new();
    for seed in 1..=2 {
        sandbox.generate(&format!("links/wired-{seed}.csv"), Profile::Wired, seed, 20);
        sandbox.generate(
            &format!("links/cell-{seed}.csv"),
            Profile::Cellular,
            seed,
            20,
        );
    }
    sandbox
}

#[test]
fn training_lowers_the_cost_on_an_unseen_link_and_a_seed_repeats_it() {
    let sandbox = sandbox_with_links();
    sandbox.generate("unseen.csv", Profile::Cellular, 9, 60);
    for (name, flags) in [
        ("a", "--steps 1"),
        ("b", "--steps 1"),
        ("c", "--steps 1 --seed 2"),
        ("trained", "--steps 200"),
    ] {
        sandbox.text(&format!("train links --out {name} {flags}"));
    }
    let bytes = |name| fs::read(sandbox.path(name)).unwrap();
    assert!(bytes("a") == bytes("b") && bytes("a") != bytes("c"));

    let rows =
        sandbox.json("replay unseen.csv --policy forecast:model=a --policy forecast:model=trained");
    // The experts make up for much of a poor network, so the gain is small.
    let [before, after] = [0, 1].map(|row| number(&rows[row], "cost_ms"));
    assert!(after < 0.97 * before, "{before} became {after}");
}

#[test]
fn a_model_is_trained_for_the_game_and_the_prices_that_the_flags_give() {
    let sandbox = sandbox_with_links();
    let flags = [
        "",
        "--quantum 33",
        "--slew 0.02",
        "--pacing deadline",
        "--price 50",
        "--extrapolation 0",
    ];
    let models = flags.map(|flags| {
        sandbox.text(&format!("train links --steps 1 --out model {flags}"));
        fs::read(sandbox.path("model")).unwrap()
    });
    assert_eq!(std::collections::HashSet::from(models).len(), flags.len());
}

#[test]
fn a_held_out_trace_is_scored_by_a_model_that_never_saw_it() {
    let sandbox = sandbox_with_links();
    let held_out = sandbox.json("train links --steps 2 --hold-out cell-1");
    sandbox.text("train links/cell-2.csv links/wired-1.csv links/wired-2.csv --steps 2");
    let replayed = sandbox.json("replay links/cell-1.csv --policy forecast:model=forecast.model");
    assert_eq!(items(&held_out).len(), 1);
    assert_eq!(held_out[0]["cost_ms"], replayed[0]["cost_ms"]);

    let folds = sandbox.json("train links --steps 1 --folds 2 --prices 100,500");
    assert_eq!(items(&folds).len(), 4 * 2);
}

#[test]
fn mistakes_are_refused_before_any_training() {
    let sandbox = sandbox_with_links();
    sandbox.refuses("train links --hold-out wifi", "no trace's name");
    sandbox.refuses("train links --hold-out csv", "no trace is left");
    sandbox.refuses("train links --folds 2 --prices 1", "price");
    sandbox.refuses("train links --out nowhere/model", "folder that exists");
    sandbox.refuses("train links/cell-1.csv --out links/cell-1.csv", "inputs");
    sandbox.refuses(
        "replay links --policy forecast:model=links/cell-1.csv",
        "not a forecast model",
    );
}
