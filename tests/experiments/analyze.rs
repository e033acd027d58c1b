use serde_json::{Value, json};

use crate::Folder;

const SESSIONS: &str = include_str!("../../examples/sessions.csv");
const ASK: &str =
    "--unit player --arm arm --control control --ratio starved/commands --mean buffering_ms";

#[test]
fn csv_parquet_and_a_spreadsheets_export_agree_with_tea_tasting_and_scipy() {
    let folder = Folder::with("clean.csv", SESSIONS);
    folder.put("data.parquet", include_bytes!("sessions.parquet"));
    let german = SESSIONS
        .replace(',', ";")
        .replace('.', ",")
        .replace('\n', "\r\n");
    folder.put(
        "excel.csv",
        format!("\u{feff}Sessions in March\r\n\r\n{german};;;;;\r\n"),
    );
    let reference: Value =
        serde_json::from_str(include_str!("../../experiments/reference/values.json")).unwrap();
    for file in ["clean.csv", "data.parquet", "excel.csv"] {
        let found = folder.json(&format!("analyze {file} {ASK}"));
        assert_eq!(found.as_array().unwrap().len(), 4);
        for at in 0..4 {
            for (key, expected) in reference["sessions"][at].as_object().unwrap() {
                let actual = &found[at][key];
                let close = actual
                    .as_f64()
                    .zip(expected.as_f64())
                    .is_some_and(|(a, e)| (a / e - 1.0).abs() < 1e-6);
                assert!(
                    close || actual == expected,
                    "{file} {key}: {actual} is not {expected}"
                );
            }
        }
    }
    let low = |flags: &str| {
        folder.json(&format!("analyze clean.csv {ASK} {flags}"))[0]["ci_low"].as_f64()
    };
    assert!(low("--sequential") < low("") && low("") < low("--confidence 80%"));
}

#[test]
fn a_reversal_is_named_and_earlier_play_is_used() {
    let mut table = "id,variant,platform,ms,before\n".to_owned();
    for id in 0..400 {
        let (arm, platform, own) = (id % 2, id / 2 % 2, 30 + id % 13);
        let ms = own + arm * [-6, 6][platform as usize] + id % 3;
        table += &format!(
            "{id},{},{},{ms},{own}\n",
            ["a", "b"][arm as usize],
            ["console", "pc"][platform as usize]
        );
    }
    let folder = Folder::with("t.csv", table);
    let ask = "analyze t.csv --unit id --arm variant --control a --mean ms";
    assert!(folder.json(ask)[0]["p_value"].as_f64() > Some(0.5));
    let ask = format!("{ask} --cohort platform");
    folder.says(
        &ask,
        "A reversal: b is below the control for console, and above it for pc.",
    );
    let error = |flags: &str| {
        folder.json(&format!("{ask} {flags}"))[0]["std_error"]
            .as_f64()
            .unwrap()
    };
    assert!(error("--earlier before") < error("") / 3.0);
    assert_eq!(
        folder.json(&format!("{ask} --percentile 95"))[2]["metric"],
        "ms p95"
    );
}

#[test]
fn thin_arms_and_lost_units_are_shown() {
    let mut table = "id,arm,x\n0,flat,0\nlone,single,4\n".to_owned();
    (0..60).for_each(|id| table += &format!("{id},control,0\nf{id},flat,0\n"));
    let folder = Folder::with("t.csv", table);
    let mut run =
        folder.start("analyze t.csv --unit id --arm arm --control control --mean x --format json");
    let found = run.json();
    for (at, difference) in [0.0, 4.0].into_iter().enumerate() {
        assert_eq!(
            (&found[at]["difference"], &found[at]["p_value"]),
            (&json!(difference), &Value::Null)
        );
        assert!(
            found[at]["note"]
                .as_str()
                .unwrap()
                .starts_with("too little data")
        );
    }
    let warnings = run.stderr();
    assert!(
        warnings.contains("more than one arm: 1") && warnings.contains("sample-ratio check fails")
    );
}

#[test]
fn bad_tables_are_refused_with_the_cause() {
    let folder = Folder::with("t.csv", SESSIONS);
    folder.put("word.csv", SESSIONS.replacen(",8460,", ",many,", 1));
    folder.put("cut.parquet", &include_bytes!("sessions.parquet")[..2_000]);
    folder.put("empty.csv", "");
    for (file, ask, words) in [
        (
            "t.csv",
            ASK.replace("l control", "l base"),
            "no arm \"base\"",
        ),
        ("t.csv", ASK.replace("/commands", "/comands"), "comands"),
        (
            "t.csv",
            "--unit player --arm arm --control control".into(),
            "--ratio",
        ),
        ("word.csv", ASK.into(), "word.csv: line 2"),
        ("cut.parquet", ASK.into(), "cut.parquet"),
        ("empty.csv", ASK.into(), "empty.csv"),
        ("gone.csv", ASK.into(), "gone.csv"),
    ] {
        folder.refuses(&format!("analyze {file} {ask}"), words);
    }
}

/// 2 × (1.95996 + 0.84162)² × (20 / 2)² is 1,569.8.
#[test]
fn power_gives_the_textbook_number_of_players() {
    let folder = Folder::with("none", "");
    let ask = "power --mean 40 --sd 20 --effect 5% --per-day 314";
    folder.says(
        &format!("{ask} --fixed-horizon"),
        "3140 units, 1570 in each of 2 arms; 10.0 days",
    );
    // With three arms the level is halved, and 1.95996 becomes 2.24140.
    assert_eq!(
        folder.json(&format!("{ask} --fixed-horizon --arms 3"))[0]["units_per_arm"],
        1_902
    );
    assert!(folder.json(ask)[0]["units"].as_u64() > Some(5_000));
    folder.refuses("power --mean 40 --sd 20 --effect 0", "--effect");
}
