//! Policies as text.

use slackline_throttle::{Micros, PolicySpec, parse_duration, policy_help};

fn refusal(text: &str) -> String {
    text.parse::<PolicySpec>().unwrap_err().to_string()
}

#[test]
fn a_policy_prints_as_written_less_spaces_and_capitals() {
    let spec: PolicySpec = " Fixed : Window = 4S , margin=8, ".parse().unwrap();
    assert_eq!(spec.to_string(), "fixed:window=4s,margin=8");
    assert_eq!(spec.get("goal"), Some("no-deficit"));
    assert_eq!("CS2-style".parse::<PolicySpec>().unwrap().name(), "cs2");
}

#[test]
fn a_refusal_names_the_value_and_the_fix() {
    assert_eq!(
        refusal("fixed:windw=4"),
        "unknown key \"windw\" for fixed; expected window, goal or margin"
    );
    for (text, part) in [
        ("fixd", "none, fixed, crossings"),
        ("", "unknown policy"),
        ("fixed:window=0", "from 1 to 60000 ms"),
        ("fixed:window=nan", "a duration"),
        ("fixed:window=1,5", "decimals take a point"),
        ("fixed:window=1,window=2", "given twice"),
        ("fixed:goal=best", "no-deficit, no-surplus or no-prediction"),
        ("none:margin=1", "takes no keys"),
        (
            "forecast:margin=1",
            "expected price, extrapolation or model",
        ),
        ("ewma:gain=1/0", "a number from"),
        ("acf:min=3s", "lower min or raise max"),
        ("psd:history=128", "raise history"),
        ("hindsight", "only in replay"),
        (&"x".repeat(600), "the limit is 512"),
    ] {
        assert!(refusal(text).contains(part), "{text}: {}", refusal(text));
    }
}

#[test]
fn durations_take_units() {
    for text in ["1500", "1500ms", "1.5 s", "1500000us", "0.025min"] {
        assert_eq!(parse_duration(text), Some(Micros::millis(1500)), "{text}");
    }
    assert_eq!(parse_duration("inf"), None);
}

#[test]
fn the_help_states_the_estimators_defaults() {
    for default in ["history=8192", "min=80", "max=2400", "fallback=400"] {
        assert!(policy_help().contains(default), "{default}");
    }
}
