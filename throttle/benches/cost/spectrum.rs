//! One estimate over the default history, beside the direct definitions and SciPy.

use std::{f32::consts::TAU, hint::black_box, process::Command, time::Instant};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use slackline_throttle::{Micros, period::Estimator};

const SAMPLES: usize = 512;

fn direct_acf(signal: &[f32]) -> Vec<f32> {
    let mean = signal.iter().sum::<f32>() / signal.len() as f32;
    let centred: Vec<_> = signal.iter().map(|sample| sample - mean).collect();
    let covariance = |lag: usize| -> f32 {
        centred
            .iter()
            .zip(&centred[lag..])
            .map(|(a, b)| a * b)
            .sum()
    };
    let variance = covariance(0);
    (0..signal.len())
        .map(|lag| covariance(lag) / variance)
        .collect()
}

/// The highest bin of the autocorrelation's DFT. `cosines` spares it all trigonometry.
fn direct_psd(signal: &[f32], cosines: &[f32; 2 * SAMPLES]) -> Option<usize> {
    let rho = direct_acf(signal);
    let power = |bin: usize| -> f32 {
        (1..SAMPLES)
            .map(|lag| rho[lag] * cosines[bin * lag % (2 * SAMPLES)])
            .sum()
    };
    let bins = (1..=SAMPLES).map(|bin| (bin, power(bin)));
    bins.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(bin, _)| bin)
}

/// Microseconds a call, in the quickest of nine rounds.
fn time_us<T>(mut job: impl FnMut() -> T) -> f64 {
    let round = |_| {
        let start = Instant::now();
        (0..200).for_each(|_| drop(black_box(job())));
        start.elapsed().as_secs_f64() * 1e6 / 200.0
    };
    (0..9).map(round).fold(f64::INFINITY, f64::min)
}

fn scipy_us(signal: &[f32]) -> Option<f64> {
    let python = std::env::var_os("PYTHON").unwrap_or("python3".into());
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/cost/periodogram.py");
    let samples = signal.iter().map(f32::to_string);
    let output = Command::new(python)
        .arg(script)
        .args(samples)
        .output()
        .ok()?;
    String::from_utf8(output.stdout).ok()?.trim().parse().ok()
}

pub fn compare() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let sample = |tick| 10.0 * (TAU * tick as f32 / 40.0).sin() + rng.random_range(20.0..30.0);
    let signal: Vec<f32> = (0..SAMPLES).map(sample).collect();
    let cosines = std::array::from_fn(|at| (TAU * at as f32 / (2 * SAMPLES) as f32).cos());
    let ours = |estimator: Estimator| {
        let periods = || Micros::millis(80)..=Micros::millis(2400);
        time_us(|| estimator.period(black_box(&signal), Micros::millis(16), periods()))
    };
    let (acf, psd) = (ours(Estimator::Acf), ours(Estimator::Psd));

    println!("one estimate over {SAMPLES} samples");
    println!("                         µs   x ours");
    let row = |name, us: f64, ours: f64| println!("{name:<19} {us:>7.1} {:>8.1}", us / ours);
    row("acf", acf, acf);
    row(
        "direct ACF",
        time_us(|| direct_acf(black_box(&signal))),
        acf,
    );
    row("psd", psd, psd);
    row(
        "direct ACF and DFT",
        time_us(|| direct_psd(black_box(&signal), &cosines)),
        psd,
    );
    match scipy_us(&signal) {
        Some(us) => row("SciPy periodogram", us, psd),
        None => println!("SciPy was skipped: set PYTHON to an interpreter that has it"),
    }
}
