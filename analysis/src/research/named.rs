//! A trace with its name, and with what a recording says about its client.

use std::{borrow::Cow, sync::Arc};

use serde::{Deserialize, Serialize};
use slackline_replay::{
    ReadError, Trace,
    import::Capture,
    run::{Frames, HINDSIGHT_LIMIT, RunError, Settings},
};
use slackline_rows::Subject;
use slackline_throttle::{Micros, Pacing};

use super::error::LoadError;

/// A trace, and where it came from.
#[derive(Debug, Clone)]
pub struct NamedTrace {
    /// The file's name, without its folder. A recording is named after its player and session.
    pub name: String,
    /// The kind of link: the name up to its first `-`.
    pub kind: String,
    /// The link.
    pub trace: Trace,
    /// What was assumed in reading it.
    pub warnings: Vec<String>,
    /// Who was recorded, if this is a recording.
    pub subject: Option<Arc<Subject>>,
    /// A recorded client's own frames, which replace those of the settings.
    pub frames: Option<Frames>,
    /// A recorded client's own pacing, which replaces that of the settings.
    pub pacing: Option<Pacing>,
}

/// What planning a sweep has to know of a trace, whose rows may be on another machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    /// The trace's name.
    pub name: String,
    /// Its kind of link.
    pub kind: String,
    /// How long it lasts.
    pub length_ms: f64,
    /// Why it cannot be scored, if it cannot.
    pub refusal: Option<String>,
    is_recording: bool,
    pub(super) takes_hindsight: bool,
}

/// Leaves out recorded sessions that are too short to score, unless nothing else would be left,
/// and gives a warning if it did. A player who left at once should not keep the others from being replayed.
pub fn drop_short_sessions<T>(
    traces: &mut Vec<T>,
    outline: impl Fn(&T) -> Outline,
) -> Option<String> {
    let is_kept = |trace: &T| {
        let outline = outline(trace);
        !outline.is_recording || outline.refusal.is_none()
    };
    let short = traces.iter().filter(|trace| !is_kept(trace)).count();
    (1..traces.len()).contains(&short).then(|| {
        traces.retain(is_kept);
        format!("recorded sessions that are too short to score are left out: {short}")
    })
}

impl NamedTrace {
    /// Names a capture that was read from the file `file_name`.
    ///
    /// # Errors
    /// If every packet was lost.
    pub fn new(file_name: &str, mut capture: Capture) -> Result<Self, LoadError> {
        let name = name_of(file_name, &capture);
        let subject = capture.subject.take();
        let warnings = std::mem::take(&mut capture.warnings);
        let refused = |cause| LoadError::Read(name.clone(), ReadError::Trace(cause));
        let trace = capture.into_trace().map_err(refused)?;
        let (frames, pacing) = match subject.as_ref().map(|it| it.pacing.parse()) {
            None => (None, None),
            // Its packets left on deadlines, so they say nothing of its frames.
            Some(Ok(Pacing::Deadline)) => (None, Some(Pacing::Deadline)),
            Some(_) => (Some(Frames::Rows), None),
        };
        Ok(Self {
            kind: kind_of(&name),
            name,
            trace,
            warnings,
            subject,
            frames,
            pacing,
        })
    }

    /// As [`new`](Self::new), for all the captures of one file.
    pub fn all(file_name: &str, captures: Vec<Capture>) -> Result<Vec<Self>, LoadError> {
        let named = |capture| Self::new(file_name, capture);
        captures.into_iter().map(named).collect()
    }

    /// `settings`, with a recorded client's own frames and pacing.
    pub fn settings<'a>(&self, settings: &'a Settings) -> Cow<'a, Settings> {
        let mut settings = Cow::Borrowed(settings);
        if let Some(frames) = &self.frames {
            settings.to_mut().frames = frames.clone();
        }
        if let Some(pacing) = self.pacing {
            settings.to_mut().pacing = pacing;
        }
        settings
    }

    /// Refuses a trace that ends before its warm-up and tail are over, without running it.
    pub fn check(&self, settings: &Settings) -> Result<(), LoadError> {
        let refusal = self.refusal(settings);
        refusal.map_or(Ok(()), |cause| {
            Err(LoadError::Run(self.name.clone(), cause))
        })
    }

    fn refusal(&self, settings: &Settings) -> Option<RunError> {
        let (length, warm_up, tail) = (self.trace.end(), settings.warm_up, settings.tail);
        (length < warm_up + tail).then_some(RunError::TooShort {
            length,
            warm_up,
            tail,
        })
    }

    /// What was assumed in reading the trace, and where a replay of it departs from live play.
    pub fn warnings_under(&self, settings: &Settings) -> Vec<String> {
        let ceiling = settings.ceiling_warning(&self.trace);
        self.warnings.iter().cloned().chain(ceiling).collect()
    }

    /// The trace without its rows.
    pub fn outline(&self, settings: &Settings) -> Outline {
        Outline {
            name: self.name.clone(),
            kind: self.kind.clone(),
            length_ms: self.trace.end().ms(),
            refusal: self.refusal(settings).map(|cause| cause.to_string()),
            is_recording: self.subject.is_some(),
            takes_hindsight: self.trace.end() <= HINDSIGHT_LIMIT,
        }
    }

    /// `None` if no packet arrived in that time.
    pub(super) fn cut(&self, from: Micros, to: Micros, name: String) -> Option<Self> {
        Some(Self {
            name,
            kind: self.kind.clone(),
            trace: self.trace.cut(from, to).ok()?,
            warnings: Vec::new(),
            subject: self.subject.clone(),
            frames: self.frames.clone(),
            pacing: self.pacing,
        })
    }
}

/// What to call a capture from the file `file_name`.
pub(super) fn name_of(file_name: &str, capture: &Capture) -> String {
    let Some(subject) = &capture.subject else {
        return file_name.into();
    };
    let kind = subject.connection.replace('-', "");
    let kind = if kind.is_empty() { "recording" } else { &kind };
    format!("{kind}-{}-{}", subject.player, subject.session)
}

/// The kind of link in a file's name: up to its first `-`, or else its first `.`.
fn kind_of(name: &str) -> String {
    let kind = name.split_once('-').or_else(|| name.split_once('.'));
    kind.map_or(name, |(kind, _)| kind).to_lowercase()
}
