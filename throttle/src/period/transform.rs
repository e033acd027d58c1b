//! The spectrum and autocorrelation of a real signal through one pair of shared FFT plans.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex32;

use super::math::sum;

/// The longest signal whose work space fits on the stack.
pub(crate) const MAX_ON_STACK: usize = 2048;
/// A mean square below this is rounding error, not a signal.
const SILENCE: f32 = 1e-10;

/// Plans are shared by every client, and only looked up when one is built.
static PLANNER: LazyLock<Mutex<RealFftPlanner<f32>>> = LazyLock::new(Mutex::default);

/// Transforms signals of up to a given length, padded to twice that so that no lag wraps around.
#[derive(Clone)]
pub(crate) struct Transform {
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
}

/// One signal on its way through the transform.
pub(crate) struct Work<'a> {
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
        let run = |real: &mut [f32], complex: &mut [Complex32]| {
            Some(job(&mut Work::new(self, real, complex, signal)?))
        };
        let scratch = usize::max(
            self.forward.get_scratch_len(),
            self.inverse.get_scratch_len(),
        );
        const LARGE: usize = 2 * MAX_ON_STACK;
        match (self.forward.len(), self.bins() + scratch) {
            (..=1024, ..=1025) => on_stack::<1024, 1025, _>(run),
            (..=LARGE, bins) if bins <= LARGE + 1 => on_stack::<LARGE, { LARGE + 1 }, _>(run),
            (size, bins) => run(&mut vec![0.0; size], &mut vec![Complex32::ZERO; bins]),
        }
    }
}

// Not inlined, so that the usual size does not pay for the large one's stack frame.
#[inline(never)]
fn on_stack<const REAL: usize, const COMPLEX: usize, R>(
    run: impl FnOnce(&mut [f32], &mut [Complex32]) -> R,
) -> R {
    run(&mut [0.0; REAL], &mut [Complex32::ZERO; COMPLEX])
}

impl<'a> Work<'a> {
    fn new(
        transform: &'a Transform,
        real: &'a mut [f32],
        complex: &'a mut [Complex32],
        [older, newer]: [&[f32]; 2],
    ) -> Option<Self> {
        let count = older.len() + newer.len();
        let real = &mut real[..transform.forward.len()];
        real[..older.len()].copy_from_slice(older);
        real[older.len()..count].copy_from_slice(newer);
        let signal = &mut real[..count];
        // Measuring from the first sample keeps a constant exactly zero, however large it is.
        let first = *signal.first()?;
        let mean = sum(signal, |sample| sample - first) / count as f32;
        signal.iter_mut().for_each(|it| *it = *it - first - mean);
        let energy = sum(signal, |sample| sample * sample);
        let (bins, scratch) = complex.split_at_mut(transform.bins());
        (energy.is_finite() && energy > SILENCE * count as f32).then_some(Self {
            transform,
            real,
            bins,
            scratch,
            count,
            energy,
        })
    }

    /// The centred signal, until [`power`](Self::power) uses it up.
    pub fn signal(&self) -> &[f32] {
        &self.real[..self.count]
    }

    /// The DFT of the autocorrelation, in the real parts. By the Wiener–Khinchin theorem that is
    /// the squared magnitude of the signal's own DFT.
    pub fn power(&mut self) -> &[Complex32] {
        let (forward, scale) = (&self.transform.forward, self.energy.recip());
        let done = forward.process_with_scratch(self.real, self.bins, self.scratch);
        done.expect("the buffers have the plan's lengths");
        for bin in self.bins.iter_mut() {
            *bin = (bin.norm_sqr() * scale).into();
        }
        self.bins
    }

    /// The autocorrelation, from the [`power`](Self::power) just taken.
    pub fn invert_power(&mut self) -> &[f32] {
        let (inverse, scale) = (&self.transform.inverse, (self.real.len() as f32).recip());
        let done = inverse.process_with_scratch(self.bins, self.real, self.scratch);
        done.expect("the buffers have the plan's lengths, and power is real");
        let rho = &mut self.real[..self.count];
        rho.iter_mut().for_each(|value| *value *= scale);
        rho
    }

    pub fn autocorrelation(&mut self) -> &[f32] {
        self.power();
        self.invert_power()
    }
}
