//! Real files, against the answers that their READMEs give.

use std::fs;

use slackline_replay::import::{self, Format, Measure, Options};

use crate::{read, resavings, shared};

/// The cells of each table row that starts with a file's name.
fn answers(readme: &str) -> Vec<Vec<&str>> {
    let rows = readme.lines().filter(|line| line.starts_with("| `"));
    rows.map(|line| {
        line.split('|')
            .skip(1)
            .map(|cell| cell.trim_matches([' ', '`']))
            .collect()
    })
    .collect()
}

#[test]
fn every_sample_gives_its_counts_and_extremes_however_it_is_saved() {
    let Some(folder) = shared("samples") else {
        return;
    };
    let readme = fs::read_to_string(folder.join("README.md")).unwrap();
    let answers = answers(&readme);
    assert!(answers.len() >= 19);
    for answer in answers {
        let text = fs::read_to_string(folder.join(answer[0])).unwrap();
        let capture = read(&text);
        let facts = &capture.facts;
        let counts = [facts.samples, facts.lost, facts.duplicates].map(|count| count.to_string());
        assert_eq!(counts, answer[1..4], "{}", answer[0]);
        for (found, wanted) in [facts.min_ms, facts.max_ms].into_iter().zip(&answer[4..6]) {
            match *wanted {
                "-" => assert_eq!(found, None),
                "<1" => assert!(found.unwrap() < 1.0),
                _ => assert_eq!(found, wanted.parse().ok(), "{}", answer[0]),
            }
        }
        for (how, bytes) in resavings(&text) {
            let again = import::read(&bytes[..], &Options::default());
            assert_eq!(again.as_ref(), Ok(&capture), "{} with {how}", answer[0]);
        }
    }
}

#[test]
fn irtt_gives_its_one_way_delays_on_request() {
    let Some(folder) = shared("samples") else {
        return;
    };
    let options = Options {
        measure: Some(Measure::OneWay),
        ..Options::default()
    };
    let file = fs::File::open(folder.join("irtt.json")).unwrap();
    let facts = import::read(file, &options).unwrap().facts;
    assert_eq!(
        (facts.min_ms, facts.max_ms),
        (Some(0.051994), Some(0.295272))
    );
}

#[test]
fn a_mahimahi_trace_becomes_the_published_conversion() {
    let Some((samples, traces)) = shared("samples").zip(shared("traces")) else {
        return;
    };
    let capture = read(fs::read(samples.join("mahimahi-verizon-lte.up")).unwrap());
    let facts = &capture.facts;
    assert_eq!(
        (facts.format, facts.samples, facts.longest_gap_ms),
        (Format::Mahimahi, 3109, 61.0)
    );
    assert_eq!((facts.min_ms, facts.max_ms), (Some(7.0), Some(5000.0)));
    let converted = crate::rows(read(
        fs::read(traces.join("cellular-verizon-lte.csv")).unwrap(),
    ));
    assert_eq!(crate::rows(capture)[..500], converted[..500]);
}

#[test]
fn frame_captures_give_their_counts_and_extremes() {
    let Some(folder) = shared("frames") else {
        return;
    };
    let readme = fs::read_to_string(folder.join("README.md")).unwrap();
    let answers = answers(&readme);
    assert!(answers.len() >= 6);
    for answer in answers {
        let text = fs::read_to_string(folder.join(answer[0])).unwrap();
        let frames = import::read_frames(text.as_bytes(), &Options::default()).unwrap();
        let count: usize = answer[2].parse().unwrap();
        if answer[0].contains("mixed") {
            assert!(frames.warnings[0].contains(&format!("of {count} frames")));
            assert!(
                !frames.warnings[0].contains("dwm.exe"),
                "{:?}",
                frames.warnings
            );
            continue;
        }
        assert_eq!(frames.lengths.len(), count, "{}", answer[0]);
        let extremes = [frames.lengths.iter().min(), frames.lengths.iter().max()];
        for (found, wanted) in extremes.into_iter().zip([answer[3], answer[5]]) {
            assert!((found.unwrap().ms() - wanted.parse::<f64>().unwrap()).abs() < 0.006);
        }
    }
}
