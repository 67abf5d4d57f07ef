//! Times for each batch of runs, from which a diff computes its confidence intervals.
//!
//! Beyond [`MAX_BATCHES`] runs, consecutive runs are summed. The batch means still give the error of the overall mean,
//! and are more robust when the machine's speed drifts.

use super::coalesce_by_key;
use crate::model::{BatchTime, Cycles, Function, Profile};

const MAX_BATCHES: u32 = 32;

/// The number of runs in a batch. It is a power of two, so that a larger size only joins existing batches.
pub(crate) fn get_batch_size(last_run: u32) -> u32 {
    (last_run / MAX_BATCHES + 1).next_power_of_two()
}

/// If `profile` has a single run, records its times as one batch.
pub(super) fn initialize_batches(profile: &mut Profile) {
    let mut runs = profile.processes.iter().map(|process| process.repetition);
    let Some(run) = runs.next().filter(|&first| runs.all(|run| run == first)) else { return };
    let create_time = |(id, cycles)| BatchTime { id, run, cycles };
    for function in &mut profile.functions {
        let sampled = function.samples.iter().map(|&(instruction, samples)| {
            (function.code.find_block(instruction as usize) as u32, samples.to_cycles())
        });
        let from_timestamps =
            (0..).zip(function.block_cycles.iter().copied()).filter(|&(_, cycles)| cycles > Cycles::ZERO);
        function.block_batches = if function.block_cycles.is_empty() {
            sampled.map(create_time).collect()
        } else {
            from_timestamps.map(create_time).collect()
        };
        function.loop_batches = function
            .timestamp_estimates
            .iter()
            .map(|estimate| create_time((estimate.loop_id.into(), estimate.cycles)))
            .collect();
    }
}

/// Joins batches to the batch size of a profile whose highest run number is `last_run`.
pub(super) fn regroup_batches(function: &mut Function, last_run: u32) {
    let batch_size = get_batch_size(last_run);
    for times in [&mut function.block_batches, &mut function.loop_batches] {
        times.iter_mut().for_each(|time| time.run -= time.run % batch_size);
        merge_batches(times, Vec::new());
    }
}

/// Adds `first` to every run number of `profile`.
pub(super) fn shift_runs(profile: &mut Profile, first: u32) {
    profile.processes.iter_mut().for_each(|process| process.repetition = process.repetition.saturating_add(first));
    for function in &mut profile.functions {
        let times = function.block_batches.iter_mut().chain(&mut function.loop_batches);
        times.for_each(|time| time.run = time.run.saturating_add(first));
    }
}

pub(super) fn merge_batches(sums: &mut Vec<BatchTime>, addend: Vec<BatchTime>) {
    sums.extend(addend);
    coalesce_by_key(sums, |time| (time.id, time.run), |sum, addend| sum.cycles += addend.cycles);
}
