//! ping on Windows, PsPing and Test-Connection.

use super::simulated::{assert_warns, counts, links};
use crate::{read, rows};

const HEADER: &str = "Pinging 192.0.2.1 with 32 bytes of data:\n";
const REPLY: &str = "Reply from 192.0.2.1: bytes=32 time=30ms TTL=55\n";
const TIMEOUT: &str = "Request timed out.\n";

fn summary(sent: u32, received: u32) -> String {
    let lost = sent - received;
    format!(
        "\nPing statistics for 192.0.2.1:\n    Packets: Sent = {sent}, Received = {received}, \
         Lost = {lost} (0% loss),\nApproximate round trip times in milli-seconds:\n    \
         Minimum = 30ms, Maximum = 30ms, Average = 30ms\n"
    )
}

#[test]
fn a_windows_reply_that_says_unreachable_is_a_loss() {
    let log = "Pinging 192.0.2.1 with 32 bytes of data:\n\
               Reply from 192.0.2.9: Destination host unreachable.\n\
               Reply from 192.0.2.1: bytes=32 time=12ms TTL=55\n\nPing statistics for 192.0.2.1:\n\
               Packets: Sent = 2, Received = 2, Lost = 0 (0% loss),\n";
    assert_eq!(rows(read(log)), [(0.0, None), (1e3, Some(6.0))]);
}

#[test]
fn an_unknown_line_is_a_loss_only_if_the_summary_counts_it() {
    let reply = "Balasan dari 192.0.2.1: bita=32 waktu=30ms TTL=55\n";
    let lost = "Waktu permintaan habis.\n";
    let log = [reply, lost, reply, "the test failed here\n", lost, reply].concat();
    let capture = read(&log);
    assert_eq!(counts(&capture), (3, 0, 1e3));
    assert_warns(&capture, &["3 lines are not understood", "--interval"]);

    let capture = read(log + "Paket: Dikirim = 5, Diterima = 3, Hilang = 2 (40%),\n");
    assert_warns(&capture, &["line 4 is not understood", "--interval"]);
    let fates = Vec::from_iter(rows(capture).into_iter().map(|row| row.1.is_some()));
    assert_eq!(fates, [true, false, true, false, true]);

    let damaged = [
        REPLY,
        "Reply from 192.0.2.1: bytes=32 ti\n",
        REPLY,
        &summary(3, 3),
    ];
    assert_eq!(counts(&read(damaged.concat())), (2, 0, 1e3));
}

#[test]
fn replies_and_timeouts_are_read_in_the_console_code_pages() {
    use encoding_rs::*;
    let russian = "Ответ от 192.0.2.1: число байт=32 время=37мс TTL=55\r\n\
                   Превышен интервал ожидания для запроса.\r\n";
    let logs = [
        (IBM866, russian),
        (WINDOWS_1251, russian),
        (
            SHIFT_JIS,
            "192.0.2.1 からの応答: バイト数 =32 時間 =37ms TTL=55\r\n要求がタイムアウトしました。\r\n",
        ),
        (
            GBK,
            "来自 192.0.2.1 的回复: 字节=32 时间=37ms TTL=55\r\n请求超时。\r\n",
        ),
        (
            EUC_KR,
            "192.0.2.1의 응답: 바이트=32 시간=37ms TTL=55\r\n요청 시간이 만료되었습니다.\r\n",
        ),
        (
            WINDOWS_1252,
            "Antwort von 2001:db8::1: Zeit=37ms\r\nZeitüberschreitung der Anforderung.\r\n",
        ),
        (
            WINDOWS_1252,
            "Réponse de 192.0.2.1\u{a0}: octets=32 temps=37 ms TTL=55\r\nDélai d’attente de la demande dépassé.\r\n",
        ),
    ];
    for (page, log) in logs {
        for page in [page, UTF_8] {
            let capture = read(page.encode(&log.repeat(3)).0);
            assert_eq!(
                (counts(&capture), capture.facts.max_ms),
                ((3, 3, 1e3), Some(37.0)),
                "{log}"
            );
            assert_warns(&capture, &["--interval"]);
        }
    }
}

#[test]
fn a_spanish_reply_under_a_millisecond_is_a_sample() {
    let reply = |time| format!("Respuesta desde 192.0.2.1: bytes=32 tiempo{time} TTL=63\n");
    let capture = read((reply("=2ms") + &reply("<1m").repeat(4)).repeat(12));
    assert_eq!(
        (counts(&capture), capture.facts.min_ms),
        ((60, 0, 1e3), Some(0.5))
    );
}

