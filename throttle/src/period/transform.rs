//! The spectrum and autocorrelation of a real signal through one pair of shared FFT plans.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex32;

use super::sum_pairs;

/// The longest signal whose work space fits on the stack.
pub(super) const MAX_ON_STACK: usize = 2048;
/// A mean square below this is rounding error, not a signal.
const SILENCE: f32 = 1e-10;

/// Plans are shared by every client, and only looked up when one is built.
static PLANNER: LazyLock<Mutex<RealFftPlanner<f32>>> = LazyLock::new(Mutex::default);

/// Transforms signals of up to a given length, padded to twice that so that no lag wraps around.
pub(super) struct Transform {
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
}

/// One signal on its way through the transform.
pub(super) struct Work<'a> {
    transform: &'a Transform,
    real: &'a mut [f32],
    bins: &'a mut [Complex32],
    scratch: &'a mut [Complex32],
    count: usize,
    energy: f32,
}

impl Transform {
    pub fn new(longest: usize) -> Self {
        let size = 2 * longest.max(2).next_power_of_two();
        let mut planner = PLANNER.lock().unwrap_or_else(PoisonError::into_inner);
        Self {
            forward: planner.plan_fft_forward(size),
            inverse: planner.plan_fft_inverse(size),
        }
    }

    pub fn bins(&self) -> usize {
        self.forward.complex_len()
    }

    /// Runs `job` on the signal less its mean; `None` if nothing is left of it.
    ///
    /// The work space is on the stack: a client then holds none, and a tick allocates none.
    pub fn with_centred<R>(
        &self,
        signal: [&[f32]; 2],
        job: impl FnOnce(&mut Work<'_>) -> R,
    ) -> Option<R> {
        const LARGE: usize = 2 * MAX_ON_STACK;
        let complex = self.bins()
            + self
                .forward
                .get_scratch_len()
                .max(self.inverse.get_scratch_len());
        let size = self.forward.len();
        if size <= 1024 && complex <= 1025 {
            self.run(&mut [0.0; 1024], &mut [Complex32::ZERO; 1025], signal, job)
        } else if size <= LARGE && complex <= LARGE + 1 {
            self.run_large(signal, job)
        } else {
            self.run(
                &mut vec![0.0; size],
                &mut vec![Complex32::ZERO; complex],
                signal,
                job,
            )
        }
    }

    // Apart, so that the usual size does not pay for this one's stack frame.
    #[inline(never)]
    fn run_large<R>(&self, signal: [&[f32]; 2], job: impl FnOnce(&mut Work<'_>) -> R) -> Option<R> {
        self.run(
            &mut [0.0; 2 * MAX_ON_STACK],
            &mut [Complex32::ZERO; 2 * MAX_ON_STACK + 1],
            signal,
            job,
        )
    }

    fn run<R>(
        &self,
        real: &mut [f32],
        complex: &mut [Complex32],
        [older, newer]: [&[f32]; 2],
        job: impl FnOnce(&mut Work<'_>) -> R,
    ) -> Option<R> {
        let count = older.len() + newer.len();
        let real = &mut real[..self.forward.len()];
        real[..older.len()].copy_from_slice(older);
        real[older.len()..count].copy_from_slice(newer);
        let signal = &mut real[..count];
        // Measuring from the first sample keeps a constant exactly zero, however large it is.
        let first = *signal.first()?;
        let mean = sum_pairs(signal, signal, |sample, _| sample - first) / count as f32;
        signal
            .iter_mut()
            .for_each(|sample| *sample = *sample - first - mean);
        let energy = sum_pairs(signal, signal, |a, b| a * b);
        let (bins, scratch) = complex.split_at_mut(self.bins());
        (energy.is_finite() && energy > SILENCE * count as f32).then(|| {
            job(&mut Work {
                transform: self,
                real,
                bins,
                scratch,
                count,
                energy,
            })
        })
    }
}

impl Work<'_> {
    /// The centred signal, until [`power`](Self::power) uses it up.
    pub fn signal(&self) -> &[f32] {
        &self.real[..self.count]
    }

    /// The DFT of the autocorrelation, in the real parts. By the Wiener–Khinchin theorem that is
    /// the squared magnitude of the signal's own DFT.
    pub fn power(&mut self) -> &[Complex32] {
        let done = self
            .transform
            .forward
            .process_with_scratch(self.real, self.bins, self.scratch);
        done.expect("the buffers have the plan's lengths");
        let scale = self.energy.recip();
        self.bins
            .iter_mut()
            .for_each(|bin| *bin = (bin.norm_sqr() * scale).into());
        self.bins
    }

    /// The autocorrelation, from the [`power`](Self::power) just taken.
    pub fn autocorrelation(&mut self) -> &[f32] {
        let done = self
            .transform
            .inverse
            .process_with_scratch(self.bins, self.real, self.scratch);
        done.expect("the buffers have the plan's lengths, and power is real");
        let scale = (self.real.len() as f32).recip();
        let rho = &mut self.real[..self.count];
        rho.iter_mut().for_each(|value| *value *= scale);
        rho
    }
}
