//! The pieces that many tools' lines are made of.

use std::{borrow::Cow, net::IpAddr};

use crate::import::requests::Fate;

/// A regular expression that is compiled on first use.
macro_rules! pattern {
    ($($part:expr),+ $(,)?) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(concat!($($part),+)).expect("a valid pattern")
        });
        &*PATTERN
    }};
}
pub(super) use pattern;

/// A line without what a terminal, a web page or a quoting mail adds to it.
pub fn plain(line: &str) -> Cow<'_, str> {
    let is_margin = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '>' | '"');
    if line.contains(['\x1b', '\0', '\u{a0}', '\t', '^']) {
        let noise = pattern!(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\][^\x07]*\x07|\x00|\^C");
        let line = noise.replace_all(line, "").replace(['\u{a0}', '\t'], " ");
        return line.trim_matches(is_margin).to_owned().into();
    }
    line.trim_matches(is_margin).into()
}

/// Digits with a decimal point or comma.
pub fn decimal(text: &str) -> Option<f64> {
    let is_plain = text
        .bytes()
        .all(|it| matches!(it, b'0'..=b'9' | b'.' | b','));
    text.replace(',', ".").parse().ok().filter(|_| is_plain)
}

/// The number that `text` starts with, and the rest.
pub fn leading_decimal(text: &str) -> Option<(f64, &str)> {
    let rest = text.trim_start_matches(|c| matches!(c, '0'..='9' | '.' | ','));
    Some((decimal(text.strip_suffix(rest)?)?, rest))
}

/// The round trip in `text`, as in `time=12.5 ms`, `zeit=3,1 ms`, `tiempo<1m` or `время=7мс`.
pub fn round_trip(text: &str) -> Option<Fate> {
    text.rmatch_indices(['=', '<']).find_map(|(at, sign)| {
        let (ms, rest) = leading_decimal(text[at + 1..].trim_start())?;
        let rest = rest.trim_start();
        let (unit, after) =
            rest.split_at(rest.find([' ', '(', ',', '=', '<']).unwrap_or(rest.len()));
        // In an old code page the letters of a unit come out as others, but never all as ASCII.
        // A word that a sign follows is the name of the next field.
        let is_foreign = !unit.is_ascii()
            && unit.chars().count() <= 6
            && !unit.ends_with('s')
            && !after.trim_start().starts_with(['=', '<'])
            && !text[..at].ends_with("ttl");
        match sign {
            "<" if is_foreign || unit.starts_with('m') => Some(Fate::Below(ms)),
            _ => (is_foreign || matches!(unit, "ms" | "msec")).then_some(Fate::Reply(ms)),
        }
    })
}

/// The IP addresses in `text`, without their ports.
pub fn addresses(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !(c.is_ascii_hexdigit() || c == '.' || c == ':'));
    words.filter(|word| word.len() > 2).filter_map(|word| {
        let forms = [Some(word), word.strip_suffix(':'), word.split(':').next()];
        (forms.into_iter().flatten()).find(|form| form.parse::<IpAddr>().is_ok())
    })
}

/// The arguments, if `line` is a prompt or a script that runs a measuring tool.
pub fn command(line: &str) -> Option<&str> {
    let name = pattern!(
        r"(?:^|[$#>%❯+] *|sudo |busybox |timeout \S+ |[/\\])",
        r"(?:(?:f|ps)?ping6?|irtt|test-connection)(?:\.exe)? ",
    );
    // The arguments of a later command in a pipeline are not the tool's.
    line[name.find(line)?.end() - 1..].split(['|', ';']).next()
}

/// Whether a line that no tool printed is plainly no measurement: a rule, a comment, a code fence,
/// a date or a prompt.
pub fn is_filler(line: &str) -> bool {
    let filler = pattern!(
        r"^(?:[[:punct:] ]*$|#|```|script (?:started|done)|exit$|",
        r"(?:\pL+\.?,? )?[0-9]{1,4}[./-][0-9]{1,2}[./-][0-9]{1,4}$|",
        r"(?:ps )?[a-z]:\\[^>]*$|\S*@\S.*[$#%]$)",
    );
    filler.is_match(line)
}
