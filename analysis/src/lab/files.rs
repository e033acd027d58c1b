//! The captures that settings name.

use std::sync::Arc;

use slackline_replay::Trace;
use slackline_throttle::Micros;

use crate::research::load::LoadError;

/// What the names in [`Settings`](super::Settings) stand for.
#[derive(Clone, Debug, Default)]
pub struct Files {
    /// The trace.
    pub trace: Option<Arc<Trace>>,
    /// The frames' lengths.
    pub frames: Option<Arc<[Micros]>>,
}

impl Files {
    /// The most rows of a trace, or frames, that are stored with a result: 16 minutes at 10 ms.
    pub const MAX_STORED_ROWS: usize = 100_000;

    /// The `content` of the file with this `name`, if a file is named.
    pub(super) fn content<T: Clone>(
        name: &Option<String>,
        content: &Option<T>,
    ) -> Result<Option<T>, LoadError> {
        let content = |name| content.clone().ok_or_else(|| Self::missing(name));
        name.as_deref().map(content).transpose()
    }

    pub(super) fn missing(name: &str) -> LoadError {
        let problem = format!(
            "the result was stored without this file, by an older version or because the file has \
             over {} rows, so it cannot be played; run `slackline lab --store` again",
            Self::MAX_STORED_ROWS
        );
        LoadError::new(format_args!("{name:?}"), problem)
    }
}
