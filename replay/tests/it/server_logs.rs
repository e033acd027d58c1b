//! Servers' logs and other tables of several links. All of them are generated.

use std::fmt::Write;

use slackline_replay::{
    Profile, Trace,
    import::{self, Capture, Measure, Options},
};
use slackline_throttle::Micros;

use crate::{read, refusal, resavings, rows};

const HEADER: &str = "player,sequence,send_ms,arrival_ms\n";

#[derive(Debug, Clone, Copy)]
struct Packet {
    sequence: i64,
    sent: f64,
    arrival: f64,
}

/// The delay of packet `index` of [`stream`]: 20 to 26 ms.
fn delay(index: i64) -> f64 {
    20.0 + (index * 5 % 7) as f64
}

/// Packets 10 ms apart, on two clocks that are far apart, without those that are lost.
fn stream(count: i64, is_lost: impl Fn(i64) -> bool) -> Vec<Packet> {
    let packet = |index| Packet {
        sequence: index,
        sent: 5e5 + 10.0 * index as f64,
        arrival: 9e6 + 10.0 * index as f64 + delay(index),
    };
    (0..count).filter(|it| !is_lost(*it)).map(packet).collect()
}

/// What [`stream`] should be read as.
fn truth(count: i64, is_lost: impl Fn(i64) -> bool) -> Vec<(f64, Option<f64>)> {
    let row = |index| (10.0 * index as f64, (!is_lost(index)).then(|| delay(index)));
    (0..count).map(row).collect()
}

fn lines(player: &str, packets: &[Packet]) -> String {
    let line = |it: &Packet| {
        format!(
            "{player},{},{:.3},{:.3}\n",
            it.sequence, it.sent, it.arrival
        )
    };
    packets.iter().map(line).collect()
}

fn log(packets: &[Packet]) -> String {
    HEADER.to_owned() + &lines("ann", packets)
}

#[track_caller]
fn read_all(file: &str, options: &Options) -> Vec<Capture> {
    import::read_all(file.as_bytes(), options).unwrap()
}

fn links(captures: &[Capture]) -> Vec<&str> {
    captures.iter().flat_map(|it| it.link.as_deref()).collect()
}

#[track_caller]
fn assert_close(capture: Capture, wanted: &[(f64, Option<f64>)], ms: f64) {
    let found = rows(capture);
    assert_eq!(found.len(), wanted.len());
    for (a, b) in found.iter().zip(wanted) {
        let delays = [a.1, b.1].map(|it| it.unwrap_or(-1e3));
        let is_close = (a.0 - b.0).abs() < 10.0 && (delays[0] - delays[1]).abs() <= ms;
        assert!(is_close, "{a:?} for {b:?}");
    }
}

fn has_warning(capture: &Capture, part: &str) -> bool {
    capture.warnings.iter().any(|it| it.contains(part))
}

#[test]
fn interleaved_players_come_back_whatever_their_clocks() {
    let link = |profile: Profile| profile.generate(3, Micros::millis(120_000));
    let players = [
        ("ann", link(Profile::Wired), 1e9, 2e-4),
        ("bob", link(Profile::Wifi), -7e4, -9e-5),
    ];
    let mut all = Vec::new();
    for (name, link, offset, drift) in &players {
        for ((time, delay), index) in link.rows().zip(60_000..) {
            let (sequence, sent) = (index % 65_536, offset + time.ms() * (1.0 + drift));
            let packet = |delay: Micros| Packet {
                sequence,
                sent,
                arrival: (time + delay).ms(),
            };
            all.extend(delay.map(packet).map(|it| (it.arrival, lines(name, &[it]))));
        }
    }
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    let file = HEADER.to_owned() + &String::from_iter(all.into_iter().map(|it| it.1));
    let mut captures = read_all(&file, &Options::default());
    captures.sort_by_key(|it| it.link.clone());
    assert_eq!(links(&captures), ["ann", "bob"]);
    for (capture, (_, link, _, drift)) in captures.into_iter().zip(&players) {
        assert!((capture.facts.drift_ppm.unwrap() + drift * 1e6).abs() < 5.0);
        let above_floor = |link: &Trace, delay: Micros| (delay - link.floor()).ms() + 20.0;
        let row =
            |(time, delay): (Micros, Option<_>)| (time.ms(), delay.map(|it| above_floor(link, it)));
        assert_close(capture, &Vec::from_iter(link.rows().map(row)), 0.5);
    }
}

