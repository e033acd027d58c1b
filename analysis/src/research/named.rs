//! A trace with its name, and with what a recording says about its client.

use std::{borrow::Cow, sync::Arc};

use serde::{Deserialize, Serialize};
use slackline_replay::{
    Profile, ReadError, Trace,
    import::{Capture, Measured, WHOLE_FILE},
    run::{Frames, HINDSIGHT_LIMIT, RunError, Settings},
};
use slackline_rows::Subject;
use slackline_throttle::{Micros, Pacing};

use super::error::LoadError;

/// A trace, and where it came from.
#[derive(Debug, Clone)]
pub struct NamedTrace {
    /// The file's name, without its folder, and then `#` and the link's if the file names one.
    /// A recording is named after its player and session.
    pub name: String,
    /// The kind of link: the file's name up to its first `-`.
    pub kind: String,
    /// Whether it is a recorded session or another named link, of which a file may hold many.
    pub is_one_of_many: bool,
    /// The link.
    pub trace: Trace,
    /// How it was read, in one line.
    pub read_as: String,
    /// What was assumed in reading it.
    pub warnings: Vec<String>,
    /// Who was recorded, if this is a recording.
    pub subject: Option<Arc<Subject>>,
    /// A recorded client's own frames, which replace those of the settings.
    pub frames: Option<Frames>,
    /// A recorded client's own pacing, which replaces that of the settings.
    pub pacing: Option<Pacing>,
    /// What the game's server measured, if this is a slack log. Its tick replaces the quantum.
    pub measured: Option<Measured>,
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
    is_one_of_many: bool,
    pub(super) takes_hindsight: bool,
    pub(super) logged: Option<Logged>,
}

/// A slack log's figures over all of its inputs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Logged {
    pub inputs: usize,
    pub buffering_ms: f64,
    pub starved_share: f64,
    pub quantum_ms: Option<f64>,
}

/// Sets the quantum to `ms`. The server's tick follows, unless it differed from the quantum.
pub(super) fn set_quantum(settings: &mut Settings, ms: f64) {
    let (timing, quantum) = (&mut settings.timing, Micros::from_ms(ms));
    if timing.tick == timing.quantum {
        timing.tick = quantum;
    }
    timing.quantum = quantum;
}

/// What a replay of a slack log has to assume, in a sentence that has no capital and no full stop.
pub(super) fn slack_log_assumptions(settings: &Settings) -> &'static str {
    match settings.client {
        None => {
            "a slack log mixes the link with the game's own steering. The replay assumes that the \
             client's lead was constant, so that all change in slack is the link's; that a tick \
             with no input would have fared like the last input; and that the client runs \
             Slackline's own clock. For a client that only obeys hints, pass --client"
        }
        Some(_) => {
            "a slack log mixes the link with the game's own steering. The replay assumes that the \
             client obeyed the game's hints as --client says, and takes that steering out; and that \
             a tick with no input would have fared like the last input"
        }
    }
}

/// Leaves out recorded sessions and named links that are too short to score, unless nothing else would be left,
/// and gives a warning if it did. A player who left at once should not keep the others from being replayed.
pub fn drop_short_sessions<T>(
    traces: &mut Vec<T>,
    outline: impl Fn(&T) -> Outline,
) -> Option<String> {
    let is_kept = |trace: &T| {
        let outline = outline(trace);
        !outline.is_one_of_many || outline.refusal.is_none()
    };
    let short = traces.iter().filter(|trace| !is_kept(trace)).count();
    (1..traces.len()).contains(&short).then(|| {
        traces.retain(is_kept);
        format!("sessions or links that are too short to score are left out: {short}")
    })
}

impl NamedTrace {
    /// Names a capture that was read from the file `file_name`.
    ///
    /// # Errors
    /// If every packet was lost.
    pub fn new(file_name: &str, mut capture: Capture) -> Result<Self, LoadError> {
        let (name, read_as) = (name_of(file_name, &capture), capture.reading());
        let subject = capture.subject.take();
        let is_one_of_many = subject.is_some() || capture.link.is_some();
        let warnings = std::mem::take(&mut capture.warnings);
        let measured = capture.facts.measured.take();
        let refused = |cause| LoadError::Read(name.clone(), ReadError::Trace(cause));
        let trace = capture.into_trace().map_err(refused)?;
        let (frames, pacing) = match subject.as_ref().map(|it| it.pacing.as_str()) {
            // Each delay holds the input's wait for a frame already.
            _ if measured.is_some() => (None, Some(Pacing::Deadline)),
            Some(Subject::GAME_PACING) => (None, Some(Pacing::Deadline)),
            None => (None, None),
            // Its packets left on deadlines, so they say nothing of its frames.
            Some(pacing) if pacing == Pacing::Deadline.name() => (None, Some(Pacing::Deadline)),
            Some(_) => (Some(Frames::Rows), None),
        };
        Ok(Self {
            kind: kind_of(if subject.is_some() { &name } else { file_name }),
            is_one_of_many,
            name,
            trace,
            read_as,
            warnings,
            subject,
            frames,
            pacing,
            measured,
        })
    }

