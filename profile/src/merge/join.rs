//! Joins the counts of a pass with probes and the times of a pass without, instruction by instruction.
//!
//! The result has the processes and runs of the probe-free pass, so its errors and batches reflect every sample. The
//! counts are scaled to that number of runs.

use super::{ProfileBuilder, thread_slots};
use crate::estimate::{Summary, retain_contradicting_timestamps};
use crate::model::code::{Level, TimeMode};
use crate::model::{Count, Function, LoopCounts, Process, Profile, sum_saturating};
use crate::names::shorten_symbol;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

/// Rare paths, such as that of a contended lock, differ between runs of the same work. A join is refused if the samples
/// in instructions with a count of 0 exceed both of these limits.
const MAX_UNCOUNTED_SHARE: f64 = 0.01;
const MAX_UNCOUNTED_SAMPLES: u64 = 2;
/// Only a probe observes `exec`, so these terminations cannot be compared between passes.
const PROBE_DEPENDENT_TERMINATIONS: [&str; 2] = ["exec or daemon", "unobserved"];
const ROUNDING_REASON: &str = "Counts that vary between runs were scaled to the number of timed runs, and rounded.";

/// Why two passes did not do the same work.
#[derive(Debug, thiserror::Error)]
pub enum JoinError {
    #[error("the code of {0} differs")]
    Code(String),
    #[error("{property} {counted:?} with probes, but {probe_free:?} without")]
    Invocation { property: &'static str, counted: Vec<String>, probe_free: Vec<String> },
    #[error("{count} of {total} samples are in instructions with a count of 0, most of them in {function}")]
    UncountedSamples { count: u64, total: u64, function: String },
}

/// `counted` must be of [`Pass::Counted`](crate::model::Pass::Counted), and `probe_free` of
/// [`Pass::ProbeFree`](crate::model::Pass::ProbeFree).
pub fn join_passes(mut counted: Profile, probe_free: Profile) -> Result<Profile, JoinError> {
    compare_invocations([&counted, &probe_free])?;
    let [counted_run_count, run_count] = [&counted, &probe_free].map(|pass| find_first_processes(pass).len() as u64);
    let slot_count = probe_free.iter_thread_slots().count();
    let mut inexact_reasons =
        BTreeSet::from_iter(counted.processes.iter().flat_map(|process| process.inexact_reasons.clone()));
    for function in &mut counted.functions {
        remove_times(function);
        // Timestamps stand in for the samples of a loop only with the same runs behind them.
        if run_count != counted_run_count {
            (function.timestamp_estimates, function.loop_batches) = Default::default();
        }
        thread_slots::convert_to_ranks(&mut function.thread_slots, slot_count);
        if !scale_counts(function, run_count, counted_run_count) {
            function.exact = false;
            inexact_reasons.insert(ROUNDING_REASON.to_owned());
        }
    }
    let function_indices = match_functions(&mut counted, &probe_free)?;
    for (function, &index) in probe_free.functions.into_iter().zip(&function_indices) {
        add_times(&mut counted.functions[index], function);
    }
    check_samples_are_counted(&counted)?;

    let mut processes = probe_free.processes;
    processes.iter_mut().for_each(|process| process.inexact_reasons.clear());
    if let Some(first) = processes.first_mut() {
        first.counted_run_count = counted_run_count as u32;
        first.inexact_reasons = inexact_reasons.into_iter().collect();
        for process in &counted.processes {
            first.partial |= process.partial;
            first.missing_process_count = first.missing_process_count.saturating_add(process.missing_process_count);
        }
    }
    let mut builder = ProfileBuilder::default();
    builder.add_stacks(probe_free.stacks, &function_indices);
    for unit in &mut counted.units {
        (unit.time_mode, unit.is_probe_free) = (TimeMode::Auto, false);
    }
    let mut joined = Profile { processes, stacks: builder.profile.stacks, ..counted };
    let summary = Summary::new(&joined);
    for function in &mut joined.functions {
        retain_contradicting_timestamps(function, &joined.units[function.unit], &summary);
    }
    Ok(joined)
}

/// The first process of each run. The others may have arguments that vary, such as the names of temporary files.
fn find_first_processes(profile: &Profile) -> Vec<&Process> {
    let by_run = BTreeMap::from_iter(profile.processes.iter().rev().map(|process| (process.repetition, process)));
    by_run.into_values().collect()
}

fn compare_invocations(passes: [&Profile; 2]) -> Result<(), JoinError> {
    let compare_values = |property, get_value: fn(&Process) -> Option<String>| {
        let [counted, probe_free] = passes.map(|pass| {
            Vec::from_iter(BTreeSet::from_iter(find_first_processes(pass).into_iter().filter_map(get_value)))
        });
        match counted == probe_free || counted.is_empty() || probe_free.is_empty() {
            true => Ok(()),
            false => Err(JoinError::Invocation { property, counted, probe_free }),
        }
    };
    compare_values("the arguments are", |process| Some(process.command.get(1..)?.join(" ")))?;
    compare_values("the number of MPI ranks is", |process| {
        Some(process.rank.map_or(1, |rank| rank.world_size).to_string())
    })?;
    compare_values("the exit status is", |process| {
        let termination = process.command_termination.as_ref().unwrap_or(&process.termination);
        (!PROBE_DEPENDENT_TERMINATIONS.contains(&termination.as_str())).then(|| termination.clone())
    })
}

fn remove_times(function: &mut Function) {
    (function.samples, function.block_cycles, function.block_batches) = Default::default();
    function.thread_slots.iter_mut().for_each(|slot| slot.loop_cycles.clear());
    function.histograms.retain(|histograms| !histograms.trips.is_empty());
    function.histograms.iter_mut().for_each(|histograms| histograms.cycles.clear());
    function.rank_statistics.iter_mut().for_each(|statistics| statistics.cycles = None);
}

fn add_times(function: &mut Function, probe_free: Function) {
    function.samples.extend(probe_free.samples);
    thread_slots::copy_times_by_rank(&mut function.thread_slots, probe_free.thread_slots);
    super::batches::merge_batches(&mut function.block_batches, probe_free.block_batches);
    for statistics in &mut function.rank_statistics {
        let timed = probe_free.rank_statistics.iter().find(|timed| timed.loop_id == statistics.loop_id);
        statistics.cycles = timed.and_then(|timed| timed.cycles);
    }
}

/// Multiplies every count by `numerator / denominator`. Returns false if that rounds a count of a block, edge or loop.
fn scale_counts(function: &mut Function, numerator: u64, denominator: u64) -> bool {
    let (numerator, denominator) = (u128::from(numerator), u128::from(denominator.max(1)));
    // Rounding up keeps executed code from getting a count of 0.
    let scale_count = |count: &mut u64| {
        *count = (u128::from(*count) * numerator).div_ceil(denominator).try_into().unwrap_or(u64::MAX)
    };
    let mut is_exact = true;
    for count in iter_counts(&mut function.blocks, &mut function.loops).chain(function.edges.iter_mut().flatten()) {
        is_exact &= (u128::from(*count) * numerator).is_multiple_of(denominator);
        scale_count(count);
    }
    for slot in &mut function.thread_slots {
        iter_counts(&mut slot.blocks, &mut slot.loops).for_each(scale_count);
    }
    for partial_block in &mut function.partial_blocks {
        let mut magnitude = partial_block.interruption_count.unsigned_abs();
        scale_count(&mut magnitude);
        partial_block.interruption_count =
            partial_block.interruption_count.signum() * i64::try_from(magnitude).unwrap_or(i64::MAX);
    }
    for bin in function.histograms.iter_mut().flat_map(|histograms| &mut histograms.trips) {
        [&mut bin.entries, &mut bin.sum].into_iter().for_each(scale_count);
    }
    for statistics in &mut function.rank_statistics {
        scale_count(&mut statistics.process_count);
        statistics.iterations.iter_mut().for_each(|iterations| scale_count(&mut iterations.sum));
    }
    is_exact
}

fn iter_counts<'a>(blocks: &'a mut [Count], loops: &'a mut [LoopCounts]) -> impl Iterator<Item = &'a mut u64> {
    blocks.iter_mut().chain(loops.iter_mut().flat_map(|counts| [&mut counts.entries, &mut counts.iterations])).flatten()
}

/// Returns the index in `counted` of each function of `probe_free`. One that `counted` lacks is added with counts of 0.
fn match_functions(counted: &mut Profile, probe_free: &Profile) -> Result<Vec<usize>, JoinError> {
    let get_key =
        |pass: &Profile, function: &Function| (pass.units[function.unit].source.clone(), function.code.symbol.clone());
    let mut indices_by_key = FxHashMap::<_, Vec<usize>>::default();
    for (index, function) in counted.functions.iter().enumerate() {
        indices_by_key.entry(get_key(counted, function)).or_default().push(index);
    }
    let match_function = |function: &Function| {
        let Some(candidates) = indices_by_key.get(&get_key(probe_free, function)) else {
            return Ok(add_unexecuted_function(counted, probe_free, function));
        };
        // Several modules can have a copy of one function.
        let is_in_same_module = |&index: &usize| {
            counted.modules[counted.functions[index].module].build == probe_free.modules[function.module].build
        };
        (candidates.iter().copied().filter(|&index| counted.functions[index].code == function.code))
            .max_by_key(is_in_same_module)
            .ok_or_else(|| JoinError::Code(shorten_symbol(&function.code.symbol)))
    };
    probe_free.functions.iter().map(match_function).collect()
}

fn add_unexecuted_function(counted: &mut Profile, probe_free: &Profile, function: &Function) -> usize {
    let (module, unit) = (&probe_free.modules[function.module], &probe_free.units[function.unit]);
    let module = counted.modules.iter().position(|known| known.build == module.build).unwrap_or_else(|| {
        counted.modules.push(module.clone());
        counted.modules.len() - 1
    });
    counted.units.push(unit.clone());
    counted.functions.push(Function {
        module,
        unit: counted.units.len() - 1,
        code: function.code.clone(),
        exact: true,
        blocks: vec![Some(0); function.blocks.len()],
        edges: vec![Some(0); function.edges.len()],
        loops: vec![LoopCounts { entries: Some(0), iterations: Some(0) }; function.loops.len()],
        ..Function::default()
    });
    counted.functions.len() - 1
}

fn check_samples_are_counted(joined: &Profile) -> Result<(), JoinError> {
    let count_uncounted_samples = |function: &Function| {
        // The code generator moves IR instructions between blocks, so there only a whole function is conclusive.
        let is_uncounted = |instruction: u32| match joined.units[function.unit].level {
            Level::Asm => function.blocks[function.code.find_block(instruction as usize)] == Some(0),
            Level::Ir | Level::Source => function.blocks.iter().all(|&count| count == Some(0)),
        };
        let uncounted = function.samples.iter().filter(|&&(instruction, _)| is_uncounted(instruction));
        sum_saturating(uncounted.map(|(_, samples)| samples.count))
    };
    let count = sum_saturating(joined.functions.iter().map(count_uncounted_samples));
    let all_samples = joined.functions.iter().flat_map(|function| &function.samples);
    let total = sum_saturating(all_samples.map(|(_, samples)| samples.count));
    match joined.functions.iter().max_by_key(|function| count_uncounted_samples(function)) {
        Some(function) if count > MAX_UNCOUNTED_SAMPLES && count as f64 > MAX_UNCOUNTED_SHARE * total as f64 => {
            Err(JoinError::UncountedSamples { count, total, function: shorten_symbol(&function.code.symbol) })
        }
        _ => Ok(()),
    }
}