#[test]
fn a_sequence_may_wrap_at_any_usual_width_even_in_an_outage() {
    let scattered: fn(i64) -> bool = |index| index % 17 == 5;
    let outage: fn(i64) -> bool = |index| (1400..2300).contains(&index);
    type Counter = fn(i64) -> i64;
    let counters: [Counter; 7] = [
        |index| index % 256,
        |index| index % 1024,
        |index| index % 1000,
        |index| (index + 64_000) % 65_536,
        |index| ((index + 31_000) as i16).into(),
        |index| (index + (1 << 32) - 1500) % (1 << 32),
        |index| index + (1 << 40),
    ];
    for (which, counter) in counters.into_iter().enumerate() {
        for is_lost in [scattered, outage] {
            let mut packets = stream(4000, is_lost);
            packets
                .iter_mut()
                .for_each(|it| it.sequence = counter(it.sequence));
            assert!(
                rows(read(log(&packets))) == truth(4000, is_lost),
                "counter {which}"
            );
        }
    }
}

#[test]
fn copies_count_once_and_rows_may_be_in_any_order() {
    let mut packets = stream(600, |index| index == 77);
    packets.iter_mut().for_each(|it| it.sequence %= 256);
    // This one is overtaken across the wrap.
    packets[253].arrival += 300.0;
    let copy = |it: &Packet| Packet {
        arrival: it.arrival + 45.0,
        ..*it
    };
    let copies = Vec::from_iter(packets.iter().step_by(50).map(copy));
    packets.extend(copies);
    let mut wanted = truth(600, |index| index == 77);
    wanted[254].1 = Some(delay(254) + 300.0);
    type Order = fn(&Packet) -> i64;
    let orders: [Order; 4] = [
        |it| it.arrival as i64,
        |it| -it.arrival as i64,
        |it| it.sequence,
        |it| it.arrival as i64 * 7919 % 1009,
    ];
    for order in orders {
        packets.sort_by_key(order);
        let capture = read(log(&packets));
        assert_eq!(capture.facts.duplicates, 12);
        assert_eq!(rows(capture), wanted);
    }
}

#[test]
fn a_reconnect_is_neither_loss_nor_delay() {
    for (first, new_clock, away) in [
        (0, true, 30e3),
        (0, false, 30e3),
        (1, false, 0.0),
        (51_234, true, 4e3),
    ] {
        let mut packets = stream(2800, |_| false);
        for packet in &mut packets[1400..] {
            packet.sequence += first - 1400;
            packet.sent += if new_clock { -514_000.0 } else { away };
            packet.arrival += away;
        }
        let capture = read(log(&packets));
        assert!(has_warning(&capture, "restarts"), "{:?}", capture.warnings);
        assert_close(capture, &truth(2800, |_| false), 0.01);
    }
}

#[test]
fn a_pause_is_not_taken_for_losses() {
    let mut packets = stream(1000, |_| false);
    for packet in &mut packets[500..] {
        (packet.sent, packet.arrival) = (packet.sent + 10_240.0, packet.arrival + 10_240.0);
    }
    let facts = read(log(&packets)).facts;
    assert_eq!((facts.lost, facts.longest_gap_ms), (0, 10_250.0));

    // Nor does one loss beside it stand for half of it.
    packets.remove(500);
    assert_eq!(rows(read(log(&packets)))[500], (15_230.0, None));
}

#[test]
fn a_step_of_either_clock_is_taken_out() {
    for (sender, receiver) in [
        (2e3, 0.0),
        (-2e3, 0.0),
        (0.0, 1e3),
        (0.0, -3.6e6),
        (-150.0, 0.0),
        (150.0, 0.0),
    ] {
        let mut packets = stream(3000, |index| index % 100 == 9);
        for packet in &mut packets[1500..] {
            (packet.sent, packet.arrival) = (packet.sent + sender, packet.arrival + receiver);
        }
        let capture = read(log(&packets));
        assert!(
            has_warning(&capture, "a clock was set"),
            "{sender} {receiver}"
        );
        assert_close(capture, &truth(3000, |index| index % 100 == 9), 0.01);
    }
}

#[test]
fn a_sender_s_clock_may_restart_near_the_end() {
    for (left, is_reconnect) in [(2000, true), (2000, false), (300, true), (20, false)] {
        let mut packets = stream(2400 + left, |_| false);
        for packet in &mut packets[2400..] {
            packet.sent -= 24_000.0;
            packet.sequence -= if is_reconnect { 2400 } else { 0 };
        }
        assert_close(read(log(&packets)), &truth(2400 + left, |_| false), 0.01);
    }

    // A straggler that comes last is no restart.
    let mut packets = stream(1000, |_| false);
    packets[900].arrival += 2000.0;
    packets.sort_by(|a, b| a.arrival.total_cmp(&b.arrival));
    assert_eq!(read(log(&packets)).facts.max_ms, Some(delay(900) + 2000.0));
}

