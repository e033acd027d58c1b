//! Runs each fuzz target on its seeds and on damaged copies, so that none falls behind the code.

use std::{fs, panic::catch_unwind, path::Path};

// The targets are compiled here without libFuzzer, which also has them formatted and linted.
extern crate self as libfuzzer_sys;

macro_rules! fuzz_target {
    (|$bytes:ident: &[u8]| $body:block) => {
        pub fn run($bytes: &[u8]) $body
    };
}
use fuzz_target;

#[path = "../../fuzz_targets/capture.rs"]
mod capture;
#[path = "../../fuzz_targets/client.rs"]
mod client;
#[path = "../../fuzz_targets/experiment.rs"]
mod experiment;
#[path = "../../fuzz_targets/pcap.rs"]
mod pcap;
#[path = "../../fuzz_targets/policy.rs"]
mod policy;
#[path = "../../fuzz_targets/rows.rs"]
mod rows;
#[path = "../../fuzz_targets/server.rs"]
mod server;
#[path = "../../fuzz_targets/token.rs"]
mod token;

fn play(name: &str, target: fn(&[u8]), understands: fn(&[u8]) -> bool) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../seeds");
    let seeds: Vec<_> = fs::read_dir(folder.join(name)).unwrap().collect();
    assert!(!seeds.is_empty());
    for path in seeds.into_iter().map(|entry| entry.unwrap().path()) {
        let seed = fs::read(&path).unwrap();
        let understood = catch_unwind(|| understands(&seed));
        assert!(understood.is_ok_and(|is| is), "{}", path.display());
        for at in (0..seed.len()).step_by(seed.len().div_ceil(16)) {
            let mut flipped = seed.clone();
            flipped[at] ^= 1 << (at % 8);
            let held = catch_unwind(|| [&flipped[..], &seed[..at]].map(target));
            assert!(held.is_ok(), "{}, damaged at byte {at}", path.display());
        }
    }
}

macro_rules! tests {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            play(stringify!($name), $name::run, slackline_fuzz_checks::$name);
        }
    )*};
}
tests!(server client policy experiment token capture pcap rows);
