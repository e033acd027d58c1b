//! Works out a table's separator, header and decimal mark from its first lines.

use super::{
    fields::{Fields, Splitter},
    number::{Decimal, Readings, is_missing},
    unit::{Unit, same_name},
};

/// In order of preference when several fit equally well. A semicolon comes first so that a
/// single column with decimal commas stays one column.
const SEPARATORS: [char; 5] = [';', '\t', ',', '|', ' '];
/// How far down the header may be.
const MAX_TITLE_LINES: usize = 100;

#[derive(Debug, Clone)]
pub(super) struct Layout {
    pub(super) separator: char,
    /// Lines before the first row of data.
    pub(super) skip: usize,
    pub(super) names: Vec<String>,
    pub(super) has_header: bool,
    /// From a row of units below the header; otherwise empty.
    pub(super) units: Vec<String>,
    /// For each column, how to read `1,234` and `1.234`, if its first rows settle that.
    pub(super) decimals: Vec<Option<Decimal>>,
    /// Whether an empty line follows every row, as when line ends were converted twice.
    pub(super) is_double_spaced: bool,
    /// Unreal's csvprofile adds columns as it runs, and names them only at the end of the file.
    pub(super) has_growing_rows: bool,
}

/// A line's index, and its cells.
type Record = (usize, Fields);

/// Whether a line is a comment or a Markdown fence.
pub(super) fn is_decoration(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with("```") || line.starts_with("# ") || line == "#"
}

impl Layout {
    /// For columns that come with their names.
    pub(super) fn of_names(names: Vec<String>) -> Self {
        Self {
            separator: ',',
            skip: 0,
            has_header: true,
            units: Vec::new(),
            decimals: vec![Some(Decimal::Point); names.len()],
            is_double_spaced: false,
            has_growing_rows: false,
            names,
        }
    }

    /// Of the separators under which some line `is_header`, takes the one that gives most rows the
    /// header's width. With no such line, the header is the last row of words above the numbers.
    pub(super) fn detect(lines: &[&str], is_header: &dyn Fn(&[&str]) -> bool) -> Option<Self> {
        // Excel's way to state the separator.
        let stated = lines.first()?.trim_matches('"').strip_prefix("sep=");
        let stated = stated.and_then(|rest| rest.chars().next().filter(char::is_ascii));
        let separators = stated.map_or(SEPARATORS.to_vec(), |separator| vec![separator]);
        let splits: Vec<_> = separators.iter().map(|&s| (s, split(lines, s))).collect();

        // Reversed, because the last of equal maxima wins.
        let named = splits.iter().rev().filter_map(|(separator, records)| {
            let at = wanted_header(records, is_header)?;
            let fit = fit(&records[at + 1..], records[at].1.len());
            let rank = (*separator != ' ', records[at].1.len() > 1, fit);
            Some((rank, *separator, records, at))
        });
        if let Some((_, separator, records, at)) = named.max_by_key(|found| found.0) {
            return Some(Self::new(separator, Some(&records[at]), &records[at + 1..]));
        }

        let shaped = splits.iter().rev().filter_map(|(separator, records)| {
            let width = records.get(records.len() * 2 / 3)?.1.len();
            let is_even = fit(records, width) * 2 > records.len();
            let rank = (is_even && width > 1, *separator != ' ');
            Some((rank, *separator, records, width))
        });
        let (_, separator, records, width) = shaped.max_by_key(|found| found.0)?;
        let is_data = |record: &Record| record.1.len() >= width && has_number(&record.1);
        let first = records.iter().position(is_data).unwrap_or(1);
        let header = records[..first].iter().rfind(|record| !is_units(&record.1));
        let data = header.map_or(first, |header| records.partition_point(|r| r.0 <= header.0));
        Some(Self::new(separator, header, &records[data..]))
    }

