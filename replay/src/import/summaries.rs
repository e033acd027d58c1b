//! Tools whose output cannot serve as a capture, so that the refusal can say why.

use crate::ReadError;

const BY_HOP: &str = "keeps only a few figures for each hop";

/// A tool's name, what is wrong with its output, and marks. A mark is words that share a line.
const TOOLS: [(&str, &str, &[&[&str]]); 8] = [
    ("WinMTR", BY_HOP, &[&["winmtr"], &["avrg", "wrst"]]),
    (
        "mtr",
        BY_HOP,
        &[
            &["loss%", "snt"],
            &["<mtr "],
            &["\"mtr\"", "{"],
            &["\"hubs\""],
            &["x 0 33000"],
        ],
    ),
    (
        "PingPlotter's summary",
        "keeps only a few figures for each hop (its export of samples can be read)",
        &[&["pl%", "avg"]],
    ),
    (
        "pathping",
        BY_HOP,
        &[&["lost/sent"], &["computing statistics for"], &["pathping"]],
    ),
    (
        "traceroute",
        BY_HOP,
        &[
            &["traceroute", " to ", "hops"],
            &["tracing route to"],
            &["tracert"],
            &["routenverfolgung"],
            &[" <1 ms ", " ms ", " ms "],
            &["pmtu "],
        ],
    ),
    (
        "iperf",
        "keeps only totals for each second",
        &[
            &["interval", "transfer", "bitrate"],
            &["interval", "transfer", "bandwidth"],
            &["\"iperf "],
            &["\"bits_per_second\""],
        ],
    ),
    (
        "ping's summary",
        "has no line for any reply",
        &[&["packets transmitted"], &["success rate is"]],
    ),
    (
        "netperf",
        "keeps only totals",
        &[&["request/response test"], &["stream test"]],
    ),
];

/// Why a file that starts with `lines` cannot serve, if a known tool wrote it. The marks are loose,
/// so this only replaces another refusal.
pub(super) fn refusal(lines: &[&str]) -> Option<ReadError> {
    let lines = Vec::from_iter(lines.iter().map(|line| line.to_lowercase()));
    let has = |mark: &&[&str]| lines.iter().any(|line| has_in_order(line, mark));
    let (tool, problem, _) = TOOLS.iter().find(|tool| tool.2.iter().any(has))?;
    Some(ReadError::new(format!(
        "this looks like the output of {tool}, which {problem}. A replay needs each packet's \
         delay: record with `ping -D -O -i 0.01 -c 30000 HOST > capture.txt` (Linux or WSL), or \
         `irtt client -i 10ms -d 5m -o capture HOST` (any system)"
    )))
}

fn has_in_order(line: &str, words: &[&str]) -> bool {
    let after = |rest, word: &&str| Some(str::split_once(rest, word)?.1);
    words.iter().try_fold(line, after).is_some()
}
