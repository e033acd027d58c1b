//! What the name of a table's column says about it.

use crate::table::{Unit, words};

// Each of these is a list of the words that give a column's name this meaning.
pub(super) const ROUND_TRIP: &str = "rtt ping roundtrip response";
pub(super) const ONE_WAY: &str = "owd oneway uplink downlink";
pub(super) const SENT: &str = "sent send tx departure sendtime senttime";
pub(super) const RECEIVED: &str =
    "recv receive received rcv rcvd rx arrival arrive arrived reply recvtime arrivaltime";
const EITHER_WAY: &str = "latency lag latenz latence latencia";
const TIME: &str = "time timestamp datetime t ts elapsed epoch zeit clock clienttime servertime";
/// These make `ping_id` or `delay_jitter_ms` something else than a delay.
const NOT_A_DELAY: &str = "id seq count number jitter std stddev var loss status host";
const NOT_A_TIME: &str = "bytes packets zone seq sequence count size rate id";

/// The two ends of a link, each by the names of its columns in order of preference.
pub(super) const ENDS: [&str; 2] = [
    "player client user steam account peer device session connection conn flow link source src \
     net entity character avatar pawn actor bot uid",
    "target host destination dest dst server remote hop address addr ip",
];

/// Whether a name has one of the `wanted` words, also when written as two (`round trip`).
pub(super) fn has(name: &str, wanted: &str) -> bool {
    is_among(&words(name), wanted)
}

fn is_among(words: &[String], wanted: &str) -> bool {
    let is_pair = |it: &str, pair: &[String]| it.strip_prefix(&pair[0]) == Some(&pair[1]);
    wanted.split(' ').any(|it| {
        words.iter().any(|word| word == it) || words.windows(2).any(|pair| is_pair(it, pair))
    })
}

pub(super) fn is_delay(name: &str) -> bool {
    let (words, kinds) = (words(name), [ROUND_TRIP, ONE_WAY, EITHER_WAY, "delay"]);
    kinds.iter().any(|kind| is_among(&words, kind)) && !is_among(&words, NOT_A_DELAY)
}

pub(super) fn is_time(name: &str) -> bool {
    let (words, kinds) = (words(name), [TIME, SENT, RECEIVED]);
    let is_of_an_end = is_among(&words, "client server") && Unit::in_name(name).is_some();
    let is_named = kinds.iter().any(|kind| is_among(&words, kind));
    (is_named || is_of_an_end || name.parse::<Unit>().is_ok())
        && !is_delay(name)
        && !is_among(&words, NOT_A_TIME)
}

pub(super) fn is_sequence(name: &str) -> bool {
    let kinds = "seq sequence seqno seqnum seqnr icmpseq sequencenumber packetid packetnumber \
                 packetnum packetno cmdnumber cmdnum commandnumber";
    has(name, kinds) && !has(name, "ack acked last")
}

pub(super) fn is_slack(name: &str) -> bool {
    has(name, "slack timeleft")
}

pub(super) fn is_tick(name: &str) -> bool {
    let is_number = !has(name, "rate length ack acked last") && Unit::in_name(name).is_none();
    has(name, "tick") && is_number && !is_slack(name)
}

/// Whether the name is `word`, alone or as in `player_id` and `hostname`.
pub(super) fn identifies(name: &str, word: &str) -> bool {
    let ends = [
        "", "id", "name", "uuid", "guid", "ip", "addr", "address", "host",
    ];
    let name = words(name).concat();
    name.strip_prefix(word)
        .is_some_and(|end| ends.contains(&end))
}

/// For a column of frame times, its rank among those that one file may have; the lowest is best.
pub(super) fn frame_time_rank(name: &str) -> Option<usize> {
    let mut words = words(name);
    let count = words.len();
    words.retain(|word| word.parse::<Unit>().is_err());
    let bare = words.concat();
    let bare = bare.strip_prefix("ms").unwrap_or(&bare);
    // Without a unit, `frame` is the frame's number.
    let is_number = bare == "frame" && words.len() == count;
    let known = ["betweenpresents", "frametime", "frame", "betweenappstart"];
    known.iter().position(|it| *it == bare && !is_number)
}
