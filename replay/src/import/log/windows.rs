//! `ping` on Windows, in any language, and PsPing. Each request has a line, but no number.

use std::sync::LazyLock;

use encoding_rs::{BIG5, EUC_KR, Encoding, GBK, IBM866, SHIFT_JIS, WINDOWS_1251};

use super::{
    event::{Dialect, Event, Summary},
    words::{addresses, command, decimal, pattern, round_trip},
};
use crate::import::{capture::Format, requests::Fate};

pub const DIALECT: Dialect = Dialect {
    format: Format::Ping,
    name: "Windows, a line for each request, in ms",
    parse: |line, _| parse(line),
};

/// Failures in scripts other than Latin, with the code pages that a console saves them in.
const FAILURES: [(&[&Encoding], &[&str]); 5] = [
    (
        &[IBM866, WINDOWS_1251],
        &[
            "Превышен интервал ожидания для запроса.",
            "Заданный узел недоступен.",
            "Заданная сеть недоступна.",
            "Общий сбой.",
        ],
    ),
    (
        &[SHIFT_JIS],
        &[
            "要求がタイムアウトしました。",
            "宛先ホストに到達できません。",
            "宛先ネットワークに到達できません。",
            "一般エラー。",
        ],
    ),
    (
        &[GBK],
        &[
            "请求超时。",
            "无法访问目标主机。",
            "无法访问目标网。",
            "一般故障。",
        ],
    ),
    (
        &[BIG5],
        &["要求等候逾時。", "目的地主機無法連線。", "一般失敗。"],
    ),
    (
        &[EUC_KR],
        &[
            "요청 시간이 만료되었습니다.",
            "대상 호스트에 연결할 수 없습니다.",
            "일반 오류입니다.",
        ],
    ),
];

fn parse(line: &str) -> Option<Event<'_>> {
    let request = |host, fate| Event::Request {
        host,
        number: None,
        fate,
    };
    // A Unix reply has the same shape, and its number must not be passed over.
    if line.contains("seq=") || line.contains("_req=") {
        return None;
    }
    let host = addresses(line).next();
    // tracert prints `<1 ms` too, but before the address.
    let after_host = host.and_then(|host| Some(line.split_once(host)?.1));
    let reply = after_host
        .or(line.contains("ttl=").then_some(line))
        .and_then(round_trip);
    if let Some(fate) = reply.filter(|_| !line.contains("no response")) {
        Some(request(host, fate))
    } else if line.contains("(warmup") {
        Some(Event::Harmless)
    } else if let Some(time) =
        pattern!(r"^(?:reply from|connecting to) .*: ([0-9.,]+)ms$").captures(line)
    {
        Some(request(host, Fate::Reply(decimal(&time[1])?)))
    } else if is_failure(line) {
        Some(request(None, Fate::Lost))
    } else {
        (summary(line).or_else(|| start(line, host?))).or_else(|| other(line))
    }
}

/// Whether `line` is one of Windows' messages for a request that failed. `.` stands for a letter
/// with an accent, which depends on the code page.
fn is_failure(line: &str) -> bool {
    static SAVED: LazyLock<Vec<String>> = LazyLock::new(|| {
        let mut saved = Vec::new();
        for (pages, messages) in FAILURES {
            for message in messages {
                let in_page = |page: &&'static Encoding| {
                    String::from_utf8_lossy(&page.encode(message).0).to_lowercase()
                };
                saved.extend(pages.iter().map(in_page).chain([message.to_lowercase()]));
            }
        }
        saved
    });
    let latin = pattern!(
        r"request timed out|destination \w+ unreachable|general failure|transmit failed|",
        r"ttl expired|hardware error|no resources|needs to be fragmented|",
        r"timeout period expired|refused the network connection| - no response|",
        r"berschreitung der anforderung|ziel\w+ nicht erreichbar|allgemeiner fehler|",
        r"attente de la demande|impossible de joindre|faillance g.{1,2}n|",
        r"espera agotado|destino inac+es|error general|",
        r"esgotado o tempo|pedido expirou|falha geral|",
        r"richiesta scaduta|destinazione non raggiungibile|errore generale|",
        r"time-out bij opdracht|doel\w+ (?:is )?niet bereikbaar|algemene fout|",
        r"limit czasu|jest nieosi|stek zaman a|hedef .* ula|vypr.{1,2}el .{1,2}asov|",
        r"gjorde timeout|aikakatkaistiin",
    );
    let message = line.rsplit(": ").next().unwrap_or(line);
    latin.is_match(line) || SAVED.iter().any(|saved| saved == message)
}

/// `Packets: Sent = 4, Received = 3, Lost = 1`. The line with the least, most and mean round trip
/// has the same shape, but its numbers do not add up.
fn summary(line: &str) -> Option<Event<'_>> {
    let counts = pattern!(r"^[^=]*= *([0-9]+)[^=]+= *([0-9]+)[^=]+= *([0-9]+)[^=]*$");
    let (_, counts) = counts
        .captures(line)
        .filter(|_| !line.contains("ttl="))?
        .extract();
    let [sent, received, lost] = counts.map(|count| count.parse::<u32>().unwrap_or(0) as usize);
    let summary = Summary {
        sent,
        received,
        total_ms: None,
    };
    Some(match sent > 0 && sent.checked_sub(received) == Some(lost) {
        true => Event::Summary(None, summary),
        false => Event::Harmless,
    })
}

/// `Pinging name [address] with 32 bytes of data:`. The summary's title is alike, but has no size.
fn start<'a>(line: &'a str, address: &'a str) -> Option<Event<'a>> {
    let has_size = pattern!(r" [0-9]+ .*[:：]$|^pinging |^tcp connect to ").is_match(line);
    let name = line.split_once(" [").and_then(|it| it.0.rsplit(' ').next());
    has_size.then_some(Event::Start {
        host: name.unwrap_or(address),
        address: Some(address),
        first: None,
    })
}

fn other(line: &str) -> Option<Event<'_>> {
    let harmless = pattern!(
        r"[:：]$|^\((?:\w+ )?[0-9]+ ?%|^(?:control|ctrl|strg)[-+]|",
        r"^psping v|^copyright |^sysinternals |^microsoft windows \[|^\(c\) ",
    );
    if harmless.is_match(line) {
        return Some(Event::Harmless);
    }
    // For Windows' own ping, -i is the TTL.
    let flag = pattern!(r" -i ([0-9.]+)").captures(command(line)?);
    let seconds = flag
        .filter(|_| line.contains("psping"))
        .and_then(|it| decimal(&it[1]));
    Some(Event::Command(seconds.map(|seconds| seconds * 1e3)))
}
