//! An estimated time, with its clock and its error.

use super::summary::Summary;
use crate::model::{Cycles, Samples, TimeParts, TimestampEstimate};

/// The two-sided 95% quantile of the standard normal distribution.
const Z_95: f64 = 1.96;
/// The run's time without probes is taken to be at least this part of its estimate.
const MIN_RUN_FRACTION: f64 = 0.25;

/// The half-width of the 95% confidence interval of an estimate with this `variance`, rounded down.
pub(super) fn compute_margin(variance: f64) -> u64 {
    (Z_95 * variance.sqrt()) as u64
}

/// The variance of the weight of `part`, given that the weight of `whole` is known. Each sample is either in `part` or
/// outside it, so the variance falls to 0 as the share approaches 0 or 1.
pub(super) fn compute_share_variance(part: Samples, whole: Samples) -> f64 {
    let share = (part.weight as f64 / whole.weight.max(1) as f64).min(1.0);
    (1.0 - share).powi(2) * part.variance + share.powi(2) * (whole.variance - part.variance).max(0.0)
}

/// The method that measured a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Clock {
    /// A timestamp at every label.
    Labels,
    /// Timestamps at a loop's entries and exits.
    Timestamps,
    Samples,
}

impl Clock {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Labels => "labels",
            Self::Timestamps => "timestamps",
            Self::Samples => "samples",
        }
    }
}

/// An estimated CPU time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Time {
    pub cycles: Cycles,
    /// Half the width of the 95% interval for the plain build's time. It includes the effect of the probes.
    pub error: Cycles,
    /// The part of `error` that repeated runs would show.
    pub measurement_error: Cycles,
    pub parts: TimeParts,
    pub clock: Clock,
}

impl Time {
    /// A time that the kernel and the probes have no part in.
    pub fn new(cycles: Cycles, error: Cycles, clock: Clock) -> Self {
        Self { cycles, error, measurement_error: error, parts: TimeParts::ZERO, clock }
    }

    /// Whether probes may have changed the time by more than 10%.
    pub fn is_perturbed(&self) -> bool {
        self.parts.probe_effect + self.parts.probe_error > self.cycles / 10
    }

    /// Computes `error`. Probes change the time itself, and the run's time, which its share refers to.
    pub(crate) fn with_probe_error(self, summary: &Summary) -> Self {
        let (run, own) = (summary.program_cycles.map_or(0.0, Cycles::to_f64), self.parts.probe_error);
        let elsewhere = (summary.probe_error - own).to_f64();
        let min_run = (run - elsewhere).max(MIN_RUN_FRACTION * run);
        let shift = if run > 0.0 { self.cycles.to_f64() * elsewhere / min_run } else { 0.0 };
        let error = self.measurement_error.to_f64().hypot(own.to_f64()).hypot(shift);
        let parts = TimeParts { kernel: self.parts.kernel.min(self.cycles), ..self.parts };
        Self { error: Cycles(error as u64), parts, ..self }
    }

    /// Whether the error is over a quarter of the value.
    pub fn is_imprecise(&self) -> bool {
        self.error > self.cycles / 4
    }

    /// Whether the error that label probes cause exceeds the measured time.
    pub fn is_too_short(&self) -> bool {
        self.clock == Clock::Labels && self.measurement_error > self.cycles
    }

    /// Whether the code was sampled but got no sample, so that only an upper bound is known.
    pub fn has_no_sample(&self) -> bool {
        self.clock == Clock::Samples && self.cycles == Cycles::ZERO
    }

    pub(crate) fn clamp_max(self, limit: Option<Cycles>) -> Self {
        self.with_corrected_cycles(limit.map_or(self.cycles, |limit| self.cycles.min(limit)))
    }

    pub(crate) fn get_upper_bound(&self) -> Cycles {
        self.cycles + self.measurement_error
    }

    /// Lowers `self.cycles` to the upper bound of `parent` if `parent.measurement_error` is less than `self.measurement_error`.
    pub(crate) fn clamp_to_parent(self, parent: Option<Self>) -> Self {
        self.clamp_max(
            parent
                .filter(|parent| parent.measurement_error < self.measurement_error)
                .map(|parent| parent.get_upper_bound()),
        )
    }

    pub(crate) fn clamp_min(self, cycles: Cycles) -> Self {
        self.with_corrected_cycles(self.cycles.max(cycles))
    }

    /// Raises `self.cycles` to `child.cycles` if `child.measurement_error` is less than `self.measurement_error`.
    pub(crate) fn raise_to_child(self, child: Option<Self>) -> Self {
        let more_precise = child.filter(|child| child.measurement_error < self.measurement_error);
        self.with_corrected_cycles(more_precise.map_or(self.cycles, |child| self.cycles.max(child.cycles)))
    }

    /// Sets `cycles`, and raises the error to at least the size of the correction.
    fn with_corrected_cycles(self, cycles: Cycles) -> Self {
        Self { cycles, measurement_error: self.measurement_error.max(Cycles(self.cycles.0.abs_diff(cycles.0))), ..self }
    }

    /// The time within `outer` that is not within `inner`.
    pub(crate) fn from_timestamps(outer: &TimestampEstimate, inner: Option<&TimestampEstimate>) -> Self {
        let mut sum = *outer;
        if let Some(inner) = inner {
            sum.add_values(inner);
        }
        let cycles = outer.cycles - inner.map_or(Cycles::ZERO, |inner| inner.cycles);
        let parts = outer.parts.subtract_part(&inner.map_or(TimeParts::ZERO, |inner| inner.parts));
        Self { parts, ..Self::new(cycles, Cycles(compute_margin(sum.variance)) + sum.bias, Clock::Timestamps) }
    }

    /// The candidate with the smaller error. Only samples tell the kernel's part, so that is from `sampled`.
    pub(crate) fn select_more_precise(sampled: Option<Self>, stamped: Option<Self>) -> Option<Self> {
        let mut time = sampled.into_iter().chain(stamped).min_by_key(|time| time.measurement_error)?;
        if let Some(sampled) = sampled.filter(|sampled| sampled.cycles > Cycles::ZERO && sampled.clock != time.clock) {
            let kernel_share = sampled.parts.kernel.to_f64() / sampled.cycles.to_f64();
            time.parts.kernel = Cycles((kernel_share * time.cycles.to_f64()) as u64);
        }
        Some(time)
    }
}
