//! Which link each row of a table belongs to.

use crate::{ReadError, table::Row};

/// Between the names of a link's two ends.
pub(super) const JOINER: char = '/';

/// A column that names one end of the link.
struct End {
    column: usize,
    /// The first name in it; empty until there is one.
    first: String,
    /// Whether it has held another.
    varies: bool,
}

pub(super) struct LinkNames {
    ends: Vec<End>,
    name: String,
}

impl LinkNames {
    pub fn new(columns: &[usize]) -> Self {
        let end = |&column| End {
            column,
            first: String::new(),
            varies: false,
        };
        Self {
            ends: columns.iter().map(end).collect(),
            name: String::new(),
        }
    }

    /// Finds the name of this row's link, which [`current`](Self::current) then gives.
    pub fn read(&mut self, row: &Row) -> Result<(), ReadError> {
        self.name.clear();
        for (index, end) in self.ends.iter_mut().enumerate() {
            let label = row.label(end.column);
            if end.first.is_empty() {
                end.first = label.to_string();
            }
            end.varies |= !label.is_empty() && label != end.first;
            // Two names that differ only in letters that could not be decoded would become one.
            if end.varies && label.contains('\u{fffd}') {
                return Err(row.error(end.column, "is not UTF-8; save the file as CSV UTF-8"));
            }
            self.name.extend((index > 0).then_some(JOINER));
            // Where there is one host, a logger may leave it out on a timeout.
            self.name += if end.varies { &label } else { &end.first };
        }
        Ok(())
    }

    /// The name of the last row's link; empty if the table has no column for that.
    pub fn current(&self) -> &str {
        &self.name
    }

    /// The first name in the first column; empty if there is none.
    pub fn first(&self) -> &str {
        self.ends.first().map_or("", |end| &end.first)
    }

    /// The columns that held more than one name.
    pub fn varying(&self) -> impl Iterator<Item = usize> {
        self.ends.iter().filter(|it| it.varies).map(|it| it.column)
    }

    /// A link's name without what all the links share.
    pub fn shorten(&self, name: &str) -> String {
        let short = match &self.ends[..] {
            [first, second] if first.varies && !second.varies => {
                name.strip_suffix(&format!("{JOINER}{}", second.first))
            }
            [first, second] if !first.varies && second.varies => {
                name.strip_prefix(&format!("{}{JOINER}", first.first))
            }
            _ => None,
        };
        short.unwrap_or(name).into()
    }
}