#[test]
fn a_loop_that_prints_the_date_is_timed_by_it() {
    let forms: [fn(u32, u32) -> String; 4] = [
        |minute, second| format!("21/09/2026 14:{minute:02}:{second:02} \n"),
        |minute, second| format!("Mon 09/21/2026\n 9:{minute:02}:{second:02}.47\n"),
        |minute, second| format!("Monday, September 21, 2026 2:{minute:02}:{second:02} PM\n"),
        |minute, second| format!("21.09.2026 14:{minute:02}:{second:02},05 "),
    ];
    for (form, header) in forms.into_iter().zip([HEADER, HEADER, "", ""]) {
        let round = |at: u32| {
            let result = if at % 20 == 7 { TIMEOUT } else { REPLY };
            form(at / 12, at % 12 * 5) + header + result
        };
        let capture = read(String::from_iter((0..60).map(round)));
        assert_eq!(counts(&capture), (57, 3, 5e3), "{}", round(0));
        assert_warns(&capture, &[]);
    }
}

#[test]
fn summaries_count_each_run_or_go_on_after_ctrl_break() {
    let run = [REPLY, TIMEOUT, REPLY].concat();
    let runs = [HEADER, &run, &summary(3, 2)].concat().repeat(2);
    let filtered = [run.clone(), summary(3, 2)].concat().repeat(2);
    let interrupted = [
        HEADER,
        &run,
        &summary(3, 2),
        "Control-Break\n",
        &run,
        &summary(6, 4),
    ];
    for log in [runs, filtered, interrupted.concat()] {
        let capture = read(format!(
            "C:\\Users\\ann>ping -t -i 64 192.0.2.1\n{log}^C\nC:\\Users\\ann>"
        ));
        assert_eq!(counts(&capture), (4, 2, 1e3));
        assert_warns(&capture, &["--interval"]);
    }
}

#[test]
fn a_timeout_belongs_to_the_host_that_was_announced() {
    let other = [HEADER, TIMEOUT, REPLY].concat().replace("0.2.1", "0.2.2");
    let log = [HEADER, REPLY, &other].concat().repeat(3);
    assert_eq!(
        links(&log),
        [("192.0.2.1".into(), 3, 0), ("192.0.2.2".into(), 3, 3)]
    );
}

#[test]
fn psping_is_read_without_its_warm_up() {
    let log = "C:\\>psping -i 0.1 192.0.2.1:443\nPsPing v2.12 - PsPing\nTCP connect to 192.0.2.1:443:\n\
               4 iterations (warmup 1) ping test:\n\
               Connecting to 192.0.2.1:443 (warmup): from 192.0.2.9:5001: 92.00ms\n\
               Connecting to 192.0.2.1:443: from 192.0.2.9:5002: 21.26ms\n\
               Connecting to 192.0.2.1:443: from 0.0.0.0:5003:\n\
               This operation returned because the timeout period expired.\n\
               Connecting to 192.0.2.1:443: from 192.0.2.9:5004: 22.50ms\n\
               TCP connect statistics for 192.0.2.1:443:\n  Sent = 3, Received = 2, Lost = 1 (33% loss),\n\
               Minimum = 21.26ms, Maximum = 22.50ms, Average = 21.88ms\n";
    let capture = read(log);
    assert_eq!(
        (counts(&capture), capture.facts.max_ms),
        ((2, 1, 100.0), Some(22.5))
    );
    assert_warns(&capture, &[]);
}

#[test]
fn test_connection_is_read_from_both_powershells() {
    let seven = "   Destination: game\n\nPing Source Address   Latency BufferSize Status\n(ms)  (B)\n\
                 ---- ------ -------   ------- ---------- ------\n\
                 1 BOX    192.0.2.1      24         32 Success\n\
                 2 BOX    *               *          * TimedOut\n\
                 3 BOX    192.0.2.1      39         32 Success\n";
    let five = "Source Destination IPV4Address IPV6Address Bytes Time(ms)\n------ -----------\n\
                BOX    game        192.0.2.1               32    24\n\
                Test-Connection : Testing connection to computer 'game' failed: Error\n\
                At line:1 char:1\n+ Test-Connection game\n\
                BOX    game        192.0.2.1   2001:db8::1 32    39\n";
    for log in [seven, five] {
        let capture = read(log);
        assert_warns(&capture, &["--interval"]);
        assert_eq!(
            rows(capture),
            [(0.0, Some(12.0)), (1e3, None), (2e3, Some(27.0))]
        );
    }
}