#[test]
fn an_arrival_of_zero_among_others_is_a_loss() {
    let is_lost = |index| index % 700 == 30;
    for (count, start) in [(100, 9e6), (2000, 9e6), (2000, 0.0)] {
        let mut packets = stream(count, |_| false);
        for packet in &mut packets {
            let arrival = packet.arrival - 9e6 + start;
            packet.arrival = if is_lost(packet.sequence) {
                0.0
            } else {
                arrival
            };
        }
        let capture = read(log(&packets));
        assert!(has_warning(&capture, "arrival of 0"));
        assert_close(capture, &truth(count, is_lost), 0.01);
    }

    let mut from_zero = stream(2000, |_| false);
    from_zero
        .iter_mut()
        .for_each(|it| it.arrival -= 9e6 + delay(0));
    assert_eq!(read(log(&from_zero)).facts.lost, 0);
}

#[test]
fn a_flag_for_a_loss_may_be_written_as_databases_and_data_frames_do() {
    for (no, yes) in [("f", "t"), ("0.0", "1.0"), ("N", "Y")] {
        let file = format!("time_ms,delay_ms,lost\n0,20,{no}\n10,0,{yes}\n20,21,{no}\n");
        assert_eq!(rows(read(file))[1], (10.0, None), "{yes}");
    }
}

#[test]
fn a_timeout_without_a_host_may_be_the_first_row() {
    let file = "time_ms,host,rtt_ms\n0,,timeout\n10,a,9\n20,a,9\n";
    let captures = read_all(file, &Options::default());
    let counts = captures.iter().map(|it| (it.facts.samples, it.facts.lost));
    assert_eq!(Vec::from_iter(counts), [(2, 1)]);
}

#[test]
fn a_stall_and_a_change_of_route_are_not_taken_for_a_clock_s_step() {
    let (mut packets, mut wanted) = (stream(6000, |_| false), truth(6000, |_| false));
    for (index, (packet, row)) in packets.iter_mut().zip(&mut wanted).enumerate() {
        let extra = match index {
            1000..1400 => 10.0 * (1400 - index) as f64,
            3000.. => 120.0,
            _ => 0.0,
        };
        packet.arrival += extra;
        row.1 = row.1.map(|delay| delay + extra);
    }
    assert_close(read(log(&packets)), &wanted, 0.01);
}

#[test]
fn drift_is_found_on_a_link_whose_queue_is_empty_only_at_its_ends() {
    let mut packets = stream(7000, |_| false);
    for (packet, index) in packets.iter_mut().zip(0..) {
        let is_loaded = (500..6500).contains(&index);
        let queue = if is_loaded {
            80.0 + 40.0 * (f64::from(index) / 210.0).sin()
        } else {
            0.0
        };
        packet.arrival += queue + f64::from(index) * 10.0 * 150e-6;
    }
    assert!((read(log(&packets)).facts.drift_ppm.unwrap() - 150.0).abs() < 1.0);
}

#[test]
fn a_queue_s_trend_is_not_taken_for_drift() {
    // In milliseconds: empty at first, and later only once near to empty.
    let queue = |second: f64| match second {
        ..5.0 => 0.0,
        100.0..101.0 => 17.0,
        _ => 100.0 + 40.0 * (second / 2.1).sin(),
    };
    let mut packets = stream(12_000, |_| false);
    for packet in &mut packets {
        packet.arrival += queue(packet.sequence as f64 / 100.0);
    }
    assert_eq!(read(log(&packets)).facts.drift_ppm, Some(0.0));
}

