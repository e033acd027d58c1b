//! Tools that keep no delay for each packet.

use crate::refusal;

#[test]
fn the_refusal_names_the_tool_and_what_to_run_instead() {
    let reports = [
        (
            "mtr",
            "HOST: box  Loss%   Snt   Last   Avg  Best  Wrst StDev\n  1.|-- gw  0.0%  10  0.4  0.5  0.3  0.9  0.1\n",
        ),
        (
            "mtr",
            "Mtr_Version,Start_Time,Status,Host,Hop,Ip,Loss%,Snt, ,Last,Avg\nMTR.0.95,1750000000,OK,h,1,gw,0.00,1,0,0.4,0.4\n",
        ),
        ("mtr", r#"{"report": {"mtr": {"src": "box"}, "hubs": []}}"#),
        (
            "WinMTR",
            "|  WinMTR statistics  |\n|  Host - %  | Sent | Recv | Best | Avrg | Wrst | Last |\n| gw - 0 | 9 | 9 | 1 | 2 | 4 | 2 |\n",
        ),
        (
            "PingPlotter",
            "Target Name: h\nHop Sent PL% Min Max Avg Host Name / [IP]\n1 10 0 0.4 0.9 0.5 gw [192.0.2.9]\n",
        ),
        (
            "iperf",
            "[ ID] Interval  Transfer  Bitrate  Jitter  Lost/Total Datagrams\n[  5] 0.00-1.00 sec 129 KBytes 1.05 Mbits/sec 0.015 ms 0/91 (0%)\n",
        ),
        (
            "iperf",
            r#"{"start": {"version": "iperf 3.12"}, "intervals": []}"#,
        ),
        (
            "pathping",
            "Tracing route to h [192.0.2.1]\nHop  RTT    Lost/Sent = Pct  Lost/Sent = Pct  Address\n  1    2ms     0/ 100 =  0%     0/ 100 =  0%  192.0.2.9\n",
        ),
        (
            "traceroute",
            "traceroute to h (192.0.2.1), 30 hops max, 60 byte packets\n 1  gw (192.0.2.9)  0.492 ms  0.435 ms  0.408 ms\n",
        ),
        (
            "traceroute",
            "Tracing route to h [192.0.2.1]\nover a maximum of 30 hops:\n  1    <1 ms    <1 ms    <1 ms  192.0.2.9\n  2    <1 ms    <1 ms    <1 ms  192.0.2.1\n",
        ),
    ];
    for (tool, report) in reports {
        let message = refusal(report);
        assert!(
            message.contains(&format!("output of {tool}")),
            "{report}{message}"
        );
        assert!(message.contains("ping -D -O -i 0.01"), "{message}");
    }
}
