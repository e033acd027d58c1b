//! Mahimahi's link traces.

use crate::{read, rows};

#[test]
fn a_short_trace_repeats_as_it_does_in_mahimahi() {
    let capture = read("5\n10\n40\n");
    assert!(capture.reading().contains("repeated every 40 ms"));
    let written_out =
        (0..1_500).flat_map(|round| [5, 10, 40].map(|ms| format!("{}\n", round * 40 + ms)));
    let repeated = rows(capture);
    assert_eq!(repeated.len(), 6_000);
    assert_eq!(repeated, rows(read(String::from_iter(written_out))));
    assert_eq!(read("1\n").facts.duration_ms, 59_990.0);
}