#[test]
fn columns_are_found_under_their_usual_names_and_units() {
    let is_lost = |index| index % 50 == 7;
    let packets = stream(700, is_lost);
    for (header, scales) in [
        ("PlayerId,Seq,SentMs,ReceivedMs", [1.0, 1.0]),
        ("client,seq_no,client_time_us,server_time_ns", [1e3, 1e6]),
        ("user,packet_id,tx (s),rx (s)", [1e-3, 1e-3]),
        ("conn_id,sequence,time_ms,recv_us", [1.0, 1e3]),
        ("PLAYER,SEQUENCE,SEND_MS,TIMESTAMP_MS", [1.0, 1.0]),
        ("player,sequence,client_ms,server_ms", [1.0, 1.0]),
    ] {
        let mut file = format!("Match 7\n{header},rtt_ms,bytes_received,ack_seq\n");
        if !header.to_lowercase().contains("player") {
            file = file.replace("rtt_ms", "note");
        }
        for it in &packets {
            let (sent, arrival) = (it.sent * scales[0], it.arrival * scales[1]);
            writeln!(file, "ann,{},{sent},{arrival},41,90,3", it.sequence).unwrap();
        }
        for (how, bytes) in resavings(&file.replace(',', ";").replace('.', ",")) {
            assert!(
                rows(read(bytes)) == truth(700, is_lost),
                "{header} with {how}"
            );
        }
    }
    assert_eq!(
        read(log(&packets)).reading(),
        "table: sent \"send_ms\" in ms, arrival \"arrival_ms\" in ms, sequence \"sequence\"; \
         one way; a packet every 10.0 ms"
    );

    let odd = log(&packets).replace(HEADER, "who,n,a_ms,b_ms\n");
    assert!(refusal(&odd).contains("--arrival-column"));
    let options = Options {
        time_column: Some("a_ms".into()),
        arrival_column: Some("b_ms".into()),
        sequence_column: Some("n".into()),
        ..Options::default()
    };
    assert_eq!(
        rows(read_all(&odd, &options).remove(0)),
        truth(700, is_lost)
    );
    let options = Options {
        floor_ms: Some(4.5),
        ..Options::default()
    };
    let known = read_all(&log(&packets), &options).remove(0);
    assert_eq!((known.facts.min_ms, known.warnings.len()), (Some(4.5), 0));
    let wrong_unit = log(&packets).replace("send_ms", "send_us");
    assert!(refusal(wrong_unit).contains("check their units"));
}

#[test]
fn a_log_may_lack_send_times_or_sequence_numbers() {
    let is_lost = |index| index % 50 == 7;
    let packets = stream(3000, is_lost);
    let unstamped = read(log(&packets).replace("send_ms", "note"));
    assert!(has_warning(&unstamped, "steady pace"));
    assert_close(unstamped, &truth(3000, is_lost), 1.0);

    // Every tenth packet overtakes the three before it.
    let mut overtaken = stream(3000, |_| false);
    let is_slow = |it: &&mut Packet| (6..9).contains(&(it.sequence % 10));
    overtaken
        .iter_mut()
        .filter(is_slow)
        .for_each(|it| it.arrival += 36.0);
    overtaken.sort_by(|a, b| a.arrival.total_cmp(&b.arrival));
    let reordered = read(log(&overtaken).replace("send_ms", "note"));
    assert!(!has_warning(&reordered, "restarts") && reordered.facts.lost == 0);

    let unnumbered = read(log(&packets).replace("sequence", "note"));
    assert!(has_warning(&unnumbered, "room for 60 more"));
    assert_eq!(
        (unnumbered.facts.lost, unnumbered.facts.max_ms),
        (0, Some(26.0))
    );

    let options = Options {
        measure: Some(Measure::RoundTrip),
        ..Options::default()
    };
    let echoes = "seq,sent_ms,received_ms\n1,0,40\n2,10,\n4,30,76\n";
    let facts = read_all(echoes, &options).remove(0).facts;
    assert_eq!(
        (facts.lost, facts.min_ms, facts.max_ms),
        (2, Some(40.0), Some(46.0))
    );
}

#[test]
fn a_number_that_does_not_count_a_link_s_packets_makes_no_losses() {
    let packets = stream(900, |_| false);
    let mut file = HEADER.to_owned();
    for packet in &packets {
        file += &lines(
            if packet.sequence % 3 == 0 {
                "ann"
            } else {
                "bob"
            },
            &[*packet],
        );
    }
    let captures = read_all(&file, &Options::default());
    assert_eq!(
        Vec::from_iter(captures.iter().map(|it| it.facts.lost)),
        [0, 0]
    );

    let mut ticks = stream(900, |index| index == 300);
    ticks.iter_mut().for_each(|it| it.sequence *= 2);
    assert_eq!(rows(read(log(&ticks))), truth(900, |index| index == 300));
}

#[test]
fn players_in_a_column_of_an_unknown_name_are_not_silently_one_link() {
    let mixed = |offset: f64| {
        let other = |it: &Packet| Packet {
            sent: it.sent + offset,
            ..*it
        };
        let pairs = stream(200, |_| false)
            .into_iter()
            .flat_map(|it| [it, other(&it)]);
        log(&Vec::from_iter(pairs)).replace("player", "who")
    };
    assert!(refusal(mixed(7e4)).contains("--link-column"));
    assert!(has_warning(&read(mixed(4.0)), "--link-column"));
}

