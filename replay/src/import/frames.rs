//! A client's frame times, from PresentMon and its kin or from a single column.

use std::{collections::BTreeMap, io::Read};

use slackline_throttle::Micros;

use super::Options;
use crate::{
    ReadError,
    error::quoted,
    table::{Row, Table, Unit, same_name},
    text::Text,
    trace::{MAX_ROWS, TraceError},
};

/// PresentMon 1, PresentMon 2 and MangoHud, and plain names. Milliseconds unless they say otherwise.
const NAMES: &[&str] = &[
    "MsBetweenPresents",
    "FrameTime",
    "frame_ms",
    "frame_time_ms",
    "MsBetweenAppStart",
];
/// The Windows compositor presents in every capture, and is never the game.
const COMPOSITOR: &str = "dwm.exe";
const MAX_STREAMS: usize = 1_000;
const MAX_FRAME_MS: f64 = 60_000.0;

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
/// If there is no column of frame times, no such process, or a time that no game's frame takes.
pub fn read_frames(reader: impl Read, options: &Options) -> Result<FrameTimes, ReadError> {
    let is_frame = |cell: &str| NAMES.iter().any(|name| same_name(cell, name));
    let is_header = |cells: &[&str]| cells.iter().any(|cell| is_frame(cell));
    let mut table = Table::from_text(Text::open(reader, options.max_bytes)?, &is_header)?;
    if let Some(decimal) = options.decimal {
        table.set_decimal(decimal);
    }
    let column = frame_column(&table)?;
    let unit = table.unit(column).unwrap_or(Unit::Milliseconds);
    let keys = ["Application", "ProcessID", "SwapChainAddress"].map(|name| table.column(name).ok());

    let mut streams: BTreeMap<SwapChain, Vec<Micros>> = BTreeMap::new();
    let (mut rows, mut blank) = (0, 0);
    while let Some(row) = table.next_row()? {
        let Some(length) = length(&row, column, unit)? else {
            blank += 1;
            continue;
        };
        let key = keys.map(|key| key.map_or("", |column| row.text(column)).to_owned());
        streams.entry(key).or_default().push(length);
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

    let (key, lengths) = choose(streams, options.process.as_deref())?;
    let mut warnings = Vec::new();
    if lengths.len() < rows {
        warnings.push(format!(
            "taking {} of {rows} frames: those of {}, swap chain {}; --process picks another",
            lengths.len(),
            quoted(&key[0]),
            quoted(&key[2])
        ));
    }
    if blank > 0 {
        warnings.push(format!(
            "{blank} rows without a frame time, or with 0, are left out"
        ));
    }
    let mean_ms = lengths.iter().map(|length| length.ms()).sum::<f64>() / lengths.len() as f64;
    if !(0.2..=500.0).contains(&mean_ms) {
        return Err(ReadError::new(format!(
            "frames of {mean_ms:.3} ms on average are no game's; if these are not milliseconds, \
             name the unit in the header, as in frame_s or frame_us"
        )));
    }
    Ok(FrameTimes { lengths, warnings })
}

fn frame_column(table: &Table) -> Result<usize, ReadError> {
    let names = table.columns();
    let named = NAMES.iter().find_map(|name| table.column(name).ok());
    let is_alone = names.iter().filter(|name| !name.is_empty()).count() == 1;
    let is_rate = names.iter().any(|name| name.to_lowercase().contains("fps"));
    named.or((is_alone && !is_rate).then_some(0)).ok_or_else(|| {
        let list = table.list(0..names.len());
        ReadError::new(format!(
            "no frame times among {list}; give a PresentMon file, or one column of milliseconds \
             named frame_ms (numbers with a decimal comma need that header)"
        ))
    })
}

fn length(row: &Row, column: usize, unit: Unit) -> Result<Option<Micros>, ReadError> {
    let Some((value, stated)) = row.quantity(column)? else {
        return Ok(None);
    };
    let ms = stated.unwrap_or(unit).to_ms(value);
    if !(0.0..=MAX_FRAME_MS).contains(&ms) {
        return Err(row.error(column, "is not a frame time between 0 and 60,000 ms"));
    }
    Ok(Some(Micros::from_ms(ms)).filter(|length| length.get() > 0))
}

fn choose(
    streams: BTreeMap<SwapChain, Vec<Micros>>,
    process: Option<&str>,
) -> Result<(SwapChain, Vec<Micros>), ReadError> {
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
    let wanted = streams.into_iter().filter(|(key, _)| is_wanted(key));
    let best = wanted.max_by_key(|(key, lengths)| (key[0] != COMPOSITOR, lengths.len()));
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
