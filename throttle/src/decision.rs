//! What a tick decided, and why.

use crate::{Micros, Offset};

/// A target with its explanation.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Decision {
    /// The offset to ask for: `need + margin`.
    pub target: Offset,
    /// Buffered minus missing input at this tick.
    pub signal: Micros,
    /// The need that the policy expects: a window's extreme, a mean or a forecast.
    pub need: Offset,
    /// How far above `need` the target lies.
    pub margin: Micros,
    /// How far back the policy looked, if it looks at a window.
    pub window: Option<Micros>,
    /// The chance that a command made at the target starves, if the policy estimates one.
    pub risk: Option<f32>,
    /// Which rule gave `need`.
    pub reason: Reason,
    /// Whether the policy wanted a target beyond the bounds.
    pub bounded: bool,
}

/// The rule behind a [`Decision`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// The offset stays where it is.
    Unthrottled,
    /// The min delay seen.
    LeastDelay,
    /// The extreme of a window of fixed length.
    FixedWindow,
    /// The extreme over one period of the signal.
    Period,
    /// As `Period`, where the period is the beat between frames and the quantum, not the link's.
    FrameBeat,
    /// No period was found, so the extreme of the fallback window.
    NoPeriod,
    /// A moving average.
    Smoothed,
    /// A quantile of recent needs.
    Quantile,
    /// The least cost over recent needs.
    Priced,
    /// A forecast of the need.
    Forecast,
    /// The forecast with a margin learned for this client. This and the other experts are followed
    /// while they cost the client clearly less than the forecast alone.
    ExpertMargin,
    /// The smoothed delay, carried on along its trend.
    ExpertTrend,
    /// The max need of a window of fixed length.
    ExpertWindow,
    /// The max need of one period, as zero crossings give it.
    ExpertCrossings,
    /// The same, as the autocorrelation gives it.
    ExpertAcf,
    /// The same, as the power spectral density gives it.
    ExpertPsd,
    /// The constant offset that would have cost least.
    ExpertConstant,
    /// A plain rule, because the forecast's model is missing or gave no finite answer.
    Fallback,
    /// The game's own controller steers, because the client did not respond to hints as expected.
    SteppedBack,
}

impl Reason {
    /// The name used in JSON, SQL and pages.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unthrottled => "unthrottled",
            Self::LeastDelay => "least-delay",
            Self::FixedWindow => "fixed-window",
            Self::Period => "period",
            Self::FrameBeat => "frame-beat",
            Self::NoPeriod => "no-period",
            Self::Smoothed => "smoothed",
            Self::Quantile => "quantile",
            Self::Priced => "priced",
            Self::Forecast => "forecast",
            Self::ExpertMargin => "expert-margin",
            Self::ExpertTrend => "expert-trend",
            Self::ExpertWindow => "expert-window",
            Self::ExpertCrossings => "expert-crossings",
            Self::ExpertAcf => "expert-acf",
            Self::ExpertPsd => "expert-psd",
            Self::ExpertConstant => "expert-constant",
            Self::Fallback => "fallback",
            Self::SteppedBack => "stepped-back",
        }
    }
}
