//! The additive cost of any code: executed instructions, and cycles with their variance and bias.

use super::summary::Summary;
use super::time::{Clock, Time, compute_margin, compute_share_variance};
use super::timed_nests::widen_contradicted_samples;
use crate::model::code::{TimeMode, Unit, traits};
use crate::model::{Count, Cycles, Function, Samples, TimeParts, add_counts, is_executed};

/// The bias of one execution of a block is at most the probe cost divided by this, as measured with fenced probes on
/// dependency chains of known latency.
const PROBE_ERROR_DIVISOR: u64 = 8;
/// Without the fences at labels, a block would overlap with others up to this many instructions and cycles.
const OVERLAP_INSTRUCTIONS: f64 = 128.0;
const MAX_OVERLAP_CYCLES: u64 = 400;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost {
    /// Instructions executed.
    pub instructions: Count,
    /// Whether the code executed a call. The callee's time is not in `cycles`.
    pub has_calls: bool,
    /// Whether the time of some executed part was not measured, which makes the sum unknown.
    untimed: bool,
    clock: Option<Clock>,
    cycles: Cycles,
    variance: f64,
    bias: Cycles,
    parts: TimeParts,
    /// How far timestamps contradict its samples.
    pub(super) aliasing_error: Cycles,
}

impl Cost {
    pub const ZERO: Self = Self {
        instructions: Some(0),
        has_calls: false,
        untimed: false,
        clock: None,
        cycles: Cycles::ZERO,
        variance: 0.0,
        bias: Cycles::ZERO,
        parts: TimeParts::ZERO,
        aliasing_error: Cycles::ZERO,
    };

    /// The cost of `samples`, with an instruction count of 0.
    pub fn from_samples(samples: Samples, summary: &Summary) -> Self {
        let clock = summary.is_sampled().then_some(Clock::Samples);
        Self { clock, cycles: samples.to_cycles(), variance: samples.variance, parts: samples.parts, ..Self::ZERO }
    }

    pub fn with_calls(self) -> Self {
        Self { has_calls: true, ..self }
    }

    pub fn sum_costs<'a>(costs: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::ZERO;
        costs.into_iter().for_each(|cost| sum.add_values(cost));
        sum
    }

    pub fn add_values(&mut self, other: &Self) {
        self.instructions = add_counts(self.instructions, other.instructions);
        self.has_calls |= other.has_calls;
        self.untimed |= other.untimed;
        self.clock = self.clock.max(other.clock);
        self.cycles += other.cycles;
        self.variance += other.variance;
        self.bias += other.bias;
        self.aliasing_error += other.aliasing_error;
        self.parts.add_values(&other.parts);
    }

    /// The self time. `None` if any executed part was not timed.
    pub fn estimate_time(&self, summary: &Summary) -> Option<Time> {
        let clock = self.clock.filter(|_| !self.untimed)?;
        let error = match clock {
            Clock::Samples => {
                let part = Samples { weight: self.cycles.0, variance: self.variance, ..Samples::default() };
                let variance = compute_share_variance(part, summary.extrapolate_samples());
                // Adds the variance of one more sample, so that code without samples has a nonzero error.
                Cycles(compute_margin(variance + summary.get_mean_period().powi(2)))
            }
            _ => Cycles(compute_margin(self.variance)),
        };
        let time = Time { parts: self.parts, ..Time::new(self.cycles, error + self.bias + self.aliasing_error, clock) };
        Some(time.clamp_max(summary.program_cycles).with_probe_error(summary))
    }

    /// Adds the samples in `callees`, which only stacks provide. `uncertainty` is time that those stacks may have
    /// misattributed. `stacks` is the sum of all stack samples, of which `lost` cycles have an incomplete stack.
    pub fn estimate_inclusive_time(
        mut self,
        callees: Samples,
        uncertainty: Cycles,
        stacks: Samples,
        lost: Cycles,
        summary: &Summary,
    ) -> Option<Time> {
        if !self.has_calls {
            return self.estimate_time(summary);
        }
        if self.clock != Some(Clock::Samples) || stacks.count == 0 {
            return None;
        }
        self.add_values(&Self::from_samples(callees, summary));
        // A long run keeps only a subset of its stacks. Each then has a larger weight, which adds variance.
        let share = callees.weight as f64 / stacks.weight.max(1) as f64;
        let subsampling_error = compute_margin(share * (stacks.variance - summary.samples.variance).max(0.0));
        self.bias += Cycles(subsampling_error) + (uncertainty + lost).min(stacks.to_cycles() - self.cycles);
        self.estimate_time(summary)
    }

    /// Replaces the sampled time with `time`, whose error becomes a bias.
    pub(super) fn with_time(self, time: Time) -> Self {
        let Time { cycles, measurement_error: bias, parts, .. } = time;
        Self { cycles, variance: 0.0, bias, parts, aliasing_error: Cycles::ZERO, ..self }
    }

    /// For a loop, which takes the more precise of its two clocks by the rule that the runtime follows too.
    pub fn without_aliasing_error(self) -> Self {
        Self { aliasing_error: Cycles::ZERO, ..self }
    }

    /// Takes the clock of `inner`, so that a line with only inlined code has a self time of 0 instead of `None`.
    pub fn inherit_clock(&mut self, inner: &Self) {
        self.clock = self.clock.max(inner.clock);
    }

    /// Replaces the time with that of `block`. `self` must cover all executed instructions of the block.
    pub fn copy_time_from(&mut self, block: &Self) {
        *self = Self { instructions: self.instructions, has_calls: self.has_calls, ..*block };
    }
}

