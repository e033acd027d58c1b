//! The network, and its file.
//!
//! A file is `SLFC`, the format's version, each layer's weights (a row for each input, then the
//! biases) and an FNV-1a hash of all that: little-endian `u32` and `f32` throughout.

use std::fmt;
use std::sync::{Arc, LazyLock};

use super::features::{INPUTS, LEVELS, View};
use super::math::{decay, larger};

const MAGIC: [u8; 4] = *b"SLFC";
const VERSION: u32 = 2;
/// Format 1 lacks the last inputs, which describe the second price and the slew.
const INPUTS_IN_FORMAT_1: usize = 64;
const FIRST: usize = 32;
const SECOND: usize = 24;

/// Why a model was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ModelError {
    /// Its file could not be read, for the reason that the system gave.
    Unreadable(String),
    /// It was given to a policy other than `forecast`.
    NotForecast,
    /// The bytes do not start as a model does.
    NotAModel,
    /// It has this version of the format, which this release cannot read.
    Version(u32),
    /// Its length, its hash or a weight is wrong.
    Damaged,
}

impl fmt::Display for ModelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unreadable(cause) => cause,
            Self::NotForecast => "this policy takes no model; forecast does",
            Self::NotAModel => "this is not a forecast model; `slackline train` writes one",
            Self::Version(version) => {
                write!(
                    f,
                    "the model has format {version} and this release reads 1 to "
                )?;
                return write!(f, "{VERSION}; upgrade, or train it again");
            }
            Self::Damaged => "the model is damaged; copy it again as binary, or train it again",
        })
    }
}

impl std::error::Error for ModelError {}

/// The output that sets the margin. Those before it score the levels.
pub const MARGIN: usize = LEVELS;
/// The output that sets the expected need.
pub const NEED: usize = LEVELS + 1;
/// The output that sets the risk.
pub const RISK: usize = LEVELS + 2;
/// The number of outputs, rounded up to whole vectors.
pub const OUTPUTS: usize = 20;
/// Each layer's inputs and outputs.
pub const LAYERS: [(usize, usize); 3] = [(INPUTS, FIRST), (FIRST, SECOND), (SECOND, OUTPUTS)];
/// The number of weights, biases included.
pub const WEIGHTS: usize = (INPUTS + 1) * FIRST + (FIRST + 1) * SECOND + (SECOND + 1) * OUTPUTS;

/// What the network says. Delays are milliseconds above the view's `centre + frame_wait`.
#[derive(Clone, Copy)]
pub struct Estimate {
    /// The weight that each level got; they add up to 1.
    pub shares: [f32; LEVELS],
    /// The weighted mean of the levels.
    pub level: f32,
    /// That mean plus the margin.
    pub target: f32,
    /// The median of the need when the target reaches the client.
    pub need: f32,
    /// The chance that a command made at the target then starves.
    pub risk: f32,
}

/// From an output to milliseconds: linear near zero for fine steps, and quadratic for reach.
fn to_ms(output: f32) -> f32 {
    output * (4.0 + output.abs())
}

/// The derivative of the map from an output to milliseconds.
pub fn to_ms_slope(output: f32) -> f32 {
    4.0 + 2.0 * output.abs()
}

/// Reads the network's outputs: a softmax gives the levels' shares, and a sigmoid the risk.
#[inline]
pub fn decode_outputs(outputs: &[f32; OUTPUTS], levels: &[f32; LEVELS]) -> Estimate {
    let best = outputs[..LEVELS].iter().copied().fold(f32::MIN, larger);
    let scores: [f32; LEVELS] = std::array::from_fn(|level| decay(outputs[level] - best));
    let scale = 1.0 / scores.iter().sum::<f32>();
    let shares = scores.map(|score| score * scale);
    let level = shares.iter().zip(levels).map(|(a, b)| a * b).sum();
    let odds = decay(-outputs[RISK].abs());
    Estimate {
        shares,
        level,
        target: level + to_ms(outputs[MARGIN]),
        need: levels[2] + to_ms(outputs[NEED]),
        risk: if outputs[RISK] < 0.0 { odds } else { 1.0 } / (1.0 + odds),
    }
}