    /// A minute of a simulated link.
    pub fn generated(profile: Profile) -> Self {
        Self {
            name: profile.name().into(),
            kind: profile.name().into(),
            is_one_of_many: false,
            trace: profile.generate(1, Micros::millis(60_000)),
            read_as: String::new(),
            warnings: Vec::new(),
            subject: None,
            frames: None,
            pacing: None,
            measured: None,
        }
    }

    /// As [`new`](Self::new), for all the captures of one file. A link that lost every packet is
    /// left out with a warning, if another did not.
    pub fn all(file_name: &str, captures: Vec<Capture>) -> Result<Vec<Self>, LoadError> {
        let named = |capture| Self::new(file_name, capture);
        let (heard, silent): (Vec<_>, Vec<_>) =
            captures.into_iter().partition(|it| it.facts.samples > 0);
        if heard.is_empty() {
            return silent.into_iter().map(named).collect();
        }
        let mut all: Vec<Self> = heard.into_iter().map(named).collect::<Result<_, _>>()?;
        for capture in silent {
            let link = capture.link.unwrap_or_default();
            let of_the_file = |text: &String| text.starts_with(WHOLE_FILE);
            all[0]
                .warnings
                .extend(capture.warnings.into_iter().filter(of_the_file));
            all[0].warnings.push(format!(
                "{WHOLE_FILE}{link:?} is left out, since all its packets were lost"
            ));
        }
        Ok(all)
    }

    /// `settings`, with a recorded client's own frames and pacing, and a slack log's own tick and rate.
    pub fn settings<'a>(&self, settings: &'a Settings) -> Cow<'a, Settings> {
        let mut settings = Cow::Borrowed(settings);
        if let Some(frames) = &self.frames {
            settings.to_mut().frames = frames.clone();
        }
        if let Some(pacing) = self.pacing {
            settings.to_mut().pacing = pacing;
        }
        if let Some(ms) = self.measured.as_ref().and_then(|it| it.quantum_ms) {
            set_quantum(settings.to_mut(), ms);
        }
        // A game's client is steered only as often as it sends, so it sends as often as in its log.
        if let Some((measured, mut client)) = self.measured.as_ref().zip(settings.client) {
            let gap = measured.mean_gap() - settings.timing.quantum / 2;
            client.gap = client.gap.max(gap);
            settings.to_mut().client = Some(client);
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
        let assumed = self
            .measured
            .as_ref()
            .map(|_| slack_log_assumptions(settings).into());
        self.warnings
            .iter()
            .cloned()
            .chain(assumed)
            .chain(ceiling)
            .collect()
    }

    /// The trace without its rows.
    pub fn outline(&self, settings: &Settings) -> Outline {
        Outline {
            name: self.name.clone(),
            kind: self.kind.clone(),
            length_ms: self.trace.end().ms(),
            refusal: self.refusal(settings).map(|cause| cause.to_string()),
            is_one_of_many: self.is_one_of_many,
            takes_hindsight: self.trace.end() <= HINDSIGHT_LIMIT,
            logged: self.measured.as_ref().map(|it| Logged {
                inputs: self.trace.len(),
                buffering_ms: it.measured_buffering_ms,
                starved_share: it.measured_starved_share,
                quantum_ms: it.quantum_ms,
            }),
        }
    }

    /// A stretch of it, under another name. `None` if no packet arrived in that time.
    pub fn cut(&self, from: Micros, to: Micros, name: String) -> Option<Self> {
        Some(Self {
            name,
            kind: self.kind.clone(),
            is_one_of_many: self.is_one_of_many,
            trace: self.trace.cut(from, to).ok()?,
            read_as: self.read_as.clone(),
            warnings: Vec::new(),
            subject: self.subject.clone(),
            frames: self.frames.clone(),
            pacing: self.pacing,
            measured: self.measured.as_ref().map(|it| it.cut(from, to)),
        })
    }
}

/// What to call a capture from the file `file_name`.
pub(super) fn name_of(file_name: &str, capture: &Capture) -> String {
    let Some(subject) = &capture.subject else {
        let link = capture.link.as_ref();
        return link.map_or(file_name.into(), |link| format!("{file_name}#{link}"));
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
