//! A histogram of buffering with fixed bins, so that any two merge exactly.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const BINS: usize = 48;

/// Commands counted by how long they were buffered. A starved command counts as 0.
///
/// Bins are 2 ms wide below 32 ms. Each doubling above that has eight bins, and the last bin,
/// from 480 ms, has no upper end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Histogram([u32; BINS]);

impl Default for Histogram {
    fn default() -> Self {
        Self([0; BINS])
    }
}

impl Histogram {
    /// The number of bins.
    pub const BINS: usize = BINS;

    /// Counts one command.
    pub fn record(&mut self, buffering_us: i64) {
        let ms = (buffering_us / 1000).clamp(0, 511) as u32;
        let bin = if ms < 32 {
            ms / 2
        } else {
            let shift = ms.ilog2() - 3;
            8 * shift + (ms >> shift) - 8
        };
        let count = &mut self.0[bin as usize];
        *count = count.saturating_add(1);
    }

    /// Adds the commands of `other`.
    pub fn merge(&mut self, other: &Self) {
        for (count, more) in self.0.iter_mut().zip(other.0) {
            *count = count.saturating_add(more);
        }
    }

    /// The count in each bin.
    pub fn counts(&self) -> &[u32] {
        &self.0
    }

    /// The same, without the empty bins at the end.
    pub fn used(&self) -> &[u32] {
        let last = self.0.iter().rposition(|&count| count > 0);
        &self.0[..last.map_or(0, |last| last + 1)]
    }
}

/// Empty bins at the end are left out.
impl Serialize for Histogram {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.used().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Histogram {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let counts = Vec::<u32>::deserialize(deserializer)?;
        let mut histogram = Self::default();
        let too_many = || de::Error::invalid_length(counts.len(), &"at most 48 bins");
        let used = histogram.0.get_mut(..counts.len()).ok_or_else(too_many)?;
        used.copy_from_slice(&counts);
        Ok(histogram)
    }
}