#[derive(PartialEq)]
struct Layer<const IN: usize, const OUT: usize> {
    rows: [[f32; OUT]; IN],
    biases: [f32; OUT],
}

impl<const IN: usize, const OUT: usize> Layer<IN, OUT> {
    /// Reads a row for each of the first `inputs`. Any further input has no effect.
    fn take(inputs: usize, weights: &mut impl Iterator<Item = f32>) -> Self {
        let mut row = || std::array::from_fn(|_| weights.next().unwrap_or(0.0));
        Self {
            rows: std::array::from_fn(|input| if input < inputs { row() } else { [0.0; OUT] }),
            biases: row(),
        }
    }

    #[inline]
    fn apply(&self, inputs: &[f32; IN]) -> [f32; OUT] {
        let mut sums = self.biases;
        for (row, input) in self.rows.iter().zip(inputs) {
            for (sum, weight) in sums.iter_mut().zip(row) {
                *sum += weight * input;
            }
        }
        sums
    }
}

/// One set of weights, shared by all the clients that use it.
#[derive(PartialEq)]
#[repr(align(64))]
pub(crate) struct Model {
    first: Layer<INPUTS, FIRST>,
    second: Layer<FIRST, SECOND>,
    last: Layer<SECOND, OUTPUTS>,
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Model")
    }
}

impl Model {
    /// The most that is read of a file. A model is far shorter, so a cut file is refused.
    pub(crate) const MAX_BYTES: u64 = 1 << 20;

    pub(crate) fn shipped() -> Arc<Self> {
        static SHIPPED: LazyLock<Arc<Model>> = LazyLock::new(|| {
            let model = Model::from_bytes(include_bytes!("model.bin"));
            Arc::new(model.expect("the shipped model is whole"))
        });
        SHIPPED.clone()
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self, ModelError> {
        let ([MAGIC, version, weights @ .., hash], rest) = bytes.as_chunks::<4>() else {
            return Err(ModelError::NotAModel);
        };
        let inputs = match u32::from_le_bytes(*version) {
            1 => INPUTS_IN_FORMAT_1,
            VERSION => INPUTS,
            other => return Err(ModelError::Version(other)),
        };
        let is_whole = weights.len() == WEIGHTS - (INPUTS - inputs) * FIRST && rest.is_empty();
        let is_intact = is_whole && u32::from_le_bytes(*hash) == fnv(&bytes[..bytes.len() - 4]);
        let mut weights = weights.iter().map(|&word| f32::from_le_bytes(word));
        if !(is_intact && weights.clone().all(f32::is_finite)) {
            return Err(ModelError::Damaged);
        }
        Ok(Self {
            first: Layer::take(inputs, &mut weights),
            second: Layer::take(FIRST, &mut weights),
            last: Layer::take(SECOND, &mut weights),
        })
    }

    /// `None` if the arithmetic overflowed, as it can with odd weights.
    pub(crate) fn estimate(&self, view: &View) -> Option<Estimate> {
        let rectify = |sum| larger(sum, 0.0);
        let first = self.first.apply(&view.inputs).map(rectify);
        let second = self.second.apply(&first).map(rectify);
        let estimate = decode_outputs(&self.last.apply(&second), &view.levels);
        let sum = estimate.target + estimate.need + estimate.risk;
        sum.is_finite().then_some(estimate)
    }
}

/// The file for these weights.
pub fn encode(weights: &[f32]) -> Vec<u8> {
    let mut bytes = [MAGIC, VERSION.to_le_bytes()].concat();
    bytes.extend(weights.iter().flat_map(|weight| weight.to_le_bytes()));
    bytes.extend(fnv(&bytes).to_le_bytes());
    bytes
}

fn fnv(bytes: &[u8]) -> u32 {
    let mix = |hash: u32, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    bytes.iter().fold(0x811c_9dc5, mix)
}
