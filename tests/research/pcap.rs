//! Packet captures on the command line.

use crate::{Sandbox, number};

/// tcpdump's capture, on loopback, of 40 RTP packets of which 3 were withheld.
const CALL: &[u8] = include_bytes!("../../fuzz/seeds/pcap/rtp.pcap");

#[test]
fn a_capture_is_read_as_rtp_or_by_the_fields_that_flags_name() {
    let sandbox = Sandbox::new();
    sandbox.write("call.pcap", CALL);
    let fields = "--sequence-field 2:u16be --time-field 12:f64le:s";
    let [plain, told] = ["--only to:47311", fields].map(|flags| {
        let link = &sandbox.json(&format!("inspect - {flags} < call.pcap"))[0];
        assert_eq!(link["format"], "pcap");
        ["samples", "lost", "max_ms"].map(|name| number(link, name))
    });
    assert_eq!((plain[0], plain[1], plain), (37.0, 3.0, told));
    assert!(sandbox.text("inspect call.pcap").contains("clock 8000 Hz"));
    sandbox.refuses("inspect call.pcap --time-field 12:f64le:ms", "its unit");
    sandbox.refuses("inspect call.pcap --sequence-field 2:u16", "4:u16be");
}
