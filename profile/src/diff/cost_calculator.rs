//! Computes the mean cost of any code in one profile, and its deviation in each batch of runs.

use super::matching::{Build, LoopRegion};
use crate::estimate::{Cost, MeanCost};
use crate::merge::batches;
use crate::model::code::TimeMode;
use crate::model::{BatchTime, Count, Process, Samples, sum_counts};
use crate::query::{Analysis, AnalyzedFunction, Clock, LoopRow, Time};
use std::collections::BTreeMap;

pub(super) struct CostCalculator<'a> {
    build: &'a Build<'a>,
    /// The number of runs in each batch.
    pub batch_sizes: Vec<f64>,
    /// The first run of each batch.
    batch_starts: Vec<u32>,
}

impl<'a> CostCalculator<'a> {
    pub fn new(build: &'a Build<'a>) -> Self {
        let mut runs: Vec<_> = build.analysis.profile.processes.iter().map(|process| process.repetition).collect();
        runs.sort_unstable();
        runs.dedup();
        let width = batches::get_batch_size(runs.last().copied().unwrap_or(0));
        let mut sizes = BTreeMap::<u32, f64>::new();
        runs.iter().for_each(|run| *sizes.entry(run - run % width).or_default() += 1.0);
        Self { build, batch_starts: sizes.keys().copied().collect(), batch_sizes: sizes.into_values().collect() }
    }

    pub fn divide_by_runs(&self, sum: Count) -> Count {
        Some(sum? / self.build.analysis.summary.run_count)
    }

    /// The cost of code that was not executed.
    pub fn get_zero_cost(&self) -> MeanCost {
        let cycles = self.build.analysis.summary.program_cycles.map(|_| 0);
        // Without probes, a profile also omits code that ran and got no sample.
        let instructions = self.build.analysis.summary.pass.has_counts().then_some(0);
        MeanCost { instructions, cycles, error: 0.0, deviations: vec![0.0; self.batch_sizes.len()] }
    }

    pub fn get_total_cost(&self) -> MeanCost {
        let analysis = self.build.analysis;
        let has_only_labels = analysis.summary.modes == [TimeMode::Labels];
        let get_process_time = |process: &Process| {
            (
                process.repetition,
                if has_only_labels { process.library_cycles } else { process.get_cpu_cycles() }.to_f64(),
            )
        };
        let in_code =
            analysis.profile.functions.iter().filter(|_| has_only_labels).flat_map(|function| &function.block_batches);
        let times = analysis.profile.processes.iter().map(get_process_time).chain(in_code.map(to_run_and_cycles));
        MeanCost {
            instructions: self.divide_by_runs(analysis.count_executed_instructions()),
            cycles: self.divide_by_runs(analysis.summary.program_cycles.map(u64::from)).map(i128::from),
            error: 0.0,
            deviations: self.compute_deviations(times),
        }
    }

    /// The kernel's part of the total. Its deviations are those of the kernel's own account.
    pub fn get_kernel_cost(&self) -> MeanCost {
        let Analysis { profile, summary, .. } = self.build.analysis;
        let get_time = |process: &Process| (process.repetition, process.kernel_ns.to_cycles(process.core_hz).to_f64());
        let time = summary.estimate_kernel_cycles().filter(|_| summary.is_sampled()).and_then(|cycles| {
            let variance = cycles.to_f64() * summary.get_mean_period();
            Cost::from_samples(Samples { weight: cycles.0, variance, ..Samples::default() }, summary)
                .estimate_time(summary)
        });
        self.build_cost(self.get_zero_cost().instructions, time, profile.processes.iter().map(get_time))
    }

    pub fn get_function_cost(&self, analyzed: &AnalyzedFunction, instructions: Count, time: Option<Time>) -> MeanCost {
        self.build_cost(instructions, time, analyzed.function.block_batches.iter().map(to_run_and_cycles))
    }

    /// Batch times exist only for all libraries together, so a function gets the part of their variance that is its share
    /// of their time.
    pub fn get_library_cost(&self, time: Option<Time>) -> MeanCost {
        let cost = self.build_cost(self.get_zero_cost().instructions, time, std::iter::empty());
        MeanCost { deviations: self.compute_library_deviations(cost.cycles), ..cost }
    }

