//! Tables that mislead, made by formula.

use std::io::{self, Read};

use polars::prelude::{ParquetWriter, df};
use slackline_experiments::stats::Method;

use super::{Analysis, Measure, Request, TableError, analyze};

fn request(metric: &str) -> Request {
    Request {
        unit: "id".into(),
        arm: "arm".into(),
        control: "a".into(),
        measures: vec![match metric.contains('/') {
            true => Measure::Ratio(metric.into()),
            false => Measure::Mean(metric.into()),
        }],
        cohort: None,
        earlier: None,
        percentiles: Vec::new(),
        weights: Vec::new(),
        method: Method::fixed_horizon(),
        decimal: None,
        cap: false,
    }
}

/// A table with the columns x and y. `cells` takes a unit's number in its arm, and 1 in arm b.
fn table(sizes: [u32; 2], cells: impl Fn(u32, u32) -> String) -> String {
    let mut text = "id,arm,x,y\n".to_owned();
    for (b, (arm, size)) in (0..).zip(["a", "b"].into_iter().zip(sizes)) {
        text.extend((0..size).map(|at| format!("{arm}{at},{arm},{}\n", cells(at, b))));
    }
    text
}

#[track_caller]
fn read(table: &str, request: &Request) -> Analysis {
    analyze(table.as_bytes(), None, request).unwrap()
}

#[track_caller]
fn refusal(table: &[u8], request: &Request) -> String {
    analyze(table, None, request).unwrap_err().to_string()
}

#[track_caller]
fn warns(analysis: &Analysis, words: &[&str]) {
    let has_all = |warning: &String| words.iter().all(|it| warning.contains(it));
    assert!(analysis.warnings.iter().any(has_all), "{analysis:?}");
}

#[test]
fn no_event_in_a_small_arm_is_no_difference() {
    let rare = table([2_850, 150], |at, b| {
        format!("{},1", u8::from(b == 0 && at < 25))
    });
    // Fisher's exact test gives 0.63.
    let found = read(&rare, &request("x"));
    assert!(found.findings[0].comparison.p_value > Some(0.2));
}

#[test]
fn one_unit_with_a_denominator_is_too_little_data() {
    let lone = table([50, 50], |at, b| match (b, at) {
        (0, _) => format!("{},100", at % 7),
        (_, 0) => "9,100".into(),
        _ => "0,0".into(),
    });
    let found = &read(&lone, &request("x/y")).findings[0].comparison;
    assert_eq!((found.p_value, found.note), (None, Some("too little data")));
}

#[test]
fn a_tied_percentile_that_a_few_units_tip_is_no_difference() {
    let counts = table([400, 400], |at, b| {
        format!("{},1", 4 + u8::from(at < 18 + 5 * b))
    });
    let request = Request {
        percentiles: vec![95.0],
        ..request("x")
    };
    let found = &read(&counts, &request).findings[1].comparison;
    assert!(found.difference == Some(1.0) && found.p_value > Some(0.3));
}

#[test]
fn a_lift_has_the_sign_of_the_difference() {
    let negative = table([60, 60], |at, b| format!("-{},1", 9 - 5 * b + at % 3));
    let found = &read(&negative, &request("x")).findings[0].comparison;
    assert!((found.lift.unwrap() - 0.5).abs() < 1e-9);
    assert!(
        Some(0.0) < found.lift_low && found.lift_low < found.lift && found.lift < found.lift_high
    );
}

#[test]
fn an_unplanned_arm_is_named_and_a_weight_of_zero_is_taken() {
    let planned = table([50, 50], |at, _| format!("{at},1"));
    let leaky = planned.clone() + "q1,off,3,1\nq2,off,4,1\n";
    let weights = [("a", 1.0), ("b", 1.0), ("off", 0.0)].map(|(arm, it)| (arm.to_owned(), it));
    let with = |arms: usize| Request {
        weights: weights[..arms].into(),
        ..request("x")
    };
    warns(&read(&leaky, &with(2)), &["\"off\" has 2 units"]);
    warns(&read(&leaky, &with(3)), &["\"off\" has 2 units"]);
    assert!(read(&planned, &with(3)).warnings.is_empty());
}

#[test]
fn arms_that_differed_beforehand_are_named() {
    let request = Request {
        earlier: Some("y".into()),
        ..request("x")
    };
    let shifted = |by: u32| {
        table([90, 90], |at, b| {
            format!("{},{}", at % 11, 1 + at % 13 + by * b)
        })
    };
    warns(
        &read(&shifted(4), &request),
        &["differed beforehand", "+4.0000"],
    );
    assert!(read(&shifted(0), &request).warnings.is_empty());
}

#[test]
fn empty_cells_that_favour_one_arm_fail_the_sample_ratio_check() {
    let joined = table([600, 600], |at, b| {
        if at % (2 + 2 * b) == 0 { "3,90" } else { ",90" }.into()
    });
    warns(
        &read(&joined, &request("x/y")),
        &["sample-ratio check fails", "\"b\" has 150", "empty cell"],
    );
}

