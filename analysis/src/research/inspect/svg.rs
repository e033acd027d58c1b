//! The delay, the signal, and the signal's autocorrelation and spectrum.

use slackline_replay::run::{Frames, Observer, Settings};
use slackline_throttle::{
    Decision, Micros, Pacing,
    period::{autocorrelation, spectral_density},
};

use super::{Inspection, play};
use crate::research::{
    error::LoadError,
    named::NamedTrace,
    plot::{self, Axis, Mark, Panel, colour},
    series::TimeAxis,
};

/// Ticks in a stretch of the signal: the estimators' default history.
const STRETCH: usize = 512;

impl Inspection {
    /// A plot of the delay, and of the signal with its ACF and PSD, marking what each estimator
    /// picked and the frame beat.
    ///
    /// # Errors
    /// If no packet arrived, or a setting is out of range.
    pub fn svg(&self, settings: &Settings) -> Result<String, LoadError> {
        let nothing = LoadError::new(&self.file, "no packet arrived, so there is nothing to draw");
        let named = self.named.as_ref().ok_or(nothing)?;
        let mut panels = vec![(self.delay_panel(named), 230)];

        let settings = Settings {
            warm_up: Micros::ZERO,
            tail: Micros::ZERO,
            ..named.settings(settings).into_owned()
        };
        let mut signal = Signal(Vec::new());
        play(&named.trace, "none", &settings, &mut signal)
            .map_err(|cause| LoadError::Run(self.file.clone(), cause))?;
        let stretches = Vec::from_iter(signal.0.chunks_exact(signal.0.len().clamp(16, STRETCH)));
        if let Some(middle) = stretches.get(stretches.len() / 2) {
            let (tick_ms, beat) = (settings.timing.tick.ms(), frame_beat(&settings, named));
            let acf = self.marked(acf_panel(&stretches, tick_ms), beat, true);
            let psd = self.marked(psd_panel(&stretches, tick_ms), beat, false);
            panels.extend([(signal_panel(middle), 200), (acf, 250), (psd, 240)]);
        }
        Ok(plot::stack(&panels))
    }

    fn delay_panel(&self, named: &NamedTrace) -> Panel {
        let span = Micros::ZERO..named.trace.end();
        let axis = TimeAxis::new(&span, Micros::millis(1), plot::WIDTH.into());
        let (delays, lost) = axis.link(&named.trace);
        let period = self.period.map_or(String::new(), |period| {
            let (share, length) = (100.0 * period.strength, period.length_ms);
            format!("; {share:.0}% of it repeats every {length:.0} ms")
        });
        let title = format!("{}: {}{period}", self.file, self.kind.name());
        Panel::new(title, Axis::seconds(&span), "ms")
            .with("one-way delay", colour::BLUE, Mark::Trace(delays.line()))
            .with("lost packets", colour::RED, Mark::Rug(lost.events()))
    }

    fn marked(&self, mut panel: Panel, beat: Option<f64>, has_legend: bool) -> Panel {
        let shown = |name: String| if has_legend { name } else { String::new() };
        if let Some(beat) = beat {
            let name = shown(format!("frame beat: {beat:.0} ms"));
            panel = panel.with(name, colour::GREY, Mark::Moment(beat));
        }
        let colours = [colour::ORANGE, colour::GREEN, colour::PURPLE];
        for (row, (estimate, colour)) in self.estimators.iter().zip(colours).enumerate() {
            let share = 100.0 * (estimate.link_share + estimate.frame_beat_share);
            let found = estimate.window_ms.map_or("no period".into(), |window| {
                format!("{window:.0} ms, {share:.0}% of the time")
            });
            let name = shown(format!("{}: {found}", estimate.estimator));
            let pin = Mark::Pin(estimate.window_ms.unwrap_or(-1.0), row);
            panel = panel.with(name, colour, pin);
        }
        panel
    }
}

/// The time in which steady frames come back to the same phase against the quantum. Each of the
/// longer of the two shifts that phase by the fraction by which their ratio misses a whole number.
fn frame_beat(settings: &Settings, named: &NamedTrace) -> Option<f64> {
    let frame_ms = match &settings.frames {
        _ if settings.pacing != Pacing::Frame => return None,
        Frames::Steady(rate) => 1e3 / rate,
        Frames::Lengths(all) => all.iter().map(|one| one.ms()).sum::<f64>() / all.len() as f64,
        Frames::Rows => named.trace.interval().ms(),
    };
    let quantum_ms = settings.timing.quantum.ms();
    let longer = frame_ms.max(quantum_ms);
    let ratio = longer / frame_ms.min(quantum_ms);
    Some(longer / (ratio - ratio.round()).abs()).filter(|beat| beat.is_finite())
}

/// Each tick's time and signal.
struct Signal(Vec<(Micros, f32)>);

impl Observer for Signal {
    fn tick(&mut self, time: Micros, decision: &Decision) {
        self.0.push((time, decision.signal.ms() as f32));
    }
}

type Stretch<'a> = &'a [(Micros, f32)];

fn signal_panel(stretch: Stretch) -> Panel {
    let span = stretch[0].0..stretch[stretch.len() - 1].0;
    let points = stretch.iter().map(|it| (it.0.ms() / 1e3, it.1.into()));
    let title = "Signal with the offset held still, over one history of the estimators";
    Panel::new(title, Axis::seconds(&span), "ms")
        .with("", colour::INK, Mark::Level(0.0))
        .with("", colour::BLUE, Mark::Trace(points.collect()))
}

/// The mean of `transform` over the stretches, which is what an estimator sees on average.
fn averaged(stretches: &[Stretch], transform: fn(&[f32]) -> Vec<f32>) -> Vec<f64> {
    let mut mean = Vec::new();
    for stretch in stretches {
        let values = transform(&stretch.iter().map(|tick| tick.1).collect::<Vec<_>>());
        mean.resize(values.len(), 0.0);
        for (sum, value) in mean.iter_mut().zip(values) {
            *sum += f64::from(value) / stretches.len() as f64;
        }
    }
    mean
}

fn acf_panel(stretches: &[Stretch], tick_ms: f64) -> Panel {
    let rho = averaged(stretches, autocorrelation);
    let lags = rho.iter().take(rho.len() / 2 + 1).enumerate();
    let points = lags.map(|(lag, rho)| (lag as f64 * tick_ms, *rho));
    let x = Axis::linear("lag, ms", 0.0..(rho.len() / 2) as f64 * tick_ms);
    let title = "Autocorrelation (ACF), the mean over all such histories";
    Panel::new(title, x, "correlation")
        .with("", colour::INK, Mark::Level(0.0))
        .with("", colour::BLUE, Mark::Line(points.collect()))
}

fn psd_panel(stretches: &[Stretch], tick_ms: f64) -> Panel {
    let power = averaged(stretches, spectral_density);
    let slowest_ms = 2.0 * (power.len() - 1) as f64 * tick_ms;
    // The lowest bins hold less than two cycles.
    let bins = power.iter().enumerate().skip(4);
    let points = Vec::from_iter(bins.map(|(bin, power)| (slowest_ms / bin as f64, *power)));
    let powers = points.iter().map(|point| point.1);
    let (low, high) = powers.fold((0.5, 2.0), |(low, high), y| (y.min(low), y.max(high)));
    let x = Axis::log("period, ms", 2.0 * tick_ms..slowest_ms / 4.0);
    let y = Axis::log("white noise = 1", low.max(1e-3) / 1.5..high * 3.0);
    let panel = Panel::with_axes("Power spectral density (PSD), likewise", x, y);
    panel.with("", colour::BLUE, Mark::Line(points))
}
