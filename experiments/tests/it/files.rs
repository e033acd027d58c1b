use slackline_experiments::{Change, Config, MAX_FILE_BYTES};

use crate::text;

const EVERY_KEY: &str = r#"
record = ["0a1b"]

[default]
policy = "crossings"
cohort = [{ name = "slow", connection = "satellite", policy = "fixed:window=1s" }]

[[experiment]]
name = "fenêtres"
description = "Quotes \" and \\ and\na second line"
seed = "x"
coverage = "25%"
unit = "match"
layer = { name = "clock", range = [0.25, 0.5] }
control = "b"
metric = "starved"
price = "300 ms"
min_effect = 0.1
min_units = 12
state = "paused"
phase = 3
tick = "31.25 ms"
quantum = 15.625
guardrail = [{ metric = "buffering", max_increase = "20 ms" }, { metric = "aim", max_decrease = "2%" }]
outcome = [{ name = "aim", better = "higher", numerator = "hits", denominator = "shots", delay = "1h", period = "7 days", missing = "skip" }]
cohort = [{ name = "eu", region = ["eu", "uk"], build = "2.*" }, { name = "rest" }]
arm = [
    { name = "a", weight = 0.7, policy = "acf", pacing = "deadline", forced = ["007"], paused_in = ["eu"] },
    { name = "b", weight = 0.3, policy = "none", slew = "5%", predict_when = "late", world_policy = "fixed:window=100" },
]
"#;

#[test]
fn bad_weights_are_refused_with_their_place() {
    for (a, b, place, words) in [
        ("-0.5", "1.5", "experiment.e.arm.a.weight", "-0.5"),
        ("0.5", "'half'", "experiment.e.arm.b.weight", "half"),
        ("nan", "0.5", "experiment.e.arm.a.weight", "nan"),
        ("inf", "0.5", "experiment.e.arm.a.weight", "inf"),
        ("0.5", "0.6", "experiment.e", "add up to 1.1"),
        ("0", "0", "experiment.e", "add up to 0"),
    ] {
        let file = text(&format!(
            "arm = [{{ name = 'a', weight = {a} }}, {{ name = 'b', weight = {b} }}]"
        ));
        let error = file.parse::<Config>().unwrap_err();
        assert_eq!(error.place, place, "{error}");
        assert!(
            error.message.contains(words) && error.line.is_some(),
            "{error}"
        );
    }
}

#[test]
fn mistakes_name_the_line_the_value_and_the_fix() {
    for (line, words) in [
        ("coverge = 0.5", ["coverge", "coverage"]),
        ("coverage = 50", ["50", "%"]),
        ("coverage = 0,5", ["0,5", "with a point"]),
        ("control = “a”", ["“a”", "straight"]),
        ("control = 'z'", ["z", "a or b"]),
        ("quantum = 0.5", ["0.5", "1 ms to 1 s"]),
        (
            "arm = [{ name = 'a', slew = 0.6 }, { name = 'b' }]",
            ["0.6", "0 to 0.5"],
        ),
        (
            "arm = [{ name = 'a', predict_when = 'soon' }, { name = 'b' }]",
            ["soon", "run or late"],
        ),
        (
            "arm = [{ name = 'a', tick = 8 }, { name = 'b' }]",
            ["tick", "[[experiment]]"],
        ),
        ("unit = 'team'", ["team", "player or match"]),
        (
            "arm = [{ name = 'a', policy = 'fixed:windw=1' }, { name = 'b' }]",
            ["windw", "window"],
        ),
        (
            "arm = [{ name = 'a' }, { name = 'a' }]",
            ["\"a\"", "rename"],
        ),
        (
            "cohort = [{ name = 'all' }, { name = 'pc', platform = 'pc' }]",
            ["\"all\"", "narrower"],
        ),
    ] {
        let error = text(line).parse::<Config>().unwrap_err().to_string();
        assert!(
            error.starts_with("line 3: ") && words.iter().all(|w| error.contains(w)),
            "{error}"
        );
    }
}

#[test]
fn a_configuration_is_the_same_after_being_written() {
    let config: Config = EVERY_KEY.parse().unwrap();
    let experiment = &config.experiments()[0];
    assert_eq!((experiment.coverage, experiment.price), (0.25, 300.0));
    assert_eq!(config.to_toml().parse(), Ok(config));
}

#[test]
fn a_file_reads_the_same_as_windows_saves_it() {
    let windows = format!("\u{feff}{}", EVERY_KEY.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.as_bytes(), &utf16] {
        assert_eq!(
            Config::from_bytes(bytes).unwrap(),
            EVERY_KEY.parse().unwrap()
        );
    }
}

#[test]
fn a_file_that_is_too_large_or_too_new_is_refused() {
    let large = Config::from_bytes(&vec![b'\n'; MAX_FILE_BYTES + 1]).unwrap_err();
    assert!(large.message.contains("limit"), "{large}");
    assert!(
        "format = 2"
            .parse::<Config>()
            .unwrap_err()
            .message
            .contains("newer")
    );
}

