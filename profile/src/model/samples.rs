//! Sums of samples.

use super::units::Cycles;
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

/// Sums of variances saturate here, because JSON cannot represent infinity.
pub(super) const MAX_VARIANCE: f64 = 1e300;

/// The sufficient statistics of a set of samples with varying periods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize_tuple, Deserialize_tuple)]
pub struct Samples {
    pub count: u64,
    /// The sum of the samples' periods: cycles for CPU time, and otherwise the unit of the sampled event.
    pub weight: u64,
    /// The sum of the squares of their periods.
    pub variance: f64,
    #[serde(default, skip_serializing_if = "TimeParts::is_zero")]
    pub parts: TimeParts,
}

/// What the kernel and the probes have to do with a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize_tuple, Deserialize_tuple)]
pub struct TimeParts {
    /// The part of the time that was spent in the kernel.
    pub kernel: Cycles,
    /// The estimated time of the inline probes. It has already been subtracted.
    pub probe_effect: Cycles,
    /// A bound on the error of `probe_effect`.
    pub probe_error: Cycles,
}

impl TimeParts {
    pub const ZERO: Self = Self { kernel: Cycles::ZERO, probe_effect: Cycles::ZERO, probe_error: Cycles::ZERO };

    pub(super) fn is_zero(&self) -> bool {
        *self == Self::ZERO
    }

    pub(crate) fn add_values(&mut self, other: &Self) {
        self.kernel += other.kernel;
        self.probe_effect += other.probe_effect;
        self.probe_error += other.probe_error;
    }

    /// Each difference saturates at 0.
    pub(crate) fn subtract_part(&self, part: &Self) -> Self {
        Self {
            kernel: self.kernel - part.kernel,
            probe_effect: self.probe_effect - part.probe_effect,
            probe_error: self.probe_error - part.probe_error,
        }
    }
}

impl Samples {
    /// The weight of samples of CPU time.
    pub fn to_cycles(self) -> Cycles {
        Cycles(self.weight)
    }

    /// Keeps the variance, since the scale comes from a more precise clock.
    pub(crate) fn scale_weight(self, scale: f64) -> Self {
        let parts = TimeParts { kernel: Cycles((self.parts.kernel.to_f64() * scale) as u64), ..self.parts };
        Self { weight: (self.weight as f64 * scale) as u64, parts, ..self }
    }

    /// Whether they mostly interrupted the instruction after the slow one. A page fault returns to its own instruction.
    pub(crate) fn has_skid(&self) -> bool {
        self.parts.kernel.0 <= self.weight / 2
    }

    pub(crate) fn add_values(&mut self, other: &Samples) {
        self.parts.add_values(&other.parts);
        self.count = self.count.saturating_add(other.count);
        self.weight = self.weight.saturating_add(other.weight);
        self.variance = (self.variance + other.variance).min(MAX_VARIANCE);
    }
}
