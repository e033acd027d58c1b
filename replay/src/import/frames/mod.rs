//! A client's frame times: from PresentMon, CapFrameX, MangoHud, Unreal's csvprofile, or one column.

pub(super) mod capframex;
mod stream;

use std::{collections::BTreeMap, io::Read};

use slackline_throttle::Micros;
use stream::{Evidence, Stream};

use super::{names::frame_time_rank, options::Options};
use crate::{
    ReadError,
    error::quoted,
    table::{Row, Table, Unit, same_name},
    text::Text,
    trace::{MAX_ROWS, TraceError},
};

/// The columns that hold a log's own clock, in any unit of time.
const CLOCKS: [&str; 7] = [
    "TimeInSeconds",
    "TimeInMs",
    "CPUStartTime",
    "CPUStartTimeInMs",
    "elapsed",
    "time_ms",
    "time_s",
];
/// Those that hold Windows' performance counter, which on most machines ticks every 100 ns.
const COUNTERS: [&str; 2] = ["TimeInQPC", "CPUStartQPC"];
/// What PresentMon's `FrameType` says of a frame that was not generated.
const OWN_FRAMES: [&str; 6] = ["Application", "", "NA", "NotSet", "Unspecified", "Unknown"];
/// The Windows compositor presents in every capture, and is never the game.
const COMPOSITOR: &str = "dwm.exe";
const MAX_STREAMS: usize = 1_000;

/// The application, the process id and the swap chain's address.
type SwapChain = [String; 3];

/// The lengths of one swap chain's frames.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FrameTimes {
    /// In order; at least one, and each above zero.
    pub lengths: Vec<Micros>,
    /// What was assumed or left out.
    pub warnings: Vec<String>,
}

/// Reads frame times. Of several processes and swap chains it takes the one with most frames,
/// among those of `options.process` if that is given.
///
/// # Errors
/// If there is no column of frame times, no such process, or a time that no game's frame takes;
/// or if the log's own clock shows that it holds only samples.
pub fn read_frames(reader: impl Read, options: &Options) -> Result<FrameTimes, ReadError> {
    let text = Text::open(reader, options.max_bytes)?;
    if capframex::detect(text.head()) {
        let streams = BTreeMap::from([(SwapChain::default(), capframex::read(text)?)]);
        let evidence = Evidence {
            unit: Some(Unit::Milliseconds),
            is_confirmed: true,
            has_true_clock: true,
        };
        return finish(streams, evidence, None, 0);
    }
    let is_header = |cells: &[&str]| cells.iter().any(|cell| frame_time_rank(cell).is_some());
    read_frame_table(Table::from_text(text, &is_header)?, options)
}

/// As [`read_frames`], for a table that is open already.
///
/// # Errors
/// As [`read_frames`].
pub fn read_frame_table(mut table: Table, options: &Options) -> Result<FrameTimes, ReadError> {
    if let Some(decimal) = options.decimal {
        table.set_decimal(decimal);
    }
    let column = frame_column(&table)?;
    let any = |names: &[&str]| names.iter().find_map(|name| table.column(name).ok());
    let keys = ["Application", "ProcessID", "SwapChainAddress"].map(|name| any(&[name]));
    let (kind, is_unreal) = (any(&["FrameType"]), any(&["EVENTS"]).is_some());
    let (clock, counter) = (any(&CLOCKS), any(&COUNTERS));
    let mut evidence = Evidence {
        unit: table.unit(column),
        is_confirmed: clock.or(any(&["fps"])).is_some(),
        has_true_clock: clock.is_some(),
    };

    let mut streams: BTreeMap<SwapChain, Stream> = BTreeMap::new();
    let (mut rows, mut blank) = (0, 0);
    while let Some(row) = table.next_row()? {
        if is_unreal && is_unreal_trailer(&row, column) {
            continue;
        }
        let length = length(&row, column, &mut evidence)?;
        let key = keys.map(|key| key.map_or(String::new(), |it| row.label(it).into()));
        let stream = streams.entry(key).or_default();
        let number = |column| row.number(column).ok().flatten();
        let elapsed = clock.map_or_else(|| Some(number(counter?)? * 100.0), number);
        let is_own = |kind| {
            OWN_FRAMES
                .iter()
                .any(|it| row.text(kind).eq_ignore_ascii_case(it))
        };
        match length {
            _ if !kind.is_none_or(is_own) => stream.push_generated(length.unwrap_or(0.0)),
            Some(length) => stream.push(length, elapsed),
            None => blank += 1,
        }
        rows += 1;
        if rows > MAX_ROWS {
            return Err(TraceError::TooManyRows.into());
        }
        if streams.len() > MAX_STREAMS {
            return Err(ReadError::new(
                "there are more than 1,000 swap chains, which is the limit",
            ));
        }
    }
    finish(streams, evidence, options.process.as_deref(), blank)
}