/// Returns the cost of each instruction of `function`, and the cost of each block.
pub(crate) fn compute_function_costs(function: &Function, unit: &Unit, summary: &Summary) -> (Vec<Cost>, Vec<Cost>) {
    let (code, mode) = (&function.code, unit.time_mode);
    let sampled = mode == TimeMode::Auto && summary.is_sampled();
    let counts = function.get_instruction_counts().into_iter();
    let mut instructions: Vec<_> = counts
        .zip(&code.instructions)
        .map(|(count, instruction)| Cost {
            instructions: count,
            has_calls: is_executed(count) && instruction.traits & traits::CALL != 0,
            untimed: is_executed(count) && !sampled,
            clock: sampled.then_some(Clock::Samples),
            ..Cost::ZERO
        })
        .collect();
    if sampled {
        for (next, samples) in &function.samples {
            let index = if samples.has_skid() { code.correct_skid(*next, unit.level) } else { *next as usize };
            instructions[index].add_values(&Cost::from_samples(*samples, summary));
        }
    }

    let mut blocks = Vec::with_capacity(code.blocks.len());
    for (id, &count) in function.blocks.iter().enumerate() {
        let block_instructions = &mut instructions[code.get_block_range(id)];
        let mut block = Cost::sum_costs(&*block_instructions);
        if let (TimeMode::Labels, Some(&cycles)) = (mode, function.block_cycles.get(id)) {
            let max_overlap = cycles.min(Cycles(count.unwrap_or(0).saturating_mul(MAX_OVERLAP_CYCLES)));
            let overlap = max_overlap.to_f64() * (1.0 - block_instructions.len() as f64 / OVERLAP_INSTRUCTIONS);
            block.copy_time_from(&Cost {
                parts: TimeParts {
                    probe_error: Cycles(overlap.round() as u64).min(summary.probe_error),
                    ..TimeParts::ZERO
                },
                clock: Some(Clock::Labels),
                cycles,
                // The rounding variance: each interval is a whole number of clock steps.
                variance: count.unwrap_or(0) as f64 * summary.step_cycles.powi(2) / 4.0,
                bias: Cycles(count.unwrap_or(0).saturating_mul(summary.probe_cycles.0)) / PROBE_ERROR_DIVISOR,
                ..Cost::ZERO
            });
            if let [only] = block_instructions {
                only.copy_time_from(&block);
            }
        }
        blocks.push(block);
    }
    if sampled && !function.timestamp_estimates.is_empty() {
        widen_contradicted_samples(function, &mut instructions, &mut blocks, summary);
    }
    (instructions, blocks)
}
