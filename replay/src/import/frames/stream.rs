//! One swap chain's frames, checked against the log's own clock.

use slackline_throttle::Micros;

use crate::{ReadError, table::Unit};

const MAX_FRAME_MS: f64 = 60_000.0;
/// Frames are compared with the clock this many at a time, which evens out rounding.
const BLOCK: usize = 32;

/// A frame that the game made, in the file's own units.
#[derive(Debug, Clone, Copy)]
struct Frame {
    length: f64,
    /// The lengths of the generated frames since the game's last.
    generated: f32,
    /// NaN if the log has no clock.
    elapsed: f64,
}

/// What else the log says about its frames' lengths.
#[derive(Debug, Clone, Copy)]
pub(super) struct Evidence {
    /// The unit that the header states.
    pub unit: Option<Unit>,
    /// Whether a rate or a clock shows the column to be frame times, whatever its unit.
    pub is_confirmed: bool,
    /// Whether the clock is known to count a unit of time, as against ticks of the processor.
    pub has_true_clock: bool,
}

#[derive(Debug, Default)]
pub(super) struct Stream {
    frames: Vec<Frame>,
    pending: f32,
    /// How many frames a driver or an upscaler made up between the game's.
    pub generated: usize,
}

impl Stream {
    pub fn len(&self) -> usize {
        self.frames.len()
    }

    pub fn push(&mut self, length: f64, elapsed: Option<f64>) {
        self.frames.push(Frame {
            length,
            generated: std::mem::take(&mut self.pending),
            elapsed: elapsed.unwrap_or(f64::NAN),
        });
    }

    pub fn push_generated(&mut self, length: f64) {
        self.pending += length as f32;
        self.generated += 1;
    }

    /// The lengths of the game's frames.
    pub fn finish(self, evidence: Evidence) -> Result<Vec<Micros>, ReadError> {
        // A generated frame either has a share of the game's frame, or repeats its whole length.
        let shared = |frame: &Frame| frame.length + f64::from(frame.generated);
        let own = |frame: &Frame| frame.length;
        let agrees = |ratio: f64| (0.9..1.1).contains(&ratio);
        let length: fn(&Frame) -> f64 = match self.clock_ratio(shared) {
            Some(ratio) if !agrees(ratio) && self.clock_ratio(own).is_some_and(agrees) => own,
            Some(ratio) if !agrees(ratio) && evidence.has_true_clock => {
                return Err(ReadError::new(format!(
                    "the log's own clock advances {ratio:.1} frames' time for each row, so it holds \
                     samples and not every frame. Log every frame: in MangoHud, set log_interval=0"
                )));
            }
            _ => shared,
        };

        let mean = self.frames.iter().map(length).sum::<f64>() / self.len() as f64;
        let first = evidence.unit.unwrap_or(Unit::Milliseconds);
        let others = [Unit::Microseconds, Unit::Nanoseconds, Unit::Seconds];
        let is_open = evidence.unit.is_none() && evidence.is_confirmed;
        let mut units = [first]
            .into_iter()
            .chain(others.into_iter().filter(|_| is_open));
        let Some(unit) = units.find(|unit| (0.2..=500.0).contains(&unit.to_ms(mean))) else {
            return Err(ReadError::new(format!(
                "frames of {:.3} ms on average are no game's; if these are not milliseconds, \
                 name the unit in the header, as in frame_s or frame_us",
                first.to_ms(mean)
            )));
        };
        let lengths = self.frames.iter().map(|frame| unit.to_ms(length(frame)));
        let check = |(index, ms): (usize, f64)| match ms <= MAX_FRAME_MS {
            true => Ok(Micros::from_ms(ms.max(1e-3))),
            false => Err(ReadError::new(format!(
                "frame {} takes {ms:.0} ms, which is not a frame time between 0 and 60,000 ms",
                index + 1
            ))),
        };
        lengths.enumerate().map(check).collect()
    }

    /// The median of elapsed time over the frames' lengths, which a pause does not move. Units
    /// differ by powers of 1,000, so those are divided out.
    fn clock_ratio(&self, length: impl Fn(&Frame) -> f64) -> Option<f64> {
        let ratio = |block: &[Frame]| {
            let elapsed = block[block.len() - 1].elapsed - block[0].elapsed;
            elapsed / block[1..].iter().map(&length).sum::<f64>()
        };
        let mut ratios = Vec::from_iter(self.frames.chunks_exact(BLOCK).map(ratio));
        ratios.retain(|ratio| ratio.is_finite());
        ratios.sort_unstable_by(f64::total_cmp);
        // A clock in whole seconds stands still for most blocks, and so says nothing.
        let is_fine = ratios.get(ratios.len() / 10).is_some_and(|it| *it > 0.0);
        let median = ratios.get(ratios.len() / 2).filter(|_| is_fine)?;
        Some(median / 1000_f64.powf((median * 2.0).log(1000.0).floor()))
    }
}
