#![cfg_attr(not(test), no_main)]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    slackline_fuzz_checks::pcap(bytes);
});