#[test]
fn truth_values_and_units_read_like_plain_numbers() {
    let value = |at: u32, b: u32| u32::from(at.is_multiple_of(3 + b));
    let spelled = |spell: &dyn Fn(u32, u32) -> String| {
        let cells = table([30, 30], |at, b| format!("{},1", spell(value(at, b), at)));
        read(&cells, &request("x"))
    };
    let plain = spelled(&|it, _| it.to_string());
    assert_eq!(
        spelled(&|it, _| ["FALSE", "True"][it as usize].into()),
        plain
    );
    assert_eq!(spelled(&|it, _| format!("{it}.00 ms")), plain);
    assert_eq!(spelled(&|it, _| format!("{}%", it * 100)), plain);
    assert_eq!(spelled(&|it, _| format!("${it}.00")), plain);
    assert_eq!(
        spelled(&|it, at| if at < 9 {
            format!("{it} ms")
        } else {
            format!("{}us", it * 1_000)
        }),
        plain
    );
    for odd in ["3 kB", "3 ms", "3x", "2026-03-01", "many"] {
        let mixed = table([5, 5], |_, _| "2,1".into()) + &format!("c,b,{odd},1\n");
        assert!(
            refusal(mixed.as_bytes(), &request("x")).contains("line 12"),
            "{odd}"
        );
    }
}

#[test]
fn a_missing_arm_is_left_out_and_an_accent_has_one_spelling() {
    let cohorts = ["Qu\u{e9}bec", "Que\u{301}bec", "\u{ff31}u\u{e9}bec."];
    let text = table([20, 20], |at, _| {
        format!("{at},{}", cohorts[at as usize % 3])
    });
    let text = text + "c,null,1,y\nd,NULL,1,y\ne,NaN,1,y\n";
    let found = read(
        &text,
        &Request {
            cohort: Some("y".into()),
            ..request("x")
        },
    );
    assert_eq!((found.findings.len(), found.findings[0].units), (1, 20));
    warns(&found, &["no arm: 3"]);
}

#[test]
fn ids_that_a_spreadsheet_rounded_are_refused() {
    let with = |id: &str, other: &str| {
        table([5, 5], |at, _| format!("{at},1")) + &format!("{id},a,1,1\n{other},b,1,1\n")
    };
    for id in ["7.65612E+16", "1.2e+11", "76561198213720400"] {
        let refusal = refusal(with(id, id).as_bytes(), &request("x"));
        assert!(
            refusal.contains(id) && refusal.contains("rounded"),
            "{refusal}"
        );
    }
    for [id, other] in [
        ["1e+05", "12e34"],
        ["76561198213720400", "76561198213720437"],
    ] {
        assert_eq!(read(&with(id, other), &request("x")).findings[0].units, 6);
    }
}

#[test]
fn an_outlier_is_named_and_capped_only_when_asked() {
    let text = table([200, 200], |at, b| format!("{},10", 400 - 50 * b + at % 40))
        + "whale,b,113400,120\n";
    let [plain, capped] = [false, true].map(|cap| {
        read(
            &text,
            &Request {
                cap,
                ..request("x/y")
            },
        )
    });
    warns(&plain, &["\"whale\" in \"b\" (945.0000", "--cap"]);
    warns(&capped, &["\"whale\"", "capped: 1"]);
    let value = plain.findings[0].comparison.value.unwrap();
    assert!((value - 187_300.0 / 2_120.0).abs() < 1e-9);
    assert!(capped.findings[0].comparison.ci_high < Some(-4.0));
}

#[test]
fn parquet_may_have_truth_values_for_arms_but_no_floats_for_long_ids() {
    let file = |first_id: f64| {
        let (ids, arms) = (
            [0.0, 16.0, 32.0, 48.0].map(|it| first_id + it),
            [false, false, true, true],
        );
        let mut frame = df!("id" => ids, "arm" => arms, "x" => [true, false, true, true]).unwrap();
        let mut file = Vec::new();
        ParquetWriter::new(&mut file).finish(&mut frame).unwrap();
        file
    };
    let request = Request {
        control: "false".into(),
        ..request("x")
    };
    let found = analyze(&file(1.0)[..], None, &request)
        .unwrap()
        .findings
        .remove(0);
    assert_eq!(
        (&*found.arm, found.comparison.difference),
        ("true", Some(0.5))
    );
    assert!(refusal(&file(7.6e16), &request).contains("rounded"));
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    for (start, gib) in [(b"PAR1", 3), (b"id,a", 5)] {
        let mut rest = io::repeat(0).take(1_000);
        let refusal = analyze(start.chain(&mut rest), Some(gib << 30), &request("x"));
        let refusal: TableError = refusal.unwrap_err();
        assert!(refusal.to_string().contains("the limit") && rest.limit() == 1_000);
    }
}