/// Picks one of the streams. `blank` rows had no frame time.
fn finish(
    streams: BTreeMap<SwapChain, Stream>,
    evidence: Evidence,
    process: Option<&str>,
    blank: usize,
) -> Result<FrameTimes, ReadError> {
    let all: usize = streams.values().map(Stream::len).sum();
    let (key, stream) = choose(streams, process)?;
    let mut warnings = Vec::new();
    if stream.len() < all {
        warnings.push(format!(
            "taking {} of {all} frames: those of {}, swap chain {}; --process picks another",
            stream.len(),
            quoted(&key[0]),
            quoted(&key[2])
        ));
    }
    if let count @ 1.. = stream.generated {
        warnings.push(format!(
            "{count} generated frames are left out, since they read no input"
        ));
    }
    if blank > 0 {
        warnings.push(format!(
            "{blank} rows without a frame time, or with 0, are left out"
        ));
    }
    let lengths = stream.finish(evidence)?;
    Ok(FrameTimes { lengths, warnings })
}

fn frame_column(table: &Table) -> Result<usize, ReadError> {
    let names = table.columns();
    let ranked = (0..names.len()).filter_map(|at| Some((frame_time_rank(&names[at])?, at)));
    let named = ranked.min().map(|(_, at)| at);
    let is_alone = names.iter().filter(|name| !name.is_empty()).count() == 1;
    let is_rate = names.iter().any(|name| name.to_lowercase().contains("fps"));
    named
        .or((is_alone && !is_rate).then_some(0))
        .ok_or_else(|| {
            let list = table.list(0..names.len());
            ReadError::new(format!(
                "no frame times among {list}; give a log of PresentMon, CapFrameX, MangoHud or \
             Unreal's csvprofile, or one column of milliseconds \
             named frame_ms (numbers with a decimal comma need that header)"
            ))
        })
}

/// Unreal ends its file with the full header, and then a row of `[key],value` pairs.
fn is_unreal_trailer(row: &Row, column: usize) -> bool {
    let is_key = |at| row.text(at).starts_with('[') && row.text(at).ends_with(']');
    let is_notes = is_key(0) && (is_key(2) || row.text(2).is_empty());
    is_notes || same_name(row.text(column), "FrameTime")
}

/// A length above zero, in the unit of `evidence`. A cell that states a unit settles that.
fn length(row: &Row, column: usize, evidence: &mut Evidence) -> Result<Option<f64>, ReadError> {
    let value = match row.quantity(column)? {
        None => return Ok(None),
        Some((value, _)) if value < 0.0 => {
            return Err(row.error(column, "is not a frame time between 0 and 60,000 ms"));
        }
        Some((value, None)) => value,
        Some((value, Some(stated))) => {
            stated.to_ms(value) / evidence.unit.get_or_insert(Unit::Milliseconds).to_ms(1.0)
        }
    };
    Ok(Some(value).filter(|value| *value > 0.0))
}

fn choose(
    streams: BTreeMap<SwapChain, Stream>,
    process: Option<&str>,
) -> Result<(SwapChain, Stream), ReadError> {
    let mut names: Vec<_> = streams.keys().map(|key| quoted(&key[0])).collect();
    names.dedup();
    let is_wanted = |[name, id, _]: &SwapChain| {
        let bare = name.strip_suffix(".exe").unwrap_or(name);
        let is_named = |wanted| {
            [name, bare, id]
                .iter()
                .any(|it| it.eq_ignore_ascii_case(wanted))
        };
        process.is_none_or(is_named)
    };
    let wanted = streams
        .into_iter()
        .filter(|(key, stream)| is_wanted(key) && stream.len() > 0);
    let best =
        wanted.max_by_key(|(key, stream)| (!key[0].eq_ignore_ascii_case(COMPOSITOR), stream.len()));
    best.ok_or_else(|| match process {
        Some(_) if names == [quoted("")] => {
            ReadError::new("the file names no process; leave --process out")
        }
        Some(process) if !names.is_empty() => ReadError::new(format!(
            "no process is named {}; --process takes one of {}",
            quoted(process),
            names.join(", ")
        )),
        _ => ReadError::new("there are no frame times below the header"),
    })
}
