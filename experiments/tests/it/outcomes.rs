use serde_json::json;
use slackline_experiments::{Better, Change, Config, Metric, Scale};

use crate::{config, text};

const RETAINED: &str = "outcome = [{ name = 'retained', better = 'higher' }]";

#[test]
fn an_outcome_can_decide_or_guard_in_its_own_direction() {
    let config = config(&format!(
        "{RETAINED}\nmetric = 'Retained'\nguardrail = [{{ metric = 'retained', max_decrease = '2%' }}, \
         {{ metric = 'play_time', max_decrease = '2 min' }}]"
    ));
    let e = &config.experiments()[0];
    assert_eq!(e.outcome_index(e.metric), Some(0));
    assert_eq!(e.metric.better(), Better::Higher);
    assert_eq!(e.metric.worsening(-0.12), 0.12);
    assert_eq!(Metric::Cost.worsening(-0.12), -0.12);
    assert_eq!(
        json!(e.guardrails),
        json!([{ "metric": "retained", "max_decrease": 0.02 }, { "metric": "play_time", "max_decrease": 120.0 }])
    );
    assert_eq!(config.to_toml().parse(), Ok(config));
}

#[test]
fn mistakes_in_outcomes_name_their_line_and_fix() {
    for (line, words) in [
        ("metric = 'retained'", "or declare it"),
        (
            "guardrail = [{ metric = 'x', max_decrease = 1 }]",
            "or declare it",
        ),
        (
            "guardrail = [{ metric = 'play_time', max_increase = 1 }]",
            "max_decrease",
        ),
        (
            "guardrail = [{ metric = 'play_time', max_decrease = '5%' }]",
            "seconds",
        ),
        (
            "guardrail = [{ metric = 'cost', max_decrease = 1 }]",
            "max_increase",
        ),
        ("guardrail = [{ metric = 'cost' }]", "max_increase"),
        ("outcome = [{ name = 'x' }]", "better"),
        (
            "outcome = [{ name = 'x', better = 'more' }]",
            "lower or higher",
        ),
        (
            "outcome = [{ name = 'Cost', better = 'lower' }]",
            "built-in",
        ),
        (
            "outcome = [{ name = 'x', better = 'lower', period = 7 }]",
            "7d",
        ),
        (
            "outcome = [{ name = 'x', better = 'lower', kind = 'ratio' }]",
            "denominator",
        ),
        (
            "outcome = [{ name = 'x', better = 'lower', denominator = 'y' }]",
            "numerator",
        ),
        (
            "outcome = [{ name = 'x', better = 'lower' }, { name = 'X', better = 'lower' }]",
            "rename",
        ),
    ] {
        let error = text(line).parse::<Config>().unwrap_err().to_string();
        assert!(
            error.starts_with("line 3: ") && error.contains(words),
            "{error}"
        );
    }
}

#[test]
fn a_stored_experiment_keeps_the_guardrails_that_it_was_stored_with() {
    let stored = config("guardrail = [{ metric = 'starved', max_increase = 0.05 }]");
    assert_eq!(stored.experiments()[0].guardrails.len(), 1);
    assert!(!stored.to_toml().contains("outcome"));
}

#[test]
fn declaring_an_outcome_is_audited_and_starts_no_phase() {
    let before = config("").changed(&[]).unwrap();
    let apply = Change::Apply(Box::new(config(RETAINED)));
    let after = before.changed(&[apply]).unwrap();
    assert_eq!(after.experiments()[0].phase, 1);
    let added =
        r#"+ experiment.e.outcome.retained: better = "higher", kind = "mean", missing = "zero""#;
    assert_eq!(before.diff(&after), [added]);
}

#[test]
fn a_number_of_unknown_unit_keeps_three_digits() {
    let shown = [0.0, 0.004_21, -0.42, 12.34, 1234.6].map(|x| Scale::Number.format(x));
    assert_eq!(shown, ["0", "0.00421", "-0.420", "12.3", "1235"]);
}