#[test]
fn the_manuals_example_is_valid() {
    let manual = include_str!("../../../docs/experiments.md");
    let example = manual
        .split("```")
        .find_map(|block| block.strip_prefix("toml"));
    let config: Config = example.unwrap().parse().unwrap();
    assert_eq!(config.experiments()[0].weights(), [0.7, 0.3]);
}

#[test]
fn an_empty_list_turns_the_usual_guardrail_off_for_good() {
    let stored: Config = crate::config("guardrail = []").to_toml().parse().unwrap();
    assert_eq!(stored.experiments()[0].guardrails, []);
    assert_eq!(crate::config("").experiments()[0].guardrails.len(), 2);
}

#[test]
fn timing_keys_are_written_only_if_stated() {
    let plain = crate::config("");
    let written = plain.to_toml() + &serde_json::to_string(&plain).unwrap();
    for key in ["tick", "quantum", "slew", "predict_when"] {
        assert!(!written.contains(key), "{written}");
    }
    let json = serde_json::to_value(EVERY_KEY.parse::<Config>().unwrap()).unwrap();
    let experiment = &json["experiments"][0];
    assert_eq!(experiment["tick"], 31.25);
    assert_eq!(experiment["quantum"], 15.625);
    assert_eq!(experiment["arms"][1]["slew"], 0.05);
    assert_eq!(experiment["arms"][1]["predict_when"], "late");
}

#[test]
fn other_rates_start_a_new_phase() {
    let phase = |lines| {
        let apply = Change::Apply(Box::new(crate::config(lines)));
        let changed = crate::config("quantum = 20").changed(&[apply]).unwrap();
        changed.experiments()[0].phase
    };
    assert_eq!(phase("quantum = 20\ntick = '0.02 s'"), 1);
    assert_eq!(phase("quantum = 20\ntick = 40"), 2);
    assert_eq!(phase("quantum = 10\ntick = 20"), 2);
    assert_eq!(phase(""), 2);
}

#[test]
fn other_spellings_mean_the_same() {
    let usual = "min_units = 1000\nmetric = 'world_buffering'\nseed = '1.10'\n\
        guardrail = [{ metric = 'cost', max_increase = 20 }]\n\
        cohort = [{ name = 'new', build = ['2.50', '0x1F'], platform = ['pc'] }]";
    let other = "Min-Units = '1_000'\nMETRIC = ' World-Buffering'\nseed = 1.10\n\
        guardrails = { metric = 'Cost', max-increase = '20 ms' }\n\
        cohorts = { name = ' new ', builds = [2.50, 0x1F], platforms = 'pc' }";
    assert_eq!(crate::config(other), crate::config(usual));
}

#[test]
fn a_code_page_is_accepted_in_comments_only() {
    let file = [b"# caf\xe9\n", text("").as_bytes()].concat();
    assert_eq!(Config::from_bytes(&file), Ok(crate::config("")));
    let refused = Config::from_bytes(&[&file[..], b"seed = 'caf\xe9'"].concat()).unwrap_err();
    assert!(refused.line == Some(6) && refused.message.contains("UTF-8"));
}

/// The audit trail and the stored phases hold this text, so it must never change.
#[test]
fn the_written_form_is_stable() {
    let written = crate::config("coverage = '100%'\nlayer = { name = 'l', range = [0, 0.5] }");
    let expected = r#"format = 1

[default]

[[experiment]]
name = "e"
phase = 1
seed = "e"
unit = "player"
assigned_by = "hash"
coverage = 1
layer = { name = "l", range = [0, 0.5] }
control = "a"
metric = "cost"
price = 500
min_effect = 0.05
min_units = 30
guardrail = [{ metric = "starved", max_increase = 0.05 }, { metric = "silent_ends", max_increase = 0.05 }]

[[experiment.cohort]]
name = "all"

[[experiment.arm]]
name = "a"
policy = "acf"

[[experiment.arm]]
name = "b"
policy = "psd"
"#;
    assert_eq!(written.to_toml(), expected);
}

#[test]
fn a_damaged_file_is_refused_with_its_line_or_can_be_stored() {
    let (mut stored, mut refused) = (0, 0);
    for at in 0..EVERY_KEY.len() {
        for (cut, put) in [(1, ""), (0, " "), (1, "7"), (0, "\n"), (9, "'x'")] {
            let mut bytes = EVERY_KEY.as_bytes().to_vec();
            bytes.splice(at..bytes.len().min(at + cut), put.bytes());
            match Config::from_bytes(&bytes) {
                Ok(config) => {
                    assert_eq!(config.to_toml().parse(), Ok(config));
                    stored += 1;
                }
                Err(error) => {
                    assert!(error.line.is_some(), "{error}");
                    refused += 1;
                }
            }
        }
    }
    assert!(stored > 500 && refused > 500, "{stored} and {refused}");
}
