//! Counts against Wireshark's. `.ci/steps/packet-captures` installs what these need and runs them.

use std::{
    fs,
    io::Write,
    process::{Command, Stdio},
};

use slackline_replay::import::Options;

use super::{
    link::{Link, SERVER, between, read_all},
    write::{Datagram, pcap},
};

/// What a Wireshark program prints, given `file` on its standard input.
fn run(line: &str, file: &[u8]) -> Vec<u8> {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap());
    let command = command.args(words).stdin(Stdio::piped());
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || input.write_all(file).unwrap());
        child.wait_with_output().unwrap()
    });
    assert!(output.status.success(), "{line}");
    output.stdout
}

/// Asserts the same packets and losses for each of this many streams. As in RFC 3550, tshark
/// counts a duplicate as a packet and takes it off the losses.
#[track_caller]
fn assert_same_counts(file: &[u8], streams: usize) {
    let table = run(
        "tshark -n -r - -o rtp.heuristic_rtp:TRUE -q -z rtp,streams",
        file,
    );
    let row = |line: &str| {
        let words = Vec::from_iter(line.split_whitespace());
        let ssrc = words.iter().find(|word| word.starts_with("0x"))?;
        let share = words.iter().position(|word| word.ends_with("%)"))?;
        let count = |at: usize| words[at].parse::<i64>().unwrap();
        Some((ssrc.to_lowercase(), count(share - 2), count(share - 1)))
    };
    let mut theirs = Vec::from_iter(String::from_utf8(table).unwrap().lines().filter_map(row));
    let captures = read_all(file, &Options::default()).unwrap().into_iter();
    let mut ours = Vec::from_iter(captures.map(|capture| {
        let (facts, ssrc) = (
            capture.facts,
            capture.read_as.split([' ', ',']).nth(3).unwrap(),
        );
        let [samples, lost, duplicates] =
            [facts.samples, facts.lost, facts.duplicates].map(|it| it as i64);
        (ssrc.to_owned(), samples + duplicates, lost - duplicates)
    }));
    ours.sort();
    theirs.sort();
    assert_eq!(ours, theirs);
    assert_eq!(ours.len(), streams);
}

#[test]
#[ignore = "needs tshark and sip-tester"]
fn real_calls_give_the_same_counts() {
    let folder = fs::read_dir("/usr/share/sip-tester").unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    let paths =
        Vec::from_iter(paths.filter(|path| path.extension().is_some_and(|it| it == "pcap")));
    assert!(paths.len() >= 13);
    for path in paths {
        assert_same_counts(&fs::read(path).unwrap(), 1);
    }
}

#[test]
#[ignore = "needs tshark"]
fn lossy_streams_give_the_same_counts_also_as_wireshark_saves_them() {
    let mut all = Vec::new();
    let links = [(0.0, 5.0), (0.01, 5.0), (0.1, 60.0), (0.4, 15.0)];
    for (ssrc, (loss, jitter_ms)) in (1..).zip(links) {
        let mut link = Link::steady(2_000, 20_000, jitter_ms, loss);
        link.0[900..900 + 50 * (ssrc as usize - 1)]
            .iter_mut()
            .for_each(|it| it.1 = None);
        // tshark takes the first and the last arrival for the ends of the sequence.
        let (start, end) = link.0.split_at_mut(1_990);
        start[..10]
            .iter_mut()
            .chain(end)
            .for_each(|it| it.1 = Some(30_000));
        let mut stream = link.rtp(48_000, ssrc);
        stream.extend(Vec::<Datagram>::from(&stream[500..500 + ssrc as usize / 2]));
        all.extend(between(&format!("192.0.2.{ssrc}:5000"), SERVER, stream));
    }
    let file = pcap(&all);
    assert_same_counts(&file, 4);
    for format in ["pcapng", "nsecpcap"] {
        assert_same_counts(&run(&format!("tshark -n -r - -F {format} -w -"), &file), 4);
    }
}