    fn new(separator: char, header: Option<&Record>, mut data: &[Record]) -> Self {
        let mut skip = header.map_or_else(|| data.first().map_or(0, |r| r.0), |r| r.0 + 1);
        let mut units = Vec::new();
        if let Some(((line, fields), rest)) = data.split_first().filter(|r| is_units(&r.0.1)) {
            units.extend(fields.iter().map(|cell| bare_unit(cell).to_owned()));
            (skip, data) = (line + 1, rest);
        }
        let width = data.iter().map(|(_, fields)| fields.width()).max();
        let names: Vec<String> = match header {
            Some((_, fields)) => (0..fields.len()).map(|at| fields.get(at).into()).collect(),
            None => (1..=width.unwrap_or(0)).map(|at| at.to_string()).collect(),
        };
        let has = |name| names.iter().any(|it| same_name(it, name));
        let lines = || header.into_iter().chain(data).map(|record| record.0);
        let mut gaps = lines()
            .zip(lines().skip(1))
            .map(|(above, below)| below - above);
        Self {
            separator,
            skip,
            is_double_spaced: data.len() > 1 && gaps.all(|gap| gap % 2 == 0),
            has_growing_rows: has("EVENTS") && has("FrameTime"),
            decimals: decimals(data, names.len(), separator),
            names,
            has_header: header.is_some(),
            units,
        }
    }
}

fn split(lines: &[&str], separator: char) -> Vec<Record> {
    let mut splitter = Splitter::new(separator);
    let record = |(index, &line): (usize, &&str)| {
        // Tools write the header as a comment too: "# time_ms,delay_ms".
        let bare = match is_decoration(line) {
            true => line.trim_start_matches(['#', ' ']),
            false => line,
        };
        let mut fields = Fields::default();
        let is_whole = splitter.split(bare, &mut fields) && fields.width() > 0;
        let is_remark = is_decoration(line) && (has_number(&fields) || bare.starts_with('`'));
        (is_whole && !is_remark && !line.starts_with("sep=")).then_some((index, fields))
    };
    lines.iter().enumerate().filter_map(record).collect()
}

/// A title may hold the wanted words too, so the last match before the numbers start wins.
fn wanted_header(records: &[Record], is_header: &dyn Fn(&[&str]) -> bool) -> Option<usize> {
    let matches = |&at: &usize| is_header(&records[at].1.iter().collect::<Vec<_>>());
    let first = (0..records.len().min(MAX_TITLE_LINES)).find(matches)?;
    let below = (first + 1..records.len()).take(5);
    let without_numbers = below.take_while(|&at| !has_number(&records[at].1));
    without_numbers.filter(matches).last().or(Some(first))
}

/// How many of the records have `width` cells.
fn fit(records: &[Record], width: usize) -> usize {
    records.iter().filter(|it| it.1.len() == width).count()
}

fn has_number(fields: &Fields) -> bool {
    let mut unsigned = fields
        .iter()
        .map(|it| it.trim_start_matches(['-', '+', '.']));
    unsigned.any(|cell| cell.starts_with(|c: char| c.is_ascii_digit()))
}

fn bare_unit(cell: &str) -> &str {
    cell.trim_matches(['(', ')', '[', ']', ' '])
}

fn is_units(fields: &Fields) -> bool {
    let is_unit = |cell: &str| bare_unit(cell).parse::<Unit>().is_ok() || cell == "%";
    let is_bracketed = |cell: &str| cell.is_empty() || bare_unit(cell).len() + 2 <= cell.len();
    !has_number(fields) && (fields.iter().any(is_unit) || fields.iter().all(is_bracketed))
}

/// Each column's decimal mark: the one that its own cells prove, or else the rest of the file's.
fn decimals(data: &[Record], width: usize, separator: char) -> Vec<Option<Decimal>> {
    let filled = |cell: &&str| !is_missing(cell);
    let cells = |at| data.iter().map(move |it| it.1.get(at)).filter(filled);
    let proofs = |at| {
        let is_proved = |mark| cells(at).any(|cell| Readings::proof(cell) == Some(mark));
        [Decimal::Point, Decimal::Comma].map(is_proved)
    };
    let columns: Vec<[bool; 2]> = (0..width).map(proofs).collect();
    let file = [0, 1].map(|mark| columns.iter().any(|column| column[mark]));
    let settle = |(at, column): (usize, &[bool; 2])| {
        let all_have = |mark| cells(at).count() > 0 && cells(at).all(|cell| cell.contains(mark));
        match (*column, file) {
            ([true, true], _) => None,
            ([true, false], _) | ([false, false], [true, false]) => Some(Decimal::Point),
            ([false, true], _) | (_, [false, true]) => Some(Decimal::Comma),
            // Only where commas are decimal marks does a spreadsheet write semicolons.
            _ if all_have(',') => (separator == ';').then_some(Decimal::Comma),
            _ if all_have('.') || separator == ',' => Some(Decimal::Point),
            _ if separator != ';' && !cells(at).any(|c| c.contains(',')) => Some(Decimal::Point),
            _ => None,
        }
    };
    columns.iter().enumerate().map(settle).collect()
}
