//! Checks samples against the timestamps of the loop nests that call nothing, where both measure the same time.
//!
//! The timer samples at the kernel's tick. That is rare, and can stay in step with a periodic program.

use super::cost::{Cost, compute_function_costs};
use super::summary::Summary;
use super::time::Time;
use crate::model::code::Unit;
use crate::model::{Cycles, Function, divide_counts};
use rustc_hash::FxHashMap;

/// The speed of a shared machine can differ by one part in this many between two passes.
const MAX_DRIFT_DIVISOR: u64 = 4;

/// An outermost nest that has timestamps and makes no call.
struct TimedNest {
    blocks: Vec<usize>,
    sampled: Time,
    stamped: Time,
}

fn find_timed_nests(function: &Function, blocks: &[Cost], summary: &Summary) -> Vec<TimedNest> {
    let (code, timestamps) = (&function.code, function.get_timestamps_by_loop());
    let iter_loop_blocks =
        || code.blocks.iter().enumerate().filter_map(|(id, block)| Some((id, block.innermost_loop?)));
    let mut costs = vec![Cost::ZERO; code.loops.len()];
    iter_loop_blocks().for_each(|(block, id)| costs[id].add_values(&blocks[block]));
    for (id, machine_loop) in code.loops.iter().enumerate().rev() {
        let cost = costs[id];
        machine_loop.parent.inspect(|&parent| costs[parent].add_values(&cost));
    }
    let (mut nests, mut nest_of_loop) = (Vec::new(), Vec::<Option<usize>>::new());
    for ((machine_loop, cost), timestamps) in code.loops.iter().zip(costs).zip(timestamps) {
        let add_nest = || {
            let stamped = Time::from_timestamps(&timestamps.filter(|_| !cost.has_calls)?, None);
            nests.push(TimedNest { blocks: Vec::new(), sampled: cost.estimate_time(summary)?, stamped });
            Some(nests.len() - 1)
        };
        nest_of_loop.push(machine_loop.parent.and_then(|parent| nest_of_loop[parent]).or_else(add_nest));
    }
    for (block, id) in iter_loop_blocks() {
        nest_of_loop[id].inspect(|&nest| nests[nest].blocks.push(block));
    }
    nests
}

/// Where the two clocks contradict each other, adds the difference to the errors of the nest's blocks and instructions.
pub(super) fn widen_contradicted_samples(
    function: &Function,
    instructions: &mut [Cost],
    blocks: &mut [Cost],
    summary: &Summary,
) {
    for TimedNest { blocks: nest_blocks, sampled, stamped } in find_timed_nests(function, blocks, summary) {
        let difference = sampled.cycles.0.abs_diff(stamped.cycles.0);
        let is_contradicted = Cycles(difference) > sampled.measurement_error + stamped.measurement_error;
        let instruction_count = Cost::sum_costs(nest_blocks.iter().map(|&block| &blocks[block])).instructions;
        let Some(unit_error) = divide_counts(is_contradicted.then_some(difference), instruction_count) else {
            continue;
        };
        for block in nest_blocks {
            for cost in instructions[function.code.get_block_range(block)].iter_mut().chain([&mut blocks[block]]) {
                cost.aliasing_error = Cycles((unit_error * cost.instructions.unwrap_or(0) as f64) as u64);
            }
        }
    }
}

/// For a function with the samples of one pass and the timestamps of another: drops the timestamps, unless they show that
/// the timer was in step with the program. No effect of the probes could explain such a difference.
pub(crate) fn retain_contradicting_timestamps(function: &mut Function, unit: &Unit, summary: &Summary) {
    let mut is_retained = vec![false; function.code.loops.len()];
    if summary.is_sampled_by_timer && !function.timestamp_estimates.is_empty() {
        let timestamps = std::mem::take(&mut function.timestamp_estimates);
        let (_, blocks) = compute_function_costs(function, unit, summary);
        function.timestamp_estimates = timestamps;
        for TimedNest { blocks, sampled, stamped } in find_timed_nests(function, &blocks, summary) {
            let margin = sampled.measurement_error
                + stamped.measurement_error
                + stamped.parts.probe_error
                + stamped.cycles / MAX_DRIFT_DIVISOR;
            for id in blocks.iter().filter_map(|&block| function.code.blocks[block].innermost_loop) {
                is_retained[id] = sampled.cycles.0.abs_diff(stamped.cycles.0) > margin.0;
            }
        }
    }
    function.timestamp_estimates.retain(|timestamps| is_retained[timestamps.loop_id]);
    function.loop_batches.retain(|time| is_retained[time.id as usize]);
}

/// With samples from the timer: the blocks of each nest whose timestamps are more precise, and its two times.
fn find_stamped_nests(function: &Function, blocks: &[Cost], summary: &Summary) -> Vec<TimedNest> {
    let nests = if summary.is_sampled_by_timer { find_timed_nests(function, blocks, summary) } else { Vec::new() };
    let select_stamped = |nest: TimedNest| {
        let stamped = Time::select_more_precise(Some(nest.sampled), Some(nest.stamped))?;
        (stamped.clock != nest.sampled.clock).then_some(TimedNest { stamped, ..nest })
    };
    nests.into_iter().filter_map(select_stamped).collect()
}

/// The cost of a whole function, in which such nests have the time of their timestamps.
pub(crate) fn sum_function_cost(function: &Function, blocks: &[Cost], summary: &Summary) -> Cost {
    let mut blocks = blocks.to_vec();
    for nest in find_stamped_nests(function, &blocks, summary) {
        let mut remaining = Some(nest.stamped);
        for block in nest.blocks {
            let time = remaining.take().unwrap_or(Time::new(Cycles::ZERO, Cycles::ZERO, nest.stamped.clock));
            blocks[block] = blocks[block].with_time(time);
        }
    }
    Cost::sum_costs(&blocks)
}

/// By block: the factor that gives the stacks through such a nest the same time, so that its callers' totals include it.
pub(crate) fn compute_stack_scales(function: &Function, blocks: &[Cost], summary: &Summary) -> FxHashMap<usize, f64> {
    let mut scales = FxHashMap::default();
    for TimedNest { blocks, sampled, stamped } in find_stamped_nests(function, blocks, summary) {
        let scale = divide_counts(Some(stamped.cycles.0), Some(sampled.cycles.0));
        scales.extend(blocks.into_iter().filter_map(|block| Some((block, scale?))));
    }
    scales
}
