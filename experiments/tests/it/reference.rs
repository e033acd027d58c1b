//! Against the values that reference/regenerate.py gets from other packages.

use serde_json::{Value, from_value, json};
use slackline_experiments::stats::{
    CohortDifference, Comparison, Method, Observation, Sample, SampleRatio, Tail, holm,
};

use crate::studies::two;

/// Starved and all commands, now and earlier.
type Row = [f64; 4];

pub fn values() -> Value {
    serde_json::from_str(include_str!("../../reference/values.json")).unwrap()
}

fn arms() -> [Vec<Row>; 2] {
    ["control", "arm"].map(|name| from_value(values()[name].take()).unwrap())
}

fn cases(name: &str) -> Vec<Value> {
    let cases: Vec<Value> = from_value(values()[name].take()).unwrap();
    assert!(cases.len() >= 2);
    cases
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// To a millionth of the expected value, so that tiny p-values are checked too.
#[track_caller]
fn close(actual: f64, expected: &Value, what: &str) {
    let expected = number(expected);
    assert!(
        (actual - expected).abs() <= 1e-6 * expected.abs(),
        "{what}: {actual} is not {expected}"
    );
}

#[track_caller]
fn agrees(actual: &Comparison, expected: &Value, what: &str) {
    assert!(expected["p_value"].is_number(), "{what}");
    for (key, expected) in expected.as_object().unwrap() {
        close(
            number(&json!(actual)[key]),
            expected,
            &format!("{what} {key}"),
        );
    }
}

fn mean(row: &Row) -> Observation {
    Observation::value(row[0])
}

fn ratio(row: &Row) -> Observation {
    Observation::ratio(row[0], row[1])
}

fn with_earlier(row: &Row) -> Observation {
    ratio(row).with_earlier(Observation::ratio(row[2], row[3]))
}

fn compare(
    control: &[Row],
    arm: &[Row],
    observe: fn(&Row) -> Observation,
    method: Method,
) -> Comparison {
    let sample = |rows: &[Row]| rows.iter().map(observe).collect::<Sample>();
    two([sample(control), sample(arm)]).means(method).remove(1)
}

#[test]
fn means_ratios_and_cuped_agree_with_scipy_and_tea_tasting_and_sequences_with_gbstats() {
    let ([control, arm], mut adjusted) = (arms(), 0);
    for case in cases("comparisons") {
        let [c, a] = ["control", "arm"].map(|name| number(&case[name]) as usize);
        let check = |name: &str, observe: fn(&Row) -> Observation, method: Method| {
            let method = method.with_confidence(number(&case["confidence"])).unwrap();
            let actual = compare(&control[..c], &arm[..a], observe, method);
            agrees(&actual, &case[name], &format!("{name} of {c} and {a}"));
        };
        check("mean_scipy", mean, Method::fixed_horizon());
        check("mean", mean, Method::fixed_horizon());
        check("ratio", ratio, Method::fixed_horizon());
        check("sequential", ratio, Method::sequential());
        if case["cuped"].is_object() {
            check("cuped", with_earlier, Method::fixed_horizon());
            adjusted += 1;
        }
    }
    assert_eq!(adjusted, 2);
}

#[test]
fn tails_agree_with_numpy_and_gbstats() {
    for case in cases("tails") {
        let [control, arm] = arms().map(|rows| {
            let matches = rows.chunks(number(&case["match_size"]) as usize);
            Tail::new(matches.map(|players| players.iter().map(|row| row[0] / row[1])))
        });
        let (share, method) = (number(&case["share"]), Method::fixed_horizon());
        let actual = two(Default::default()).percentiles(&[control, arm], share, method);
        agrees(&actual[1], &case["expected"], &case.to_string());
    }
}

#[test]
fn power_agrees_with_tea_tasting() {
    let ([control, _], method) = (arms(), Method::fixed_horizon());
    let error = compare(&control, &control, ratio, method)
        .std_error
        .unwrap();
    let units = 2.0 * control.len() as f64;
    for case in cases("power") {
        let effect = number(&case["effect"]);
        close(method.power(effect, error, units), &case["power"], "power");
        let needed = method.units_needed(effect, error, units, 0.8).unwrap();
        close(needed.ceil(), &case["units"], "units");
    }
}

#[test]
fn cochrans_q_and_holms_correction_agree_with_statsmodels() {
    let ([control, arm], method) = (arms(), Method::fixed_horizon());
    for case in cases("cochran") {
        let size = control.len() / number(&case["cohorts"]) as usize;
        let parts = control.chunks(size).zip(arm.chunks(size));
        let cohorts: Vec<_> = parts
            .map(|(c, a)| ("", vec![compare(c, a, mean, method)]))
            .collect();
        close(
            CohortDifference::test(&["b"], &cohorts, method)[0].p_value,
            &case["p_value"],
            "Q",
        );
    }
    let case = &values()["holm"];
    let corrected = holm(&from_value::<Vec<_>>(case["p_values"].clone()).unwrap());
    assert_eq!(corrected.len(), 6);
    for (at, p) in corrected.into_iter().enumerate() {
        close(p.unwrap(), &case["corrected"][at], "Holm");
    }
}

#[test]
fn the_sample_ratio_check_agrees_with_scipy() {
    for case in cases("sample_ratio") {
        let units: Vec<u64> = from_value(case["units"].clone()).unwrap();
        let weights: Vec<f64> = from_value(case["weights"].clone()).unwrap();
        let actual = SampleRatio::test(units.into_iter().zip(weights)).unwrap();
        close(actual.p_value, &case["p_value"], "sample ratio");
        assert_eq!(actual.mismatch, number(&case["p_value"]) < 0.001);
    }
}