#[test]
fn a_broken_player_is_named_and_hides_no_other() {
    let packets = stream(50, |_| false);
    let broken = lines("bob", &packets).replace("500100.000", "soon");
    let file = log(&packets) + &broken + &lines("cy", &packets[..1]) + "ann,50,5005x";
    let captures = read_all(&file, &Options::default());
    assert_eq!(links(&captures), ["ann", "cy"]);
    assert_eq!(captures[0].facts.samples, 50);
    assert!(has_warning(&captures[0], "\"bob\" (line 62: \"soon\""));
    assert!(has_warning(
        &captures[0],
        "the last row is left out: line 103"
    ));
    assert!(refusal(HEADER.to_owned() + &broken).starts_with("line 12: "));
}

#[test]
fn each_host_is_a_link_and_links_can_be_picked() {
    let table = |column: &str| {
        let pair = |row| format!("{0}0,me,eu.example,34\n{0}1,me,us.example,153\n", row + 1);
        format!("time_ms,client,{column},rtt_ms\n") + &String::from_iter((0..50).map(pair))
    };
    for column in ["host", "Target", "hostname", "dst_ip", "server"] {
        let captures = read_all(&table(column), &Options::default());
        assert_eq!(links(&captures), ["eu.example", "us.example"], "{column}");
        let facts = &captures[1].facts;
        assert_eq!(
            (facts.samples, facts.min_ms, facts.interval_ms),
            (50, Some(153.0), 10.0)
        );
    }
    let only = |name: &str| Options {
        only: vec![name.into()],
        ..Options::default()
    };
    for pattern in ["US.example", "us*", "*s.e*e"] {
        assert_eq!(
            links(&read_all(&table("host"), &only(pattern))),
            ["us.example"]
        );
    }
    let error = import::read_all(table("host").as_bytes(), &only("us")).unwrap_err();
    assert!(error.to_string().contains("eu.example"), "{error}");

    let by = |name: &str| Options {
        link_column: Some(name.into()),
        ..Options::default()
    };
    assert_eq!(read_all(&table("where"), &by("where")).len(), 2);
    assert_eq!(read_all(&table("host"), &by("none")).len(), 1);

    let mesh = "time_ms,src,dst,rtt_ms\n0,a,x,9\n0,b,x,9\n0,a,y,9\n";
    assert_eq!(
        links(&read_all(mesh, &Options::default())),
        ["a/x", "b/x", "a/y"]
    );
    let one = read("time_ms,host,rtt_ms\n0,a,9\n10,,timeout\n20,a,9\n");
    assert_eq!((one.link, one.facts.lost), (None, 1));
}

#[test]
fn a_few_rows_cannot_stand_for_more_than_the_limit() {
    let many = String::from_iter((0..=100_000).map(|link| format!("{link},1,0,0\n")));
    assert!(refusal(HEADER.to_owned() + &many).contains("100000 links, which is the limit"));
    let gap = "ann,0,0,0\nann,1,1,1\nann,2,2,2\nann,900000000,900000000,900000000\n";
    for gap in [gap, &gap.replace("900000000", "12000000")] {
        assert!(refusal(HEADER.to_owned() + gap).contains("number or a time is damaged"));
        let beside = HEADER.to_owned() + gap + &lines("bob", &stream(50, |_| false));
        assert_eq!(links(&read_all(&beside, &Options::default())), ["bob"]);
    }
    let reply = |number| format!("64 bytes from 192.0.2.1: icmp_seq={number} ttl=57 time=20 ms\n");
    let ping = String::from_iter([1, 2, 3, 12_000_000].map(reply));
    assert!(refusal(ping).contains("number or a time is damaged"));
}

#[test]
fn an_engines_own_names_for_players_and_commands_are_known() {
    let rows = (0..600).filter(|number| *number != 300).flat_map(|number| {
        [0, 1].map(|id| {
            format!(
                "{id},{number},{},{}\n",
                number * 16 + id * 157,
                number * 16 + 9_000
            )
        })
    });
    let log = "net_id,cmd_number,send_ms,arrival_ms\n".to_owned() + &String::from_iter(rows);
    let links = slackline_replay::import::read_all(log.as_bytes(), &Default::default()).unwrap();
    let counts = Vec::from_iter(links.iter().map(|it| (it.facts.samples, it.facts.lost)));
    assert_eq!(counts, [(599, 1); 2]);
}