    /// The deviations of library code that takes `cycles` in a run.
    pub fn compute_library_deviations(&self, cycles: Option<i128>) -> Vec<f64> {
        let Analysis { profile, summary, .. } = self.build.analysis;
        let share =
            cycles.unwrap_or(0) as f64 * summary.run_count as f64 / summary.library_samples.weight.max(1) as f64;
        let get_time = |process: &Process| share.min(1.0).sqrt() * process.library_samples.weight as f64;
        self.compute_deviations(profile.processes.iter().map(|process| (process.repetition, get_time(process))))
    }

    /// The cost of a machine loop includes any straight-line regions inside it.
    pub fn get_region_cost(&self, region: &LoopRegion, inner_loops: &[&LoopRow]) -> MeanCost {
        let Some(row) = region.row else { return self.get_code_cost(region.analyzed, &region.instruction_indices) };
        if row.self_time.is_none_or(|time| time.clock != Clock::Timestamps) {
            return self.build_cost(
                row.instructions,
                row.self_time,
                iter_block_times(row.analyzed, &region.instruction_indices),
            );
        }
        let iter_loop_times =
            |row: &LoopRow| filter_batches(&region.analyzed.function.loop_batches, row.index).map(to_run_and_cycles);
        let inner = inner_loops.iter().flat_map(|inner| iter_loop_times(inner)).map(|(run, cycles)| (run, -cycles));
        self.build_cost(row.instructions, row.self_time, iter_loop_times(row).chain(inner))
    }

    /// `instruction_indices` must be sorted.
    pub fn get_code_cost(&self, analyzed: &AnalyzedFunction, instruction_indices: &[usize]) -> MeanCost {
        let instructions = sum_counts(
            instruction_indices.iter().map(|&instruction_index| self.build.get_count(analyzed, instruction_index)),
        );
        let time = self.build.analysis.estimate_self_time(analyzed, instruction_indices);
        // Batch times exist only for whole blocks, so they are scaled to this code's share of its blocks.
        let block_cycles: f64 = iter_block_times(analyzed, instruction_indices).map(|(_, cycles)| cycles).sum();
        let share = time.map_or(0.0, |time| time.cycles.to_f64() / block_cycles.max(1.0));
        self.build_cost(
            instructions,
            time,
            iter_block_times(analyzed, instruction_indices).map(|(run, cycles)| (run, share * cycles)),
        )
    }

    fn build_cost(&self, instructions: Count, time: Option<Time>, times: impl Iterator<Item = (u32, f64)>) -> MeanCost {
        let time = self.build.analysis.summary.program_cycles.and(time);
        MeanCost {
            instructions: self.divide_by_runs(instructions),
            cycles: self.divide_by_runs(time.map(|time| time.cycles.0)).map(i128::from),
            error: time
                .map_or(0.0, |time| time.measurement_error.to_f64() / self.build.analysis.summary.run_count as f64),
            deviations: self.compute_deviations(times.filter(|_| time.is_some())),
        }
    }

    fn compute_deviations(&self, times: impl Iterator<Item = (u32, f64)>) -> Vec<f64> {
        let mut sums = vec![0.0; self.batch_sizes.len()];
        for (run, cycles) in times {
            let batch = self.batch_starts.partition_point(|&start| start <= run).checked_sub(1);
            batch.into_iter().for_each(|batch| sums[batch] += cycles);
        }
        let mean = sums.iter().sum::<f64>() / self.build.analysis.summary.run_count as f64;
        sums.iter().zip(&self.batch_sizes).map(|(sum, size)| sum / size - mean).collect()
    }
}

fn to_run_and_cycles(time: &BatchTime) -> (u32, f64) {
    (time.run, time.cycles.to_f64())
}

fn filter_batches(times: &[BatchTime], id: usize) -> impl Iterator<Item = &BatchTime> {
    let first = times.partition_point(|time| (time.id as usize) < id);
    times[first..].iter().take_while(move |time| time.id as usize == id)
}

fn iter_block_times<'s>(
    analyzed: &'s AnalyzedFunction,
    instruction_indices: &'s [usize],
) -> impl Iterator<Item = (u32, f64)> + 's {
    let function = analyzed.function;
    let mut blocks: Vec<_> =
        instruction_indices.iter().map(|&instruction_index| function.code.find_block(instruction_index)).collect();
    blocks.dedup();
    blocks.into_iter().flat_map(|block| filter_batches(&function.block_batches, block)).map(to_run_and_cycles)
}
