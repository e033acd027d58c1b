//! What ping, fping and irtt print, line by line.
//!
//! A dialect says what one line means, and keeps no state. The reader puts those events together.
//! Every line is understood, known to be harmless, or reported.

mod event;
mod fping;
mod hosts;
mod irtt;
mod powershell;
mod prefix;
mod reader;
mod strays;
mod summary;
mod unix;
mod windows;
mod words;

use event::{Dialect, Event};
use prefix::Prefixes;
use reader::Reader;

use super::{
    capture::{Capture, Format},
    irtt::Leg,
    links::Links,
    options::Options,
    requests::{Fate, Requests},
};
use crate::{ReadError, text::Text};

/// Of two that understand as many lines, the later is taken.
const DIALECTS: [&Dialect; 4] = [
    &windows::DIALECT,
    &unix::DIALECT,
    &fping::DIALECT,
    &irtt::DIALECT,
];

/// The tool that wrote the file that starts with `lines`, if it is a log.
pub(super) fn detect(lines: &[&str]) -> Option<&'static Dialect> {
    let lines = Vec::from_iter(lines.iter().map(|line| words::plain(line).to_lowercase()));
    let mut prefixes = Prefixes::default();
    let lines = lines.iter().map(|line| prefixes.split(line).1);
    let lines = Vec::from_iter(lines.filter(|line| !words::is_filler(line)));
    if lines.iter().any(|line| powershell::is_header(line)) {
        return Some(&powershell::DIALECT);
    }
    let score = |dialect: &Dialect| {
        let (mut sure, mut doubtful, mut strays) = (0, 0, 0);
        for line in &lines {
            match (dialect.parse)(line, Leg::Both) {
                // A table may have "Request timed out" in a cell, or "rate : 60" above its header.
                Some(Event::Request {
                    number: None,
                    fate: Fate::Lost,
                    ..
                }) => doubtful += 1,
                Some(Event::List(_, times)) if times.len() < 3 => doubtful += 1,
                Some(Event::List(..) | Event::Request { .. }) => sure += 2,
                Some(Event::Start { .. } | Event::Summary(..)) => sure += 1,
                Some(_) => {}
                None => strays += 1,
            }
        }
        let is_log = sure >= 6 || (sure + doubtful > 0 && strays <= 2 * sure);
        is_log.then_some((sure, doubtful))
    };
    let scores = DIALECTS.map(|dialect| Some((score(dialect)?, dialect)));
    Some(scores.into_iter().flatten().max_by_key(|it| it.0)?.1)
}

/// A capture for each host.
pub(super) fn read(
    mut text: Text,
    dialect: &Dialect,
    options: &Options,
) -> Result<Vec<Capture>, ReadError> {
    let leg = match dialect.format {
        Format::Irtt => Leg::of(options)?,
        _ => Leg::Both,
    };
    let (mut reader, mut prefixes) = (Reader::new(options.interval_ms), Prefixes::default());
    let mut line = String::new();
    while text.read_line(&mut line)? {
        let line = words::plain(&line);
        let lower = line.to_lowercase();
        let (stamp, rest) = prefixes.split(&lower);
        // A comment may quote a reply. A root prompt looks like one.
        let is_live = |event: &Event| !rest.starts_with('#') || matches!(event, Event::Command(_));
        let taken = match ((dialect.parse)(rest, leg).filter(is_live), stamp) {
            (Some(event), _) => reader.on_event(event, stamp),
            (None, _) if !words::is_filler(rest) => reader.on_stray(text.line, &line),
            (None, stamp) => {
                stamp.into_iter().for_each(|stamp| reader.on_date(stamp));
                Ok(())
            }
        };
        taken.map_err(|cause| ReadError::at(text.line, cause))?;
    }
    reader.settle(false)?;
    captures(reader, dialect, leg, options)
}

fn captures(
    reader: Reader,
    dialect: &Dialect,
    leg: Leg,
    options: &Options,
) -> Result<Vec<Capture>, ReadError> {
    let interval = reader.interval();
    let mut hosts = reader.hosts.all;
    let has_replies = hosts.iter().any(|host| host.requests.has_replies());
    let is_empty = hosts.iter().all(|it| it.requests.capture.rows.is_empty());
    if is_empty || (reader.has_answers && !has_replies) {
        return Err(ReadError::new(format!(
            "this {} log has no line for any reply; record one without -q, -Q or -f",
            dialect.format.name()
        )));
    }
    // A lone host keeps the file's name.
    if let ([host], true) = (&mut hosts[..], options.only.is_empty()) {
        host.name.clear();
    }
    let mut links = Links::<Requests>::new(options);
    for host in hosts {
        if let Some(link) = links.get(&host.name)? {
            *link = host.requests;
        }
    }
    let (measure, read_as) = match dialect.format {
        Format::Irtt => (leg.measure(), format!("{}, {}", dialect.name, leg.name())),
        _ => (
            options.measure.unwrap_or(leg.measure()),
            dialect.name.into(),
        ),
    };
    let mut warnings = Vec::from_iter(reader.strays.warning());
    if leg != Leg::Both {
        let warning = "the console does not show on which leg a packet was lost, so every loss \
                       counts; irtt's JSON, from -o, does";
        warnings.push(warning.into());
    }
    let finish = |link: Requests| link.finish(interval, dialect.format, measure, &read_as);
    links.finish(finish, warnings)
}
