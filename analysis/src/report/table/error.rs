//! Why a table cannot be analysed.

/// The text names the value and the fix; the caller adds the file's name.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message explains it")]
pub enum TableError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Read(#[from] slackline_replay::ReadError),
    #[error("no column is named {0:?}; the columns are {1:?}")]
    UnknownColumn(String, Vec<String>),
    #[error("several columns are named {0:?}; the columns are {1:?}")]
    AmbiguousColumn(String, Vec<String>),
    #[error("the ratio {0:?} has no slash; write it as NUM/DEN, or use --mean")]
    NotARatio(String),
    #[error(
        "ids such as {0:?} have been rounded, so different units share one; export the table again \
         with the ids as text, and do not save it from a spreadsheet that takes them for numbers"
    )]
    RoundedIds(String),
    #[error("the table has over {0} {1}, which is the limit; sum it by unit first, or sample it")]
    TooLarge(usize, &'static str),
    #[error("the column named by {0} has over {1} different values; is it the right one?")]
    TooManyNames(&'static str, usize),
    #[error("a unit, arm or cohort is over {0} bytes long; are the columns the right ones?")]
    LongLabel(usize),
    #[error("the table has no row with both a unit and an arm")]
    NoRows,
    #[error("column {0:?} has no arm {1:?}; it has {2:?}")]
    UnknownArm(String, String, Vec<String>),
    #[error("column {0:?} has only the control arm; there is nothing to compare")]
    OnlyControl(String),
}
