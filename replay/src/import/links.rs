//! Files that hold several links: players, hosts or flows.

use std::collections::HashMap;

use super::{capture::Capture, link_names::JOINER, options::Options};
use crate::{
    ReadError,
    error::quoted,
    trace::{MAX_ROWS, TraceError},
};

/// How a warning starts that concerns a file of several links, and not the link that carries it.
pub const WHOLE_FILE: &str = "in the whole file: ";
/// The most links in one file.
pub(super) const MAX_LINKS: usize = 100_000;
/// The most bytes in a link's name.
pub(super) const MAX_NAME: usize = 256;
/// How many links a message names.
const NAMED: usize = 5;

/// What has been read of each link that the user picks, in order of first appearance.
pub(super) struct Links<'o, T> {
    options: &'o Options,
    /// The index into `picked`, for those that are.
    seen: HashMap<String, Option<usize>>,
    picked: Vec<(String, T)>,
}

impl<'o, T: Default> Links<'o, T> {
    pub fn new(options: &'o Options) -> Self {
        Self {
            options,
            seen: HashMap::new(),
            picked: Vec::new(),
        }
    }

    /// The link of this name, which is new if need be. `None` if `--only` leaves it out.
    pub fn get(&mut self, name: &str) -> Result<Option<&mut T>, ReadError> {
        let index = match self.seen.get(name) {
            Some(index) => *index,
            None => self.add(name)?,
        };
        Ok(index.map(|index| &mut self.picked[index].1))
    }

    /// If there is just one link so far, gives it this name.
    pub fn rename_single(&mut self, name: &str) -> Result<(), ReadError> {
        if self.is_single() && !self.seen.keys().any(|it| it == name) {
            self.seen.clear();
            if let (Some((_, old)), Some(new)) = (self.picked.pop(), self.get(name)?) {
                *new = old;
            }
        }
        Ok(())
    }

    fn add(&mut self, name: &str) -> Result<Option<usize>, ReadError> {
        if self.seen.len() >= MAX_LINKS {
            return Err(ReadError::new(format!(
                "there are more than {MAX_LINKS} links, which is the limit; split the file"
            )));
        }
        if name.len() > MAX_NAME {
            return Err(ReadError::new(format!(
                "the link's name {} is longer than {MAX_NAME} bytes, which is the limit",
                quoted(name)
            )));
        }
        let mut names = name.split(JOINER).chain([name]);
        let is_picked = names.any(|it| self.options.picks(it));
        let index = is_picked.then_some(self.picked.len());
        self.picked
            .extend(index.map(|_| (name.into(), T::default())));
        self.seen.insert(name.into(), index);
        Ok(index)
    }

    pub fn is_empty(&self) -> bool {
        self.seen.is_empty()
    }

    /// Whether the file holds one link, picked or not.
    pub fn is_single(&self) -> bool {
        self.seen.len() == 1
    }

    /// Makes a capture of each link, and passes them to [`gather`]. A file's only link needs no name.
    pub fn finish(
        self,
        mut finish: impl FnMut(T) -> Result<Capture, ReadError>,
        file_warnings: Vec<String>,
    ) -> Result<Vec<Capture>, ReadError> {
        if self.picked.is_empty() && !self.seen.is_empty() {
            let mut names = Vec::from_iter(self.seen.keys());
            names.sort();
            return Err(ReadError::new(match &names[..] {
                [name] if name.is_empty() => "the file names no links; leave --only out".into(),
                _ => format!(
                    "--only picks none of the links: {}",
                    some_of(names.iter().map(|name| quoted(name)), ", ")
                ),
            }));
        }
        let is_named = !self.is_single();
        let named = |(name, it)| (if is_named { name } else { String::new() }, finish(it));
        gather(self.picked.into_iter().map(named), file_warnings)
    }
}

/// Names each capture after its link, unless that name is empty. A link that failed is left out
/// with a warning, so that one broken player does not hide the others. That warning and
/// `file_warnings` go on the first capture.
///
/// # Errors
/// If no link is left, or together they have more rows than one trace may.
pub(super) fn gather(
    links: impl IntoIterator<Item = (String, Result<Capture, ReadError>)>,
    mut file_warnings: Vec<String>,
) -> Result<Vec<Capture>, ReadError> {
    let (mut captures, mut failures, mut rows) = (Vec::new(), Vec::new(), 0);
    for (name, result) in links {
        match result {
            Ok(mut capture) => {
                rows += capture.facts.samples + capture.facts.lost;
                capture.link = Some(name).filter(|name| !name.is_empty());
                captures.push(capture);
            }
            Err(ReadError::Trace(TraceError::TooManyRows)) => rows = u64::MAX,
            Err(cause) => failures.push((name, cause)),
        }
        if rows > MAX_ROWS as u64 {
            return Err(TraceError::TooManyRows.into());
        }
    }
    let Some(first) = captures.first_mut() else {
        let cause = failures.into_iter().next().map(|(_, cause)| cause);
        return Err(cause.unwrap_or(TraceError::Empty.into()));
    };
    if !failures.is_empty() {
        let each = failures.iter();
        let causes = each.map(|(name, cause)| format!("{} ({cause})", quoted(name)));
        let causes = some_of(causes, "; ");
        file_warnings.push(format!("links that cannot be read are left out: {causes}"));
    }
    let scope = first.link.as_ref().map_or("", |_| WHOLE_FILE);
    let warnings = file_warnings.iter().map(|text| format!("{scope}{text}"));
    first.warnings.splice(..0, warnings);
    Ok(captures)
}

/// The first few of `items`, and how many more there are.
fn some_of(items: impl ExactSizeIterator<Item = String>, separator: &str) -> String {
    let more = items.len().saturating_sub(NAMED);
    let more = (more > 0).then(|| format!("and {more} more"));
    Vec::from_iter(items.take(NAMED).chain(more)).join(separator)
}
