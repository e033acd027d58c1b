//! The real traces, against the figures of a separate implementation of the model.

use serde_json::Value;

use crate::{Sandbox, items, number};

/// The summaries over all kinds of link, in the order of the policies.
fn overall(sandbox: &Sandbox, options: &str) -> Vec<Value> {
    let rows = sandbox.json(&format!("replay traces --summary {options}"));
    items(&rows)
        .iter()
        .filter(|row| row["kind"] == "all")
        .cloned()
        .collect()
}

#[test]
fn the_reference_costs_are_met() {
    let Some(sandbox) = Sandbox::with_real_traces() else {
        return;
    };
    // Each with the milliseconds by which it may differ. The references have one decimal.
    let references = [
        ("fixed:window=400,margin=8", 42.8, 0.1),
        ("fixed:window=192,margin=12", 41.8, 0.1),
        // The reference does not say how it measures a deviation.
        ("ewma:gain=1/8,deviations=2,margin=8", 42.0, 0.55),
        ("quantile:window=800,quantile=0.9,margin=12", 43.2, 0.1),
        ("none", 133.3, 0.15),
        // DDNet's own code costs this. Ours is a reading of it, which runs on the server.
        ("ddnet", 44.2, 2.1),
    ];
    let options = references
        .map(|(policy, ..)| format!("--policy {policy}"))
        .join(" ");
    let rows = overall(&sandbox, &options);
    assert_eq!(rows.len(), references.len());
    for (row, (policy, reference, within)) in rows.iter().zip(references) {
        let cost = number(row, "cost_ms");
        assert!(
            (cost - reference).abs() < within,
            "{policy} costs {cost}, not {reference}"
        );
    }
}

#[test]
fn longer_windows_starve_less_and_buffer_more() {
    let Some(sandbox) = Sandbox::with_real_traces() else {
        return;
    };
    let options = [16, 96, 400, 4000]
        .map(|ms| format!("--policy fixed:window={ms}"))
        .join(" ");
    let rows = overall(&sandbox, &options);
    assert_eq!(rows.len(), 4);
    for pair in rows.windows(2) {
        assert!(number(&pair[0], "starved_share") > number(&pair[1], "starved_share"));
        assert!(number(&pair[0], "buffering_ms") < number(&pair[1], "buffering_ms"));
    }
}

#[test]
fn under_every_window_no_prediction_lies_between_the_other_goals() {
    let Some(sandbox) = Sandbox::with_real_traces() else {
        return;
    };
    let rows = overall(&sandbox, "");
    assert_eq!(rows.len(), 12);
    for (rows, window) in rows.chunks(3).zip(["fixed", "crossings", "acf", "psd"]) {
        let in_order = ["no-surplus", "no-prediction", "no-deficit"].map(|goal| {
            rows.iter()
                .find(|row| row["policy"] == format!("{window}:goal={goal}"))
                .unwrap()
        });
        assert!(
            in_order
                .map(|row| number(row, "buffering_ms"))
                .is_sorted_by(|a, b| a < b)
        );
        assert!(
            in_order
                .map(|row| number(row, "starved_share"))
                .is_sorted_by(|a, b| a > b)
        );
    }
}

#[test]
fn no_policy_beats_hindsight_on_any_trace() {
    let Some(sandbox) = Sandbox::with_real_traces() else {
        return;
    };
    let policies = [
        "fixed:window=192,margin=12",
        "fixed",
        "ewma",
        "speex",
        "forecast",
        "constant:margin=20",
    ];
    let options = policies
        .map(|policy| format!("--policy {policy}"))
        .join(" ");
    let rows = sandbox.json(&format!("replay traces --hindsight {options}"));
    assert!(items(&rows).len() >= 32 * 7);
    for of_trace in items(&rows).chunks(7) {
        assert_eq!(of_trace[6]["policy"], "hindsight");
        for row in of_trace {
            let distance = number(row, "cost_ms") - number(&of_trace[6], "cost_ms");
            assert_eq!(number(row, "above_hindsight_ms"), distance);
            assert!(distance >= 0.0, "{row}");
        }
    }
}

/// The shipped model was trained on these traces, so the margins are those that cross-validation shows.
#[test]
fn forecast_beats_its_best_tuned_rivals_with_a_calm_clock() {
    let Some(sandbox) = Sandbox::with_real_traces() else {
        return;
    };
    let costs = |rows: &[Value]| [0, 1].map(|row| number(&rows[row], "cost_ms"));
    let rival = "lightyear:gain=0.125,deviations=2.75,ticks=1.25";
    let rows = overall(&sandbox, &format!("--policy forecast --policy {rival}"));
    let [ours, theirs] = costs(&rows);
    assert!(ours < 0.975 * theirs, "{ours} against {theirs}");
    assert!(
        number(&rows[0], "reversals_per_second") <= 3.0,
        "{}",
        rows[0]
    );

    let late = "--extrapolation-price 0 --policy forecast --policy crossings:goal=no-prediction";
    let [ours, theirs] = costs(&overall(&sandbox, late));
    assert!(ours <= 0.85 * theirs, "{ours} against {theirs}");
}
